"""Initial values of the item parameters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.model.item_models import ItemModel
from scoregauge.model.population import Normal
from scoregauge.model.test import Test

_UNUSED_CATEGORY_COUNT = 0.3
_INITIAL_SPECIFIC_RATIO = 0.6


def _get_scaling_constant(model: ItemModel, D: float, anchors: Test | None) -> float:
    """Return the D of new items. Rasch-family items keep the unit of Rasch-family anchors."""
    if not model.uses_scaling_constant:
        return 1.0
    if not model.slope.fixed:
        return D
    if anchors is not None and anchors.has_fixed_slopes and np.ptp(anchors.slopes) == 0:
        return float(anchors.slopes[0])
    return 1.0


def _estimate_items(
    names: Sequence[str],
    model: ItemModel,
    counts: FloatArray,
    is_reversed: BoolArray,
    population: Normal,
    scaling: float,
) -> Test:
    """Return initial items of one model and category count, from their response `counts`."""
    counts = np.where(counts > 0, counts, _UNUSED_CATEGORY_COUNT)
    parameters = model.estimate_initial_parameters(counts / counts.sum(axis=1, keepdims=True))
    if not (model.slope.fixed or model.slope.shared):
        parameters = replace(parameters, slopes=np.where(is_reversed, -1, 1) * parameters.slopes)
    unit = 1 / scaling if model.slope.fixed else population.sd
    parameters = model.rescale(parameters, unit, population.mean)
    return replace(
        Test.from_models(names, [model] * len(names)),
        slopes=parameters.slopes,
        intercepts=parameters.intercepts,
        shapes=parameters.shapes,
        scaling=np.full(len(names), scaling),
    )


def estimate_initial_test(
    names: Sequence[str],
    models: Sequence[ItemModel],
    counts: FloatArray,
    *,
    category_counts: IntArray,
    is_reversed: BoolArray,
    anchors: Test | None,
    population: Normal,
    D: float,
) -> Test:
    """Return the `anchors` and, for the other items, values that fit `counts` in `population`."""
    anchor_names = set(anchors.names if anchors else ())
    members: dict[tuple[ItemModel, int], list[int]] = {}
    for index, name in enumerate(names):
        if name not in anchor_names:
            members.setdefault((models[index], category_counts[index]), []).append(index)
    parts = [replace(anchors, extra=None, notes=())] if anchors else []
    for (model, category_count), items in members.items():
        part = _estimate_items(
            [names[item] for item in items],
            model,
            counts[items, :category_count],
            is_reversed[items],
            population,
            _get_scaling_constant(model, D, anchors),
        )
        parts.append(part)
    return Test.concatenate(parts).select_by_name(names)


def add_initial_testlets(test: Test, labels: Sequence[str], population: Normal) -> Test:
    """Assign the items to the testlets `labels`. Items that have a testlet keep its parameters."""
    is_new = (np.array(labels) != "") & (np.array(test.testlets) == "")
    initial_slopes = _INITIAL_SPECIFIC_RATIO * population.sd * test.slopes
    return replace(
        test,
        testlets=tuple(old or new for old, new in zip(test.testlets, labels, strict=True)),
        specific_slopes=np.where(is_new, initial_slopes, test.specific_slopes),
    )

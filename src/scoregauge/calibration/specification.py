"""Resolution of `calibrate`'s arguments to one model and one testlet for each item."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from scoregauge.core.errors import InputError, format_list, prefix_errors
from scoregauge.core.types import FloatArray
from scoregauge.model.canonical_table import format_testlet_label
from scoregauge.model.item_models import ItemModel, get_item_model
from scoregauge.model.responses import EncodedResponses, Responses
from scoregauge.model.test import Test

ModelLike = str | ItemModel
Models = ModelLike | Sequence[ModelLike] | Mapping[str, ModelLike]
Testlets: TypeAlias = pd.DataFrame | Mapping[str, object] | Sequence[object]


def get_item_names(responses: Responses) -> list[str]:
    """Return the column names of `responses`, or 1, 2, … if they have none."""
    shape = np.shape(responses.codes if isinstance(responses, EncodedResponses) else responses)
    if len(shape) != 2 or 0 in shape:
        raise InputError(
            f"`responses` needs a row for each examinee and a column for each item; got {shape}."
        )
    if isinstance(responses, EncodedResponses):
        return list(responses.names)
    if isinstance(responses, pd.DataFrame) and not isinstance(responses.columns, pd.RangeIndex):
        return [str(label).strip() for label in responses.columns]
    return [str(k + 1) for k in range(shape[1])]


def select_anchors(fixed: Test, names: Sequence[str]) -> tuple[Test, list[str]]:
    """Return the items of `fixed` that have a response column, and a note on the others."""
    name_set = set(names)
    shared_names = [name for name in fixed.names if name in name_set]
    if not shared_names:
        raise InputError(
            f"`fixed` has no item in common with the responses. Its items are "
            f"{format_list(fixed.names)}; theirs are {format_list(names)}. Items match by name."
        )
    note = f"Fixed items, which set the scale: {format_list(shared_names, 30)}."
    if unused_names := [name for name in fixed.names if name not in name_set]:
        note += f" Not in the responses, and left out: {format_list(unused_names)}."
    return fixed.select_by_name(shared_names), [note]


def select_model(model: ModelLike, max_category: int) -> ModelLike:
    """Return `model`, or the member of a pair such as "3pl,gpcm" that applies to an item."""
    if not isinstance(model, str):
        return model
    dichotomous, _, polytomous = model.partition(",")
    return polytomous if polytomous and max_category > 1 else dichotomous


def resolve_models(
    model: Models | None, names: Sequence[str], counts: FloatArray, anchors: Test | None
) -> list[ItemModel]:
    """Return each item's model. An anchor keeps its own."""
    by_name: dict[str, Any]
    if isinstance(model, Mapping):
        by_name = {str(name): each for name, each in model.items()}
        if unknown_names := by_name.keys() - set(names):
            raise InputError(f"`model`: the responses have no item {format_list(unknown_names)}.")
    elif isinstance(model, str | ItemModel | type | None):
        by_name = dict.fromkeys(names, model() if isinstance(model, type) else model)
    elif len(model) == len(names):
        by_name = dict(zip(names, model, strict=True))
    else:
        raise InputError(
            f"`model` must have one model for each of {len(names)} items; got {len(model)}."
        )
    if anchors is not None:
        by_name |= dict(zip(anchors.names, anchors.item_models, strict=True))
    if missing_names := [name for name in names if by_name.get(name) is None]:
        raise InputError(f"`model` gives no model for item {format_list(missing_names)}.")
    max_categories = ((counts > 0) * np.arange(counts.shape[1])).max(axis=1).tolist()
    choices = [select_model(by_name[n], k) for n, k in zip(names, max_categories, strict=True)]
    with prefix_errors("`model`"):
        models = {choice: get_item_model(choice) for choice in dict.fromkeys(choices)}
    return [models[choice] for choice in choices]


def _get_testlet_assignments(testlets: Testlets, names: Sequence[str]) -> list[tuple[str, object]]:
    if isinstance(testlets, pd.DataFrame):
        table = testlets.rename(columns=lambda label: str(label).strip().lower())
        if not {"item", "testlet"} <= set(table):
            raise InputError(
                f"`testlets` needs the columns item and testlet; got {format_list(testlets)}."
            )
        return list(zip(map(format_testlet_label, table["item"]), table["testlet"], strict=True))
    if isinstance(testlets, pd.Series) and not isinstance(testlets.index, pd.RangeIndex):
        testlets = testlets.to_dict()
    if isinstance(testlets, Mapping):
        return [(str(name), label) for name, label in testlets.items()]
    if len(testlets) != len(names):
        raise InputError(
            f"`testlets` must have one label for each of {len(names)} items; got {len(testlets)}."
        )
    return list(zip(names, testlets, strict=True))


def resolve_testlets(
    testlets: Testlets, names: Sequence[str], anchors: Test | None
) -> tuple[list[str], list[str]]:
    """Return each item's testlet label, "" for a stand-alone item, and notes on the assignment."""
    by_name: dict[str, str] = {}
    anchor_assignments = zip(anchors.names, anchors.testlets, strict=True) if anchors else ()
    for name, cell in [*_get_testlet_assignments(testlets, names), *anchor_assignments]:
        label = format_testlet_label(cell)
        if label and by_name.setdefault(name, label) != label:
            raise InputError(
                f"`testlets` assigns item {name} to both {by_name[name]} and {label}. Only "
                "bifactor structures, with at most one testlet per item, are supported."
            )
    notes = []
    if unknown_names := sorted(by_name.keys() - set(names)):
        notes.append(f"`testlets` lists items without responses: {format_list(unknown_names)}.")
    labels = [by_name.get(name, "") for name in names]
    sizes = Counter(filter(None, labels))
    if max(sizes.values(), default=0) < 2:
        raise InputError(
            "`testlets` assigns no two of the responses' items to one testlet. Items match by "
            f"name: it has {format_list(by_name) or 'none'}; they have {format_list(names)}."
        )
    if single_labels := [label for label, size in sizes.items() if size == 1]:
        notes.append(f"Testlet {format_list(single_labels)} has one item, fitted as stand-alone.")
    return [label if sizes[label] > 1 else "" for label in labels], notes

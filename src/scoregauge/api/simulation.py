"""`simulate`."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.analysis.design_selection import parse_design
from scoregauge.api.inputs import ItemsLike, load_form, load_items, resolve_lowest_code
from scoregauge.core.errors import InputError
from scoregauge.core.types import FloatArray, Seed
from scoregauge.designs.base import TestDesign
from scoregauge.model.population import PopulationLike
from scoregauge.scales.metric import resolve_metric
from scoregauge.simulation import apply_design, draw_responses

MAX_RESPONSE_COUNT = 4_000_000_000


def simulate(
    test: ItemsLike,
    n: int | None = None,
    *,
    rng: Seed = None,
    population: PopulationLike | None = None,
    theta: ArrayLike | None = None,
    design: TestDesign | str | None = None,
    prior: PopulationLike | None = None,
    bounds: Iterable[float] | None = None,
    group: object | None = None,
    lowest_code: int | None = None,
) -> pd.DataFrame:
    """Simulate the responses of `n` examinees from the population, or of examinees at `theta`.

    Parameters
    ----------
    test : Test, Calibration, DataFrame or path
        The items.
    n : int, optional
        The number of examinees. With one value of `theta`, all have that ability.
    rng : int or numpy.random.Generator, optional
        The seed or generator.
    population : Population or (mean, sd), optional
        As in `accuracy`. Without `theta`, it is required if the items do not identify one.
    theta : float or array, optional
        The examinees' abilities, in place of a sample.
    design : TestDesign, optional
        Which items each examinee takes. The others are NaN.
    prior, bounds : optional
        For the estimator by which a `design` routes examinees or selects items.
    group : optional
        The group of a calibration whose items and population are used; by default the reference.
    lowest_code : int, optional
        The code of each item's lowest category: by default the calibration's, or 0.

    Returns
    -------
    DataFrame
        One column for each item. The index, named `theta`, holds the true abilities.

    Examples
    --------
    >>> test = sg.Test.from_parameters("2pl", a=1.5, b=[-1, 0, 1], D=1)
    >>> sg.simulate(test, theta=[-20, 20], rng=1).sum(axis=1).tolist()
    [0, 3]
    """
    source = load_items(test)
    form, lowest_code = load_form(source, group), resolve_lowest_code(source, lowest_code)
    if design is None and (prior is not None or bounds is not None):
        raise InputError("`prior` and `bounds` have no effect without a `design`. Remove them.")
    design = parse_design(design)
    if theta is None or n is not None:
        _validate_examinee_count(n, len(form))
    metric = resolve_metric(form, population, prior, bounds)
    generator = np.random.default_rng(rng)
    if theta is None:
        abilities = metric.require_population().sample(n or 0, generator)
    else:
        abilities = _parse_theta(theta, n)
    responses = draw_responses(form, abilities, generator)
    if design is not None:
        responses = apply_design(design, form, metric, responses, generator)
    if lowest_code:
        responses = responses + np.int16(lowest_code)
    index = pd.Index(abilities, name="theta")
    return pd.DataFrame(responses, columns=list(form.names), index=index, copy=False)


def _validate_examinee_count(examinee_count: object, item_count: int) -> None:
    if not isinstance(examinee_count, int | np.integer) or examinee_count < 1:
        raise InputError(f"`n` must be a positive whole number; got {examinee_count!r}.")
    # An ability and its temporaries take as many bytes as 32 responses.
    if examinee_count > (max_count := MAX_RESPONSE_COUNT // (item_count + 32)):
        raise InputError(
            f"`n` must be at most {max_count:,} for {item_count:,} items; got {examinee_count:,}."
        )


def _parse_theta(theta: ArrayLike, examinee_count: int | None) -> FloatArray:
    try:
        abilities = np.atleast_1d(np.asarray(theta, dtype=float))
    except (TypeError, ValueError):
        raise InputError(f"`theta` must be numeric; got {theta!r:.60}.") from None
    if examinee_count and abilities.shape == (1,):
        abilities = np.repeat(abilities, examinee_count)
    if not np.isfinite(abilities).all():
        raise InputError(f"`theta` must be finite; got {abilities[~np.isfinite(abilities)][0]}.")
    if abilities.ndim != 1 or examinee_count not in (None, len(abilities)):
        raise InputError(
            f"`theta` must be one value, or one for each examinee; got shape {abilities.shape} "
            f"with `n={examinee_count}`."
        )
    return abilities

"""Generated item pools, whose parameters have exactly the stated means and SDs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.core.errors import InputError
from scoregauge.core.types import FloatArray
from scoregauge.model.item_models import get_item_model
from scoregauge.model.population import Normal
from scoregauge.model.test import Test
from scoregauge.study.config.schema import Moments, PoolPart, Tuning

_MAX_LOG_SD = 5.0


def _draw_standardized(count: int, rng: np.random.Generator) -> FloatArray:
    draws = rng.normal(size=count)
    return (draws - draws.mean()) / (draws.std() or 1)


def _transform_to_lognormal(draws: FloatArray, mean: float, sd: float) -> FloatArray:
    """Return positive values, proportional to exp(power * draws), with `mean` and `sd`."""
    from scipy.optimize import brentq

    if mean < 0 or (sd and not mean):
        raise InputError("The mean of a and c must be positive, and that of u below 1.")

    def compute_values(power: float) -> FloatArray:
        values = np.exp(power * draws)
        return values * mean / values.mean()

    if not sd or len(draws) == 1:
        return compute_values(0)
    if compute_values(_MAX_LOG_SD).std() < sd:
        raise InputError(f"{len(draws)} positive values with mean {mean:g} cannot have SD {sd:g}.")
    return compute_values(brentq(lambda power: compute_values(power).std() - sd, 0, _MAX_LOG_SD))


def _generate_part(part: PoolPart, number: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return the item table of `part`, which is the pool's `number`th."""
    model, step_count = get_item_model(part.model), part.categories - 1
    required_names = [parameter.name for parameter in model.get_shape_parameters(step_count)]
    if missing_names := [name for name in required_names if not getattr(part, name, None)]:
        raise InputError(
            f"{part.model} items need the mean and SD of {' and '.join(missing_names)}. If a pool "
            "has no such key, give the items as `parameters` or in a `file`."
        )
    if (part.testlet_size is None) != (part.testlet_variance is None):
        raise InputError("`testlet_size` and `testlet_variance` must be given together.")

    draws = {name: _draw_standardized(part.count, rng) for name in "abcu"}
    columns: dict[str, object] = {"model": part.model}
    columns["a"] = _transform_to_lognormal(draws["a"], part.a.mean, part.a.sd)
    for step in range(step_count):
        offset = part.step_gap * (step - (step_count - 1) / 2)
        name = "b" if model.is_dichotomous and step_count == 1 else f"b{step + 1}"
        columns[name] = part.b.mean + part.b.sd * draws["b"] + offset
    if isinstance(part.c, Moments):
        columns["c"] = _transform_to_lognormal(draws["c"], part.c.mean, part.c.sd)
    if isinstance(part.u, Moments):
        columns["u"] = 1 - _transform_to_lognormal(draws["u"], 1 - part.u.mean, part.u.sd)
    if part.testlet_size:
        columns["testlet"] = [f"{number}.{i // part.testlet_size + 1}" for i in range(part.count)]
        columns["testlet_variance"] = part.testlet_variance
    if part.module:
        columns["module"] = part.module
    return pd.DataFrame(columns)


def generate_pool(parts: Sequence[PoolPart], D: float, rng: np.random.Generator) -> Test:
    """Draw a normal b, and lognormal a, c and 1 - u. Steps lie `step_gap` apart around b."""
    tables = [_generate_part(part, number, rng) for number, part in enumerate(parts, start=1)]
    table = pd.concat(tables, ignore_index=True)
    return Test.from_table(table.assign(item=(table.index + 1).astype(str), D=D))


def tune_pool(test: Test, tuning: Tuning) -> Test:
    """Shift every b and scale every a, to give N(0, 1) the mean score and reliability."""
    from scipy.optimize import least_squares

    if test.has_testlets:
        raise InputError("`tune` needs independent items; got a pool with testlets.")
    theta, weights = Normal().build_quadrature(0.3)
    difficulties = test.difficulties

    def transform_test(values: FloatArray) -> Test:
        shift, log_slope_ratio = values
        return test.with_difficulties(difficulties + shift, np.exp(log_slope_ratio) * test.slopes)

    def compute_residuals(values: FloatArray) -> ArrayLike:
        trial = transform_test(values)
        true_scores = trial.compute_true_score(theta)
        mean = weights @ true_scores
        true_variance = weights @ (true_scores - mean) ** 2
        error_variance = trial.compute_item_variances(theta).sum(axis=0) @ weights
        reliability = true_variance / (true_variance + error_variance)
        return [mean / test.max_score - tuning.mean_share, reliability - tuning.reliability]

    fit = least_squares(compute_residuals, [0.0, 0.0], bounds=([-6, -3], [6, 2]))
    if np.abs(fit.fun).max() > 1e-4:
        raise InputError(
            f"No shift of b and scaling of a reaches `mean_share={tuning.mean_share:g}` and "
            f"`reliability={tuning.reliability:g}`."
        )
    return transform_test(fit.x)

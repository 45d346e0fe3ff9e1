"""The source form's raw-to-scale table, and what linking error costs at each cut."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from scoregauge.core.types import FloatArray, IntArray
from scoregauge.equating.conversions import find_increasing_segment, invert_true_scores
from scoregauge.equating.forms import (
    FormWithJacobian,
    Stratum,
    compute_length_scale,
    compute_score_distribution,
)
from scoregauge.equating.sides import EquatingGroup, EquatingSides
from scoregauge.model.population import Population
from scoregauge.scales.cut_scores import Cut
from scoregauge.scales.metric import resolve_metric
from scoregauge.scales.scales import (
    Scale,
    TableScale,
    ThetaScale,
    compute_rounding_threshold,
    round_half_up,
)
from scoregauge.score_tables.summed import SummedScoreTable

_Z_95 = 1.959964
_ERROR_DEVIATES = ndtri((np.arange(1001) + 0.5) / 1001)


def _compute_source_distribution(source: EquatingGroup) -> FloatArray:
    known_form = FormWithJacobian(source.form.test)
    return compute_score_distribution(known_form, Stratum(source.population))[:, 0]


def build_raw_to_scale_table(
    sides: EquatingSides, conversion: pd.DataFrame, scale: Scale
) -> pd.DataFrame:
    """Carry the equivalents of `conversion` to the target's reported `scale`."""
    equivalents = conversion["equivalent"].to_numpy()
    if isinstance(scale, TableScale):
        unrounded = scale.compute_unrounded(equivalents)
        rounded = np.clip(round_half_up(unrounded, scale.step), *scale.limits)
        slopes = scale.compute_slope(equivalents)
    else:
        theta, slopes = _convert_to_theta(sides.target, equivalents, scale)
        unrounded, rounded = scale.compute_unrounded(theta), scale(theta)
    table = conversion[["score", "equivalent"]].assign(unrounded_scale=unrounded, scale=rounded)
    if "se" in conversion:
        table["scale_se"] = slopes * conversion["se"]
    return table.assign(probability=_compute_source_distribution(sides.source))


def _convert_to_theta(
    target: EquatingGroup, equivalents: FloatArray, scale: ThetaScale
) -> tuple[FloatArray, FloatArray]:
    """Return the theta of each target score, and the scale points per raw point there."""
    test = target.form.test
    segment = find_increasing_segment(test, target.population, "target")
    theta = invert_true_scores(test, equivalents, *segment)
    # Extreme scores get the scale's limits or, without limits, the bounds of the `tcc` estimator.
    low, high = (
        scale.invert(limit) if np.isfinite(limit) else bound
        for limit, bound in zip(
            scale.limits, resolve_metric(target.form.items, target.population).bounds, strict=True
        )
    )
    is_interior = (low < theta) & (theta < high)
    slopes = np.zeros(len(theta))
    curve_slopes = test.compute_item_mean_slopes(theta[is_interior]).sum(axis=0)
    slopes[is_interior] = scale.compute_slope(theta[is_interior]) / curve_slopes
    return np.clip(theta, low, high), slopes


def build_linking_cost_table(
    sides: EquatingSides, conversion: pd.DataFrame, scale: Scale | None, cuts: list[Cut]
) -> pd.DataFrame:
    """Return, for each of the target's `cuts`, the source's raw cut and the effects of its error.

    The pass rate varies because another sample's link would give another raw cut. Accuracy falls
    because, at the raw cut in use, the standard's true position on the source's scale is uncertain.
    """
    source = sides.source
    equivalents = conversion["equivalent"].to_numpy()
    has_errors = "se" in conversion
    errors = conversion["se"].to_numpy() if has_errors else np.zeros(len(equivalents))
    pass_rates = np.append(_compute_source_distribution(source)[::-1].cumsum()[::-1], 0)

    def find_raw_cuts(threshold: float, deviates: FloatArray) -> IntArray:
        return (equivalents + deviates[:, None] * errors < threshold - 1e-9).sum(axis=1)

    rows = []
    for cut in cuts:
        threshold = _compute_target_threshold(sides.target, scale, cut)
        raw_cut, lower, upper = find_raw_cuts(threshold, np.array([0, _Z_95, -_Z_95]))
        accuracy, true_pass_rate = _compute_accuracy(source, raw_cut, cut.theta, 0.0)
        row = {
            "given_on": cut.given_on,
            "cut": cut.value,
            "theta": cut.theta,
            "raw_cut": raw_cut,
            "pass_rate": pass_rates[raw_cut],
            "true_pass_rate": true_pass_rate,
            "accuracy": accuracy,
        }
        if has_errors:
            theta_se = _compute_cut_standard_error(sides, cut.theta)
            accuracy_with_error = _compute_accuracy(source, raw_cut, cut.theta, theta_se)[0]
            row |= {
                "theta_se": theta_se,
                "raw_cut_lower": lower,
                "raw_cut_upper": upper,
                "pass_rate_se": pass_rates[find_raw_cuts(threshold, _ERROR_DEVIATES)].std(),
                "pass_rate_lower": pass_rates[upper],
                "pass_rate_upper": pass_rates[lower],
                "accuracy_with_error": accuracy_with_error,
                "accuracy_loss": accuracy - accuracy_with_error,
            }
        rows.append(row)
    return pd.DataFrame(rows)


def _compute_target_threshold(target: EquatingGroup, scale: Scale | None, cut: Cut) -> float:
    """Return the lowest equivalent that passes, which for a scale cut allows for rounding."""
    if scale is None or cut.given_on != "scale":
        return cut.score
    position = scale.invert(compute_rounding_threshold(cut.value, scale.step))
    if isinstance(scale, TableScale):
        return position
    return float(target.form.test.compute_true_score(position)[0])


def _compute_cut_standard_error(sides: EquatingSides, theta: float) -> float:
    """Return the standard error of the distance on theta between the two forms' curves."""
    if not np.isfinite(theta):
        return 0.0
    node = np.array([theta])
    source_shift, target_shift = (
        form.compute_true_score_jacobian(node)[0] / form.test.compute_item_mean_slopes(node).sum()
        for form in (sides.source.form, sides.target.form)
    )
    return float(np.linalg.norm(source_shift - target_shift))


def _compute_accuracy(
    source: EquatingGroup, raw_cut: int, theta: float, theta_se: float
) -> tuple[float, float]:
    """Return the accuracy and true pass rate, if the true cut is N(`theta`, `theta_se`²)."""
    if np.isnan(theta):
        return np.nan, np.nan
    population: Population = source.population
    length_scale = compute_length_scale(source.form.test, population)
    breaks = (theta + theta_se * np.array([-5, -2, 0, 2, 5])).tolist()
    quadrature = population.build_classification_quadrature(length_scale, breaks)
    nodes, weights = quadrature or population.build_quadrature(length_scale, breaks)
    passes = SummedScoreTable(source.form.test).compute_probabilities(nodes)[raw_cut:].sum(axis=0)
    true_passes = ndtr((nodes - theta) / theta_se) if theta_se else 1.0 * (nodes >= theta)
    agreement = passes * true_passes + (1 - passes) * (1 - true_passes)
    return float(weights @ agreement), float(weights @ true_passes)

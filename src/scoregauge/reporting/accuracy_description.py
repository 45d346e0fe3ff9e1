"""An accuracy analysis's settings as JSON values: all that reports need besides its tables.

This is the only report module that reads the engine's objects.
"""

from typing import Any

import numpy as np

from scoregauge.analysis.accuracy import Accuracy
from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.designs.fixed_form import FixedForm
from scoregauge.estimators.registry import SUM
from scoregauge.reporting.reported_score import SCALE_UNIT, SCORE_UNIT, THETA_UNIT
from scoregauge.scales.scales import TableScale, ThetaScale

_SCALE_PREFIX = "scale_"
_CONTINUOUS_DIGITS = 2


def select_reported_score(result: Accuracy, estimator: str | None) -> str:
    """Return the row of `reliability` that examinees receive.

    That is `estimator`, on the scale if it has one. By default it is a scale score (the EAP's, if
    there are several), or else the weighted sum, or else the first estimator. The EAP takes the
    place of a sum that the design does not have.
    """
    names = list(result.reliability["estimator"])
    if estimator is not None:
        scale_name = "scale" if estimator == "sum" else _SCALE_PREFIX + estimator
        if scale_name not in names and estimator not in names:
            message = format_unknown_value_message("score", estimator, names)
            raise InputError(f"`reported_score` must be among `estimators`. {message}")
        return scale_name if scale_name in names else estimator
    candidates = [name for name in names if name.partition("_")[0] == "scale"] or names
    preferences = [
        "scale_eap",
        "weighted_sum",
        *["eap"] * (SUM.name in result.left_out),
        candidates[0],
    ]
    return next(name for name in preferences if name in candidates)


def describe_accuracy(result: Accuracy, reported_score: str) -> dict[str, Any]:
    """Return the metadata of `result`, which `ReportedScore` and the figures read."""
    setting, test = result.setting, result.setting.test
    scores = {name: _describe_score(result, name) for name in result.reliability["estimator"]}
    metadata = {
        "reported_score": reported_score,
        "scores": scores,
        "population_mean": float(setting.population.mean),
        "population_sd": float(setting.population.sd),
        "cut_thetas": [float(cut.theta) for cut in setting.cuts],
        "cut_scores": [float(cut.score) for cut in setting.cuts],
        "level_names": setting.levels and list(setting.levels.names),
        "item_count": len(test),
        "max_score": int(test.max_score),
        "extra_column_count": 0 if test.extra is None else test.extra.shape[1],
        "inputs": _describe_inputs(result),
        "subgroups": {name: group.describe() for name, group in setting.subgroups.items()},
        "methods": _list_methods(result),
        "class_count": int(result.classes),
        "conversion": _build_conversion(result, reported_score),
    }
    if isinstance(setting.scale, ThetaScale) and reported_score.startswith(_SCALE_PREFIX):
        theta = np.unique(result.conditional["theta"])
        metadata["unclipped_targets"] = setting.scale.transform(theta).tolist()
    return metadata


def _describe_score(result: Accuracy, name: str) -> dict[str, Any]:
    scale = result.setting.scale if name.partition("_")[0] == "scale" else None
    estimators = {estimator.name: estimator for estimator in result.estimators}
    estimator = estimators.get(name.removeprefix(_SCALE_PREFIX) if scale else name, SUM)
    description = estimator.description
    if scale is not None:
        values = scale.values if isinstance(scale, TableScale) else [scale.step or np.pi]
        noun, unit, digits = "scale score", SCALE_UNIT, _count_decimal_places(values)
        description = f"scale score from the {description}"
    elif not estimator.is_on_theta:
        noun, unit = "raw score" if estimator is SUM else estimator.metric, SCORE_UNIT
        digits = 0 if estimator is SUM else _CONTINUOUS_DIGITS
    else:
        noun, unit, digits = "θ", THETA_UNIT, _CONTINUOUS_DIGITS
    return {
        "estimator": estimator.name,
        "description": description,
        "noun": noun,
        "unit": unit,
        "digits": digits,
        "is_table_scale": isinstance(scale, TableScale),
    }


def _count_decimal_places(values: Any) -> int:
    for digits in range(_CONTINUOUS_DIGITS):
        if np.allclose(np.round(values, digits), values, rtol=0, atol=1e-9):
            return digits
    return _CONTINUOUS_DIGITS


def _build_conversion(result: Accuracy, name: str) -> dict[str, list[float]] | None:
    """Return the reported score by raw score, or None if the raw score does not determine it."""
    distribution, scale = result.tables.get("distribution"), result.setting.scale
    if distribution is None or distribution.empty:
        return None
    raw_scores = distribution["score"].tolist()
    if name in ("sum", "scale"):
        values = distribution["scale"].tolist() if name == "scale" else raw_scores
        return {"raw_score": raw_scores, "score": values}
    rows = result.conversion[result.conversion["estimator"] == name.removeprefix(_SCALE_PREFIX)]
    if len(rows) != len(raw_scores):
        return None
    theta, se = rows["theta"].to_numpy(), rows["se"].to_numpy()
    estimator = {estimator.name: estimator for estimator in result.estimators}[
        rows["estimator"].iloc[0]
    ]
    # At a bound, the standard error describes the bound and not the examinees.
    is_at_bound = np.isclose(theta[:, None], estimator.get_bounds(result.setting.context))
    se = np.where(is_at_bound.any(axis=1), np.nan, se)
    if not (isinstance(scale, ThetaScale) and name.startswith(_SCALE_PREFIX)):
        return {"raw_score": raw_scores, "score": theta.tolist(), "se": se.tolist()}
    return {
        "raw_score": raw_scores,
        "theta": theta.tolist(),
        "score": scale(theta).tolist(),
        "se": (scale.compute_slope(theta) * se).tolist(),
    }


def _describe_inputs(result: Accuracy) -> dict[str, str]:
    setting, rule = result.setting, result.setting.context
    inputs = {"Test": rule.test.describe(), "Population": setting.population.describe()}
    if not isinstance(setting.design, FixedForm):
        inputs["Design"] = setting.design.describe()
    if any(estimator.uses_prior for estimator in result.estimators):
        is_population = rule.prior is setting.population
        inputs["Prior"] = "the population" if is_population else rule.prior.describe()
    if bounded_names := [estimator.name for estimator in result.estimators if estimator.is_bounded]:
        low, high = rule.bounds
        inputs["Bounds"] = f"{low:.4g} to {high:.4g}, for {format_list(bounded_names)}"
    if setting.true_test is not rule.test:
        inputs["True items"] = (
            f"examinees answer under other parameters: {setting.true_test.describe()}"
        )
    if setting.scale:
        inputs["Scale"] = setting.scale.describe()
    if setting.cuts:
        inputs["Cuts"] = format_list((f"{cut.given_on} {cut.value:g}" for cut in setting.cuts), 30)
    return inputs


def _list_methods(result: Accuracy) -> list[str]:
    """Return the keys of the sentences in `methods.METHOD_SENTENCES` that apply."""
    setting, names = result.setting, set(result.reliability["estimator"])
    is_sampled = setting.prepared_design.is_sampled
    conditions = {
        "summed_scores": any(estimator.statistic == "sum" for estimator in result.estimators),
        "pattern_scores": result.classes > 0 and not is_sampled,
        "booklets": "booklets" in result.tables,
        "multistage": "paths" in result.tables,
        "sampled_patterns": is_sampled and (result.classes > 0 or "exposure" in result.tables),
        "testlets": setting.prepared_design.context.has_testlets,
        "weighted_sum": "weighted_sum" in names,
        "wle": "wle" in names,
        "true_items": setting.true_test is not setting.test,
        "classification": len(setting.cuts) > 0,
        "intervals": "parallel_forms_se" in result.reliability,
    }
    return [key for key, applies in conditions.items() if applies]

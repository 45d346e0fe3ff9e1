"""The metadata of an accuracy result that version 0.1 saved, recovered from its tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from scoregauge.reporting.reported_score import SCALE_UNIT, SCORE_UNIT, THETA_UNIT

_SUM_NAMES = ("sum", "weighted", "weighted_sum", "true_theta_weighted")
_DEFAULT_GRID_SD_COUNT = 8


def describe_legacy_tables(tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    """Return what `describe_accuracy` returns, without the settings that were not saved."""
    names = list(tables["reliability"]["estimator"])
    scale_names = [name for name in names if name.partition("_")[0] == "scale"]
    theta, information = tables["conditional"]["theta"], tables["information"]
    cut_thetas = tables.get("classification_by_cut", {}).get("theta", pd.Series(dtype=float))
    cut_thetas = cut_thetas.dropna().unique()
    return {
        "reported_score": "scale_eap" if "scale_eap" in names else (scale_names or names)[0],
        "scores": {name: _describe_score(name, name in scale_names) for name in names},
        "population_mean": float(theta.mean()),
        "population_sd": float(np.ptp(theta) / _DEFAULT_GRID_SD_COUNT),
        "cut_thetas": cut_thetas.tolist(),
        "cut_scores": np.interp(cut_thetas, information.theta, information.true_score).tolist(),
        "extra_column_count": 0,
        "inputs": {},
        "subgroups": {},
        "methods": [],
    }


def _describe_score(name: str, is_scale: bool) -> dict[str, Any]:
    noun, unit = ("raw score", SCORE_UNIT) if name in _SUM_NAMES else ("θ", THETA_UNIT)
    if is_scale:
        noun, unit = "scale score", SCALE_UNIT
    return {
        "estimator": "sum" if name == "scale" else name.removeprefix("scale_"),
        "description": noun,
        "noun": noun,
        "unit": unit,
        "digits": 2,
        "is_table_scale": name == "scale",
    }

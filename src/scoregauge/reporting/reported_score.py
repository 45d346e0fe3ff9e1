"""The accuracy of the one score that examinees receive, derived from an accuracy result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.core.types import FloatArray

THETA_UNIT, SCORE_UNIT, SCALE_UNIT = "θ units", "score points", "scale-score points"
RELIABILITY_THRESHOLD = 0.90
_MIN_RELATIVE_SLOPE = 0.5
_DISPLAYED_SD_COUNT = 3.5
_CUT_TOLERANCE = 1e-6


@dataclass(frozen=True)
class ReportedScore:
    """A view of one score in the `tables` and `metadata` of an accuracy result."""

    tables: Mapping[str, pd.DataFrame]
    metadata: Mapping[str, Any]
    given_level_names: Sequence[str] | None = None

    @property
    def name(self) -> str:
        """The score's value in the `estimator` column of `tables`."""
        return self.metadata["reported_score"]

    @property
    def properties(self) -> Mapping[str, Any]:
        return self.metadata["scores"][self.name]

    @property
    def digits(self) -> int:
        """The decimal places of a reported value."""
        return self.properties["digits"]

    @property
    def error_digits(self) -> int:
        """The decimal places that show the SEM to three significant digits."""
        sem = self.reliability["sem"]
        return int(np.clip(2 - np.floor(np.log10(sem)), 1, 6)) if sem > 0 else 3

    def select_rows(self, table_name: str) -> pd.DataFrame:
        """Return this score's rows of a table, or no rows if the table is absent."""
        table = self.tables.get(table_name, pd.DataFrame())
        if "estimator" not in table:
            return table.iloc[:0]
        return table[table["estimator"] == self.name].reset_index(drop=True)

    @cached_property
    def reliability(self) -> pd.Series:
        return self.select_rows("reliability").iloc[0]

    @cached_property
    def curves(self) -> pd.DataFrame:
        """By theta: `true_value`, `csem`, `rmse` and conditional `reliability`.

        A floor makes the CSEM vanish where the test measures least. So `true_value` continues
        past floors and ceilings, and `reliability` uses the score's information, slope² / CSEM².
        """
        rows = self.select_rows("conditional").drop_duplicates("theta").sort_values("theta")
        theta, means, csem = (rows[name].to_numpy(float) for name in ("theta", "mean", "csem"))
        true_values = self._compute_true_values(theta, means - rows["bias"].to_numpy(float))
        slopes = np.gradient(means, theta) if len(theta) > 1 else np.full(len(theta), np.nan)
        signal = (slopes * self.metadata["population_sd"]) ** 2
        # Below this variance the score is constant, and the ratio is rounding error.
        total_variance = np.maximum(signal + csem**2, 1e-10 * self.reliability["sem"] ** 2 + 1e-300)
        columns = {
            "theta": theta,
            "true_value": true_values,
            "csem": csem,
            "rmse": np.hypot(csem, means - true_values),
            "reliability": signal / total_variance,
        }
        return pd.DataFrame(columns)

    def _compute_true_values(self, theta: FloatArray, targets: FloatArray) -> FloatArray:
        if "unclipped_targets" in self.metadata:
            return np.array(self.metadata["unclipped_targets"])
        if not self.properties["is_table_scale"] or len(theta) < 3:
            return targets
        distances = np.abs(theta - self.metadata["population_mean"])
        is_central = distances <= max(self.metadata["population_sd"], distances.min())
        return extend_past_plateaus(theta, targets, is_central)

    @property
    def is_increasing(self) -> bool:
        """Whether the true value rises with theta, so that it can serve as an axis."""
        differences = np.diff(self.curves["true_value"])
        return bool((differences >= -1e-9).all() and differences.sum() > 0)

    def interpolate_errors(self, values: ArrayLike, axis: str = "true_value") -> pd.DataFrame:
        """Return `csem` and `rmse` where the curves' column `axis` equals `values`."""
        curves, points = self.curves, np.asarray(values, dtype=float)
        if axis == "true_value" and not self.is_increasing:
            points = np.full(points.shape, np.nan)
        columns = {
            name: np.interp(points, curves[axis], curves[name], left=np.nan, right=np.nan)
            for name in ("csem", "rmse")
        }
        return pd.DataFrame(columns)

    def find_reliable_ranges(self, axis: str = "true_value") -> list[tuple[float, float]]:
        """Return the intervals on `axis` where conditional reliability exceeds the threshold."""
        positions = self.curves[axis].to_numpy()
        margins = self.curves["reliability"].to_numpy() - RELIABILITY_THRESHOLD
        is_reliable = margins > 0
        indices = np.flatnonzero(is_reliable[1:] != is_reliable[:-1])
        proportions = margins[indices] / (margins[indices] - margins[indices + 1])
        crossings = positions[indices] + proportions * (positions[indices + 1] - positions[indices])
        ends = np.concatenate(
            [positions[:1][is_reliable[:1]], crossings, positions[-1:][is_reliable[-1:]]]
        )
        if axis == "true_value":
            ends = np.clip(ends, *self.limits)
        return [(min(pair), max(pair)) for pair in ends.reshape(-1, 2).tolist()]

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and highest obtainable score, infinite if there is none."""
        lowest, highest = self.reliability[["lower_bound", "upper_bound"]].astype(float)
        return (-np.inf if np.isnan(lowest) else lowest), (np.inf if np.isnan(highest) else highest)

    @cached_property
    def level_names(self) -> list[str]:
        cut_count = len(self.select_rows("classification_by_cut"))
        return list(self.given_level_names or (f"Level {k}" for k in range(cut_count + 1)))

    @cached_property
    def cuts(self) -> pd.DataFrame:
        """The rows of `classification_by_cut`, with the `level` above, its `csem` and `rmse`."""
        rows = self.select_rows("classification_by_cut")
        if rows.empty:
            return rows
        errors = self.interpolate_errors(rows["theta"], "theta")
        return pd.concat([rows.assign(level=self.level_names[1:]), errors], axis=1)

    def classify_values(self, values: ArrayLike) -> list[str]:
        thresholds = self.cuts["threshold"].to_numpy(float)
        indices = np.searchsorted(thresholds, np.asarray(values) + _CUT_TOLERANCE, side="right")
        return [self.level_names[index] for index in indices]

    def classify_intervals(self, lower_limits: pd.Series, upper_limits: pd.Series) -> list[str]:
        """Return each interval's level, or its lowest and highest level if it contains a cut."""
        lower_levels = self.classify_values(lower_limits.fillna(-np.inf))
        upper_levels = self.classify_values(upper_limits.fillna(np.inf))
        pairs = zip(lower_levels, upper_levels, strict=True)
        return [" to ".join(dict.fromkeys(pair)) for pair in pairs]

    def get_confusion_matrix(self, kind: str) -> FloatArray:
        """Return the cross-table "accuracy" (true by observed level) or "consistency"."""
        cells = self.select_rows("confusion")
        cells = cells[cells["table"] == kind]
        return cells.pivot(index="row_level", columns="column_level", values="share").to_numpy()

    @cached_property
    def conversion(self) -> pd.DataFrame | None:
        """The raw-to-reported table, or None if the summed score does not determine the score."""
        conversion = self.metadata.get("conversion")
        if conversion is None:
            return None
        table = pd.DataFrame(conversion).astype(float).astype({"raw_score": int})
        table = pd.concat([table, self.interpolate_errors(table["score"])], axis=1)
        if len(self.cuts):
            table["level"] = self.classify_values(table["score"])
        percents = 100 * self.tables["distribution"]["probability"].to_numpy()
        return table.assign(percent=percents, cumulative_percent=percents.cumsum())

    def find_lowest_raw_scores(self) -> list[float]:
        """Return the lowest raw score that reaches each cut, or [] for a pattern score."""
        if (table := self.conversion) is None or self.cuts.empty:
            return []
        return [
            table.loc[table["score"] >= threshold - _CUT_TOLERANCE, "raw_score"].min()
            for threshold in self.cuts["threshold"]
        ]

    def label_cuts(self, column: str = "threshold") -> list[tuple[float, str]]:
        """Return each cut's position in `column` and its label for a figure."""
        cuts = self.cuts if self.given_level_names else self.cuts.assign(level="cut")
        return [
            (cut[column], f"{cut['level']} {cut['threshold']:.4g}")
            for cut in cuts.to_dict("records")
        ]

    def build_precision_panel(self) -> dict[str, Any]:
        """Return, as JSON values, what the figure of CSEM and RMSE shows."""
        axis, curves = "true_value" if self.is_increasing else "theta", self.curves
        distances = (curves["theta"] - self.metadata["population_mean"]).abs()
        is_displayed = distances <= _DISPLAYED_SD_COUNT * self.metadata["population_sd"]
        if self.is_increasing:
            (lowest, highest), margin = self.limits, 2 * self.reliability["sem"]
            is_displayed &= curves[axis].between(lowest - margin, highest + margin)
        if is_displayed.sum() > 1:
            curves = curves[is_displayed]
        return {
            "x": curves[axis].tolist(),
            "csem": curves["csem"].tolist(),
            "rmse": curves["rmse"].tolist(),
            "reliable_ranges": self.find_reliable_ranges(axis),
            "cuts": self.label_cuts("threshold" if self.is_increasing else "theta"),
            "x_label": f"True {self.properties['noun']}" if self.is_increasing else "Ability, θ",
            "y_label": f"Error ({self.properties['unit']})",
        }


def extend_past_plateaus(
    theta: FloatArray, values: FloatArray, is_central: np.ndarray
) -> FloatArray:
    """Replace the flat ends of `values` by straight lines with the median central slope."""
    slopes = np.gradient(values, theta)
    central_slope = np.median(slopes[is_central])
    if not central_slope > 0:
        return values
    first, last = np.flatnonzero(slopes >= _MIN_RELATIVE_SLOPE * central_slope)[[0, -1]]
    nearest_indices = np.clip(np.arange(len(theta)), first, last)
    return values[nearest_indices] + central_slope * (theta - theta[nearest_indices])

"""`tcc_fit`: the inverse of a 3PL curve fitted to the test characteristic curve."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.estimators.base import Estimate
from scoregauge.estimators.context import ScoringContext
from scoregauge.estimators.summed import InverseCharacteristicCurve, compute_delta_method_se
from scoregauge.model.item_models import compute_logistic_pair
from scoregauge.model.test import Test
from scoregauge.score_tables.summed import ItemSetSummedScoreTable
from scoregauge.score_tables.table import ScoreTable


def _compute_3pl(theta: FloatArray, slope: float, location: float, floor: float) -> FloatArray:
    return floor + (1 - floor) * compute_logistic_pair(slope * (theta - location))[0]


@dataclass(frozen=True)
class FittedCurve:
    """Proportion correct = floor + (1 - floor) * logistic(slope * (theta - location))."""

    slope: float
    location: float
    floor: float
    r_squared: float

    def __call__(self, theta: FloatArray) -> FloatArray:
        return _compute_3pl(theta, self.slope, self.location, self.floor)

    def invert(self, proportions: FloatArray, margins: tuple[float, float]) -> FloatArray:
        """Return theta. A proportion beyond an asymptote is moved inside it by its margin."""
        proportions = np.where(proportions >= 1, 1 - margins[1], proportions)
        proportions = np.where(proportions <= self.floor, self.floor + margins[0], proportions)
        logits = np.log((proportions - self.floor) / (1 - proportions))
        return self.location + logits / self.slope


@lru_cache(maxsize=8)
def fit_curve(test: Test, bounds: tuple[float, float]) -> FittedCurve:
    """Fit by least squares at 41 nodes over the middle four fifths of `bounds`."""
    from scipy.optimize import least_squares

    midpoint, half_width = np.mean(bounds), 0.4 * (bounds[1] - bounds[0])
    theta = np.linspace(midpoint - half_width, midpoint + half_width, 41)
    proportions = test.compute_true_score(theta) / test.max_score
    fit = least_squares(
        lambda parameters: _compute_3pl(theta, *parameters) - proportions,
        [4 / half_width, midpoint, min(proportions.min() / 2, 0.5)],
        bounds=([1e-9, -np.inf, -1], [np.inf, np.inf, 0.98]),
        xtol=1e-12,
        ftol=1e-12,
    )
    slope, location, floor = fit.x
    r_squared = 1 - 2 * fit.cost / (len(proportions) * proportions.var())
    return FittedCurve(slope, location, floor, r_squared)


def _iterate_forms(table: ScoreTable, test: Test) -> Iterator[tuple[Test, BoolArray | slice]]:
    """Yield each set of items that rows of `table` were given, with those rows."""
    if not isinstance(table, ItemSetSummedScoreTable):
        yield test, slice(None)
        return
    item_sets, set_indices = np.unique(table.is_administered, axis=0, return_inverse=True)
    for index, is_administered in enumerate(item_sets):
        if is_administered.any():
            yield table.test.select(is_administered), set_indices.ravel() == index


class InverseFittedCurve(InverseCharacteristicCurve):
    name = "tcc_fit"
    description = "inverse fitted curve"
    margins = (0.001, 0.01)
    """The paper's fix-ups: a chance score counts as floor + .001, and a perfect one as .99."""

    def get_undefined_reason(self, context: ScoringContext) -> str | None:
        if reason := super().get_undefined_reason(context):
            return reason
        if context.test.slopes.sum() <= 0:
            return "a 3PL curve cannot fit a decreasing characteristic curve"
        return None

    def estimate(self, table: ScoreTable, context: ScoringContext) -> Estimate:
        theta = np.full(len(table.scores), np.nan)
        for form, rows in _iterate_forms(table, context.test):
            proportions = table.scores[rows] / form.max_score
            theta[rows] = fit_curve(form, context.bounds).invert(proportions, self.margins)
        bounded_theta = np.clip(np.nan_to_num(theta, nan=context.bounds[0]), *context.bounds)
        positions = context.bounded_grid.compute_positions(bounded_theta)
        theta = np.clip(theta, *self.get_bounds(context))
        return Estimate(theta, compute_delta_method_se(table, context, positions))

    def estimate_within(
        self, table: ScoreTable, context: ScoringContext, bounds: tuple[float, float]
    ) -> FloatArray:
        # The curve stays as it was fitted under `context.bounds`.
        return np.clip(self.estimate(table, context).value, *bounds)

    def build_result_tables(self, context: ScoringContext) -> dict[str, pd.DataFrame]:
        return {"fitted_curve": pd.DataFrame([vars(fit_curve(context.test, context.bounds))])}


class UnrestrictedInverseFittedCurve(InverseFittedCurve):
    """Nearly without the fix-ups. With none, the extreme scores would be infinite."""

    name = "tcc_fit_unrestricted"
    description = "inverse fitted curve, without fix-ups"
    margins = (1e-6, 1e-6)
    is_bounded = False

    def build_result_tables(self, context: ScoringContext) -> dict[str, pd.DataFrame]:
        return {}


ESTIMATORS = {each.name: each for each in (InverseFittedCurve(), UnrestrictedInverseFittedCurve())}

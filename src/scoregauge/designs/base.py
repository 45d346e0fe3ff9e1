"""`TestDesign`, and the score tables that a design gives to an accuracy analysis."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.designs.context import DesignContext
from scoregauge.estimators.base import DistributionEstimator, Estimator, Statistic
from scoregauge.estimators.context import ScoringContext
from scoregauge.indices.moments import ConditionalMoments
from scoregauge.model.test import Test
from scoregauge.score_tables.table import ScoreTable


@dataclass(frozen=True)
class TablePart:
    """Some outcomes of a test, such as one path's. Expectations add over a test's parts.

    The rows of `table` are scored under `context`. They occur with `weight` times the
    probabilities of `occurrences`, whose row r is row `row_indices[r]` of `table` if those are
    given. `apply_true_parameters` returns `occurrences` under other true items, at level 0.
    """

    table: ScoreTable
    context: ScoringContext
    occurrences: ScoreTable
    apply_true_parameters: Callable[[Test], ScoreTable]
    label: str = ""
    weight: float = 1.0
    row_indices: IntArray | None = None


@dataclass(frozen=True)
class TableSet:
    """The tables at one level of refinement. Parts may be built as they are iterated.

    Several `replicates` are independent random samples, whose spread estimates their error. With
    one, the error is estimated from the change since the previous level, unless it `is_exact`.
    If `is_additional`, the replicates are pooled with those of the previous level.
    """

    replicates: Sequence[Iterable[TablePart]]
    is_exact: bool = False
    is_last: bool = False
    is_additional: bool = False


@dataclass(frozen=True)
class DesignResults:
    """What an analysis found. Each array's last axis is `theta`.

    `theta[reported]` is where conditional indices are reported, and `theta[nodes]` are the
    population's quadrature nodes with `weights`. `statistics` is from `compute_statistics`.
    `part_moments` holds each score's moments among the examinees of each labelled part.
    Classification indices have their own nodes and weights, which differ for a histogram.
    """

    theta: FloatArray
    reported: slice
    nodes: slice
    weights: FloatArray
    statistics: FloatArray
    estimators: Sequence[Estimator]
    targets: dict[str, FloatArray]
    part_moments: dict[str, dict[str, ConditionalMoments]]
    true_classification: BoolArray
    classification_nodes: slice
    classification_weights: FloatArray

    def compute_population_mean(self, values: FloatArray) -> FloatArray:
        """Return the population mean of `values`."""
        return values[..., self.nodes] @ self.weights

    def build_conditional_table(
        self, label_column: str, labels: Sequence[str] | np.ndarray, values: FloatArray
    ) -> pd.DataFrame:
        """Return the columns `theta`, `label_column` and `probability`, from a row a label."""
        theta = self.theta[self.reported]
        columns = {
            "theta": np.repeat(theta, len(labels)),
            label_column: np.tile(labels, len(theta)),
            "probability": values[:, self.reported].T.ravel(),
        }
        return pd.DataFrame(columns)


class PreparedDesign(ABC):
    """A design that is applied to the items and examinees of `context`."""

    approximation_error = 0.0
    """The error of a pattern score's reliability that refinement does not reveal."""
    is_sampled = False
    """Whether the pattern tables are random samples, and not recursions."""
    uses_sufficient_sums = False
    """Whether tables of summed scores serve every estimator, if the sum is sufficient."""

    def __init__(self, context: DesignContext) -> None:
        self.context = context

    @property
    @abstractmethod
    def min_standard_error(self) -> float:
        """The smallest standard error of any examinee, which sizes the quadrature."""

    @abstractmethod
    def build_tables(self, statistic: Statistic, level: int) -> TableSet:
        """Return tables whose rows determine `statistic`. A level has 4 times the previous size."""

    @abstractmethod
    def administer_items(self, pool_responses: IntArray, rng: np.random.Generator) -> BoolArray:
        """Return which items each examinee receives, given their responses to all items."""

    @abstractmethod
    def compute_information(self, results: DesignResults) -> FloatArray:
        """Return the expected Fisher information of the administered items at `results.theta`."""

    @abstractmethod
    def build_result_tables(self, results: DesignResults) -> dict[str, pd.DataFrame]:
        """Return the tables that this design adds to an accuracy result."""

    def get_statistic(self, estimator: Estimator) -> Statistic:
        """Return the statistic of the tables on which `estimator` is evaluated."""
        is_sum_enough = self.uses_sufficient_sums and self.context.test.sum_is_sufficient
        return "sum" if is_sum_enough else estimator.statistic

    def get_undefined_reason(self, estimator: Estimator) -> str | None:
        """Return why `estimator` does not exist under this design, or None if it does."""
        reason = self.get_varying_items_reason(estimator)
        return reason or estimator.get_undefined_reason(self.context.scoring)

    @staticmethod
    def get_varying_items_reason(estimator: Estimator) -> str | None:
        """Return why `estimator` needs every examinee to take the same items, if it does."""
        if not estimator.is_on_theta:
            return "its metric differs between examinees who take different items"
        if isinstance(estimator, DistributionEstimator):
            return "it exists for a fixed form only"
        return None

    @property
    def statistic_tolerances(self) -> FloatArray:
        """The error allowed in each statistic's mean, as a multiple of a reliability's."""
        return np.empty(0)

    def compute_statistics(
        self, part: TablePart, theta: FloatArray, probabilities: FloatArray
    ) -> FloatArray:
        """Return the terms that `part`, with `probabilities`, adds to the design's statistics."""
        return np.empty((0, len(theta)))


class TestDesign(ABC):
    """Which examinees take which items. Pass one as `design` to `accuracy` or `simulate`.

    The designs are `FixedForm`, `Booklets`, `Multistage` and `Adaptive`.

    Examples
    --------
    >>> import scoregauge as sg
    >>> isinstance(sg.Adaptive(max_items=10), sg.TestDesign)
    True
    """

    __test__ = False  # excludes the class from pytest's collection

    @abstractmethod
    def prepare_design(self, context: DesignContext) -> PreparedDesign:
        """Check the design against the items of `context`, and return it applied to them."""

    @abstractmethod
    def describe(self) -> str:
        """Return a phrase that states the design's rules, for reports."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.describe()})"

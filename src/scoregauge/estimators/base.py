"""The `Estimator` type: a function of a score table's rows, with its own properties."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from scoregauge.core.errors import InputError
from scoregauge.core.types import FloatArray, IntArray

if TYPE_CHECKING:
    import pandas as pd

    from scoregauge.estimators.context import ScoringContext
    from scoregauge.model.test import Test
    from scoregauge.score_tables.table import ScoreTable

Statistic = Literal["sum", "pattern"]
ScoreDistribution = tuple[FloatArray, FloatArray]
"""A score's values and their probabilities at one theta."""


class Estimate(NamedTuple):
    """A score and its standard error for each row of a score table.

    Parameters
    ----------
    value, se : ndarray of shape (rows,)
        `se` is NaN if the estimator has no standard error.

    Examples
    --------
    >>> sg.Estimate(np.array([0.5]), np.array([0.3])).se
    array([0.3])
    """

    value: FloatArray
    se: FloatArray


class Estimator(ABC):
    """A way to score a test. Subclass it, or call `from_likelihood`.

    `accuracy` and `score` take instances among `estimators`, and treat them like the built-in
    ones. A subclass sets `name`, implements `estimate`, and overrides the defaults that differ.

    Attributes
    ----------
    name : str
        The estimator's label in result tables, and its column in `score`.
    description : str
        A few words for reports.
    statistic : {"pattern", "sum"}
        What a row of the table passed to `estimate` must determine: the response pattern's
        likelihood function, or the summed score (`table.scores`).
    metric : str
        "theta", or the name of the score's own metric. In the second case, override
        `compute_target`.
    is_bounded : bool
        Whether estimates are restricted to `context.bounds`.
    uses_prior : bool
        Whether estimates depend on `context.prior`.
    note : str
        A caveat that is added to the notes of every result with this estimator.

    Examples
    --------
    >>> import scoregauge as sg
    >>> class GridMode(sg.Estimator):
    ...     name = "grid_mode"
    ...     def estimate(self, table, context):
    ...         theta = np.linspace(*context.bounds, 101)
    ...         value = theta[table.compute_log_likelihood(theta).argmax(axis=1)]
    ...         return sg.Estimate(value, np.full(len(value), np.nan))
    >>> sg.accuracy(sg.example_test(), estimators=[GridMode()]).reliability["estimator"].tolist()
    ['grid_mode']
    """

    name: str
    description: str = "user-defined"
    statistic: Statistic = "pattern"
    metric: str = "theta"
    is_bounded: bool = False
    uses_prior: bool = False
    note: str = ""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def is_on_theta(self) -> bool:
        return self.metric == "theta"

    @abstractmethod
    def estimate(self, table: ScoreTable, context: ScoringContext) -> Estimate:
        """Score every row of `table`. A row's log-likelihood is known up to a constant."""

    def get_undefined_reason(self, context: ScoringContext) -> str | None:
        """Return why `context.test` has no such score, or None if it has one."""
        return None

    def compute_target(self, test: Test, theta: FloatArray) -> FloatArray:
        """Return what the score estimates at each `theta`, in the score's metric."""
        return theta

    def count_nodes(self, context: ScoringContext) -> int:
        """Return about how many thetas `estimate` evaluates, which sizes the chunks of rows."""
        return context.bounded_grid.size

    def select_items(self, indices: IntArray) -> Estimator | None:
        """Return the estimator for a subscore of the items at `indices`, or None if it has none."""
        return self

    def compute_total_weight(self, test: Test) -> float:
        """Return how much the score rises if every item's category codes rise by 1."""
        return 0

    def get_bounds(self, context: ScoringContext) -> tuple[float, float]:
        """Return the limits at which estimates are truncated."""
        return context.bounds if self.is_bounded else (-np.inf, np.inf)

    def estimate_within(
        self, table: ScoreTable, context: ScoringContext, bounds: tuple[float, float]
    ) -> FloatArray:
        """Return the scores under `bounds`, which lie inside `context.bounds`."""
        return self.estimate(table, context.replace_bounds(bounds)).value

    def build_result_tables(self, context: ScoringContext) -> dict[str, pd.DataFrame]:
        """Return the tables that this estimator adds to the accuracy result of a fixed form."""
        return {}

    @staticmethod
    def from_likelihood(
        name: str, function: Callable[[FloatArray, FloatArray], FloatArray]
    ) -> Estimator:
        """Make a pattern estimator on theta from a function of the log-likelihood.

        Parameters
        ----------
        name : str
            The estimator's name in results.
        function : callable
            `function(log_likelihood, theta)` returns one score a row. `log_likelihood` has shape
            (rows, nodes), and each row's maximum is 0. `theta` holds at least 201 equally spaced
            nodes from the lower bound to the upper bound.

        Returns
        -------
        Estimator
            Its standard errors are NaN. It can be pickled if `function` can.

        Examples
        --------
        >>> def compute_mean(log_likelihood, theta):
        ...     return np.exp(log_likelihood) @ theta / np.exp(log_likelihood).sum(axis=1)
        >>> sg.Estimator.from_likelihood("flat_eap", compute_mean)
        LikelihoodFunctionEstimator('flat_eap')
        """
        from scoregauge.estimators.user_defined import LikelihoodFunctionEstimator

        return LikelihoodFunctionEstimator(name, function)


class DistributionEstimator(Estimator):
    """A score that no score table determines, and that computes its own distribution.

    It exists for the accuracy of a fixed form only. Set `is_refinable` if the distributions
    depend on `level`; levels 0 and 1 then give its `numerical_error`.
    """

    is_refinable: bool = False

    @abstractmethod
    def compute_distributions(
        self, context: ScoringContext, true_test: Test, theta: FloatArray, level: int
    ) -> list[ScoreDistribution]:
        """Return the score's distribution at each `theta`, if responses follow `true_test`."""

    def estimate(self, table: ScoreTable, context: ScoringContext) -> Estimate:
        raise InputError(
            f"`estimators` includes '{self.name}', which has an accuracy but cannot score "
            "examinees. Remove it."
        )


def compute_standard_error(information: FloatArray) -> FloatArray:
    """Return 1 / sqrt(`information`), which is infinite where there is no information."""
    with np.errstate(divide="ignore"):
        return 1 / np.sqrt(np.maximum(information, 0) + 0.0)

"""`ItemModel`, the base class of item response models, and the parameters that it receives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from scoregauge.core.types import BoolArray, FloatArray, IntArray

MIN_PROBABILITY = 1e-300
MAX_LOGIT = 690.0
START_SLOPE = 1.2
"""The initial slope in calibration, in logits per population SD."""
MARGINAL_TO_CONDITIONAL = 1.25
"""The ratio of an intercept to the marginal log-odds, at `START_SLOPE` under N(0, 1)."""

_CANCELLATION_FLOOR = 1e-13
_THETA_STEP = 4e-3  # in logits
_PARAMETER_STEP = 1e-5


def compute_logistic_pair(logits: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the logistic function and its complement, each with full precision in both tails."""
    odds = np.exp(np.minimum(np.maximum(logits, -MAX_LOGIT), MAX_LOGIT))
    complement = 1 / (1 + odds)
    return odds * complement, complement


def compute_logit(proportions: FloatArray) -> FloatArray:
    """Return the log-odds of `proportions`, clipped to a finite range."""
    clipped = np.clip(proportions, 1e-9, 1 - 1e-9)
    return np.log(clipped / (1 - clipped))


def compute_upper_tail_sums(values: FloatArray) -> FloatArray:
    """Sum axis 1 of `values` from index k to the end, for each k >= 1."""
    tails = values[:, 1:].astype(float)
    for k in range(tails.shape[1] - 1, 0, -1):
        tails[:, k - 1] += tails[:, k]
    return tails


def prepend_slope_gradient(intercept_gradients: FloatArray, theta: FloatArray) -> FloatArray:
    """Add the slope's gradient, for a model that depends on theta through its logits only."""
    slope_gradient = intercept_gradients.sum(axis=2, keepdims=True) * theta
    return np.concatenate([slope_gradient, intercept_gradients], axis=2)


@dataclass(frozen=True)
class Parameter:
    """The declaration of one parameter of an item model.

    Parameters
    ----------
    name : str
        The parameter's column in an item table.
    start : float
        The initial value in calibration, and the value of a `fixed` parameter.
    bounds : (float, float)
        The closed interval of valid values.
    search_bounds : (float, float), optional
        The interval in which calibration searches, if it is narrower than `bounds`.
    default : float, optional
        The value of a blank cell. Without it the parameter is required.
    shared : bool
        Whether calibration estimates one value for all items of the model.
    fixed : bool
        Whether calibration holds the parameter at `start`.

    Examples
    --------
    >>> import scoregauge as sg
    >>> sg.Parameter("exponent", start=1.0, bounds=(0.1, 10.0)).bounds
    (0.1, 10.0)
    """

    name: str
    start: float = 0.0
    bounds: tuple[float, float] = (-np.inf, np.inf)
    search_bounds: tuple[float, float] | None = None
    default: float | None = None
    shared: bool = False
    fixed: bool = False


@dataclass(frozen=True)
class ItemParameters:
    """The parameter values of items that have the same model and step count.

    `slopes` (items) include D. `intercepts` is items × steps. `shapes` is items × the model's
    shape parameters, in the order of their declaration.
    """

    slopes: FloatArray
    intercepts: FloatArray
    shapes: FloatArray

    @property
    def step_count(self) -> int:
        return int(self.intercepts.shape[1])

    def compute_logits(self, theta: FloatArray) -> FloatArray:
        """Return slope * theta + intercept, as items × steps × nodes."""
        return self.slopes[:, None, None] * theta + self.intercepts[:, :, None]

    def select(self, items: slice) -> ItemParameters:
        return ItemParameters(self.slopes[items], self.intercepts[items], self.shapes[items])

    def to_matrix(self) -> FloatArray:
        """Return one row per item: the slope, the intercepts, the shape parameters."""
        return np.column_stack([self.slopes, self.intercepts, self.shapes])

    def with_matrix(self, matrix: FloatArray) -> ItemParameters:
        """Return the parameters in `matrix`, which has the layout of `to_matrix`."""
        shape_start = 1 + self.step_count
        return ItemParameters(matrix[:, 0], matrix[:, 1:shape_start], matrix[:, shape_start:])


class ItemModel(ABC):
    """An item response model. Subclass it, set `name`, and define `compute_probabilities`.

    Every item has a slope, one intercept per step, and the model's shape parameters. An instance
    holds no item's values: each method receives those of several items as `parameters`. All other
    methods have defaults that follow from the probabilities, provided that these depend on theta
    through `parameters.compute_logits(theta)` only.

    Attributes
    ----------
    name : str
        The value of an item table's `model` column. `aliases` are other accepted spellings.
    is_dichotomous : bool
        Whether an item has exactly one step.
    slope : Parameter
        Whether calibration estimates the slope per item, shares it, or fixes it.
    shape_parameters : tuple of Parameter
        The parameters that do not change with the theta scale, such as asymptotes.
    shares_thresholds : bool
        Whether calibration constrains all items' intercepts to differ by a constant per item.
    has_adjacent_intercepts : bool
        Whether each intercept compares adjacent categories. Item tables then hold their
        cumulative sums, which compare each category with category 0.
    has_redundant_slope : bool
        Whether the slope multiplies shape parameters, one of which is fixed to identify it.
    uses_scaling_constant : bool
        Whether D may differ from 1.
    uses_difficulties : bool
        Whether item tables show difficulties, as opposed to intercepts.

    Examples
    --------
    >>> import numpy as np, scoregauge as sg
    >>> class Cauchit(sg.ItemModel):
    ...     name = "cauchit"
    ...     is_dichotomous = True
    ...     def compute_probabilities(self, parameters, theta):
    ...         offset = np.arctan(parameters.compute_logits(theta)) / np.pi
    ...         return np.concatenate([0.5 - offset, 0.5 + offset], axis=1)
    >>> test = sg.Test.from_parameters(Cauchit(), b=[0.0], D=1)
    >>> test.compute_probabilities([1.0]).ravel().tolist()
    [0.25, 0.75]
    """

    name: str
    aliases: tuple[str, ...] = ()
    is_dichotomous: bool = False
    slope: Parameter = Parameter("a")
    shape_parameters: tuple[Parameter, ...] = ()
    shares_thresholds: bool = False
    has_adjacent_intercepts: bool = False
    has_redundant_slope: bool = False
    uses_scaling_constant: bool = True
    uses_difficulties: bool = True

    def __repr__(self) -> str:
        return f"<item model {self.name}>"

    def register(self) -> None:
        """Make `name` valid in item tables and in `calibrate`, for the rest of the process."""
        from scoregauge.model.item_models.registry import register_item_model

        register_item_model(self)

    # Structure

    def get_shape_parameters(self, step_count: int) -> tuple[Parameter, ...]:
        """Return the shape parameters of an item with `step_count` steps."""
        return self.shape_parameters

    def get_points(self, step_count: int) -> IntArray:
        """Return each outcome's contribution to the summed score."""
        return np.arange(step_count + 1)

    def get_columns(self, step_count: int) -> tuple[str, ...]:
        """Return the item table's column for the slope, each step and each shape parameter."""
        prefix = "b" if self.uses_difficulties else "intercept"
        steps = [f"{prefix}{k + 1}" for k in range(step_count)]
        if self.is_dichotomous and self.uses_difficulties:
            steps[0] = "b"
        return ("a", *steps, *(shape.name for shape in self.get_shape_parameters(step_count)))

    def find_parameter_errors(self, parameters: ItemParameters) -> dict[str, BoolArray]:
        """Map each constraint other than `Parameter.bounds` to the items that violate it."""
        return {}

    # Curves

    @abstractmethod
    def compute_probabilities(self, parameters: ItemParameters, theta: FloatArray) -> FloatArray:
        """Return P(outcome | theta), as items × outcomes × nodes."""

    def compute_stable_probabilities(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        """Return `compute_probabilities`, with a smooth floor if it rounds small values to 0.

        A probability computed as 1 - P drops from 1e-16 to 0, and the engine interpolates its
        logarithm, which must be smooth.
        """
        with np.errstate(over="ignore"):
            probabilities = self.compute_probabilities(parameters, theta)
        if self._has_cancellation(parameters):
            return np.maximum(probabilities, 0) + _CANCELLATION_FLOOR
        return probabilities

    def _has_cancellation(self, parameters: ItemParameters) -> bool:
        cache = vars(self).setdefault("_cancellation_by_step_count", {})
        if parameters.step_count not in cache:
            item = replace(parameters.select(slice(1)), slopes=np.ones(1))
            logits = np.linspace(-60, 60, 241) - item.intercepts.mean()
            with np.errstate(all="ignore"):
                curves = self.compute_probabilities(item, logits)
            smallest = np.where(curves > 0, curves, 1).min(axis=2)
            is_truncated = (curves <= 0).any(axis=2) & (smallest > 1e-20)
            cache[parameters.step_count] = bool(is_truncated.any())
        return bool(cache[parameters.step_count])

    def _compute_log_probabilities(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        probabilities = self.compute_stable_probabilities(parameters, theta)
        return np.log(np.maximum(probabilities, MIN_PROBABILITY))

    def compute_log_derivatives(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the first and second derivatives of log P in theta, by five-point differences."""
        step = _THETA_STEP / max(float(np.abs(parameters.slopes).max()), 1e-6)
        stencil = np.array(
            [self._compute_log_probabilities(parameters, theta + k * step) for k in range(-2, 3)]
        )
        # A stencil that reaches the probability floor spans a discontinuity of the derivative.
        is_resolved = stencil.min(axis=0) > np.log(MIN_PROBABILITY)
        differences = (stencil - stencil[2]) * is_resolved
        first = np.tensordot([1, -8, 0, 8, -1], differences, axes=1) / (12 * step)
        second = np.tensordot([-1, 16, 0, 16, -1], differences, axes=1) / (12 * step**2)
        return first, second

    def compute_parameter_gradients(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        """Return the derivatives of log P, as items × outcomes × parameters × nodes.

        The parameters are in the order of `ItemParameters.to_matrix`.
        """
        matrix = parameters.to_matrix()
        steps = _PARAMETER_STEP * np.eye(matrix.shape[1])
        steps[0] /= max(1.0, float(np.abs(theta).max()))
        gradients = []
        for step in steps:
            above = self._compute_log_probabilities(parameters.with_matrix(matrix + step), theta)
            below = self._compute_log_probabilities(parameters.with_matrix(matrix - step), theta)
            is_resolved = np.minimum(above, below) > np.log(MIN_PROBABILITY)
            gradients.append((above - below) * is_resolved / (2 * step.sum()))
        return np.stack(gradients, axis=2)

    def compute_cumulative_probabilities(
        self, parameters: ItemParameters, theta: FloatArray
    ) -> FloatArray:
        """Return P(outcome >= k | theta) for k >= 1, for sampling. Single precision suffices.

        `theta` is either shared (nodes) or specific to each item (items × 1 × nodes).
        """
        if theta.ndim == 1:
            return compute_upper_tail_sums(self.compute_probabilities(parameters, theta))
        by_item = [
            self.compute_probabilities(parameters.select(slice(i, i + 1)), item_theta[0])
            for i, item_theta in enumerate(theta)
        ]
        return compute_upper_tail_sums(np.concatenate(by_item))

    # Properties that the engine exploits

    def compute_max_effective_slope(self, parameters: ItemParameters) -> float:
        """Return the slope of a 2PL item with the peak information of the steepest item here.

        Grid spacing is inversely proportional to it.
        """
        unit_slopes = replace(parameters, slopes=np.ones(len(parameters.slopes)))
        intercepts = parameters.intercepts
        logits = np.linspace(-intercepts.max() - 6, -intercepts.min() + 6, 241)
        first = self.compute_log_derivatives(unit_slopes, logits)[0]
        probabilities = np.exp(self._compute_log_probabilities(unit_slopes, logits))
        peak_information = (probabilities * first**2).sum(axis=1).max(axis=1)
        factors = np.maximum(1, 2 * np.sqrt(peak_information))
        return float((np.abs(parameters.slopes) * factors).max())

    def is_exponential_in_points(self, parameters: ItemParameters) -> bool:
        """Return whether log P is slope * points * theta plus terms in only one of the two.

        If so, and all slopes are equal, the summed score is a sufficient statistic.
        """
        return False

    def has_item_weights(self, parameters: ItemParameters) -> bool:
        """Return whether d log P / d theta is linear in the points, so one weight is optimal."""
        has_binary_points = self.get_points(parameters.step_count).tolist() == [0, 1]
        return has_binary_points or self.is_exponential_in_points(parameters)

    # The theta scale

    def get_step_slopes(self, parameters: ItemParameters) -> FloatArray:
        """Return the coefficient of theta beside each intercept, as items × steps."""
        return np.broadcast_to(parameters.slopes[:, None], parameters.intercepts.shape)

    def rescale(self, parameters: ItemParameters, slope: float, intercept: float) -> ItemParameters:
        """Return the parameters that give the same curves on the scale slope*theta + intercept."""
        shifts = self.get_step_slopes(parameters) * (intercept / slope)
        return replace(
            parameters, slopes=parameters.slopes / slope, intercepts=parameters.intercepts - shifts
        )

    # Calibration

    def normalize_parameters(self, parameters: ItemParameters) -> ItemParameters:
        """Return equivalent parameters in which the fixed shape parameters have their values.

        With `has_redundant_slope`, calibration fixes the slope instead, and then calls this.
        """
        return parameters

    def estimate_initial_parameters(self, proportions: FloatArray) -> ItemParameters:
        """Return initial values under N(0, 1), from items × outcomes response `proportions`."""
        intercepts = self.estimate_initial_intercepts(proportions)
        slope = self.slope.start if self.slope.fixed else START_SLOPE
        starts = [shape.start for shape in self.get_shape_parameters(intercepts.shape[1])]
        shapes = np.tile(np.array(starts, dtype=float), (len(proportions), 1))
        return ItemParameters(np.full(len(proportions), slope), intercepts, shapes)

    def estimate_initial_intercepts(self, proportions: FloatArray) -> FloatArray:
        """Return initial intercepts, by default from the cumulative log-odds."""
        return MARGINAL_TO_CONDITIONAL * compute_logit(compute_upper_tail_sums(proportions))

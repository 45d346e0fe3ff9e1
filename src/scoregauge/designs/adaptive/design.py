"""`Adaptive`: the rules of an item-by-item adaptive test."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from scoregauge.core.errors import InputError, format_unknown_value_message, prefix_errors
from scoregauge.designs.adaptive.prepared import PreparedAdaptive
from scoregauge.designs.adaptive.selection import SELECTION_CRITERIA
from scoregauge.designs.base import PreparedDesign, TestDesign
from scoregauge.designs.context import DesignContext
from scoregauge.estimators.base import DistributionEstimator, Estimator
from scoregauge.estimators.registry import parse_estimators
from scoregauge.scales.cut_scores import parse_cut_values

MAX_TEST_LENGTH = 500
MAX_POOL_SIZE = 10_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Adaptive(TestDesign):
    """A computerized adaptive test, whose pool is the test passed to `accuracy` or `simulate`.

    Parameters
    ----------
    min_items, max_items : int
        The test stops at `max_items`, or from `min_items` on when any stopping rule is met.
    stop_se : float, optional
        Stop when the interim estimate's standard error is at most this. For the EAP, that is the
        posterior SD.
    stop_se_change : float, optional
        Stop when the last item changed the standard error by less than this.
    stop_cuts, stop_confidence : list of float, float
        Stop when the interim estimate's normal confidence interval contains none of these thetas.
    selection : {"information", "posterior_variance"}
        Select the item with the most Fisher information at the interim estimate, or with the
        smallest expected posterior variance.
    interim_estimator : str or Estimator
        The estimator of theta between items. The final ones are `estimators`.
    start_theta : float, optional
        Where the first item's information is evaluated. By default, the prior's mean.
    content : str, optional
        The item table's column of content groups. Each item comes from the group that is furthest
        below its target.
    content_targets : mapping, optional
        Each group's share of the test. By default, its share of the pool.
    randomesque : int
        Draw the item at random from this many best ones.
    max_exposure : float, optional
        The largest share of the population that may see an item. Sympson-Hetter parameters are
        calibrated for it.
    exposure_parameters : str, optional
        The item table's column of Sympson-Hetter parameters, if they are already known.
    seed : int
        Seeds the sample of the response tree.

    Examples
    --------
    >>> import scoregauge as sg
    >>> design = sg.Adaptive(min_items=4, max_items=12, stop_se=0.4)
    >>> result = sg.accuracy(sg.example_test(), design=design, estimators="eap")
    >>> int(result.test_length["length"].max())
    12
    """

    max_items: int
    min_items: int = 1
    stop_se: float | None = None
    stop_se_change: float | None = None
    stop_cuts: Sequence[float] = ()
    stop_confidence: float = 0.95
    selection: str = "information"
    interim_estimator: str | Estimator = "eap"
    start_theta: float | None = None
    content: str | None = None
    content_targets: Mapping[str, float] | None = None
    randomesque: int = 1
    max_exposure: float | None = None
    exposure_parameters: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self._validate_number("max_items", 1, MAX_TEST_LENGTH, Integral)
        self._validate_number("min_items", 1, self.max_items, Integral)
        self._validate_number("randomesque", 1, MAX_POOL_SIZE, Integral)
        self._validate_number("seed", 0, 2**63, Integral)
        self._validate_number("stop_confidence", 0.5, 0.999999)
        limits = {
            "stop_se": (0, 1e9),
            "stop_se_change": (0, 1e9),
            "start_theta": (-1e9, 1e9),
            "max_exposure": (0.01, 1),
        }
        for name, (low, high) in limits.items():
            if getattr(self, name) is not None:
                self._validate_number(name, low, high)
        parse_cut_values("stop_cuts", self.stop_cuts)
        if self.selection not in SELECTION_CRITERIA:
            message = format_unknown_value_message("criterion", self.selection, SELECTION_CRITERIA)
            raise InputError(f"`selection`: {message}")
        self._validate_combinations()

    def _validate_number(self, name: str, low: float, high: float, kind: type = Real) -> None:
        value = getattr(self, name)
        if isinstance(value, bool) or not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
            noun = "a whole number" if kind is Integral else "a number"
            raise InputError(f"`{name}` must be {noun} in [{low:g}, {high:g}]; got {value!r}.")

    def _validate_combinations(self) -> None:
        estimator = self.get_interim_estimator()
        if not estimator.is_on_theta or isinstance(estimator, DistributionEstimator):
            raise InputError(f"`interim_estimator` must estimate theta; got '{estimator.name}'.")
        if self.content_targets is not None and self.content is None:
            raise InputError(
                "`content_targets` needs `content`, the item table's column of groups."
            )
        if self.start_theta is not None and self.selection != "information":
            raise InputError(f"`start_theta` has no effect with `selection` '{self.selection}'.")
        controls = (
            self.randomesque > 1,
            self.max_exposure is not None,
            bool(self.exposure_parameters),
        )
        if sum(controls) > 1:
            raise InputError(
                "Give only one of `randomesque`, `max_exposure` and `exposure_parameters`."
            )

    def get_interim_estimator(self) -> Estimator:
        with prefix_errors("`interim_estimator`"):
            return parse_estimators([self.interim_estimator])[0]

    def prepare_design(self, context: DesignContext) -> PreparedDesign:
        pool_size = len(context.test)
        if not self.max_items <= pool_size <= MAX_POOL_SIZE:
            raise InputError(
                f"The pool needs from `max_items` ({self.max_items}) to {MAX_POOL_SIZE:,} items; "
                f"got {pool_size:,}."
            )
        return PreparedAdaptive(context, self)

    def describe(self) -> str:
        is_variable = (
            self.stop_se or self.stop_se_change or parse_cut_values("stop_cuts", self.stop_cuts)
        )
        lengths = f"{self.min_items} to {self.max_items}" if is_variable else f"{self.max_items}"
        defaults = vars(Adaptive(max_items=self.max_items, min_items=self.min_items))
        rules = [
            f"{name} {getattr(value, 'name', value)}"
            for name, value in vars(self).items()
            if str(value) != str(defaults[name])
        ]
        return ", ".join([f"adaptive, {lengths} items", *rules])

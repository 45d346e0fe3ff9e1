"""Distributions of theta, which serve as populations and as priors."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.core.types import FloatArray
from scoregauge.model.quadrature import compress_quadrature

MAX_NODE_COUNT = 20_000
_MIN_KERNEL_WIDTH = 0.04
"""In SDs. A narrower kernel gives a fine histogram's density a mode at every noisy bin."""
_TAIL_SDS = 5.5
_PANEL_NODES, _PANEL_WEIGHTS = np.polynomial.legendre.leggauss(8)
_BIN_NODES, _BIN_WEIGHTS = np.polynomial.legendre.leggauss(2)


def validate_node_count(count: float) -> None:
    if not count <= MAX_NODE_COUNT:
        raise InputError(
            f"This needs a grid of {count:,.0f} nodes, and the limit is {MAX_NODE_COUNT:,}. Check "
            "that the slopes, the population, the prior and the bounds are on the same scale."
        )


class Population(ABC):
    """A distribution of theta, with a `mean` and an `sd`."""

    mean: float
    sd: float

    @abstractmethod
    def compute_log_density(self, theta: FloatArray) -> FloatArray:
        """Return the log density, up to a constant."""

    @abstractmethod
    def sample(self, size: int, rng: np.random.Generator) -> FloatArray: ...

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def rescale(self, slope: float, intercept: float) -> Population:
        """Return the distribution of `slope * theta + intercept`, for a positive `slope`."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return JSON values that `as_population` converts back."""

    @property
    def span(self) -> tuple[float, float]:
        """The interval that holds all but a negligible proportion of examinees."""
        return self.mean - _TAIL_SDS * self.sd, self.mean + _TAIL_SDS * self.sd

    @property
    def resolution(self) -> float:
        """The width of the density's narrowest feature."""
        return self.sd

    def build_quadrature(
        self, length_scale: float, breaks: Sequence[float] = ()
    ) -> tuple[FloatArray, FloatArray]:
        """Return nodes and weights for integrands of this `length_scale` that jump at `breaks`."""
        low, high = self.span
        panel_count = (high - low) / min(4 * length_scale, 2.5 * self.resolution)
        validate_node_count(panel_count * len(_PANEL_NODES))
        interior_breaks = [point for point in breaks if low < point < high]
        edges = np.union1d(np.linspace(low, high, math.ceil(panel_count) + 1), interior_breaks)
        half_widths = np.diff(edges)[:, None] / 2
        nodes = (edges[:-1, None] + half_widths * (1 + _PANEL_NODES)).ravel()
        log_density = self.compute_log_density(nodes)
        weights = (half_widths * _PANEL_WEIGHTS).ravel() * np.exp(log_density - log_density.max())
        return nodes, weights / weights.sum()

    def build_classification_quadrature(
        self, length_scale: float, breaks: Sequence[float]
    ) -> tuple[FloatArray, FloatArray] | None:
        """Return separate nodes and weights for classification indices, if it needs them."""
        return None


def _validate_moments(mean: FloatArray | float, sd: FloatArray | float) -> None:
    if not (np.isfinite(mean).all() and np.isfinite(sd).all() and (np.asarray(sd) > 0).all()):
        raise InputError(
            f"A distribution needs a finite mean and a positive SD; got {mean} and {sd}."
        )


def _normalize_weights(weights: ArrayLike, count: int) -> FloatArray:
    values = np.asarray(weights, dtype=float)
    if values.shape != (count,) or not (values >= 0).all() or not 0 < values.sum() < np.inf:
        raise InputError(
            f"A distribution needs {count} weights that are finite, non-negative and not all zero; "
            f"got {format_list(values.ravel())}."
        )
    return values / values.sum()


@dataclass(frozen=True)
class Normal(Population):
    """The normal distribution.

    Parameters
    ----------
    mean, sd : float
        On the items' theta scale.

    Examples
    --------
    >>> sg.Normal(0, 1).rescale(10, 50)
    Normal(mean=50, sd=10)
    """

    mean: float = 0.0
    sd: float = 1.0

    def __post_init__(self) -> None:
        _validate_moments(self.mean, self.sd)

    def compute_log_density(self, theta: FloatArray) -> FloatArray:
        return -0.5 * ((theta - self.mean) / self.sd) ** 2

    def sample(self, size: int, rng: np.random.Generator) -> FloatArray:
        return rng.normal(self.mean, self.sd, size)

    def describe(self) -> str:
        return f"normal (mean {self.mean:.4g}, SD {self.sd:.4g})"

    def rescale(self, slope: float, intercept: float) -> Normal:
        return Normal(slope * self.mean + intercept, slope * self.sd)

    def to_dict(self) -> dict[str, Any]:
        return {"mean": float(self.mean), "sd": float(self.sd)}

    def to_grid(self, low: float, high: float, count: int) -> Discrete:
        """Return its densities at `count` equally spaced nodes, normalized to sum to 1."""
        validate_node_count(count)
        nodes = np.linspace(low, high, count)
        return Discrete(nodes, np.exp(self.compute_log_density(nodes)), density=self)


@dataclass(frozen=True)
class SkewNormal(Population):
    """Azzalini's (1985) skew-normal distribution.

    Parameters
    ----------
    mean, sd : float
        On the items' theta scale.
    skewness : float
        Within ±0.99.

    Examples
    --------
    >>> sg.SkewNormal(0, 1, -0.5).describe()
    'skew-normal (mean 0, SD 1, skewness -0.5)'
    """

    mean: float
    sd: float
    skewness: float

    def __post_init__(self) -> None:
        _validate_moments(self.mean, self.sd)
        if not abs(self.skewness) <= 0.99:
            raise InputError(
                f"`skewness` must be within ±0.99; got {self.skewness}. For more, use a mixture."
            )

    @cached_property
    def _shape_location_scale(self) -> tuple[float, float, float]:
        ratio = math.cbrt(2 * self.skewness / (4 - math.pi))
        shift = ratio / math.hypot(1, ratio)
        delta = shift * math.sqrt(math.pi / 2)
        scale = self.sd / math.sqrt(1 - shift**2)
        return delta / math.sqrt(1 - delta**2), self.mean - scale * shift, scale

    def compute_log_density(self, theta: FloatArray) -> FloatArray:
        from scipy.special import log_ndtr

        shape, location, scale = self._shape_location_scale
        z = (theta - location) / scale
        return log_ndtr(shape * z) - 0.5 * z**2

    def sample(self, size: int, rng: np.random.Generator) -> FloatArray:
        shape, location, scale = self._shape_location_scale
        half_normal, normal = rng.normal(size=(2, size))
        return location + scale * (shape * np.abs(half_normal) + normal) / math.hypot(1, shape)

    def describe(self) -> str:
        return f"skew-normal (mean {self.mean:.4g}, SD {self.sd:.4g}, skewness {self.skewness:g})"

    def rescale(self, slope: float, intercept: float) -> SkewNormal:
        return SkewNormal(slope * self.mean + intercept, slope * self.sd, self.skewness)

    def to_dict(self) -> dict[str, Any]:
        return {"mean": float(self.mean), "sd": float(self.sd), "skewness": float(self.skewness)}

    @property
    def span(self) -> tuple[float, float]:
        shape, location, scale = self._shape_location_scale
        long_tail, short_tail = _TAIL_SDS * scale, _TAIL_SDS * self.resolution
        below, above = (short_tail, long_tail) if shape > 0 else (long_tail, short_tail)
        return location - below, location + above

    @property
    def resolution(self) -> float:
        shape, _, scale = self._shape_location_scale
        return scale / math.hypot(1, shape)


class Mixture(Population):
    """A mixture of normal distributions.

    Parameters
    ----------
    weights, means, sds : array_like
        One value for each component. The weights need not sum to 1.

    Examples
    --------
    >>> sg.Mixture([3, 1], [-1, 1], [1, 1]).mean
    -0.5
    """

    def __init__(self, weights: ArrayLike, means: ArrayLike, sds: ArrayLike) -> None:
        self.means, self.sds = np.asarray(means, dtype=float), np.asarray(sds, dtype=float)
        if self.means.ndim != 1 or self.sds.shape != self.means.shape:
            raise InputError(
                "A mixture needs one weight, mean and SD for each component; got "
                f"{self.means.size} means and {self.sds.size} SDs."
            )
        _validate_moments(self.means, self.sds)
        self.weights = _normalize_weights(weights, len(self.means))
        self.mean = float(self.weights @ self.means)
        self.sd = math.sqrt(self.weights @ (self.sds**2 + (self.means - self.mean) ** 2))

    def compute_log_density(self, theta: FloatArray) -> FloatArray:
        log_heights = np.log(np.maximum(self.weights, 1e-300) / self.sds)
        exponents = log_heights - 0.5 * ((theta[:, None] - self.means) / self.sds) ** 2
        return np.logaddexp.reduce(exponents, axis=1)

    def sample(self, size: int, rng: np.random.Generator) -> FloatArray:
        component = rng.choice(len(self.weights), size, p=self.weights)
        return rng.normal(self.means[component], self.sds[component])

    def describe(self) -> str:
        return f"mixture of {len(self.means)} normals (mean {self.mean:.4g}, SD {self.sd:.4g})"

    def rescale(self, slope: float, intercept: float) -> Mixture:
        return Mixture(self.weights, slope * self.means + intercept, slope * self.sds)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).tolist() for name in ("weights", "means", "sds")}

    @property
    def span(self) -> tuple[float, float]:
        half_widths = _TAIL_SDS * self.sds
        return float((self.means - half_widths).min()), float((self.means + half_widths).max())

    @property
    def resolution(self) -> float:
        return float(self.sds.min())


class Discrete(Population):
    """Point masses, such as another program's quadrature. For binned counts, use `Histogram`.

    Every integral is the sum over these nodes. The MAP needs a density: unless one is given, it
    is the weights smoothed over one node spacing (at least 0.04 SD), with the same mean and SD.

    Parameters
    ----------
    nodes, weights : array_like
        The points on theta, and their weights, which need not sum to 1.
    density : distribution, optional
        The continuous distribution that the nodes represent.

    Examples
    --------
    >>> sg.Discrete([-1, 1], [1, 1]).sd
    1.0
    """

    def __init__(
        self, nodes: ArrayLike, weights: ArrayLike, *, density: Population | None = None
    ) -> None:
        points = np.atleast_1d(np.asarray(nodes, dtype=float))
        validate_node_count(len(points))
        proportions = _normalize_weights(weights, len(points))
        if not np.isfinite(points).all() or len(np.unique(points[proportions > 0])) < 2:
            raise InputError(
                "A histogram needs finite nodes, with weight on two or more; the nodes with weight "
                f"are {format_list(points[proportions > 0])}."
            )
        order = np.argsort(points)
        self.nodes, self.weights = points[order], proportions[order]
        self.mean = float(self.weights @ self.nodes)
        self.sd = math.sqrt(self.weights @ (self.nodes - self.mean) ** 2)
        self.density = density or self._build_smoothed_density()

    def _build_smoothed_density(self) -> Mixture:
        node_spacing = float(np.median(np.diff(np.unique(self.nodes))))
        width = min(max(node_spacing, _MIN_KERNEL_WIDTH * self.sd), 0.9 * self.sd)
        centres = self.mean + (self.nodes - self.mean) * math.sqrt(1 - (width / self.sd) ** 2)
        return Mixture(self.weights, centres, np.full(len(centres), width))

    def compute_log_density(self, theta: FloatArray) -> FloatArray:
        return self.density.compute_log_density(theta)

    def sample(self, size: int, rng: np.random.Generator) -> FloatArray:
        return rng.choice(self.nodes, size, p=self.weights)

    def describe(self) -> str:
        return f"histogram on {len(self.nodes)} nodes (mean {self.mean:.4g}, SD {self.sd:.4g})"

    def rescale(self, slope: float, intercept: float) -> Discrete:
        density = self.density.rescale(slope, intercept)
        return type(self)(slope * self.nodes + intercept, self.weights, density=density)

    def to_dict(self) -> dict[str, Any]:
        return {"nodes": self.nodes.tolist(), "weights": self.weights.tolist()}

    @property
    def span(self) -> tuple[float, float]:
        return float(self.nodes[0]), float(self.nodes[-1])

    @property
    def resolution(self) -> float:
        return self.density.resolution

    def build_quadrature(
        self, length_scale: float, breaks: Sequence[float] = ()
    ) -> tuple[FloatArray, FloatArray]:
        return compress_quadrature(self.nodes, self.weights, length_scale, breaks)


class Histogram(Discrete):
    """A distribution given by bin centres and their weights.

    Moments are sums over the bin centres, as for `Discrete`. For classification, each bin's weight
    is spread uniformly between the midpoints to its neighbours, so that a cut splits its bin.

    Parameters
    ----------
    nodes, weights : array_like
        The bin centres on theta, and their counts or proportions.

    Examples
    --------
    >>> round(sg.Histogram([-1, 0, 1], [25, 50, 25]).sd, 3)
    0.707
    """

    def to_dict(self) -> dict[str, Any]:
        return {"bins": self.nodes.tolist(), "weights": self.weights.tolist()}

    def build_classification_quadrature(
        self, length_scale: float, breaks: Sequence[float]
    ) -> tuple[FloatArray, FloatArray]:
        centres, bin_indices = np.unique(self.nodes, return_inverse=True)
        midpoints = (centres[1:] + centres[:-1]) / 2
        lowest, highest = 2 * centres[[0, -1]] - midpoints[[0, -1]]
        bin_edges = np.concatenate([[lowest], midpoints, [highest]])
        densities = np.bincount(bin_indices, self.weights) / np.diff(bin_edges)

        # Pass probabilities vary over `length_scale`, so wider bins are subdivided.
        panel_counts = np.ceil(np.diff(bin_edges) / length_scale).astype(int)
        validate_node_count(panel_counts.sum())
        panel_positions = np.arange(panel_counts.sum() + 1)
        edges = np.interp(panel_positions, np.append(0, panel_counts.cumsum()), bin_edges)
        edges = np.union1d(edges, [point for point in breaks if lowest < point < highest])

        half_widths = np.diff(edges)[:, None] / 2
        nodes = edges[:-1, None] + half_widths * (1 + _BIN_NODES)
        panel_densities = densities[np.searchsorted(midpoints, edges[:-1], side="right")]
        weights = panel_densities[:, None] * half_widths * _BIN_WEIGHTS
        return compress_quadrature(nodes.ravel(), weights.ravel(), length_scale, breaks)


PopulationLike = Population | Sequence[float] | Mapping[str, Any]
_KEYS = ("mean", "sd", "skewness", "grid", "nodes", "bins", "weights", "means", "sds")


def as_population(specification: PopulationLike) -> Population:
    """Convert (mean, sd), or a mapping with the keys of a study config, to a distribution."""
    if isinstance(specification, Population):
        return specification
    if not isinstance(specification, Mapping):
        try:
            mean, sd = np.asarray(specification, dtype=float).tolist()
            moments = float(mean), float(sd)
        except (TypeError, ValueError):
            raise InputError(f"Give a distribution as (mean, sd); got {specification!r}.") from None
        return Normal(*moments)
    keys = set(specification)
    for key in keys - set(_KEYS):
        raise InputError(format_unknown_value_message("key of a distribution", key, _KEYS))
    normal = Normal(specification.get("mean", 0.0), specification.get("sd", 1.0))
    if keys == {"nodes", "weights"}:
        return Discrete(**specification)
    if keys == {"bins", "weights"}:
        return Histogram(specification["bins"], specification["weights"])
    if keys == {"weights", "means", "sds"}:
        return Mixture(**specification)
    match sorted(keys - {"mean", "sd"}):
        case []:
            return normal
        case ["skewness"]:
            return SkewNormal(normal.mean, normal.sd, specification["skewness"])
        case ["grid"]:
            low, high, count = specification["grid"]
            return normal.to_grid(low, high, int(count))
    raise InputError(
        "A distribution takes mean and sd (with skewness or grid), nodes or bins with weights, "
        f"or weights, means and sds; got {format_list(sorted(keys))}."
    )

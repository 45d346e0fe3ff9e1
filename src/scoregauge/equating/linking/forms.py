"""Two linked forms, and the uncertainty of their link."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoregauge.core.types import FloatArray
from scoregauge.equating.linking.anchors import AnchorPair, AnchorSet, build_criterion_quadrature
from scoregauge.equating.linking.constants import LinkingConstants
from scoregauge.equating.linking.methods import estimate_constants
from scoregauge.model.population import as_population
from scoregauge.model.test import Test

MIN_JACKKNIFE_ANCHOR_COUNT = 3


@dataclass(frozen=True)
class LinkedForms:
    """Two forms on the target's scale, and the link that put the source there."""

    source: Test
    target: Test
    method: str
    symmetric: bool
    constants: LinkingConstants
    anchor_names: list[str]

    @property
    def has_covariance(self) -> bool:
        return bool(np.isfinite(self.constants.covariance).all())

    def compute_error_factor(self) -> FloatArray | None:
        """Return F, where F F' is the covariance of (u, v) in the link's error u * theta + v.

        theta is on the target's scale. Without a calibration's covariance, F comes from a
        jackknife over the anchors; it is None if they are too few for that.
        """
        if not self.has_covariance:
            return self._compute_jackknife_factor()
        slope, intercept = self.constants.slope, self.constants.intercept
        eigenvalues, eigenvectors = np.linalg.eigh(self.constants.covariance)
        jacobian = np.array([[1 / slope, 0], [-intercept / slope, 1]])
        return jacobian @ (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)))

    def _compute_jackknife_factor(self) -> FloatArray | None:
        count = len(self.anchor_names)
        if count < MIN_JACKKNIFE_ANCHOR_COUNT:
            return None
        sides = []
        for test in self.source, self.target:
            anchors = test.select_by_name(self.anchor_names)
            sides.append(AnchorSet(anchors, *build_criterion_quadrature(anchors, test.population)))
        pair = AnchorPair(*sides)
        replicates = np.empty((2, count))
        for index, is_retained in enumerate(~np.eye(count, dtype=bool)):
            solutions = estimate_constants(pair.select(is_retained), symmetric=self.symmetric)
            replicates[:, index] = solutions[self.method].slope, solutions[self.method].intercept
        if not np.isfinite(replicates).all():
            return None
        deviations = replicates - replicates.mean(axis=1, keepdims=True)
        axes, singular_values, _ = np.linalg.svd(deviations, full_matrices=False)
        return axes * singular_values * np.sqrt((count - 1) / count)

    def to_dict(self) -> dict[str, Any]:
        """Return values that JSON can hold."""
        return {
            "source": _serialize_test(self.source),
            "target": _serialize_test(self.target),
            "method": self.method,
            "symmetric": self.symmetric,
            "slope": self.constants.slope,
            "intercept": self.constants.intercept,
            "covariance": self.constants.covariance.tolist() if self.has_covariance else None,
            "anchors": self.anchor_names,
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> LinkedForms:
        covariance = np.array(values["covariance"] or np.full((2, 2), np.nan))
        return cls(
            _deserialize_test(values["source"]),
            _deserialize_test(values["target"]),
            values["method"],
            values["symmetric"],
            LinkingConstants(values["slope"], values["intercept"], covariance),
            values["anchors"],
        )


def _serialize_test(test: Test) -> dict[str, Any]:
    return {"items": test.to_dict(), "population": test.population and test.population.to_dict()}


def _deserialize_test(values: Mapping[str, Any]) -> Test:
    population = values["population"] and as_population(values["population"])
    return replace(Test.from_dict(values["items"]), population=population)

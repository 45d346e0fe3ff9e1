"""The marginal log-likelihood and its gradient, by Fisher's identity."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scoregauge.calibration.group_likelihood import GroupLikelihood, IndependentItemLikelihood
from scoregauge.calibration.parameter_map import ParameterIndexMap
from scoregauge.calibration.priors import PriorDensity, Priors
from scoregauge.calibration.quadrature import (
    ItemCurves,
    Quadrature,
    QuadratureRequirement,
    TestletItemCurves,
    compute_normal_terms,
)
from scoregauge.calibration.sample import ResponseGroup
from scoregauge.calibration.testlet_likelihood import TestletLikelihood
from scoregauge.core.types import FloatArray
from scoregauge.model.test import Test


@dataclass(frozen=True)
class OptimizerState:
    """The fit at `vector`. `objective` is the log-likelihood plus any log prior.

    `counts` are the expected examinees by outcome row and node, and `group_counts` by group and
    theta.
    """

    vector: FloatArray
    quadrature: Quadrature
    test: Test
    moments: FloatArray
    log_likelihood: float
    objective: float
    gradient: FloatArray
    counts: FloatArray
    group_counts: FloatArray


class MarginalLikelihood:
    """The objective of a calibration, as a function of the vector of `layout`.

    `pseudo_counts`, by outcome row, is a prior in the form of responses by examinees drawn from
    the reference group's initial population. It gives an unused category a finite estimate.
    """

    def __init__(
        self,
        layout: ParameterIndexMap,
        groups: Sequence[ResponseGroup],
        priors: Priors | None = None,
        pseudo_counts: FloatArray | None = None,
    ) -> None:
        self.layout, self.groups, self.pseudo_counts = layout, groups, pseudo_counts
        self.prior = PriorDensity(priors, layout) if priors and priors.hyperparameters else None
        test = layout.test
        self.curves = TestletItemCurves(layout) if test.has_testlets else ItemCurves()
        initial_moments = layout.get_group_part(layout.initial_entries)
        self._pseudo_moments = initial_moments[[layout.reference_index]]
        self.initial_quadrature = self.compute_requirement(test, initial_moments).build_quadrature()
        node_count = len(self.initial_quadrature.theta) * len(self.initial_quadrature.gamma)
        likelihood_type = TestletLikelihood if test.has_testlets else IndependentItemLikelihood
        self.group_likelihoods: list[GroupLikelihood] = [
            likelihood_type(group, test.select(group.items), node_count) for group in groups
        ]
        self.group_rows = [
            np.flatnonzero(test.repeat_by_category(np.isin(np.arange(len(test)), group.items)))
            for group in groups
        ]

    def with_layout(self, layout: ParameterIndexMap) -> MarginalLikelihood:
        """Return the same objective under another identification of the same items."""
        likelihood = copy.copy(self)
        likelihood.layout = layout
        return likelihood

    def compute_requirement(self, test: Test, moments: FloatArray) -> QuadratureRequirement:
        test = self.layout.convert_ratios(test)
        return QuadratureRequirement.from_estimates(test, moments, self.groups)

    def compute_item_gradient(
        self, test: Test, quadrature: Quadrature, counts: FloatArray
    ) -> FloatArray:
        """Return the gradient in `test.parameters` of the expected complete-data log-likelihood."""
        gradients = self.curves.compute_gradients(test, quadrature)
        return test.sum_by_item((gradients @ counts[:, :, None])[:, :, 0])

    def compute_pseudo_counts(self, quadrature: Quadrature) -> FloatArray | None:
        """Return the pseudo-counts by outcome row and node."""
        if self.pseudo_counts is None:
            return None
        theta_weights = np.exp(compute_normal_terms(quadrature.theta, self._pseudo_moments)[0])
        return np.outer(self.pseudo_counts, np.outer(quadrature.gamma_weights, theta_weights))

    def evaluate(self, vector: FloatArray, quadrature: Quadrature) -> OptimizerState:
        test, moments = self.layout.unpack(vector)
        log_probabilities = self.curves.compute_log_probabilities(test, quadrature)
        log_weights, group_scores = compute_normal_terms(quadrature.theta, moments)
        log_likelihood = log_prior = 0.0
        counts, group_counts = np.zeros(log_probabilities.shape), np.empty(log_weights.shape)
        for index, rows in enumerate(self.group_rows):
            expected = self.group_likelihoods[index].compute_expected_counts(
                log_probabilities[rows], log_weights[index], quadrature
            )
            log_likelihood += expected.log_likelihood
            counts[rows] += expected.by_outcome
            group_counts[index] = expected.by_theta
        if (pseudo_counts := self.compute_pseudo_counts(quadrature)) is not None:
            log_prior += float(np.vdot(pseudo_counts, log_probabilities))
            counts += pseudo_counts
        item_gradient = self.compute_item_gradient(test, quadrature, counts)
        if self.prior:
            log_density, prior_gradient = self.prior.compute_log_density(test)
            log_prior += log_density
            item_gradient += prior_gradient
        entry_gradient = np.append(item_gradient, group_scores @ group_counts[:, :, None])
        return OptimizerState(
            vector=vector,
            quadrature=quadrature,
            test=test,
            moments=moments,
            log_likelihood=log_likelihood,
            objective=log_likelihood + log_prior,
            gradient=self.layout.sum_by_parameter(entry_gradient),
            counts=counts,
            group_counts=group_counts,
        )

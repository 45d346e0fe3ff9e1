"""What a calibration's sampling error implies for an accuracy analysis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scoregauge.calibration.result import Calibration
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.model.grid import compute_min_standard_error
from scoregauge.model.population import Normal, Population
from scoregauge.model.test import Test

_STEP_SDS = 1e-3
_MAX_EXAMINEE_COUNT = 5000  # for the population's information, which is then scaled up
_SAME_SAMPLE_SES = 0.25
_THETA_STEP = 1e-3  # in logits


@dataclass(frozen=True)
class Perturbation:
    """Perturbed true items and population. Var(f) is the sum of `weight * (change of f)**2`."""

    test: Test
    population: Population
    weight: float


@dataclass(frozen=True)
class CalibrationError:
    """`item_covariances` is by item of `test`, and twice by column of its `parameters`."""

    test: Test
    item_covariances: FloatArray
    perturbations: list[Perturbation]

    @classmethod
    def from_calibration(
        cls,
        calibration: Calibration,
        group: object | None,
        population: Population,
        *,
        is_population_known: bool,
        codes: IntArray | None = None,
        case_weights: FloatArray | None = None,
    ) -> CalibrationError:
        """Unless it is known, `population` is the group's, or was estimated from `codes`."""
        test, calibrated_population = calibration.form(group), calibration.population(group)
        factor = calibration.get_item_factor(test)
        changes = calibration.build_perturbations(group, with_population=True)
        sensitivity = None
        if codes is not None and not is_population_known:
            sensitivity = PopulationSensitivity(test, population, codes, case_weights)
            # The calibration's own sample gives its population again, with the joint covariance.
            examinee_count = calibration.moments["examinees"].iloc[
                calibration.get_group_index(group)
            ]
            if sensitivity.is_estimate_of(calibrated_population, examinee_count):
                sensitivity = None

        perturbations = []
        for change in changes:
            perturbed_population = population
            if sensitivity is not None:
                perturbed_population = sensitivity.reestimate_population(change.test)
            elif not is_population_known and change.population is not None:
                moments = _compute_moment_changes(calibrated_population, change.population)
                perturbed_population = _apply_moment_changes(population, moments)
            perturbations.append(Perturbation(change.test, perturbed_population, change.weight))
        if sensitivity is not None:
            perturbations += sensitivity.build_sampling_perturbations()
        return cls(test, factor @ factor.swapaxes(1, 2), perturbations)

    def select_items(self, names: Sequence[str]) -> CalibrationError:
        indices = pd.Index(self.test.names).get_indexer(pd.Index(names))
        test = self.test.select(indices)
        columns = self.test.get_parameter_columns(test)
        covariances = self.item_covariances[np.ix_(indices, columns, columns)]
        return CalibrationError(test, covariances, self.perturbations)

    def compute_effective_theta(self, theta: FloatArray, population: Population) -> FloatArray:
        """Return the ability whose modelled pattern scores examinees at `theta` really get.

        A pattern score weighs each response by estimated parameters. Evaluated under those same
        estimates, their sampling error counts as signal. To first order it adds
        Cov(d l'(theta), d l(theta)) to the expected slope l' of the log-likelihood l, where d is
        the change from estimation error; dividing by the information converts that to theta.
        """
        test = self.test
        step = _THETA_STEP / test.max_effective_slope
        below, above = (test.compute_parameter_gradients(theta + shift) for shift in (-step, step))
        covariances = test.repeat_by_category(self.item_covariances)
        products = ((above - below) * (covariances @ (above + below))).sum(axis=1) / (4 * step)
        excess_slopes = (test.compute_probabilities(theta) * products).sum(axis=0)
        shifts = excess_slopes / np.maximum(test.compute_information(theta), 1e-300)
        # The expansion fails in tails without information, where the shift is only bounded.
        max_shifts = (np.abs(theta - population.mean) + population.sd) / 2
        return theta - np.clip(shifts, -max_shifts, max_shifts)


def _compute_moment_changes(before: Population, after: Population) -> FloatArray:
    """Return the change of the mean, in SDs, and of the log SD."""
    return np.array([(after.mean - before.mean) / before.sd, np.log(after.sd / before.sd)])


def _apply_moment_changes(population: Population, changes: FloatArray) -> Population:
    slope = float(np.exp(changes[1]))
    return population.rescale(slope, population.mean * (1 - slope) + population.sd * changes[0])


class PopulationSensitivity:
    """The sampling error of an estimated population, and its dependence on the item parameters.

    Both are for the mean (in SDs) and the log SD of a normal population, by Louis's formula.
    """

    def __init__(
        self, test: Test, population: Population, codes: IntArray, case_weights: FloatArray | None
    ) -> None:
        self.test, self.population = test, population
        has_responses = (codes >= 0).any(axis=1)
        weights = np.ones(len(codes)) if case_weights is None else np.asarray(case_weights)
        codes, weights = codes[has_responses], weights[has_responses]
        self.examinee_count = float(weights.sum())
        # Kish's design effect applies to sampling weights, and not to whole-number frequencies.
        design_effect = (weights**2).mean() / weights.mean() ** 2 if (weights % 1).any() else 1.0
        if len(codes) > _MAX_EXAMINEE_COUNT:
            selected = np.random.default_rng(0).choice(len(codes), _MAX_EXAMINEE_COUNT, False)
            codes, weights = codes[selected], weights[selected]
        weights = weights * (self.examinee_count / weights.sum())

        normal = Normal(population.mean, population.sd)
        self._nodes, prior = normal.build_quadrature(compute_min_standard_error(test, *normal.span))
        self._log_probabilities = test.compute_log_probabilities(self._nodes)
        indicators = np.zeros((len(codes), test.offsets[-1]))
        examinees, items = np.nonzero(codes >= 0)
        indicators[examinees, test.offsets[items] + codes[examinees, items]] = 1
        log_likelihoods = indicators @ self._log_probabilities
        posteriors = prior * np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True))
        posteriors /= posteriors.sum(axis=1, keepdims=True)

        z = (self._nodes - normal.mean) / normal.sd
        gradients = np.array([z, z**2 - 1])  # of the log density
        deviations = gradients[:, None] - (gradients @ posteriors.T)[..., None]
        weighted_deviations = deviations * (weights[:, None] * posteriors)
        complete_information = np.array([[z**0, 2 * z], [2 * z, 2 * z**2]]) @ (weights @ posteriors)
        missing_information = weighted_deviations.sum(axis=1) @ gradients.T
        self._inverse_information = np.linalg.inv(complete_information - missing_information)
        self.covariance = design_effect * self._inverse_information
        self._gradient_weights = indicators.T @ weighted_deviations

    def is_estimate_of(self, population: Population, examinee_count: float) -> bool:
        """Return whether the responses reproduce this estimate from this many examinees."""
        distances = _compute_moment_changes(self.population, population)
        max_distances = _SAME_SAMPLE_SES * np.sqrt(np.abs(self.covariance.diagonal()))
        has_same_size = np.isclose(self.examinee_count, examinee_count, rtol=0.01)
        return bool(has_same_size and (np.abs(distances) <= max_distances).all())

    def reestimate_population(self, perturbed_test: Test) -> Population:
        """Return the estimate under slightly different items, by one Newton step."""
        changes = perturbed_test.compute_log_probabilities(self._nodes) - self._log_probabilities
        gradient = np.tensordot(self._gradient_weights, changes)
        return _apply_moment_changes(self.population, self._inverse_information @ gradient)

    def build_sampling_perturbations(self) -> list[Perturbation]:
        variances, axes = np.linalg.eigh(self.covariance)
        return [
            Perturbation(
                self.test,
                _apply_moment_changes(self.population, _STEP_SDS * direction),
                _STEP_SDS**-2,
            )
            for direction in (axes * np.sqrt(np.maximum(variances, 0))).T
        ]

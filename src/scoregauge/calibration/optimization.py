"""Maximization by restarted L-BFGS-B, with a preconditioner from the information."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scoregauge.calibration.likelihood import MarginalLikelihood, OptimizerState
from scoregauge.calibration.parameter_map import ABSENT
from scoregauge.calibration.preconditioning import Preconditioner
from scoregauge.core.errors import format_list
from scoregauge.core.progress import track_progress
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.model.test import Test

GRADIENT_TOLERANCE = 1e-3
"""The limit on each parameter's gradient, in units of its complete-data standard error."""
_DIVERGENT_SLOPE = 25.0  # logits per SD of theta
_SCORING_STEP_COUNT = 3
_MAX_MEAN_STEP = 2.0  # in SDs, per restart
_MAX_LOG_VARIANCE_STEP = 1.2


@dataclass(frozen=True)
class OptimizationResult:
    """`problem` is empty if the optimizer converged, and otherwise states why it did not."""

    state: OptimizerState
    iterations: int
    gradient: float
    problem: str


def _compute_step_bounds(
    likelihood: MarginalLikelihood, state: OptimizerState, preconditioner: Preconditioner
) -> tuple[FloatArray, FloatArray]:
    """Return the parameters' bounds, and a trust region for the groups, as preconditioned steps.

    The trust region keeps each population on the current grid. Beyond it the likelihood of the
    truncated population no longer penalizes a large variance.
    """
    layout = likelihood.layout
    lower = np.minimum(layout.lower_bounds - state.vector, 0)
    upper = np.maximum(layout.upper_bounds - state.vector, 0)
    sds = np.exp(state.moments[:, 1] / 2)
    radii = np.column_stack([_MAX_MEAN_STEP * sds, np.full(len(sds), _MAX_LOG_VARIANCE_STEP)])
    indices = layout.get_group_part(layout.own_indices)
    is_free = indices != ABSENT
    lower[indices[is_free]], upper[indices[is_free]] = -radii[is_free], radii[is_free]
    return lower / preconditioner.diagonal, upper / preconditioner.diagonal


def _compute_step(
    likelihood: MarginalLikelihood, state: OptimizerState, preconditioner: Preconditioner
) -> FloatArray:
    """Return the preconditioned gradient, within its bounds."""
    bounds = _compute_step_bounds(likelihood, state, preconditioner)
    return np.clip(preconditioner.transform_gradient(state.gradient), *bounds)


def _find_invalid_items(test: Test) -> BoolArray:
    is_invalid = np.zeros(len(test), dtype=bool)
    for group in test.item_groups:
        for has_error in group.model.find_parameter_errors(group.parameters).values():
            is_invalid[group.items] |= has_error
    return is_invalid


def _apply_step(
    likelihood: MarginalLikelihood, state: OptimizerState, change: FloatArray
) -> OptimizerState | None:
    """Return the state after `change`, or None if its parameters or its objective are invalid."""
    layout = likelihood.layout
    vector = state.vector + change
    for bounds in layout.lower_bounds, layout.upper_bounds:
        vector = np.where(np.abs(vector - bounds) < 1e-14, bounds, vector)
    with np.errstate(all="ignore"):
        trial = likelihood.evaluate(vector, state.quadrature)
    is_finite = np.isfinite(trial.objective + trial.gradient.sum())
    return trial if is_finite and not _find_invalid_items(trial.test).any() else None


def _run_scoring_step(
    likelihood: MarginalLikelihood, state: OptimizerState, preconditioner: Preconditioner
) -> OptimizerState:
    """Return the first improvement along the gradient, by step halving, or else `state`."""
    change = preconditioner.transform_step(_compute_step(likelihood, state, preconditioner))
    for step_length in 0.5 ** np.arange(12):
        trial = _apply_step(likelihood, state, step_length * change)
        if trial is not None and trial.objective > state.objective:
            return trial
    return state


def _run_quasi_newton(
    likelihood: MarginalLikelihood,
    start: OptimizerState,
    preconditioner: Preconditioner,
    max_iterations: int,
    advance_progress: Callable[[int], object],
) -> tuple[OptimizerState, int]:
    """Return the best state of one L-BFGS-B run, and its iteration count."""
    from scipy.optimize import Bounds, minimize

    lower, upper = _compute_step_bounds(likelihood, start, preconditioner)
    # L-BFGS-B's first step has length 1, so in this unit it is a scoring step.
    unit = np.linalg.norm(_compute_step(likelihood, start, preconditioner))
    best = start

    def compute_loss(point: FloatArray) -> tuple[float, FloatArray]:
        nonlocal best
        change = preconditioner.transform_step(point * unit)
        state = _apply_step(likelihood, start, change) if point.any() else start
        if state is None:
            # A moderate loss makes the line search backtrack; a huge one would end it.
            return 1.0, np.zeros(len(point))
        best = state if state.objective > best.objective else best
        gradient = preconditioner.transform_gradient(state.gradient)
        return (start.objective - state.objective) / unit**2, gradient / -unit

    options = {
        "maxiter": max_iterations,
        "gtol": 0.9 * GRADIENT_TOLERANCE / unit,
        "ftol": 0,
        "maxcor": 20,
    }
    result = minimize(
        compute_loss,
        np.zeros(len(lower)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(lower / unit, upper / unit) if np.isfinite([lower, upper]).any() else None,
        callback=lambda _: advance_progress(1),
        options=options,
    )
    return best, max(1, result.nit)


def _detect_divergence(likelihood: MarginalLikelihood, state: OptimizerState) -> str:
    """Name the estimates that tend to infinity, where the gradient vanishes too."""
    layout = likelihood.layout
    test, sds = layout.convert_ratios(state.test), np.exp(state.moments[:, 1] / 2)
    max_slopes = np.maximum(np.abs(test.slopes), np.nanmax(np.abs(test.step_slopes), axis=1) / 2)
    is_steep = np.maximum(max_slopes * sds.max(), np.abs(test.specific_slopes)) > _DIVERGENT_SLOPE
    is_divergent = is_steep & layout.get_item_part(layout.is_free).any(axis=1)
    is_narrow = sds * test.max_effective_slope < 0.05
    is_wide = sds * np.median(np.abs(test.slopes)) > _DIVERGENT_SLOPE
    has_free_variance = layout.get_group_part(layout.is_free)[:, 1]
    if (is_degenerate := (is_narrow | is_wide) & has_free_variance).any():
        label = likelihood.groups[int(is_degenerate.argmax())].label
        return f"the variance of group {label} tends to 0 or infinity. Merge or remove the group"
    if is_divergent.any():
        return (
            f"the curve of item {format_list(np.array(test.names)[is_divergent])} has no finite "
            "best fit. Pass `priors='weak'`, use a simpler `model`, or remove the item"
        )
    return ""


def maximize_likelihood(likelihood: MarginalLikelihood, max_iterations: int) -> OptimizationResult:
    """Maximize `likelihood` by restarted L-BFGS-B, for at most `max_iterations` iterations.

    Each restart recomputes the preconditioner, and rebuilds the quadrature grid if its range or
    spacing is insufficient.
    """
    state = likelihood.evaluate(np.zeros(likelihood.layout.size), likelihood.initial_quadrature)
    iterations, restart_length, gradient, is_stalled = 0, 10, np.inf, False
    with track_progress("Calibrating", None, "iterations") as advance_progress:
        while not (problem := _detect_divergence(likelihood, state)):
            if iterations:
                requirement = likelihood.compute_requirement(state.test, state.moments)
                if not requirement.is_met_by(state.quadrature):
                    state = likelihood.evaluate(state.vector, requirement.build_quadrature())
            preconditioner = Preconditioner(likelihood, state)
            gradient = float(np.abs(_compute_step(likelihood, state, preconditioner)).max())
            if gradient < GRADIENT_TOLERANCE:
                break
            if is_stalled or iterations >= max_iterations:
                problem = (
                    f"the gradient is still {gradient:.2g} after {iterations} iterations. Increase "
                    "`max_iterations`, pass `priors='weak'`, or use a simpler `model`"
                )
                break
            start, iteration_count = state, 1
            expanded = preconditioner.build_expanded(likelihood, state)
            # Far from the maximum the curvature changes too fast for quasi-Newton updates.
            if iterations < _SCORING_STEP_COUNT:
                state = _run_scoring_step(likelihood, state, expanded)
            else:
                restart_length = min(2 * restart_length, 80, max_iterations - iterations)
                state, iteration_count = _run_quasi_newton(
                    likelihood, state, expanded, restart_length, advance_progress
                )
            if state is start:
                state = _run_scoring_step(likelihood, state, preconditioner)
            advance_progress(1)
            iterations, is_stalled = iterations + iteration_count, state is start
    return OptimizationResult(state, iterations, gradient, problem)

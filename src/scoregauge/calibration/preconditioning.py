"""Changes of coordinates in which the log-likelihood's curvature is near the identity."""

from __future__ import annotations

import numpy as np

from scoregauge.calibration.information import (
    compute_group_information,
    compute_item_information,
    compute_missing_information_factor,
)
from scoregauge.calibration.likelihood import MarginalLikelihood, OptimizerState
from scoregauge.calibration.parameter_map import ABSENT
from scoregauge.core.types import FloatArray

_MAX_EXPANDED_GROUP_COUNT = 50
_MIN_OBSERVED_SHARE = 0.005
"""The floor on observed information, as a share of the complete-data information."""


class Preconditioner:
    """A block-diagonal T such that T' I T is near the identity, for complete-data information I.

    Each item's own parameters form a block. A bounded parameter depends on one coordinate only,
    so that its bounds remain a box, which is the only constraint that L-BFGS-B supports.
    """

    def __init__(self, likelihood: MarginalLikelihood, state: OptimizerState) -> None:
        layout = likelihood.layout
        entry_blocks = compute_item_information(likelihood, state)
        entry_diagonal = np.append(
            np.diagonal(entry_blocks, axis1=1, axis2=2), compute_group_information(state)
        )
        diagonal = layout.sum_by_parameter(entry_diagonal)
        ridge = 1e-9 * np.median(diagonal) + 1e-300
        self.diagonal = 1 / np.sqrt(diagonal + ridge)

        self._indices = layout.slot_indices
        self._is_used = self._indices != ABSENT
        identity = np.eye(layout.shape[1])
        slot_matrices = (layout.slots[:, :, None] == np.arange(layout.shape[1])).astype(float)
        blocks = slot_matrices.transpose(0, 2, 1) @ entry_blocks @ slot_matrices
        blocks += identity * (1e-8 * blocks + np.where(self._is_used, ridge, 1.0)[:, None])
        self.is_bounded = np.isfinite(layout.lower_bounds) | np.isfinite(layout.upper_bounds)
        is_bounded_slot = self.is_bounded[self._indices] & self._is_used
        roots = np.linalg.cholesky(blocks)
        roots = np.where(is_bounded_slot[:, None, :], roots * identity, roots)
        self._blocks = np.linalg.inv(roots).transpose(0, 2, 1)
        self._used_indices = self._indices[self._is_used]
        block_diagonals = np.diagonal(self._blocks, axis1=1, axis2=2)
        self.diagonal[self._used_indices] = block_diagonals[self._is_used]

    def build_expanded(
        self, likelihood: MarginalLikelihood, state: OptimizerState
    ) -> Preconditioner:
        """Return a preconditioner that also allows for the directions in which EM is slow."""
        # The blocks omit a shared parameter's covariances, which the expansion would magnify.
        has_shared = (likelihood.layout.shared_indices != ABSENT).any()
        group_count = len(likelihood.groups)
        if has_shared or state.test.has_testlets or group_count > _MAX_EXPANDED_GROUP_COUNT:
            return self
        return ExpandedPreconditioner(self, likelihood, state)

    def _multiply_blocks(self, blocks: FloatArray, vector: FloatArray) -> FloatArray:
        product = self.diagonal * vector
        by_item = np.einsum("ijk,ik->ij", blocks, vector[self._indices] * self._is_used)
        product[self._used_indices] = by_item[self._is_used]
        return product

    def transform_step(self, step: FloatArray) -> FloatArray:
        """Convert a step in preconditioned coordinates to a change of the parameter vector."""
        return self._multiply_blocks(self._blocks, step)

    def transform_gradient(self, gradient: FloatArray) -> FloatArray:
        """Convert a gradient in the parameters to one in preconditioned coordinates."""
        return self._multiply_blocks(self._blocks.transpose(0, 2, 1), gradient)


class ExpandedPreconditioner(Preconditioner):
    """T M, for the T of `base` and an M that brings the observed information near the identity.

    In the coordinates of `base`, that information is about 1 - U U', where U has few columns. M
    only scales the bounded coordinates, and moves the others to their optimum given those.
    """

    def __init__(
        self, base: Preconditioner, likelihood: MarginalLikelihood, state: OptimizerState
    ) -> None:
        layout, self._base = likelihood.layout, base
        self.is_bounded = base.is_bounded.copy()
        group_indices = layout.get_group_part(layout.own_indices)
        self.is_bounded[group_indices[group_indices != ABSENT]] = True  # by the trust region
        factor = np.column_stack(
            [
                base.transform_gradient(layout.sum_by_parameter(column))
                for column in compute_missing_information_factor(likelihood, state)
            ]
        )
        free_factor = np.where(self.is_bounded[:, None], 0, factor)
        missing_shares, rotation = np.linalg.eigh(free_factor.T @ free_factor)
        roots = np.sqrt(np.maximum(1 - missing_shares, _MIN_OBSERVED_SHARE))
        self._left = free_factor @ rotation
        bounded_factor = (factor - free_factor) @ rotation / roots
        bounded_shares = np.maximum(1 - (bounded_factor**2).sum(axis=1), _MIN_OBSERVED_SHARE)
        self._scales = 1 / np.sqrt(bounded_shares)
        self._right = (self._left / (1 + roots) + bounded_factor * self._scales[:, None]) / roots
        self.diagonal = base.diagonal * self._scales

    def transform_step(self, step: FloatArray) -> FloatArray:
        return self._base.transform_step(self._scales * step + self._left @ (step @ self._right))

    def transform_gradient(self, gradient: FloatArray) -> FloatArray:
        gradient = self._base.transform_gradient(gradient)
        return self._scales * gradient + self._right @ (gradient @ self._left)

"""Table 1 of Shen, Krim and Gu (2016): how ADMM updates each block of subspace pursuit."""

from dataclasses import dataclass

import numpy as np

from proxfuse import L1, Array, GroupL2, Stiefel

Blocks = dict[str, Array]


@dataclass(frozen=True)
class PursuitSteps:
    """The block updates. U is the scaled dual Y/μ.

    The thresholds are λ/μ and 1/μ, as the Lagrangian gives; (5) and (7) misprint them.
    """

    X: Array
    dims: list[int]
    error_norm: L1
    coefficient_norm: GroupL2
    decoupled: bool

    def error_step(self, blocks: Blocks, U: Array, mu: float) -> Array:
        """(5): soft-threshold what the subspaces leave."""
        left = self.X - _low_rank(blocks) + U
        return (
            self.error_norm.prox(left.ravel(), 1 / mu)
            .reshape(left.shape)
            .astype(left.dtype, copy=False)
        )

    def coefficient_step(self, blocks: Blocks, U: Array, mu: float) -> Array:
        """(7) for each subspace in turn, then (9)."""
        A, S = blocks["A"].copy(), np.hstack(list(blocks["S"]))
        side_by_side = A.reshape(len(A), -1)
        projected = ((self.X - blocks["E"] + U) @ S).reshape(A.shape)
        overlaps = (S.T @ S).reshape(-1, *A.shape[1:])
        for j in range(len(self.dims)):
            own = projected[:, j] - side_by_side @ overlaps[:, j] + A[:, j]  # Sⱼᵀvᵢⱼ
            A[:, j] = self.coefficient_norm.prox(own.ravel(), 1 / mu).reshape(own.shape)
        if self.decoupled:
            largest = np.einsum("ijp,ijp->ij", A, A).argmax(axis=1)
            A[largest[:, None] != np.arange(len(self.dims))] = 0
        return A

    def basis_step(self, blocks: Blocks, U: Array, mu: float) -> Array:
        """Claim 3, which is (11) once each sample has a single subspace."""
        A, S = blocks["A"], blocks["S"].copy()
        target = self.X - blocks["E"] + U
        pulls = np.tensordot(target, A, axes=(0, 0))
        used = np.asarray(A.any(axis=2))
        for j, dim in enumerate(self.dims):
            pull = pulls[:, j]
            if not self.decoupled:
                overlaps = np.tensordot(A, A[:, j], axes=(0, 0))
                overlaps[j] = 0
                pull = pull - (S @ overlaps).sum(axis=0)
            if used[:, j].any():
                S[j, :, :dim] = nearest_basis(pull[:, :dim])
            elif used.any(axis=1).mean() > 1 - 0.5 / len(self.dims):
                # Early on every α is zero. A subspace has only lost once the samples have chosen
                # others, and it then moves to those that are explained worst.
                worst = np.argsort(np.abs(blocks["E"] + U).sum(axis=1))[-dim:]
                S[j, :, :dim] = nearest_basis(self.X[worst].T)
        return S

    def residual(self, blocks: Blocks) -> Array:
        """X − E − Σⱼ Sⱼαⱼ, which the dual ascent (12) adds to U."""
        return np.asarray(self.X - blocks["E"] - _low_rank(blocks))

    def objective(self, blocks: Blocks) -> float:
        """(2)."""
        coefficients = sum(self.coefficient_norm(A.ravel()) for A in blocks["A"].swapaxes(0, 1))
        return float(self.error_norm(blocks["E"].ravel()) + coefficients)


def _low_rank(blocks: Blocks) -> Array:
    return np.tensordot(blocks["A"], blocks["S"], axes=([1, 2], [0, 2]))


def nearest_basis(matrix: Array) -> Array:
    """Project on the Stiefel manifold: UVᵀ of the singular value decomposition."""
    return np.asarray(Stiefel(matrix.shape).prox(matrix.ravel(), 1.0).reshape(matrix.shape))

"""What a solve returns."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from ..arrays import Array


class Status(Enum):
    """Why a solve stopped.

    Examples
    --------
    >>> Status.MAX_ITER.value
    'reached max_iter'
    """

    CONVERGED = "converged"
    MAX_ITER = "reached max_iter"
    MAX_TIME = "reached max_time"
    CALLBACK = "stopped by the callback"
    DIVERGED = "diverged"
    EXHAUSTED = "the engine gave no more states"


class ConvergenceWarning(UserWarning):
    """A solve stopped before it reached its tolerance."""


@dataclass(frozen=True, eq=False)
class Result:
    """The answer of `solve`, and how far it can be trusted.

    Attributes
    ----------
    x : ndarray or dict
        In the problem's shape, or the blocks of a `BlockProblem` by name.
    objective : float
    status : Status
    n_iter : int
    error : float
        What was compared with ``tol``. On a convex problem, a bound or an estimate of the
        objective's relative distance from the optimum.
    primal_residual, dual_residual : float
        Relative sizes of Kx − z and of ∇loss + Σ Kᵀy. For a `BlockProblem`, of its residual and
        of the blocks' last change.
    splits, duals : tuple of ndarray
        For each term, z ≈ Kx with the exact zeros of its prox, and the multiplier y.
    history : dict of ndarray
        "iteration", "objective", "error" and the two residuals, at each convergence test.
    memory : object
        What the engine keeps for a warm start, such as the analysis of a sparse matrix.

    Examples
    --------
    >>> from proxfuse import LeastSquares, Problem, solve
    >>> solve(Problem(1, LeastSquares([[1.0], [1.0]], [0.0, 2.0])))
    Result(converged, objective=2, n_iter=...)
    """

    x: Any
    objective: float
    status: Status
    n_iter: int
    error: float
    primal_residual: float
    dual_residual: float
    splits: tuple[Array, ...]
    duals: tuple[Array, ...]
    history: dict[str, Array]
    memory: Any = None

    @property
    def converged(self) -> bool:
        """Whether the tolerance was met."""
        return self.status is Status.CONVERGED

    def __repr__(self) -> str:
        return (
            f"Result({self.status.value}, objective={self.objective:.7g}, n_iter={self.n_iter}, "
            f"error={self.error:.1e})"
        )

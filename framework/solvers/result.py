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
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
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
        In the problem's shape, or by name for several unknowns or blocks.
    objective : float
    status : Status
    n_iter : int
    error : float
        What was compared with ``tol``. On a convex problem, the objective's relative distance
        from the optimum, beyond its rounding error.
    proved : bool
        Whether ``error`` is a duality gap, and so a certain bound, rather than an estimate.
    involved : tuple of int
        The numbers of the terms that contradict each other, if the problem is infeasible, or that
        the ray passes through, if it is unbounded.
    primal_residual, dual_residual : float
        Relative sizes of Kx − z and of ∇loss + Σ Kᵀy. For a `BlockProblem`, of its residual and
        of the blocks' last change.
    splits, duals : tuple of ndarray
        For each term, z ≈ Kx with the exact zeros of its prox, and the multiplier y.
    lam : float
        On a path, the factor of the penalties.
    history : dict of ndarray
        "iteration", "objective", "error" and the two residuals, at each convergence test.
    memory : object
        What the engine keeps for a warm start, such as a factorisation.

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
    lam: float = 1.0
    proved: bool = False
    involved: tuple[int, ...] = ()

    @property
    def converged(self) -> bool:
        """Whether the tolerance was met."""
        return self.status is Status.CONVERGED

    def __repr__(self) -> str:
        return (
            f"Result({self.status.value}, objective={self.objective:.7g}, n_iter={self.n_iter}, "
            f"error{'<=' if self.proved else '='}{self.error:.1e})"
        )

"""The one loop that runs every engine: limits, tests, callbacks, history and progress."""

import time
import warnings
from collections.abc import Callable, Iterator
from math import log10
from typing import Any

import numpy as np

from ..problem import BlockProblem, Problem
from .choice import Automatic
from .optimality import Assessment, OptimalityTest
from .progress import progress_bar
from .result import ConvergenceWarning, Result, Status
from .start import first_state
from .state import Engine, State
from .stationarity import StationarityTest

_FIRST_TEST = 4
_MEASURES = ("objective", "error", "primal_residual", "dual_residual")
_ADVICE = {
    Status.DIVERGED: "Check that the problem is bounded below and that its functions are finite.",
    Status.MAX_ITER: "Raise max_iter or tol, try another engine, or check that it has a solution.",
    Status.MAX_TIME: "Raise max_time or tol, or try another engine.",
}


def solve(
    problem: Problem | BlockProblem,
    solver: Engine | None = None,
    *,
    tol: float = 1e-5,
    max_iter: int = 100_000,
    max_time: float = np.inf,
    x0: Any = None,
    warm_start: Result | None = None,
    callback: Callable[[int, State], Any] | None = None,
    progress: bool = False,
) -> Result:
    """Minimise a problem.

    Parameters
    ----------
    problem : Problem or BlockProblem
    solver : ADMM, ProximalGradient, PrimalDual or your own, optional
        By default, chosen from the problem's structure.
    tol : float
        On a convex problem, ``converged`` means that the objective is within this share of the
        optimum and that the constraints hold. On any other, that x is stationary and feasible.
    max_iter : int
    max_time : float
        In seconds.
    x0 : array_like or dict, optional
        The starting point, or starting blocks by name.
    warm_start : Result, optional
        Of a similar problem: its point and duals are the start.
    callback : callable, optional
        ``callback(n_iter, state)`` runs after each iteration, and stops the solve by returning
        True. The state is valid only during the call.
    progress : bool
        Show a progress bar on standard error.

    Returns
    -------
    Result

    Warns
    -----
    ConvergenceWarning
        If it stops for any reason but convergence.

    Examples
    --------
    >>> from proxfuse import L1, Differences, LeastSquares, Term, chain_graph
    >>> fused = Term(L1(2.0), Differences(chain_graph(4)))
    >>> result = solve(Problem(4, LeastSquares(None, [0.0, 0.2, 5.0, 5.2]), [fused]))
    >>> result.converged, result.x.round(1)
    (True, array([0.6, 0.6, 4.6, 4.6]))
    """
    engine = Automatic() if solver is None else solver
    _check_settings(problem, engine, tol, max_iter)
    start, deadline = first_state(problem, x0, warm_start), time.monotonic() + max_time
    assess = (
        OptimalityTest(problem, start)
        if isinstance(problem, Problem)
        else StationarityTest(problem, start, tol)
    )
    states: Iterator[State] = iter(engine.states(problem, start))
    state, status, n_iter, next_test, history = start, None, 0, _FIRST_TEST, []
    del start  # On large problems its arrays are worth freeing.

    with progress_bar(progress) as show, np.errstate(all="ignore"):
        while status is None:
            following = next(states, None)
            if following is None:
                status = Status.EXHAUSTED
            else:
                state, n_iter = following, n_iter + 1
                if callback is not None and callback(n_iter, state):
                    status = Status.CALLBACK
                elif n_iter >= max_iter:
                    status = Status.MAX_ITER
                elif time.monotonic() > deadline:
                    status = Status.MAX_TIME
            if status is not None or n_iter >= next_test:
                verdict = assess(n_iter, state)
                history.append([n_iter, *(getattr(verdict, name) for name in _MEASURES)])
                show(n_iter, verdict)
                if np.isnan(verdict.error):
                    status = Status.DIVERGED
                elif verdict.error <= tol and following is not None:
                    status = Status.CONVERGED
                else:
                    next_test = n_iter + _interval(n_iter, verdict.error / tol)

    if status is not Status.CONVERGED:
        message = (
            f"The solve did not converge: {status.value} after {n_iter} iterations, with an error "
            f"of {verdict.error:.1e} against tol={tol:g}. {_ADVICE.get(status, '')}"
        )
        warnings.warn(message.rstrip(), ConvergenceWarning, stacklevel=2)
    return _result(problem, state, verdict, status, np.array(history))


def _check_settings(problem: object, engine: object, tol: float, max_iter: int) -> None:
    if not isinstance(problem, Problem | BlockProblem):
        raise TypeError(f"solve takes a Problem or a BlockProblem, not {type(problem).__name__}.")
    if isinstance(engine, type) or not hasattr(engine, "states"):
        raise TypeError(f"solver must be an engine object such as ADMM(), not {engine!r}.")
    if not 0 < tol < np.inf or max_iter < 1:
        raise ValueError(f"tol and max_iter must be positive, not {tol} and {max_iter}.")


def _interval(n_iter: int, shortfall: float) -> int:
    """Wait longer the further the error is from ``tol``, since a test costs a few iterations."""
    share = min(max(0.25 * log10(max(shortfall, 1)), 0.1), 0.8)
    return max(int(share * n_iter), _FIRST_TEST)


def _result(
    problem: Problem | BlockProblem, state: State, verdict: Assessment, status: Status, log: Any
) -> Result:
    x, splits, duals = verdict.x, tuple(state.splits), tuple(state.duals)
    if isinstance(problem, Problem):
        x = np.reshape(x + 0.0, problem.shape).astype(problem.dtype)  # Adding zero clears −0.
    history = {"iteration": log[:, 0].astype(int)} | dict(zip(_MEASURES, log.T[1:], strict=True))
    measures = {name: float(getattr(verdict, name)) for name in _MEASURES}
    return Result(
        x=x,
        status=status,
        n_iter=int(log[-1, 0]),
        splits=splits,
        duals=duals,
        history=history,
        memory=state.memory,
        **measures,
    )

"""The one loop that runs every engine: limits, tests, callbacks, history and progress."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import log10
from typing import Any

import numpy as np

from ..problem import BlockProblem, Problem
from .choice import Automatic
from .needs import term_name
from .progress import progress_bar
from .result import ConvergenceWarning, Result, Status
from .reweighting import reweighted
from .start import first_state
from .state import Engine, State
from .stopping.optimality import OptimalityTest
from .stopping.rays import RayTest
from .stopping.stationarity import StationarityTest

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
    prove: bool = False,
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
    solver : ADMM, ProximalGradient, PrimalDual, InteriorPoint or your own, optional
        By default, chosen from the problem's structure.
    tol : float
        On a convex problem, ``converged`` means that the objective is within this share of the
        optimum and that the constraints hold. On any other, that x is stationary and feasible.
    prove : bool, default False
        Go on until a duality gap proves that. By default an estimate will do where a proof would
        take long, and ``Result.proved`` says which it was.
    max_iter : int
    max_time : float
        In seconds.
    x0 : array_like or dict, optional
        The starting point, or starting blocks by name.
    warm_start : Result, optional
        Of a similar problem: its point and duals are the start. On the same operators its
        factorisation is reused too.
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
        If it stops for any reason but convergence or the callback.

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
    limits = _Limits(max_iter, time.monotonic() + max_time, callback)

    def run(one: Problem | BlockProblem, earlier: Result | None) -> Result:
        point, earlier = (x0, warm_start) if earlier is None else (None, earlier)
        return _run(one, engine, [first_state(one, point, earlier, tol)], limits, prove, progress)

    result = reweighted(problem, run, tol) if isinstance(problem, Problem) else None
    result = run(problem, None) if result is None else replace(result, proved=False)
    if result.status not in (Status.CONVERGED, Status.CALLBACK):
        warnings.warn(_explanation(problem, result, tol), ConvergenceWarning, stacklevel=2)
    return result


@dataclass(frozen=True)
class _Limits:
    max_iter: int
    deadline: float
    callback: Callable[[int, State], Any] | None

    def reached(self, n_iter: int, state: State) -> Status | None:
        if self.callback is not None and self.callback(n_iter, state):
            return Status.CALLBACK
        if n_iter >= self.max_iter:
            return Status.MAX_ITER
        return Status.MAX_TIME if time.monotonic() > self.deadline else None


def _run(
    problem: Problem | BlockProblem,
    engine: Engine,
    start: list[State],
    limits: _Limits,
    prove: bool,
    progress: bool,
) -> Result:
    """Iterate from the one state in ``start``, which is taken out so that it can be freed."""
    state = start.pop()
    tol = state.tol
    assess = (
        OptimalityTest(problem, state, prove)
        if isinstance(problem, Problem)
        else StationarityTest(problem, state)
    )
    rays = RayTest(problem, tol) if isinstance(problem, Problem) and problem.convex else None
    involved: tuple[int, ...] = ()
    status, n_iter, next_test, history = None, 0, _FIRST_TEST, []

    with progress_bar(progress) as show, np.errstate(all="ignore"):
        states: Iterator[State] = iter(engine.states(problem, state))
        while status is None:
            if (following := next(states, None)) is None:
                status = Status.EXHAUSTED
            else:
                state, n_iter = following, n_iter + 1
                status = limits.reached(n_iter, state)
            if status is None and not (n_iter >= next_test if state.due is None else state.due):
                continue
            verdict = assess(n_iter, state, is_last=status is not None)
            history.append([n_iter, *(getattr(verdict, name) for name in _MEASURES)])
            show(n_iter, verdict)
            if np.isnan(verdict.error):
                status = Status.DIVERGED
            elif (
                rays
                and not (verdict.proved and verdict.error <= tol)
                and (ray := rays(state, verdict))
            ):
                status, involved = ray
            elif verdict.error <= tol and n_iter:
                status = Status.CONVERGED
            else:
                next_test = n_iter + _interval(n_iter, verdict.error / tol)

    log = np.array(history)
    return Result(
        x=problem.unflatten(verdict.x) if isinstance(problem, Problem) else verdict.x,
        status=status,
        n_iter=n_iter,
        splits=tuple(state.splits),
        duals=tuple(state.duals),
        history={"iteration": log[:, 0].astype(int)} | dict(zip(_MEASURES, log.T[1:], strict=True)),
        memory=state.memory,
        proved=bool(verdict.proved),
        involved=involved,
        **{name: float(getattr(verdict, name)) for name in _MEASURES},
    )


def _explanation(problem: Problem | BlockProblem, result: Result, tol: float) -> str:
    names = "; and ".join(term_name(problem, number) for number in result.involved)
    if result.status is Status.INFEASIBLE:
        return f"The problem is infeasible: no x satisfies {names}. Loosen a constraint."
    if result.status is Status.UNBOUNDED:
        despite = f" through {names}" if names else ""
        return (
            f"The problem is unbounded: the objective falls along a ray{despite}. "
            "Add a bound or a stronger penalty."
        )
    return (
        f"The solve did not converge: {result.status.value} after {result.n_iter} iterations, with "
        f"an error of {result.error:.1e} against tol={tol:g}. {_ADVICE.get(result.status, '')}"
    ).rstrip()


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

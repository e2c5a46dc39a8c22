"""A test that an engine keeps its contract with the driver."""

from copy import deepcopy
from itertools import islice

import numpy as np

from ..arrays import flat, norm
from ..losses.least_squares import LeastSquares
from ..problem import Problem
from ..prox.l1 import L1
from ..term import Term
from .driver import solve
from .start import first_state
from .state import Engine, State

_CHECKED_STATES = 10


def check_engine(engine: Engine, problem: Problem | None = None, *, max_iter: int = 10_000) -> None:
    """Test that an engine's states are valid, and that it reaches the default solution.

    Each state must have a finite x, and for each term a split z and a dual y of the right size.
    At the end y must be a subgradient at z, so that z = prox(z + τy, τ). The start must be left
    unchanged.

    Parameters
    ----------
    engine : object with ``states(problem, start)``
    problem : Problem, optional
        One that the engine takes. By default, a small lasso with a term weight of 2.
    max_iter : int

    Raises
    ------
    ValueError
        Naming the property that fails.

    Examples
    --------
    >>> class Idle:
    ...     def states(self, problem, start):
    ...         while True:
    ...             yield start
    >>> check_engine(Idle(), max_iter=10)
    Traceback (most recent call last):
    ValueError: Idle does not converge: ...
    """
    if problem is None:
        A, y = np.split(np.random.default_rng(0).standard_normal((30, 11)) / 30**0.5, [10], axis=1)
        problem = Problem(10, LeastSquares(A, y.ravel()), [Term(L1(0.1), weight=2.0)])
    name, start = type(engine).__name__, first_state(problem, None, None)
    before = deepcopy([start.x, *start.splits, *start.duals])
    for state in islice(engine.states(problem, start), _CHECKED_STATES):
        _check_sizes(name, problem, state)
    if not all(map(np.array_equal, before, [start.x, *start.splits, *start.duals])):
        raise ValueError(f"{name} changes its start, which may belong to an earlier result.")

    result = solve(problem, engine, max_iter=max_iter + 1, callback=lambda n, _: n >= max_iter)
    for number, (term, z, y) in enumerate(
        zip(problem.terms, result.splits, result.duals, strict=True)
    ):
        if term.function.convex and y.any():
            step = (norm(z) or 1.0) / norm(y)
            back = term.function.minimise(z + step * y, np.array([step * term.weight]))
            if norm(back - z) > 0.01 * step * norm(y):
                raise ValueError(
                    f"{name}'s duals[{number}] is no subgradient of weight·g at its split. "
                    "With z = prox(v, τ·weight), it should be (v − z) / τ."
                )
    best = solve(problem).objective if problem.convex else result.objective
    if not (result.converged and result.objective <= best + 1e-4 * abs(best)):
        raise ValueError(
            f"{name} does not converge: after {result.n_iter} iterations its objective is "
            f"{result.objective:.7g}, against {best:.7g}, and its error is {result.error:.1e}."
        )


def _check_sizes(name: str, problem: Problem, state: State) -> None:
    sizes = [term.operator.shape[0] for term in problem.terms]
    if np.size(state.x) != problem.size or not np.isfinite(flat(state.x)).all():
        raise ValueError(f"{name} must yield a finite x with {problem.size} entries.")
    for kind, arrays in [("splits", state.splits), ("duals", state.duals)]:
        if [np.size(array) for array in arrays] != sizes:
            raise ValueError(f"{name}'s {kind} must be an array for each term, of sizes {sizes}.")

"""What a row of the table consists of, and the peers that any row can have."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

import proxfuse as pf

MAX_TIME = 15


@dataclass
class Case:
    """A problem as data, which every solver declares anew inside its timed call."""

    declare: Callable[[], pf.Problem]
    model: Callable[[], tuple[Any, cp.Problem]]
    """The variable, or a dict of them, and the cvxpy problem that scores each answer."""
    peers: dict[str, Callable] = field(default_factory=lambda: {"Clarabel": clarabel})
    """Each is given the case and a `timing.Stopwatch`, and returns what the stopwatch does."""
    tol: float = 1e-5
    run: Callable[[], Any] | None = None
    """Our call, if it is more than one solve."""

    def ours(self):
        return (
            self.run() if self.run else pf.solve(self.declare(), tol=self.tol, max_time=MAX_TIME).x
        )

    def scorer(self):
        """Return a function that gives an answer's objective, or infinity if it is infeasible."""
        variables, model = self.model()
        variables = variables if isinstance(variables, dict) else {None: variables}

        def score(answer):
            for name, variable in variables.items():
                value = answer if name is None else answer[name]
                variable.value = np.reshape(value, variable.shape)
            size = max(np.abs(variable.value).max() for variable in variables.values())
            breach = max((np.max(rule.violation()) for rule in model.constraints), default=0)
            return model.objective.value if breach <= self.tol * size else np.inf

        return score


def solved(variables, model, solver, **settings):
    with warnings.catch_warnings(action="ignore"):
        model.solve(solver, **settings)
    if isinstance(variables, dict):
        return {name: variable.value for name, variable in variables.items()}
    return variables.value


def conic(solver, patience):
    """Make a peer of one of cvxpy's solvers, which gets this many times our time."""
    return lambda case, stopwatch: stopwatch.limited(
        lambda: solved(*case.model(), solver), patience
    )


clarabel = conic(cp.CLARABEL, 50)


def specialist(call):
    """Make a peer of a call that is quick, once a first run has compiled it."""
    return lambda case, stopwatch: stopwatch.warmed(call)

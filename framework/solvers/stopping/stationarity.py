"""How far an iterate of a `BlockProblem` is from feasible and at rest."""

from copy import deepcopy
from typing import Any

import numpy as np

from ...arrays import norm, ratio
from ...problem import BlockProblem
from ..state import State
from .optimality import Assessment

# Blocks may be as large as the data, so they are copied for comparison only near the end.
_NEARLY_FEASIBLE = 100


class StationarityTest:
    """Assesses the iterates of one solve, in order."""

    def __init__(self, problem: BlockProblem, start: State) -> None:
        self.problem, self.tol = problem, start.tol
        self.scale = problem.scale or norm(problem.residual(start.x))
        self.earlier: tuple[int, dict[str, Any]] | None = None

    def __call__(self, iteration: int, state: State, is_last: bool = False) -> Assessment:
        """Assess the state after this many iterations."""
        residual = norm(state.splits[0] if state.splits else self.problem.residual(state.x))
        objective = float(self.problem.objective(state.x))
        if not np.isfinite(residual + objective):
            return Assessment(state.x)
        self.scale = self.problem.scale or max(self.scale, residual)
        infeasibility, change = ratio(residual, self.scale), np.nan
        if self.earlier is not None:
            then, blocks = self.earlier
            moves = (
                ratio(norm(np.subtract(value, blocks[name], dtype=float)), norm(value) + self.scale)
                for name, value in state.x.items()
            )
            change = max(moves) / (iteration - then)
        self.earlier = None
        if infeasibility <= _NEARLY_FEASIBLE * self.tol:
            self.earlier = iteration, deepcopy(state.x)
        error = max(infeasibility, 2 * self.tol if np.isnan(change) else change)
        return Assessment(state.x, objective, error, infeasibility, change)

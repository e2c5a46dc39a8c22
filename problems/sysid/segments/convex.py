"""Candidate breakpoints from the sum-of-norms problem (20) on a chain in time."""

import numpy as np

from proxfuse import Engine, Indices, chain_graph

from ...models.samples import Samples
from ...pipeline.fusion import fusion_path
from ...specs.pwa import pwa_problem

# The problem has a law for every row, and its factorisation a block for every law.
MAX_FACTOR_SIZE = 10**8
# A staircase costs a chain no more than one jump does, so a loose solve splits its groups.
_TOL = 1e-4


def convex_cuts(samples: Samples, lam: float, reweight: int, solver: Engine | None) -> Indices:
    """Return the rows at which the solution at ``lam`` jumps."""
    if samples.outputs.size * samples.n_regressors**2 > MAX_FACTOR_SIZE:
        raise ValueError(
            f"With lam, each of {len(samples)} rows has a law of {samples.n_regressors} × "
            f"{len(samples.floor)} unknowns, which is too large to solve. Leave out lam."
        )
    problem = pwa_problem(samples.regressors[:, :-1], samples.outputs, chain_graph(len(samples)), 1)
    groups = fusion_path(problem, lam, tol=_TOL, solver=solver, reweight=reweight)[1][0]
    return np.flatnonzero(np.diff(groups)) + 1

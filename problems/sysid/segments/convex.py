"""Candidate breakpoints from the sum-of-norms problem (20) on a chain in time."""

import numpy as np

from proxfuse import Engine, Indices, chain_graph, fused_groups, solve

from ...models.samples import Samples
from ...specs.pwa import pwa_problem

# The problem has a law for every row, and its factorisation a block for every law.
MAX_FACTOR_SIZE = 10**8
# A staircase costs a chain no more than one jump does, so a loose solve splits its groups.
_TOL = 1e-4


def convex_cuts(samples: Samples, lam: float, reweight: int, solver: Engine | None) -> Indices:
    """Return the rows at which the solution at ``lam`` jumps.

    Each of ``reweight`` rounds solves again, with every link's weight divided by
    1 + (its jump / the mean jump), as in reweighted ℓ1 minimisation.
    """
    if samples.outputs.size * samples.n_regressors**2 > MAX_FACTOR_SIZE:
        raise ValueError(
            f"With lam, each of {len(samples)} rows has a law of {samples.n_regressors} × "
            f"{len(samples.floor)} unknowns, which is too large to solve. Leave out lam."
        )
    chain = chain_graph(len(samples))
    for _ in range(reweight + 1):
        problem = pwa_problem(samples.regressors[:, :-1], samples.outputs, chain, lam)
        result = solve(problem, solver, tol=_TOL)
        jumps = np.linalg.norm(np.diff(result.x.reshape(len(samples), -1), axis=0), axis=1)
        chain = chain.with_weights(1 / (1 + jumps / (jumps.mean() or 1)))
    return np.flatnonzero(np.diff(fused_groups(problem, result))) + 1

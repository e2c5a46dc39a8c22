"""The paper's ADMM, started from a union of subspaces, with λ and μ taken from the data."""

from collections import deque
from itertools import islice

import numpy as np

from proxfuse import ADMM, Array, Engine, State

from ...specs.pursuit import pursuit_problem
from .starts import directions
from .subspace import RESOLUTION, NoisySubspace
from .union import Union

# λ as a multiple of ‖x‖₂ / ‖x‖₁, the value at which a sample costs as much in E as in α.
_LAM_MARGIN = 3.0
# μ grows about twentyfold. The last digits are left to refining, which finds them much sooner.
_GROWTH, _ITERATIONS = 1.15, 20
# Only the sign of an error reaches the other blocks, and a vast one would round them away.
_VAST = 1 / RESOLUTION


def default_lam(rows: Array, affine: bool) -> float:
    """Choose λ so that typical rows are cheaper in α than in E."""
    return _LAM_MARGIN / max(float(np.median(np.abs(directions(rows, affine)).sum(axis=1))), 1)


def pursue(start: Union, lam: float, solver: Engine | None) -> list[NoisySubspace]:
    """Iterate on `pursuit_problem`, and return the subspaces that it reaches."""
    # An affine subspace is a linear one of [x, 1], and the 1 has no error.
    extra, n_features = int(start.subspaces[0].affine), start.X.shape[1]
    X = np.column_stack([start.X.clip(-_VAST, _VAST), np.ones((len(start.X), extra))])
    weights = np.append(np.full(n_features, lam), _VAST) if extra else lam
    dims = [subspace.dim + extra for subspace in start.subspaces]
    bases, A, misfits = [], np.zeros((len(X), len(dims), max(dims))), []
    for j, (s, rows, fits) in enumerate(start.clusters()):
        span = np.block([[s.axes, np.zeros((s.dim, 1))], [s.offset, 1]])[: dims[j], : X.shape[1]]
        basis, triangle = np.linalg.qr(span.T)
        A[start.labels == j, j, : dims[j]] = s.design(fits.coefficients) @ triangle.T
        bases.append(basis)
        misfits.append(np.abs(rows - s.points(fits.coefficients)))
    # (7) shrinks each α by 1/μ. Were that more than the start's misfit, nearby subspaces would
    # trade their samples at random.
    misfit = max(float(np.nanmedian(np.vstack(misfits))) * n_features**0.5, RESOLUTION)

    problem = pursuit_problem(X, len(dims), dims, weights, bases=bases)
    engine = solver or ADMM(rho=1 / misfit, growth=_GROWTH)
    (state,) = deque(islice(engine.states(problem, State(problem.start({"A": A}))), _ITERATIONS), 1)
    return [
        subspace.through(A[A.any(axis=1)] @ S[:n_features].T) if A.any() else subspace
        for subspace, A, S in zip(
            start.subspaces, state.x["A"].swapaxes(0, 1), state.x["S"], strict=True
        )
    ]

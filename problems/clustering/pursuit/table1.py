"""The paper's pursuit, started from a union of subspaces, with λ and μ taken from the data."""

from itertools import islice

import numpy as np

from proxfuse import ADMM, Array, State

from ...specs.pursuit import pursuit_problem
from .starts import directions
from .subspace import RESOLUTION, NoisySubspace
from .union import Union

# λ as a multiple of ‖x‖₂ / ‖x‖₁, the value at which a sample costs as much in E as in α.
_LAM_MARGIN = 3.0
# μ grows about twentyfold. The last digits are left to refining, which finds them much sooner.
_GROWTH = 1.15
_ITERATIONS = 20
# Only the sign of an error reaches the other blocks, and a vast one would round them away.
_VAST = 1e6


def default_lam(rows: Array, affine: bool) -> float:
    """Choose λ so that typical rows are cheaper in α than in E."""
    return _LAM_MARGIN / max(float(np.median(np.abs(directions(rows, affine)).sum(axis=1))), 1)


def pursue(X: Array, start: Union, lam: float, affine: bool) -> list[NoisySubspace]:
    """Run Table 1 on problem (2), and return the subspaces that it reaches."""
    X, n_features = X.clip(-_VAST, _VAST), X.shape[1]
    points, labels = start.points(), start.labels
    # (7) shrinks each α by 1/μ. Were that more than the start's misfit, nearby subspaces would
    # trade their samples at random.
    misfit = float(np.nanmedian(np.abs(X - points))) * n_features**0.5
    spans, weights = [subspace.axes for subspace in start.subspaces], np.array(lam)
    if affine:  # An affine subspace is a linear one of [x, 1], and the 1 has no error.
        X, points = (np.column_stack([rows, np.ones(len(X))]) for rows in (X, points))
        spans = [np.block([[s.axes, 0 * s.axes[:, :1]], [s.offset, 1]]) for s in start.subspaces]
        weights = np.append(np.full(n_features, lam), _VAST)
    bases, dims = [np.linalg.qr(span.T)[0] for span in spans], [len(span) for span in spans]
    A = np.zeros((len(X), len(dims), max(dims)))
    for j, basis in enumerate(bases):
        A[labels == j, j, : dims[j]] = points[labels == j] @ basis

    problem = pursuit_problem(X, len(dims), dims, weights, bases=bases)
    engine = ADMM(rho=1 / max(misfit, RESOLUTION), growth=_GROWTH)
    states = engine.states(problem, State(problem.start({"A": A})))
    blocks = next(islice(states, _ITERATIONS - 1, None)).x

    reached = list(start.subspaces)
    for j, (A, S) in enumerate(zip(blocks["A"].swapaxes(0, 1), blocks["S"], strict=True)):
        if A.any():
            members = A[A.any(axis=1)] @ S[:n_features].T
            reached[j] = NoisySubspace.through(members, dims[j] - affine, affine)
    return reached

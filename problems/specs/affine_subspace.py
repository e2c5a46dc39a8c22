"""Ohlsson and Ljung (15): a normal and an offset for each sample, fused along a graph."""

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import GraphLike, LeastSquares, Problem, Rowwise, finite_array

from .sum_of_norms import normalisation, sum_of_norms, with_constant


def affine_subspace_problem(X: ArrayLike, graph: GraphLike, lam: float, a: ArrayLike) -> Problem:
    """Minimise Σ (bⱼᵀxⱼ − μⱼ)² + lam·Σ wₖₗ‖[bₖ, μₖ] − [bₗ, μₗ]‖₂ subject to aᵀbⱼ = 1.

    The solution has shape (N, D + 1), with μ last. It depends on the origin, so centre X first.

    Parameters
    ----------
    X, graph, lam, a
        As for `subspace_problem`.

    Examples
    --------
    >>> from proxfuse import chain_graph, solve
    >>> X = [[0.0, 1.0], [1.0, 2.0], [2.0, 3.0]]
    >>> solve(affine_subspace_problem(X, chain_graph(3), 1.0, a=[0.0, 1.0])).x[0].round(2)
    array([-1.,  1.,  1.])
    """
    X = finite_array(X, "X", ndim=2)
    n_samples, n_features = X.shape
    return Problem(
        shape=(n_samples, n_features + 1),
        loss=LeastSquares(Rowwise(with_constant(X, -1)), np.zeros(n_samples, X.dtype)),
        terms=[sum_of_norms(graph, lam, n_samples), normalisation(a, n_features, n_offsets=1)],
    )

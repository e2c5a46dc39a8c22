"""Ohlsson and Ljung (11): a normal for each sample, fused along a graph."""

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import GraphLike, LeastSquares, Problem, Rowwise, finite_array

from .sum_of_norms import normalisation, sum_of_norms


def subspace_problem(X: ArrayLike, graph: GraphLike, lam: float, a: ArrayLike) -> Problem:
    """Minimise Σ (bⱼᵀxⱼ)² + lam·Σ wₖₗ‖bₖ − bₗ‖₂ subject to aᵀbⱼ = 1.

    The solution has shape (N, D): a normal for each sample.

    Parameters
    ----------
    X : array_like, shape (N, D)
    graph : Graph, networkx.Graph or sparse matrix
        Each edge counts once, so the paper's λ is ``lam / 2``.
    lam : float
    a : array_like, shape (D,)
        Any vector that is far from orthogonal to every normal.

    Examples
    --------
    >>> from proxfuse import chain_graph, solve
    >>> X = [[1.0, 1.0], [2.0, 2.0], [2.0, -1.0], [4.0, -2.0]]
    >>> solve(subspace_problem(X, chain_graph(4), 0.01, a=[1.0, 0.0])).x.round(1)
    array([[ 1., -1.],
           [ 1., -1.],
           [ 1.,  2.],
           [ 1.,  2.]])
    """
    X = finite_array(X, "X", ndim=2)
    return Problem(
        shape=X.shape,
        loss=LeastSquares(Rowwise(X), np.zeros(len(X), X.dtype)),
        terms=[sum_of_norms(graph, lam, len(X)), normalisation(a, X.shape[1])],
    )

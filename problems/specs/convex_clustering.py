"""Convex clustering: a centre for each sample, fused along a graph."""

from numpy.typing import ArrayLike

from proxfuse import GraphLike, LeastSquares, Problem, finite_array

from .sum_of_norms import sum_of_norms


def convex_clustering_problem(X: ArrayLike, graph: GraphLike, lam: float) -> Problem:
    """Minimise ½Σ ‖θᵢ − xᵢ‖² + lam·Σ wₖₗ‖θₖ − θₗ‖₂. The solution has the shape of X.

    Parameters
    ----------
    X : array_like, shape (N, D)
    graph : Graph, networkx.Graph or sparse matrix
    lam : float

    Examples
    --------
    >>> from proxfuse import chain_graph, solve
    >>> solve(convex_clustering_problem([[0.0], [1.0], [9.0]], chain_graph(3), 1.0)).x.round(1)
    array([[1.],
           [1.],
           [8.]])
    """
    X = finite_array(X, "X", ndim=2)
    return Problem(
        shape=X.shape,
        loss=LeastSquares(None, X, weight=0.5),
        terms=[sum_of_norms(graph, lam, len(X))],
    )

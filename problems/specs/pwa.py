"""Ohlsson and Ljung (20): an affine model for each sample, fused along a graph."""

from numpy.typing import ArrayLike

from proxfuse import GraphLike, LeastSquares, Problem, Rowwise, finite_array

from .sum_of_norms import sum_of_norms, with_constant


def pwa_problem(X: ArrayLike, y: ArrayLike, graph: GraphLike, lam: float, p: float = 2) -> Problem:
    """Minimise Σ (yₖ − θₖᵀ[xₖ, 1])² + lam·Σ wₖₗ‖θₖ − θₗ‖ₚ.

    The solution has shape (N, d + 1) with the intercept last, or (N, d + 1, m) for m outputs.

    Parameters
    ----------
    X : array_like, shape (N, d)
    y : array_like, shape (N,) or (N, m)
    graph : Graph, networkx.Graph or sparse matrix
        Each edge counts once, so the paper's λ is ``lam / 2``.
    lam : float
    p : {1, 2, numpy.inf}

    Examples
    --------
    >>> from proxfuse import chain_graph, solve
    >>> X, y = [[-2.0], [-1.0], [1.0], [2.0]], [3.0, 2.0, 2.0, 3.0]
    >>> solve(pwa_problem(X, y, chain_graph(4), 0.001)).x.shape
    (4, 2)
    """
    X, y = finite_array(X, "X", ndim=2), finite_array(y, "y", ndim=(1, 2))
    if len(y) != len(X):
        raise ValueError(f"X has {len(X)} samples, but y has {len(y)}. Give one y for each row.")
    return Problem(
        shape=(len(X), X.shape[1] + 1, *y.shape[1:]),
        loss=LeastSquares(Rowwise(with_constant(X, 1)), y),
        terms=[sum_of_norms(graph, lam, len(X), p)],
    )

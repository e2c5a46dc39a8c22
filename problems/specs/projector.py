"""Ohlsson and Ljung's Remark 2: a relaxed projector for each sample, fused along a graph."""

from numpy.typing import ArrayLike

from proxfuse import Fantope, GraphLike, Linear, Problem, Term, finite_array

from .sum_of_norms import sum_of_norms

MAX_ENTRIES = 50_000_000  # Of the solution. A solve holds as many again for each neighbour.


def projector_problem(X: ArrayLike, graph: GraphLike, lam: float, codimension: int = 1) -> Problem:
    """Minimise Σ xⱼᵀPⱼxⱼ + lam·Σ wₖₗ‖Pₖ − Pₗ‖_F subject to 0 ⪯ Pⱼ ⪯ I, tr Pⱼ = codimension.

    Pⱼ stands for the projector on the normals of sample j's subspace, so the fit is its squared
    distance. Unlike (11), this needs no vector a, and with all Pⱼ fused it is exactly PCA. The
    solution has shape (N, D, D), so it suits a few features.

    Parameters
    ----------
    X, graph, lam
        As for `subspace_problem`. For affine subspaces, append a constant column to X.
    codimension : int, default 1
        The number of features minus the dimension of the subspaces.

    Examples
    --------
    Two lines in three dimensions:

    >>> from proxfuse import chain_graph, solve
    >>> X = [[1.0, 0.0, 0.0], [2.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 2.0, 0.0]]
    >>> P = solve(projector_problem(X, chain_graph(4), 0.1, codimension=2)).x
    >>> abs(P.diagonal(axis1=1, axis2=2).round(2))
    array([[0., 1., 1.],
           [0., 1., 1.],
           [1., 0., 1.],
           [1., 0., 1.]])
    """
    X = finite_array(X, "X", ndim=2)
    n_samples, n_features = X.shape
    if codimension not in range(1, n_features):
        raise ValueError(
            f"codimension must be a whole number from 1 to {n_features - 1}, one less than the "
            f"number of features, not {codimension!r}."
        )
    if X.size * n_features > MAX_ENTRIES:
        raise ValueError(
            f"A matrix for each sample makes {X.size * n_features:,} unknowns, and the limit is "
            f"{MAX_ENTRIES:,}. Project X on its leading principal axes, or use subspace_problem."
        )
    return Problem(
        shape=(n_samples, n_features, n_features),
        loss=Linear(X[:, :, None] * X[:, None].astype(float)),
        terms=[sum_of_norms(graph, lam, n_samples), Term(Fantope(n_features, codimension))],
        dtype=X.dtype,
    )

"""Ohlsson and Ljung's Section VI: curved surfaces, as hyperplanes in a space of features."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import Array, GraphLike, Problem, finite_array

from .subspace import subspace_problem
from .sum_of_norms import with_constant


def surface_problem(
    X: ArrayLike, graph: GraphLike, lam: float, a: ArrayLike, features: Callable[[Array], ArrayLike]
) -> Problem:
    """Minimise Σ (bⱼᵀφ(xⱼ))² + lam·Σ wₖₗ‖bₖ − bₗ‖₂ subject to aᵀbⱼ = 1.

    Sample j lies on the surface bⱼᵀφ(x) = 0. The solution has shape (N, M).

    Parameters
    ----------
    X, graph, lam
        As for `subspace_problem`. Centre X and scale it to order one first.
    a : array_like, shape (M,)
        For circles and ellipses, one on the squares and zero elsewhere.
    features : callable
        φ, from an N × D array to an N × M one: `sphere_features`, `quadric_features` or your own.

    Examples
    --------
    The circle ‖x‖² − 2x₁ − 3 = 0:

    >>> from proxfuse import chain_graph, solve
    >>> X = [[3.0, 0.0], [1.0, 2.0], [-1.0, 0.0], [1.0, -2.0]]
    >>> problem = surface_problem(X, chain_graph(4), 1.0, [1, 0, 0, 0], sphere_features)
    >>> solve(problem).x[0].round(2) + 0
    array([ 1., -2.,  0., -3.])
    """
    lifted = finite_array(features(finite_array(X, "X", ndim=2)), "features(X)", ndim=2)
    return subspace_problem(lifted, graph, lam, a)


def sphere_features(X: ArrayLike) -> Array:
    """Return φ(x) = (‖x‖², x, 1), whose hyperplanes are the spheres and the hyperplanes.

    Examples
    --------
    >>> sphere_features([[1.0, 2.0]])
    array([[5., 1., 2., 1.]])
    """
    X = finite_array(X, "X", ndim=2)
    return np.column_stack([np.square(X).sum(axis=1), with_constant(X, 1)])


def quadric_features(X: ArrayLike) -> Array:
    """Return φ(x) = (xᵢxⱼ for i ≤ j, x, 1), whose hyperplanes are the conics or quadrics.

    Examples
    --------
    >>> quadric_features([[2.0, 3.0]])
    array([[4., 6., 9., 2., 3., 1.]])
    """
    X = finite_array(X, "X", ndim=2)
    first, second = np.triu_indices(X.shape[1])
    return np.column_stack([X[:, first] * X[:, second], with_constant(X, 1)])

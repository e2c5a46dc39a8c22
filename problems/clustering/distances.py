"""Distances between subspaces, each given as a matrix whose columns span it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orth, subspace_angles
from scipy.optimize import linear_sum_assignment

from proxfuse import Array, finite_array


def principal_angles(first: ArrayLike, second: ArrayLike) -> Array:
    """Principal angles between two subspaces, in radians and in ascending order.

    Parameters
    ----------
    first, second : array_like of shape (n_features, dim) or (n_features,)
        Columns that span each subspace; they need not be orthonormal. There are as many angles
        as the smaller subspace has dimensions.

    Examples
    --------
    >>> np.degrees(principal_angles([[1, 0], [0, 1], [0, 0]], [[1, 0], [0, 1], [0, 1]])).round(4)
    array([ 0., 45.])
    """
    return np.sort(subspace_angles(*_orthonormal(first, second)))


def projection_distance(first: ArrayLike, second: ArrayLike) -> float:
    """Distance on the Grassmann manifold: ½‖SSᵀ − VVᵀ‖²_F for orthonormal bases S and V.

    This is Σ sin²θ over the principal angles, plus ½ for each dimension that one subspace has
    more than the other.

    Parameters
    ----------
    first, second : array_like of shape (n_features, dim) or (n_features,)
        Columns that span each subspace; they need not be orthonormal.

    Examples
    --------
    >>> round(projection_distance([1, 0], [1, 1]), 6)
    0.5
    """
    S, V = _orthonormal(first, second)
    # What each basis has outside the other: exact for tiny angles, and no d × d matrix.
    return float(np.sum((S - V @ (V.T @ S)) ** 2) + np.sum((V - S @ (S.T @ V)) ** 2)) / 2


def subspace_error(true_bases: Sequence[ArrayLike], bases: Sequence[ArrayLike]) -> float:
    """Σⱼ‖Sⱼ*Sⱼ*ᵀ − SⱼSⱼᵀ‖²_F under the best one-to-one matching of the subspaces.

    Shen, Krim and Gu call a union of subspaces recovered when this is below 0.01.

    Parameters
    ----------
    true_bases, bases : sequence of array_like
        Equally many subspaces, in any order.

    Examples
    --------
    >>> round(subspace_error([[1, 0], [0, 1]], [[0, 2], [1, 1]]), 6)
    1.0
    """
    if len(true_bases) != len(bases) or len(bases) == 0:
        raise ValueError(
            f"Give equally many subspaces, at least one; got {len(true_bases)} and {len(bases)}."
        )
    errors = np.array([[2 * projection_distance(S, V) for V in bases] for S in true_bases])
    return float(errors[linear_sum_assignment(errors)].sum())


def _orthonormal(first: ArrayLike, second: ArrayLike) -> tuple[Array, Array]:
    S, V = (np.column_stack([finite_array(B, "A basis", (1, 2))]) for B in (first, second))
    if len(S) != len(V):
        raise ValueError(
            f"The bases have {len(S)} and {len(V)} rows. Give both as n_features × dim matrices."
        )
    return orth(S.astype(np.float64)), orth(V.astype(np.float64))

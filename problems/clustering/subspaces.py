"""The subspace of a group of samples, by PCA, and distances to subspaces."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from proxfuse import Array, Indices


def principal_axes(X: Array) -> tuple[Array, Array]:
    """Return the mean squares of ``X`` along its principal axes, descending, and those axes.

    ``X`` is not centred. The axes are the min(N, D) columns of an orthonormal matrix.

    Examples
    --------
    >>> principal_axes(np.array([[2.0, 0.0], [0.0, 1.0]]))[0]
    array([2. , 0.5])
    """
    double = np.asarray(X, np.float64)
    if len(X) < X.shape[1]:
        _, singular_values, axes = np.linalg.svd(double, full_matrices=False)
        return singular_values**2 / len(X), axes.T.astype(X.dtype, copy=False)
    values, vectors = np.linalg.eigh(double.T @ double / len(X))
    return np.maximum(values[::-1], 0), vectors[:, ::-1].astype(X.dtype, copy=False)


def fit_subspaces(
    X: Array, labels: Indices, dims: Sequence[int] | Indices, affine: bool
) -> tuple[list[Array], Array]:
    """Fit a subspace of dimension ``dims[j]`` to the samples labelled j, by least squares.

    Returns the orthonormal bases (each D × dim) and the offsets (in rows; zero unless ``affine``).
    A group too small to determine its subspace gets one that holds all of its samples.

    Examples
    --------
    >>> X = np.array([[0.0, 1.0], [2.0, 1.0]])
    >>> bases, offsets = fit_subspaces(X, np.array([0, 0]), [1], affine=True)
    >>> abs(bases[0].T), offsets
    (array([[1., 0.]]), array([[1., 1.]]))
    """
    bases, offsets = [], np.zeros((len(dims), X.shape[1]), X.dtype)
    for label, dim in enumerate(dims):
        group = X[labels == label]
        if affine and len(group):
            offsets[label] = group.mean(axis=0, dtype=np.float64)
        padding = np.zeros((max(dim - len(group), 0), X.shape[1]), X.dtype)
        bases.append(principal_axes(np.vstack([group - offsets[label], padding]))[1][:, :dim])
    return bases, offsets


def subspace_distances(X: Array, bases: Sequence[Array], offsets: Array) -> Array:
    """Return the distance from each sample (rows) to each subspace (columns).

    Examples
    --------
    >>> subspace_distances(np.array([[3.0, 4.0]]), [np.eye(2, 1)], np.zeros((1, 2)))
    array([[4.]])
    """
    distances = np.empty((len(X), len(bases)), X.dtype)
    for label, (basis, offset) in enumerate(zip(bases, offsets, strict=True)):
        residuals = X - offset
        residuals -= residuals @ basis @ basis.T
        # Summed in double precision, so that large float32 values do not overflow when squared.
        distances[:, label] = np.sqrt(np.einsum("ij,ij->i", residuals, residuals, dtype=float))
    return distances


def cluster_residuals(
    X: Array, labels: Indices, bases: Sequence[Array], offsets: Array
) -> tuple[Array, Array]:
    """Return each cluster's size, and the sum of its squared distances to its subspace."""
    squares = [
        np.square(subspace_distances(X[labels == label], [basis], offsets[[label]]), dtype=float)
        for label, basis in enumerate(bases)
    ]
    return np.array([len(part) for part in squares]), np.array([part.sum() for part in squares])


def check_determined(
    shape: tuple[int, ...], n_clusters: int | None, dim: int | None, affine: bool
) -> None:
    """Refuse a number or a dimension of subspaces that data of this shape cannot determine."""
    for name, value in (("n_clusters", n_clusters), ("dim", dim)):
        if value is not None:
            check_scalar(value, name, Integral, min_val=1)
    n_samples, n_features = shape
    count, least = n_clusters or 1, dim or 1
    if least >= n_features:
        raise ValueError(
            f"With n_features={n_features}, a subspace of dimension {least} holds every sample. "
            "dim must be below the number of features."
        )
    needed = least + bool(affine) + 1
    if n_samples < count * needed:
        raise ValueError(
            f"n_samples={n_samples} cannot determine {count} subspace(s) of dimension {least}: any "
            f"{needed - 1} samples lie on one, so each needs at least {needed}. "
            "Give more samples, or lower n_clusters or dim."
        )

"""Normalised cuts of an affinity matrix, by its spectral relaxation."""

from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh

from proxfuse import Array, Indices, unit_rows

_DENSE_NODES = 600  # Up to here a dense eigensolver is the faster.
_MAX_KMEANS_STEPS = 30


def spectral_embedding(affinity: Any, n_vectors: int) -> tuple[Array, Array]:
    """Return the leading eigenvalues and eigenvectors (in columns) of D^-½·W·D^-½.

    ``affinity`` is the matrix W, dense or sparse.
    """
    n_nodes = affinity.shape[0]
    degrees = np.asarray(affinity.sum(axis=1), float).ravel()
    scale = sparse.diags_array(1 / np.sqrt(np.where(degrees > 0, degrees, 1)))
    if sparse.issparse(affinity) and n_nodes > max(_DENSE_NODES, 4 * n_vectors):
        # Inverting near 1 finds every copy of the eigenvalue 1, which plain Lanczos can miss.
        start = np.random.default_rng(0).normal(size=n_nodes)
        values, vectors = eigsh(scale @ affinity @ scale, n_vectors, sigma=1.001, v0=start)
    else:
        weights = affinity.toarray() if sparse.issparse(affinity) else np.asarray(affinity)
        normalised = scale.diagonal()[:, None] * weights * scale.diagonal()
        leading = (max(n_nodes - n_vectors, 0), n_nodes - 1)
        values, vectors = linalg.eigh(normalised, subset_by_index=leading)
        if len(values) < min(n_vectors, n_nodes):  # LAPACK gives up on a subset of tied values.
            values, vectors = np.linalg.eigh(normalised)
    descending = np.argsort(-values)[:n_vectors]
    return values[descending], vectors[:, descending]


def embedding_partition(vectors: Array) -> Indices:
    """Split the rows of a spectral embedding into as many clusters as it has columns.

    This is k-means on the unit rows. It starts from the rows that a pivoted QR finds most nearly
    orthogonal, so it needs no restarts and does not depend on the order of the rows.
    """
    n_clusters = vectors.shape[1]
    pivots = linalg.qr(vectors.T, mode="r", pivoting=True)[1][:n_clusters]
    rows = unit_rows(vectors)
    centres, labels = rows[pivots], np.full(len(rows), -1)
    for _ in range(_MAX_KMEANS_STEPS):
        previous, labels = labels, (rows @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        labels[pivots] = np.arange(n_clusters)  # No cluster is left empty.
        if np.array_equal(labels, previous):
            break
        members = np.eye(n_clusters)[labels]
        centres = members.T @ rows / members.sum(axis=0)[:, None]
    return labels


def spectral_partition(affinity: Any, n_clusters: int) -> Indices:
    """Label the nodes of a symmetric, non-negative affinity matrix by spectral clustering.

    Examples
    --------
    >>> labels = spectral_partition(np.kron(np.eye(2), np.ones((2, 2))), 2)
    >>> (labels == labels[0]).tolist()
    [True, True, False, False]
    """
    return embedding_partition(spectral_embedding(affinity, n_clusters)[1])

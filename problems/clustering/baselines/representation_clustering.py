"""Subspace clustering by self-expression: the sparsest representation, or that of lowest rank."""

import numpy as np

from proxfuse import Array, unit_rows

from ..self_expression import (
    low_rank_lam,
    low_rank_representation,
    sparse_lam,
    sparse_representation,
)
from .affinity_clustering import AffinityClustering

_NO_REPRESENTATION = 1e-6  # A direction that is reproduced has the singular value one in C.


class _RepresentationClustering(AffinityClustering):
    def __init__(
        self,
        n_clusters: int = 2,
        dim: int | None = None,
        affine: bool = False,
        lam: float | None = None,
        max_samples: int = 1000,
    ) -> None:
        self.n_clusters = n_clusters
        self.dim = dim
        self.affine = affine
        self.lam = lam
        self.max_samples = max_samples


class SparseSubspaceClustering(_RepresentationClustering):
    """Cluster samples by which others they are a sparse combination of (Elhamifar and Vidal).

    On samples of unit length, `sparse_representation_problem` gives

        minimise ½Σ ‖xⱼ − Σᵢ Cᵢⱼxᵢ‖² + λ·Σ |Cᵢⱼ|  subject to Cⱼⱼ = 0,

    and the clusters are the normalised cut of |C| + |C|ᵀ, each column scaled to a peak of one.

    Parameters
    ----------
    n_clusters : int, default 2
    dim : int, optional
        Dimension of the subspaces that are fitted to the clusters. By default each has its own.
    affine : bool, default False
        Whether subspaces may miss the origin.
    lam : float, optional
        λ, between 0 and 1. By default it is chosen from the data.
    max_samples : int, default 1000
        The most samples to represent, up to 5,000. The others join the nearest subspace.

    Attributes
    ----------
    labels_ : ndarray of shape (N,)
        The cut. ``predict`` gives the nearest subspace, which can differ.
    dims_ : ndarray of shape (n_clusters,)
    bases_ : list of ndarray of shape (D, dim)
        Orthonormal bases, the direction of most variance first.
    offsets_ : ndarray of shape (n_clusters, D)
        The mean of each cluster if ``affine``, or else zero.
    lam_ : float

    Examples
    --------
    >>> from proxfuse.problems import clustering_error, datasets
    >>> data = datasets.make_mixed_subspaces(dims=(2, 3), n_per_subspace=30, noise=0)
    >>> clustering_error(data.labels, SparseSubspaceClustering(2).fit_predict(data.X))
    0.0
    """

    def _affinity(self, Z: Array) -> Array:
        rows = unit_rows(self._homogeneous(Z))
        self.lam_ = sparse_lam(rows) if self.lam is None else self.lam
        weights = np.abs(sparse_representation(rows, self.lam_))
        if self.lam is not None and not weights.any():
            raise ValueError(f"With lam={self.lam:g} no sample uses another. Lower it below 1.")
        weights /= np.maximum(weights.max(axis=0), np.finfo(float).tiny)
        return np.asarray(weights + weights.T)


class LowRankRepresentation(_RepresentationClustering):
    """Cluster samples by their joint representation of lowest rank (Liu, Lin and Yu).

    On samples of unit length, `low_rank_representation_problem` gives

        minimise ‖C‖∗ + λ·Σ ‖xⱼ − Σᵢ Cᵢⱼxᵢ‖₂.

    With C = UΣVᵀ, the affinity is the fourth power of the cosine between rows of V·Σ^½.

    Parameters
    ----------
    n_clusters, dim, affine, max_samples
        As for `SparseSubspaceClustering`.
    lam : float, optional
        λ. By default it is chosen from the data.

    Attributes
    ----------
    labels_, dims_, bases_, offsets_, lam_
        As for `SparseSubspaceClustering`.

    Examples
    --------
    >>> from proxfuse.problems import datasets
    >>> data = datasets.make_mixed_subspaces(dims=(2, 3), n_per_subspace=30, noise=0)
    >>> sorted(LowRankRepresentation(2).fit(data.X).dims_.tolist())
    [2, 3]
    """

    def _affinity(self, Z: Array) -> Array:
        rows = unit_rows(self._homogeneous(Z))
        self.lam_ = low_rank_lam(rows) if self.lam is None else self.lam
        # C has its columns in the data's column space, so its SVD is that of a thin matrix.
        thin = low_rank_representation(rows, self.lam_).T @ np.linalg.qr(rows).Q
        V, values, _ = np.linalg.svd(thin, full_matrices=False)
        if values[0] < _NO_REPRESENTATION:
            raise ValueError(f"With lam={self.lam_:g} every sample counts as an error. Raise it.")
        directions = unit_rows(V * np.sqrt(values))
        return np.asarray(np.square(np.square(directions @ directions.T)))

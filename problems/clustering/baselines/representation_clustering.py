"""Subspace clustering by self-expression: the sparsest representation, or that of lowest rank."""

from collections.abc import Iterator

import numpy as np

from proxfuse import ADMM, Array, Engine, solve, unit_rows

from ...checks import check_lam
from ...specs.sparse_representation import sparse_representation_problem
from ..self_expression import low_rank_lam, low_rank_representation, sparse_lam
from .affinity_clustering import AffinityClustering

_NO_REPRESENTATION = 1e-6  # A direction that is reproduced has the singular value one in C.
# The paper's α: how many times the weights of the noise and of the gross errors exceed those at
# which a typical sample uses no other.
_NOISE_ALPHA, _ERROR_ALPHA = 800, 6
# An affinity needs the pattern of the coefficients, and that settles long before their digits.
_TOL, _MAX_ITER = 1e-2, 60
_KEPT_SHARES = (1.0, 0.9, 0.7)


class _RepresentationClustering(AffinityClustering):
    def __init__(
        self,
        n_clusters: int = 2,
        dim: int | None = None,
        affine: bool = False,
        lam: float | None = None,
        max_samples: int = 1000,
        solver: Engine | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.dim = dim
        self.affine = affine
        self.lam = lam
        self.max_samples = max_samples
        self.solver = solver


class SparseSubspaceClustering(_RepresentationClustering):
    """Cluster samples by which others they are a sparse combination of (Elhamifar and Vidal).

    `sparse_representation_problem` gives

        minimise ½Σ ‖xⱼ − Σᵢ Cᵢⱼxᵢ − eⱼ‖² + λ·Σ |Cᵢⱼ| + λₑ·Σ ‖eⱼ‖₁

    subject to Cⱼⱼ = 0 and, if ``affine``, Σᵢ Cᵢⱼ = 1. The samples have unit length, or if
    ``affine`` are centred and have it on average. λₑ is 6λ over the median ‖xⱼ‖₁. The clusters are
    the normalised cut of |C| + |C|ᵀ, with each column scaled to a peak of one. The cut is repeated
    without each column's smallest coefficients, and the one that subspaces fit best is kept.

    Parameters
    ----------
    n_clusters : int, default 2
    dim : int, optional
        Dimension of the subspaces that are fitted to the clusters. By default each has its own.
    affine : bool, default False
        Whether subspaces may miss the origin.
    lam : float, optional
        λ, below 1. By default, 1/800 of the median of each sample's largest inner product.
    max_samples : int, default 1000
        The most samples to represent, up to 5,000. The others join the nearest subspace.
    solver : Engine, optional
        By default ADMM. Any engine is stopped after 60 iterations.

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

    def _affinities(self, Z: Array, X: Array) -> Iterator[Array]:
        check_lam(self.lam)
        rows = X if self.affine else unit_rows(X)
        self.lam_ = self.lam or sparse_lam(rows, _NOISE_ALPHA)
        error_lam = _ERROR_ALPHA * self.lam_ / (np.median(np.abs(rows).sum(axis=1)) or 1.0)
        problem = sparse_representation_problem(
            rows, self.lam_, error_lam=error_lam, affine=bool(self.affine)
        )
        result = solve(
            problem, self.solver or ADMM(), tol=_TOL, callback=lambda n, _: n >= _MAX_ITER
        )
        weights = np.abs(result.splits[0].reshape(len(X), -1))
        if self.lam is not None and not weights.any():
            raise ValueError(f"With lam={self.lam:g} no sample uses another. Lower it below 1.")
        weights /= np.maximum(weights.max(axis=0), np.finfo(float).tiny)
        descending = -np.sort(-weights, axis=0)
        totals = descending.cumsum(axis=0)
        for share in _KEPT_SHARES:
            last = (totals < share * totals[-1]).sum(axis=0, keepdims=True)
            kept = weights * (weights >= np.take_along_axis(descending, last, axis=0))
            yield kept + kept.T


class LowRankRepresentation(_RepresentationClustering):
    """Cluster samples by their joint representation of lowest rank (Liu, Lin and Yu).

    On samples of unit length, `low_rank_representation_problem` gives

        minimise ‖C‖∗ + λ·Σ ‖xⱼ − Σᵢ Cᵢⱼxᵢ‖₂.

    With C = UΣVᵀ, the affinity is the fourth power of the cosine between rows of V·Σ^½.

    Parameters
    ----------
    n_clusters, dim, affine, max_samples
        As for `SparseSubspaceClustering`.
    solver : Engine, optional
        By default, chosen from the problem's structure.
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

    def _affinities(self, Z: Array, X: Array) -> Iterator[Array]:
        rows = unit_rows(self._homogeneous(Z))
        self.lam_ = low_rank_lam(rows) if self.lam is None else self.lam
        # C has its columns in the data's column space, so its SVD is that of a thin matrix.
        thin = low_rank_representation(rows, self.lam_, self.solver).T @ np.linalg.qr(rows).Q
        V, values, _ = np.linalg.svd(thin, full_matrices=False)
        if values[0] < _NO_REPRESENTATION:
            raise ValueError(f"With lam={self.lam_:g} every sample counts as an error. Raise it.")
        directions = unit_rows(V * np.sqrt(values))
        yield np.square(np.square(directions @ directions.T))

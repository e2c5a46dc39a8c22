"""Subspace clustering with nothing to tune."""

from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import null_space
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, check_scalar

from proxfuse import Array, Indices

from ..parallel import one_blas_thread
from .automatic.mixture import Mixture
from .automatic.request import Request
from .automatic.screening import screened_frame
from .automatic.stages import find_subspaces
from .base import SubspaceMixin
from .subspaces import check_determined, fit_subspaces, subspace_distances


class SubspaceClustering(SubspaceMixin, BaseEstimator):
    """Find the subspaces that the samples lie near: their number, dimensions and members.

    Each sample gets its own normal bⱼ, and the convex problem (11) of Ohlsson and Ljung,

        minimise Σ (bⱼᵀxⱼ)² + λ·Σ wₖₗ·‖bₖ − bₗ‖₂  subject to aᵀbⱼ = 1,

    or its affine form (15), fuses the normals of similar samples. The fused groups and normalised
    cuts of the kernel then start a mixture of subspaces and outliers, and one criterion chooses
    among the refined mixtures.

    Parameters
    ----------
    n_clusters : int, optional
        Number of subspaces. By default it is found from the data.
    dim : int, optional
        Dimension of each subspace: 1 for lines. By default each has its own, found from the data.
    affine : bool, default False
        Whether subspaces may miss the origin.
    lam : float, optional
        λ, for the scaled data; ``path_.lams`` shows its range. By default a path is solved.
    kernel : str, callable or graph, default "auto"
        The weights w. One of "auto", "neighbours", "local-subspace", "shape-interaction",
        "sparse-representation" and "low-rank"; a callable that weighs two blocks of rows of ``X``,
        of which each sample's ten heaviest edges are kept; or a ``Graph``, networkx graph or
        symmetric matrix on the samples.
    refine : bool, default True
        If false, the clusters are the fused groups at one λ, refitted by PCA, as in the paper.
        Samples outside the large groups join the nearest subspace, and none is an outlier.
    random_state : int, RandomState or None, default 0
        Picks the neighbourhoods that propose subspaces.
    n_jobs : int, optional
        Number of joblib workers for the paths and the starts.

    Attributes
    ----------
    labels_ : ndarray of shape (N,)
        Subspace of each sample, numbered from the largest; -1 for an outlier.
    n_clusters_ : int
    dims_ : ndarray of shape (n_clusters_,)
    bases_ : list of ndarray of shape (D, dim)
        Orthonormal bases, the direction of most variance first.
    normals_ : list of ndarray of shape (D, D − dim)
        Orthonormal bases of the complements, computed when asked for.
    offsets_ : ndarray of shape (n_clusters_, D)
        The mean of each cluster if ``affine``, or else zero.
    noise_ : ndarray of shape (n_clusters_,)
        Root mean square of each cluster's residual in one direction across its subspace.
    path_ : FusionPath
        Number of fused groups, and the sum of squared distances to their subspaces, against λ.
    lam_ : float
        The λ of ``path_`` whose groups are the clusters, or agree best with them.
    frame_, mixture_ : Frame, Mixture or None
        The coordinates and the model that ``predict`` uses.

    Examples
    --------
    >>> from proxfuse.problems.datasets import make_mixed_subspaces
    >>> model = SubspaceClustering().fit(make_mixed_subspaces(dims=(1, 2, 3)).X)
    >>> model.n_clusters_, sorted(model.dims_.tolist())
    (3, [1, 2, 3])
    """

    mixture_: Mixture | None

    def __init__(
        self,
        n_clusters: int | None = None,
        dim: int | None = None,
        affine: bool = False,
        lam: float | None = None,
        kernel: Any = "auto",
        refine: bool = True,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.dim = dim
        self.affine = affine
        self.lam = lam
        self.kernel = kernel
        self.refine = refine
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of ``X``. ``y`` is ignored."""
        samples = self._samples(X, reset=True)
        check_determined(samples.shape, self.n_clusters, self.dim, self.affine)
        if self.lam is not None:
            check_scalar(self.lam, "lam", Real, min_val=0)
        self.frame_ = screened_frame(samples, self.affine, min_axes=2 * (self.dim or 0) + 2)
        request = Request(
            self.n_clusters, self.dim, bool(self.affine), self.lam, self.kernel, self.n_jobs
        )
        rng = check_random_state(self.random_state)
        with one_blas_thread:
            found = find_subspaces(samples, self.frame_, request, self.refine, rng)
        self.mixture_, self.path_, self.lam_ = found.mixture, found.path, found.lam
        self.n_clusters_, self.dims_ = len(found.dims), found.dims
        self.labels_ = found.labels
        self.bases_, self.offsets_ = fit_subspaces(samples, found.labels, found.dims, self.affine)
        self.noise_ = np.array([self._noise(samples, label) for label in range(self.n_clusters_)])
        return self

    @property
    def normals_(self) -> list[Array]:
        """Orthonormal bases of the subspaces' complements."""
        return [null_space(basis.T) for basis in self.bases_]

    def _assign(self, X: Array) -> Indices:
        if self.mixture_ is None:
            return self._nearest(X)
        return self.mixture_.predict(X, self.frame_)

    def _noise(self, X: Array, label: int) -> float:
        group, basis = X[self.labels_ == label], self.bases_[label]
        distances = subspace_distances(group, [basis], self.offsets_[[label]])
        return float(np.sqrt(np.square(distances, dtype=float).mean() / np.subtract(*basis.shape)))

"""Subspace clustering with nothing to tune."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import null_space
from sklearn.base import BaseEstimator

from proxfuse import Array, Engine, Indices

from ..checks import check_lam
from ..chunked import fits_dask
from ..parallel import one_blas_thread
from .base import ChunkedPCAMixin
from .subspaces import check_determined, cluster_residuals, fit_subspaces
from .union.mixture import SubspaceMixture
from .union.request import Request
from .union.screening import screened_frame
from .union.stages import find_subspaces


class SubspaceClustering(ChunkedPCAMixin, BaseEstimator):
    """Find the subspaces that the samples lie near: their number, dimensions and members.

    Each sample gets its own normal bⱼ, and the convex problem (11) of Ohlsson and Ljung,

        minimise Σ (bⱼᵀxⱼ)² + λ·Σ wₖₗ·‖bₖ − bₗ‖₂  subject to aᵀbⱼ = 1,

    or its affine form (15), fuses the normals of similar samples. The fused groups, neighbourhoods
    and normalised cuts propose the components of a mixture of subspaces and outliers, and a
    penalised likelihood chooses their number. In more than three dimensions the fused groups add
    nothing, so there the problem is solved only if ``lam``, ``kernel`` or ``refine`` is set.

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
        Number of joblib workers for the starts.
    solver : Engine, optional
        For the convex problem.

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
    path_ : FusionPath or None
        Number of fused groups, and the sum of squared distances to their subspaces, against λ.
        None if no convex problem was solved.
    lam_ : float or None
        The λ of ``path_`` whose groups started the search, or without ``refine`` are the clusters.
    frame_, mixture_ : Frame, SubspaceMixture or None
        The coordinates and the model that ``predict`` uses.

    Examples
    --------
    >>> from proxfuse.problems.datasets import make_mixed_subspaces
    >>> model = SubspaceClustering().fit(make_mixed_subspaces(dims=(1, 2, 3)).X)
    >>> model.n_clusters_, sorted(model.dims_.tolist())
    (3, [1, 2, 3])
    """

    mixture_: SubspaceMixture | None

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
        solver: Engine | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.dim = dim
        self.affine = affine
        self.lam = lam
        self.kernel = kernel
        self.refine = refine
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.solver = solver

    @fits_dask
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of ``X``. ``y`` is ignored."""
        samples = self._samples(X, reset=True)
        check_determined(samples.shape, self.n_clusters, self.dim, self.affine)
        check_lam(self.lam, allow_zero=True)
        request = Request(**self.get_params(deep=False))
        self.frame_ = screened_frame(samples, self.affine, min_axes=2 * (self.dim or 0) + 2)
        with one_blas_thread:
            found = find_subspaces(samples, self.frame_, request)
        if found.is_shapeless:
            warnings.warn(
                "The samples spread nearly as far across the subspaces as along them, or as "
                "independent columns do, so the data may hold none.",
                stacklevel=3,
            )
        self.mixture_, self.path_, self.lam_ = found.mixture, found.path, found.lam
        self.labels_, self.n_clusters_, self.dims_ = found.labels, len(found.dims), found.dims
        self.bases_, self.offsets_ = fit_subspaces(samples, found.labels, found.dims, self.affine)
        self._set_residuals(*cluster_residuals(samples, found.labels, self.bases_, self.offsets_))
        return self

    @property
    def normals_(self) -> list[Array]:
        """Orthonormal bases of the subspaces' complements."""
        return [null_space(basis.T) for basis in self.bases_]

    def _assign(self, X: Array) -> Indices:
        if self.mixture_ is None:
            return self._nearest(X)
        return self.mixture_.predict(X, self.frame_)

    def _set_residuals(self, sizes: Array, squares: Array) -> None:
        n_residuals = np.maximum(sizes, 1) * (self.n_features_in_ - self.dims_)
        self.noise_ = np.sqrt(squares / n_residuals)

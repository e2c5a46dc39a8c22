"""K-subspaces, the classical baseline: assign and refit, from random starts."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, check_scalar

from proxfuse import Array

from ..chunked import fits_dask
from ..parallel import run_jobs
from ..pipeline.em import EM, Fit
from ..pipeline.priors import Likeliest
from ..pipeline.scaling import Scaling
from .base import ChunkedPCAMixin
from .nearest_subspace import NearestSubspace
from .subspaces import check_determined, cluster_residuals, fit_subspaces

_RESTART_SAMPLES = 5000  # Restarts compete on so many samples, and the winner runs on all.
_TOL, _MAX_STEPS = 1e-5, 100


class KSubspaces(ChunkedPCAMixin, BaseEstimator):
    """Minimise Σᵢ minⱼ dist(xᵢ, Sⱼ)² by turns: assign each sample, then refit each subspace by PCA.

    It finds a local minimum, has no outliers, and needs the count and the dimension.
    :class:`SubspaceClustering` is usually more accurate.

    Parameters
    ----------
    n_clusters : int, default 2
    dim : int, default 1
        Dimension of each subspace.
    affine : bool, default False
        Whether subspaces may miss the origin.
    n_init : int, default 20
        Number of starts, each with subspaces through random samples.
    random_state : int, RandomState or None, default 0
    n_jobs : int, optional
        Number of joblib workers for the starts.

    Attributes
    ----------
    labels_ : ndarray of shape (N,)
    bases_ : list of ndarray of shape (D, dim)
    offsets_ : ndarray of shape (n_clusters, D)
    inertia_ : float
        Sum of squared distances from the samples to their subspaces.

    Examples
    --------
    >>> X = [[1, 0], [2, 0], [-3, 0], [1, 1], [2, 2], [-1, -1]]
    >>> labels = KSubspaces(2, dim=1).fit_predict(X)
    >>> (labels == labels[0]).tolist()
    [True, True, True, False, False, False]
    """

    def __init__(
        self,
        n_clusters: int = 2,
        dim: int = 1,
        affine: bool = False,
        n_init: int = 20,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.dim = dim
        self.affine = affine
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fits_dask
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of ``X``. ``y`` is ignored."""
        samples = self._samples(X, reset=True)
        for name in ("n_clusters", "dim", "n_init"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_determined(samples.shape, self.n_clusters, self.dim, self.affine)
        rng, model = check_random_state(self.random_state), NearestSubspace(self.dim, self.affine)
        scaled = Scaling.fit(samples, centre=self.affine, per_column=False).apply(samples)
        seeds = np.eye(self.n_clusters).repeat(self.dim + self.affine, axis=1)
        few = scaled[rng.permutation(len(scaled))[: max(_RESTART_SAMPLES, 2 * seeds.shape[1])]]
        starts = [
            model.fit(few[rng.permutation(len(few))[: seeds.shape[1]]], seeds, None)
            for _ in range(self.n_init)
        ]

        def run(rows: Array, start: tuple[list[Array], Array]) -> Fit:
            em = EM(model, rows, Likeliest(), _TOL, _MAX_STEPS)
            return em.refine(em.expect(start, None).memberships)

        runs = run_jobs(lambda start: run(few, start), starts, self.n_jobs)
        labels = run(scaled, max(runs, key=lambda fit: fit.log_likelihoods.sum()).parameters).labels
        dims = [self.dim] * self.n_clusters
        self.bases_, self.offsets_ = fit_subspaces(samples, labels, dims, self.affine)
        self.labels_ = labels = self._nearest(samples)
        self._set_residuals(*cluster_residuals(samples, labels, self.bases_, self.offsets_))
        if (found := len(np.unique(labels))) < self.n_clusters:
            raise ValueError(f"The data supports only {found} subspace(s). Lower n_clusters.")
        return self

    def _set_residuals(self, sizes: Array, squares: Array) -> None:
        self.inertia_ = float(squares.sum())

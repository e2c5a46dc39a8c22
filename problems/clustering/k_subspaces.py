"""K-subspaces, the classical baseline: assign and refit, from random starts."""

from functools import partial
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, check_scalar

from proxfuse import Array, Indices

from ..parallel import run_jobs
from ..pipeline.scaling import Scaling
from .base import SubspaceMixin
from .subspaces import check_determined, fit_subspaces, subspace_distances

_MAX_STEPS = 100
_RESTART_SAMPLES = 5000  # Restarts compete on so many samples, and the winner runs on all.
_TOLERANCE = 1e-5  # Relative fall in the residual at which a run stops.


class KSubspaces(SubspaceMixin, BaseEstimator):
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

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of ``X``. ``y`` is ignored."""
        samples = self._samples(X, reset=True)
        for name in ("n_clusters", "dim", "n_init"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_determined(samples.shape, self.n_clusters, self.dim, self.affine)
        rng, dims = check_random_state(self.random_state), [self.dim] * self.n_clusters
        scaled = Scaling.fit(samples, centre=self.affine, per_column=False).apply(samples)
        seeds = np.arange(self.n_clusters).repeat(self.dim + self.affine)
        few = scaled[rng.permutation(len(scaled))[: max(_RESTART_SAMPLES, 2 * len(seeds))]]
        starts = [
            fit_subspaces(few[rng.permutation(len(few))[: len(seeds)]], seeds, dims, self.affine)
            for _ in range(self.n_init)
        ]
        runs = run_jobs(partial(_alternate, few, self.affine), starts, self.n_jobs)
        winner = fit_subspaces(few, min(runs, key=lambda run: run[0])[1], dims, self.affine)
        labels = _alternate(scaled, self.affine, winner)[1]
        self.bases_, self.offsets_ = fit_subspaces(samples, labels, dims, self.affine)
        distances = subspace_distances(samples, self.bases_, self.offsets_)
        self.labels_ = distances.argmin(axis=1)
        self.inertia_ = float(np.square(distances.min(axis=1), dtype=float).sum())
        if (found := len(np.unique(self.labels_))) < self.n_clusters:
            raise ValueError(f"The data supports only {found} subspace(s). Lower n_clusters.")
        return self


def _alternate(X: Array, affine: bool, start: tuple[list[Array], Array]) -> tuple[float, Indices]:
    """Return the residual and the labels that assigning and refitting reach from ``start``."""
    dims, residual = [basis.shape[1] for basis in start[0]], np.inf
    for _ in range(_MAX_STEPS):
        distances = subspace_distances(X, *start)
        labels, nearest = distances.argmin(axis=1), distances.min(axis=1)
        previous, residual = residual, float(nearest @ nearest)
        if residual >= previous * (1 - _TOLERANCE):
            break
        if len(empty := np.flatnonzero(np.bincount(labels, minlength=len(dims)) == 0)):
            labels[np.argsort(-nearest)[: len(empty)]] = (
                empty  # Reseed on the worst-fitted samples.
            )
        start = fit_subspaces(X, labels, dims, affine)
    return residual, labels

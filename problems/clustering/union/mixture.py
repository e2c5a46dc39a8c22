"""A fitted union of subspaces, which labels new samples."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.utils import gen_batches

from proxfuse import Array, Indices

from ...models.subspace import GROSS
from ...models.subspaces import Subspaces
from ...pipeline.scaling import FAR
from ..frame import Frame

_FEW_OUTLIERS = 0.1  # Below this share, a near miss is more likely to be the noise's tail.
# Away from its samples, a subspace is as uncertain as if it had been fitted to this many.
_EXTRAPOLATION_SAMPLES = 100.0
_BATCH_ENTRIES = 200_000  # Small enough to stay in the cache.


@dataclass(frozen=True)
class SubspaceMixture:
    """Subspaces in the coordinates of a `Frame`, with their shares of the samples.

    Attributes
    ----------
    subspaces : Subspaces
    shares : ndarray of shape (k + 1,)
        The last is the outliers'.
    reach : ndarray of shape (k,)
        The squared residual, over σ², up to which a sample is no outlier.
    horizon : float
        Up to this squared Mahalanobis distance from the outliers' centre, ``reach`` does not apply.
    """

    subspaces: Subspaces
    shares: Array
    reach: Array
    horizon: float

    @classmethod
    def of(cls, subspaces: Subspaces, shares: Array) -> Self:
        """Set the reach and the horizon by χ² distributions.

        Many outliers have a well fitted density, so within their cloud Bayes' rule decides alone.
        """
        n_axes = len(subspaces.spread)
        reach = _chi_square_bound(n_axes - subspaces.dims)
        if shares[-1] < _FEW_OUTLIERS:
            return cls(subspaces, shares, reach + GROSS, 0.0)
        return cls(subspaces, shares, reach, float(_chi_square_bound(np.array(n_axes))))

    def predict(self, X: Array, frame: Frame) -> Indices:
        """Label samples in the user's units by their likeliest component, the outliers as -1."""
        labels, subspaces = np.empty(len(X), np.intp), self.subspaces
        noise = subspaces.typical(subspaces.noise) * subspaces.roughness() * len(subspaces.spread)
        width = max(X.shape[1], subspaces.extents.size)
        for rows in gen_batches(len(X), max(_BATCH_ENTRIES // width, 1)):
            Z, left_out = frame.decompose(X[rows])
            off_frame = left_out > FAR**2 * max(frame.remainder, noise)
            labels[rows] = np.where(off_frame, -1, self.assign(Z))
        return labels

    def assign(self, Z: Array) -> Indices:
        """Label coordinates.

        Subspaces have no ends: a sample that lies on one is no outlier, however far out it is.
        """
        across, along = self.subspaces.deviations(Z)
        log_joint = self.subspaces.log_densities(Z, across + along) + np.log(self.shares)[:, None]
        labels = log_joint.argmax(axis=0)
        labels[labels == len(self.reach)] = -1
        strays = labels < 0
        strays[strays] = self.subspaces.outlier_distances(Z[strays]) >= self.horizon
        allowed = self.reach[:, None] * (1 + along[:, strays] / _EXTRAPOLATION_SAMPLES)
        excess = across[:, strays] / allowed
        labels[strays] = np.where(excess.min(axis=0) <= 1, excess.argmin(axis=0), -1)
        return np.asarray(labels)

    def take(self, numbers: Indices) -> Self:
        """Return the mixture of only these subspaces, in this order."""
        subspaces, shares = self.subspaces.take(numbers), self.shares[[*numbers, -1]]
        return replace(self, subspaces=subspaces, shares=shares, reach=self.reach[numbers])


def _chi_square_bound(dof: Indices) -> Array:
    """Return the mean of χ²(dof) plus four standard deviations."""
    return np.asarray(dof + 4 * np.sqrt(2 * dof))

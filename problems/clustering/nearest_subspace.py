"""The local model of K-subspaces: subspaces of one dimension, judged by distance alone."""

from dataclasses import dataclass

import numpy as np

from proxfuse import Array

from ..pipeline.local_model import LocalModel
from .subspaces import fit_subspaces, subspace_distances

#: The bases and the offsets, as `fit_subspaces` returns them.
Flats = tuple[list[Array], Array]


@dataclass(frozen=True)
class NearestSubspace(LocalModel[Flats]):
    """Subspaces in Gaussian noise of one variance, for memberships of zero and one."""

    dim: int
    affine: bool
    min_size = 0  # An empty subspace is reseeded, not dropped.

    def fit(self, rows: Array, weights: Array, previous: Flats | None) -> Flats:
        """Refit each subspace by PCA. One that has no samples takes a badly fitted one."""
        labels, empty = weights.argmax(axis=0), np.flatnonzero(~weights.any(axis=1))
        if len(empty) and previous is not None:
            worst = np.argsort(-subspace_distances(rows, *previous).min(axis=1))
            labels[worst[: len(empty)]] = empty
        return fit_subspaces(rows, labels, [self.dim] * len(weights), self.affine)

    def log_likelihood(self, rows: Array, parameters: Flats) -> Array:
        """Return the log-densities for each direction across, at the likeliest variance."""
        squares = np.square(subspace_distances(rows, *parameters).T, dtype=float, order="C")
        variance = squares.min(axis=0).mean() + np.finfo(float).eps ** 2
        return np.asarray(-(squares / variance + np.log(variance)) / 2)

    def n_parameters(self, parameters: Flats) -> float:
        """Count the orientations and offsets."""
        count, n_features = parameters[1].shape
        return float(count * (self.dim + self.affine) * (n_features - self.dim))

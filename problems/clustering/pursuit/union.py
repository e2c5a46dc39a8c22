"""Assigning rows to the likeliest of several subspaces, and refitting each to its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from proxfuse import Array, Indices

from .consensus import is_supported
from .subspace import RESOLUTION, NoisySubspace, RowFits

# Every subspace gets the first few steps on a row; only those within the margin of the best (in
# nats: so many for each feature, plus a few) get the rest.
_RACE_STEPS = (2, 3, 30)
_MARGIN_PER_FEATURE = 0.2
_MARGIN = 5.0
_REFIT_STEPS = 4
_FEW = 0.05
# Refining stops when a round gains less than this many nats for each entry.
SETTLED = 5e-3


class Parts(NamedTuple):
    """For each row: its subspace, its point there, and which of its entries are errors."""

    labels: Indices
    points: Array
    corrupted: Array


@dataclass(frozen=True)
class Union:
    """Subspaces, and how each of them fits each row of some data."""

    subspaces: Sequence[NoisySubspace]
    fits: Sequence[RowFits]

    @classmethod
    def assign(cls, X: Array, subspaces: Sequence[NoisySubspace]) -> Self:
        """Regress the rows on the subspaces."""
        union = cls(subspaces, [subspace.regress(X, _RACE_STEPS[0]) for subspace in subspaces])
        for n_steps in _RACE_STEPS[1:]:
            cutoffs = union.costs.min(axis=1) + _MARGIN_PER_FEATURE * X.shape[1] + _MARGIN
            for subspace, fits in zip(subspaces, union.fits, strict=True):
                rows = np.flatnonzero(fits.costs < cutoffs)
                improved = subspace.regress(X[rows], n_steps, fits.take(rows))
                for field, values in zip(fits, improved, strict=True):
                    field[rows] = values
        return union

    @property
    def costs(self) -> Array:
        """Negative log-likelihood of each row (rows) under each subspace (columns)."""
        return np.column_stack([fits.costs for fits in self.fits])

    @property
    def labels(self) -> Indices:
        """The likeliest subspace of each row."""
        return np.asarray(self.costs.argmin(axis=1))

    @property
    def objective(self) -> float:
        """Nats per entry to describe the subspaces and the rows, which ranks rival unions."""
        lengths = sum(subspace.description_length() for subspace in self.subspaces)
        costs = self.costs.min(axis=1)
        return float((costs.sum() + lengths) / (len(costs) * len(self.subspaces[0].offset)))

    def is_exact(self, X: Array) -> bool:
        """Whether the fit is free of noise, and a majority of spare entries vouches for it.

        That must hold in each column of each cluster, and in all but a few rows.
        """
        if any(subspace.noise > RESOLUTION for subspace in self.subspaces):
            return False
        residuals, labels = X - self.points(), self.labels
        for label, subspace in enumerate(self.subspaces):
            own = residuals[labels == label]
            if not is_supported(own.T, len(subspace.axes) + 1, subspace.tolerance).all():
                return False
            if subspace.supports(own).mean() < 1 - _FEW:
                return False
        return True

    def separate(self, X: Array) -> Parts:
        """Split the rows into their points on the subspaces and their errors."""
        parts = Parts(self.labels, np.empty_like(X), np.ones(X.shape, bool))
        doubtful = np.ones(len(X), bool)

        def offer(label: int, rows: Indices, fits: RowFits) -> None:
            """Give the rows to this subspace, unless they would have more errors there."""
            subspace, samples = self.subspaces[label], X[rows]
            points = subspace.denoise(samples, fits)
            residuals = samples - points
            corrupted = np.abs(residuals) > subspace.tolerance
            taken = corrupted.sum(axis=1) <= parts.corrupted[rows].sum(axis=1)
            rows = rows[taken]
            parts.labels[rows], parts.points[rows] = label, points[taken]
            parts.corrupted[rows] = corrupted[taken]
            doubtful[rows] = ~subspace.supports(residuals)[taken]

        for label, fits in enumerate(self.fits):
            rows = np.flatnonzero(parts.labels == label)
            offer(label, rows, fits.take(rows))
        if len(rows := np.flatnonzero(doubtful)):
            for label, subspace in enumerate(self.subspaces):
                fits, supported = subspace.second_opinion(X[rows])
                offer(label, rows[supported], fits.take(supported))
        return parts

    def with_subspace(self, label: int, subspace: NoisySubspace, fits: RowFits) -> Self:
        """Replace one subspace."""
        subspaces, all_fits = list(self.subspaces), list(self.fits)
        subspaces[label], all_fits[label] = subspace, fits
        return type(self)(subspaces, all_fits)

    def points(self) -> Array:
        """Return each row's fitted point on its subspace."""
        labels = self.labels
        points = np.empty((len(labels), len(self.subspaces[0].offset)))
        for label, (subspace, fits) in enumerate(zip(self.subspaces, self.fits, strict=True)):
            points[labels == label] = subspace.points(fits.coefficients[labels == label])
        return points

    def refine(self, X: Array, affine: bool, max_rounds: int) -> Self:
        """Refit and reassign in turn: K-subspaces that gross errors and gaps do not disturb."""
        union = self
        for _ in range(max_rounds):
            labels = union.labels
            subspaces = [
                subspace.refit(X[labels == j], affine, _REFIT_STEPS, fits.take(labels == j))
                for j, (subspace, fits) in enumerate(zip(union.subspaces, union.fits, strict=True))
            ]
            previous, union = union, self.assign(X, subspaces)
            if previous.objective - union.objective < SETTLED:
                break
        return union

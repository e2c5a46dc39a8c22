"""Assigning rows to the likeliest of several subspaces, and refitting each to its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr

from proxfuse import Array, Indices

from ...pipeline.em import ascend
from .ransac import has_consensus
from .subspace import RESOLUTION, STEPS, NoisySubspace, RowFits

# Racing: every subspace gets the first steps on a row, and only those within a margin of the best
# get the rest. The margin is so many nats for each feature, plus a few.
_RACE_STEPS = (2, 3, 30)
_MARGIN = (0.2, 5.0)
# Refining stops when a round changes the objective by less than this many nats for each entry.
TOL = 5e-3


class Parts(NamedTuple):
    """For each row: its subspace, its point there, its errors' places, and if it is a member."""

    labels: Indices
    points: Array
    corrupted: Array
    explained: Array


@dataclass(frozen=True)
class Union:
    """Rows of order one (NaN where missing), subspaces, and how each of these fits each row."""

    X: Array
    subspaces: Sequence[NoisySubspace]
    fits: Sequence[RowFits]

    @classmethod
    def assign(cls, X: Array, subspaces: Sequence[NoisySubspace]) -> Self:
        """Regress the rows on the subspaces."""
        all_fits = [subspace.regress(X, _RACE_STEPS[0]) for subspace in subspaces]
        for n_steps in _RACE_STEPS[1:]:
            best = np.min([fits.costs for fits in all_fits], axis=0)
            for subspace, fits in zip(subspaces, all_fits, strict=True):
                rows = np.flatnonzero(fits.costs < best + _MARGIN[0] * X.shape[1] + _MARGIN[1])
                improved = subspace.regress(X[rows], n_steps, fits.take(rows))
                for field, values in zip(fits, improved, strict=True):
                    field[rows] = values
        return cls(X, subspaces, all_fits)

    @cached_property
    def costs(self) -> Array:
        """Negative log-likelihood of each row (rows) under each subspace (columns)."""
        return np.column_stack([fits.costs for fits in self.fits])

    @cached_property
    def labels(self) -> Indices:
        """The likeliest subspace of each row."""
        return np.asarray(self.costs.argmin(axis=1))

    @property
    def entropy(self) -> float:
        """Nats for each label. Left out, it would pay to split a cluster between two twins."""
        return float(entr(np.bincount(self.labels) / len(self.X)).sum())

    @cached_property
    def objective(self) -> float:
        """The description length of the subspaces, labels and rows, in nats for each entry."""
        lengths = sum(subspace.description_length() for subspace in self.subspaces)
        lengths += len(self.X) * self.entropy
        return float((self.costs.min(axis=1).sum() + lengths) / self.X.size)

    def clusters(self) -> Iterator[tuple[NoisySubspace, Array, RowFits]]:
        """Yield each subspace, with a copy of its rows and of their fits."""
        for label, (subspace, fits) in enumerate(zip(self.subspaces, self.fits, strict=True)):
            yield subspace, self.X[self.labels == label], fits.take(self.labels == label)

    def swapped(self, label: int, subspace: NoisySubspace) -> Self:
        """Replace one subspace."""
        subspaces, fits = list(self.subspaces), list(self.fits)
        subspaces[label], fits[label] = subspace, subspace.regress(self.X, 2 * STEPS)
        return type(self)(self.X, subspaces, fits)

    def refine(self, max_rounds: int) -> Self:
        """Refit and reassign in turn: K-subspaces that gross errors and gaps do not disturb."""

        def step(union: Self) -> Self:
            return self.assign(self.X, [s.refit(rows, fits) for s, rows, fits in union.clusters()])

        return ascend(step, self, lambda union: union.objective, TOL, max_rounds)

    def normal_equations(self) -> list[tuple[Array, Array]]:
        """Return each subspace's sums over the rows that it explains."""
        sums = []
        for subspace, rows, fits in self.clusters():
            members = subspace.explains(rows - subspace.points(fits.coefficients))
            sums.append(subspace.normal_equations(rows[members], fits.take(members)))
        return sums

    def is_exact(self) -> bool:
        """Whether the fit has no noise, and a consensus in every column and nearly every row."""
        for subspace, rows, fits in self.clusters():
            residuals = rows - subspace.points(fits.coefficients)
            if not (
                subspace.noise <= RESOLUTION
                and has_consensus(residuals.T, subspace.dim + 1, subspace.tolerance[:, None]).all()
                and subspace.has_consensus(residuals).mean() >= 0.95
            ):
                return False
        return True

    def separate(self) -> Parts:
        """Split the rows into their points on the subspaces and their errors."""
        X, agreed = self.X, np.zeros(len(self.X), bool)
        parts = Parts(self.labels.copy(), np.empty_like(X), np.ones(X.shape, bool), agreed.copy())

        def offer(label: int, rows: Indices, fits: RowFits) -> None:
            """Give the rows to this subspace, unless they would have more errors there."""
            subspace, samples = self.subspaces[label], X[rows]
            points = subspace.denoise(samples, fits)
            residuals = samples - points
            corrupted = np.abs(residuals) > subspace.tolerance
            taken = corrupted.sum(axis=1) <= parts.corrupted[rows].sum(axis=1)
            rows, residuals = rows[taken], residuals[taken]
            parts.labels[rows], parts.points[rows] = label, points[taken]
            parts.corrupted[rows] = corrupted[taken]
            parts.explained[rows] = subspace.explains(residuals)
            agreed[rows] = subspace.has_consensus(residuals)

        for label, fits in enumerate(self.fits):
            rows = np.flatnonzero(self.labels == label)
            offer(label, rows, fits.take(rows))
        if len(rows := np.flatnonzero(~agreed)):
            for label, subspace in enumerate(self.subspaces):
                fits, found = subspace.ransac(X[rows])
                offer(label, rows[found], fits.take(found))
        return parts

"""A record in time, and least squares on its segments.

A segmentation is given by its edges: 0, the breakpoints, and the number of rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from proxfuse import Array, Indices

from ...models.grams import group_grams, least_squares
from ...models.samples import Samples
from ...pipeline.criterion import complexity_penalty
from ...pipeline.noise import robust_variance

# A breakpoint is the best of N positions, so it fits noise as well as two parameters do.
_POSITION_PARAMETERS = 2


@dataclass(frozen=True)
class Record:
    """Samples in the order of time, and what a segment of them may have.

    With ``own_noise`` each segment has its own noise level. With ``trend``, the first regressor is
    the time.
    """

    samples: Samples
    min_size: int
    own_noise: bool = False
    trend: bool = False

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def penalty(self) -> float:
        """The cost of one more segment, in units of −2·log-likelihood."""
        n_parameters = (self.samples.n_regressors + self.own_noise) * len(self.samples.floor)
        return 2 * complexity_penalty(n_parameters + _POSITION_PARAMETERS, len(self))

    @cached_property
    def local_variance(self) -> Array:
        """The noise variance of each output, from blocks so short that few hold a change."""
        samples = self.samples
        squares = self.squares(blocks(len(self), samples.min_size))
        dof = samples.min_size - samples.n_regressors
        return np.asarray(robust_variance(squares.T, dof) + samples.floor)

    def weighted(self, weights: Array) -> Self:
        """Weigh each row's squared error."""
        rows = self.samples.rows * np.sqrt(weights, dtype=float)[:, None]
        return replace(self, samples=replace(self.samples, rows=rows))

    def with_trend(self) -> Self:
        """Add the time, which runs from 0 to 1, to the regressors."""
        rows = np.column_stack([np.arange(len(self)) / len(self), self.samples.rows])
        return replace(self, samples=replace(self.samples, rows=rows), trend=True)

    def grams(self, edges: Indices) -> Array:
        """Return the Gram matrix of each segment."""
        rows, labels = self.samples.rows, segment_labels(edges)
        return group_grams(rows, self.samples.n_regressors, labels, len(edges) - 1)

    def laws(self, edges: Indices) -> Array:
        """Return each segment's least-squares law, of shape (n_regressors, n_outputs)."""
        return least_squares(self.grams(edges))[0]

    def squares(self, edges: Indices) -> Array:
        """Return the sum of squared errors of each segment and output."""
        return np.maximum(least_squares(self.grams(edges))[1], 0)

    def variance(self, edges: Indices) -> Array:
        """Return the unbiased estimate of each output's noise variance."""
        spare = max(len(self) - (len(edges) - 1) * self.samples.n_regressors, 1)
        return np.asarray(self.squares(edges).sum(axis=0) / spare + self.samples.floor)


def blocks(n_rows: int, length: int) -> Indices:
    """Return the edges of consecutive blocks of ``length`` rows. The last takes what is left."""
    return np.append(np.arange(max(n_rows // length, 1)) * length, n_rows)


def segment_labels(edges: Indices) -> Indices:
    """Return the segment of each row."""
    return np.repeat(np.arange(len(edges) - 1), np.diff(edges))

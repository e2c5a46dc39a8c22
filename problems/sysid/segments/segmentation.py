"""A record cut into segments: its residuals, their correlation, and its score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from proxfuse import Array, Indices

from .record import Record, segment_labels


@dataclass(frozen=True)
class Segmentation:
    """The edges of segments, and the record whose kind of law they have."""

    record: Record
    edges: Indices

    @cached_property
    def errors(self) -> Array:
        """The weighted residuals."""
        samples, laws = self.record.samples, self.record.laws(self.edges)
        labels, root_weights = segment_labels(self.edges), samples.regressors[:, -1:]
        # `Samples.errors` takes the last regressor for one, but weighing has made it √weight.
        return np.asarray(samples.errors(laws, labels) + (1 - root_weights) * laws[labels, -1])

    @cached_property
    def correlation(self) -> Array:
        """The correlation of each output's successive residuals."""
        squares = np.sum(self.errors**2 + self.record.samples.floor, axis=0)
        return np.asarray(np.sum(self.errors[1:] * self.errors[:-1], axis=0) / squares)

    @cached_property
    def correlation_time(self) -> Array:
        """τ = 1 + 2·Σ ρₖ of each output's residuals: so many rows tell as much as one.

        The autocorrelations ρₖ are summed for as long as they are positive. Fitting biases them
        down, so τ is raised by the share of the rows that the parameters take up.
        """
        record, errors, sizes = self.record, self.errors, np.diff(self.edges)
        size, floor = len(record), record.samples.floor
        if record.own_noise:
            levels = np.sqrt(record.squares(self.edges) / sizes[:, None] + floor)
            errors = errors / levels[segment_labels(self.edges)]
        sums = irfft(np.abs(rfft(errors.T, 2 * next_fast_len(size, real=True))) ** 2)
        rho = sums[:, 1:size] / (sums[:, :1] + size * floor[:, None])
        tau = 1 + 2 * np.sum(rho, axis=1, where=np.logical_and.accumulate(rho > 0, axis=1))
        return np.asarray(tau * (1 + record.samples.n_regressors / sizes.mean()))

    def criterion(self, weights: Array, floors: Array) -> float:
        """Return Σ wᵢ·n·log(varianceᵢ + floorᵢ), plus the penalty of the segments."""
        record, sizes = self.record, np.diff(self.edges)[:, None]
        squares = record.squares(self.edges)
        variances = squares / sizes if record.own_noise else squares.sum(axis=0) / len(record)
        misfit = np.sum(weights * sizes * np.log(variances + floors))
        return float(misfit + len(sizes) * record.penalty)

"""Finding the spikes and the noisy stretches of a record, which must not pass for changes."""

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter
from scipy.special import chdtri

from proxfuse import Array

from ...models.grams import outlier_distance
from ...pipeline.noise import robust_variance, rounding_variances, student_weights
from .record import Record, blocks, segment_labels

# Blocks this many times the shortest segment have enough rows to outvote a spike.
_BLOCK = 3
# The blocks are fitted under Student's t. Each round of reweighting shrinks a spike's pull.
_DOF, _ROUNDS = 3, 8
# Rows over which the noise level is measured, to within about a tenth.
_NOISE_WINDOW = 101


def running_median(values: Array, window: int) -> Array:
    """Return the median of the ``window`` values around each one of a series."""
    return np.asarray(median_filter(values, min(window, len(values)), mode="mirror"))


def spikes_and_noise(record: Record) -> tuple[Array, Array]:
    """Return which rows are spikes, and by what factor each row's noise variance exceeds the usual.

    A spike fits no law of the short blocks around it, and has too few such neighbours to make a
    segment.
    """
    samples, n_outputs = record.samples, len(record.samples.floor)
    edges = blocks(len(record), _BLOCK * max(samples.min_size, record.min_size))
    labels, weights = segment_labels(edges), np.ones(len(record))
    unfitted = 1 - (len(edges) - 1) * samples.n_regressors / len(record)
    # Most errors of counts, or of a coarse sensor, are zero, and the others are no spikes.
    rounding = rounding_variances(samples.outputs)
    for _ in range(_ROUNDS):
        laws = record.weighted(weights).laws(edges)
        squares = samples.errors(laws, labels) ** 2
        least = np.minimum(rounding, squares.mean(axis=0)) + samples.floor
        variance = np.maximum(robust_variance(squares.T) / unfitted, least)
        weights = student_weights(squares @ (1 / variance), n_outputs, _DOF)
    before, own, after = (
        samples.errors(laws, np.clip(labels + shift, 0, labels[-1])) ** 2 @ (1 / variance)
        for shift in (-1, 0, 1)
    )
    # A median lags where a noisy stretch begins, so each row takes the highest one near it.
    nearby = maximum_filter1d(running_median(own, _NOISE_WINDOW), _NOISE_WINDOW)
    noise = np.maximum(nearby / (chdtri(n_outputs, 0.5) * unfitted), 1)
    far = np.minimum(own, np.minimum(before, after)) > outlier_distance(n_outputs) * noise
    return far & (running_median(far.astype(float), 2 * record.min_size - 1) == 0), noise

"""Weights that keep spikes and noisy stretches of a record from passing for changes."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter, median_filter
from scipy.special import chdtri

from proxfuse import Array, Indices

from ...regression.grams import group_grams, least_squares, outlier_distance, student_weights
from ...regression.samples import Samples

# Blocks this many times the shortest segment have enough samples to outvote a spike.
_BLOCK = 3
_ROUNDS = 8
# Samples over which the noise level is measured, to within about a tenth.
_NOISE_WINDOW = 101


def blocks(n_samples: int, length: int) -> Indices:
    """Label consecutive blocks of ``length`` samples. The last takes what is left over."""
    return np.minimum(np.arange(n_samples) // length, max(n_samples // length - 1, 0))


def running_median(values: Array, window: int) -> Array:
    """Return the median of the ``window`` values around each one of a series."""
    return np.asarray(median_filter(values, min(window, len(values)), mode="mirror"))


def evened(samples: Samples, min_size: int) -> tuple[Samples, Array]:
    """Weigh the rows so that their noise is even. Return them, and which are outliers.

    An outlier fits no law of the short blocks around it, and has too few such neighbours to make
    a segment. It weighs next to nothing. Where the noise is above its usual level, the weights
    fall with its variance.
    """
    labels = blocks(len(samples), _BLOCK * max(samples.min_size, min_size))
    laws, variance = _block_laws(samples, labels)
    before, own, after = (
        samples.errors(laws, np.clip(labels + shift, 0, labels[-1])) ** 2 @ (1 / variance)
        for shift in (-1, 0, 1)
    )
    typical = chdtri(len(variance), 0.5) * _unfitted_share(samples, labels)
    # A median lags where a noisy stretch begins, so each sample takes the highest one near it.
    noise = np.maximum(
        maximum_filter(running_median(own, _NOISE_WINDOW), _NOISE_WINDOW) / typical, 1
    )
    distances = np.minimum(own, np.minimum(before, after))
    far = distances > outlier_distance(len(variance)) * noise
    outliers = far & (running_median(far.astype(float), 2 * min_size - 1) == 0)
    rows = samples.rows / np.sqrt(np.where(outliers, distances, noise))[:, None]
    # Quiet stretches must not talk the noise level below the one that the noisy were brought to.
    level = np.minimum(_short_block_variance(samples, rows, noise > 1), variance)
    return replace(samples, rows=rows, floor=np.maximum(level, samples.floor)), outliers


def _short_block_variance(samples: Samples, rows: Array, chosen: Array) -> Array:
    """Estimate the noise of the chosen rows from blocks so short that few hold a change."""
    if chosen.sum() < _NOISE_WINDOW:
        return samples.floor
    labels = blocks(chosen.sum(), samples.min_size)
    grams = group_grams(rows[chosen], samples.n_regressors, labels, int(labels[-1]) + 1)
    squares = least_squares(grams)[1]
    return np.asarray(
        np.median(squares, axis=0) / chdtri(samples.min_size - samples.n_regressors, 0.5)
    )


def _block_laws(samples: Samples, labels: Indices) -> tuple[Array, Array]:
    """Fit each block robustly. Return the laws and the usual variance of the noise.

    That is at least the variance of rounding to the outputs' own step: most errors of counts, or
    of a coarse sensor, are zero, and the others are no outliers.
    """
    gaps = np.diff(np.sort(samples.outputs, axis=0), axis=0)
    step = np.min(gaps, axis=0, where=gaps**2 > samples.floor, initial=np.ptp(samples.outputs))
    n_blocks, rows = int(labels[-1]) + 1, samples.rows
    typical = chdtri(1, 0.5) * _unfitted_share(samples, labels)
    for _ in range(_ROUNDS):
        laws = least_squares(group_grams(rows, samples.n_regressors, labels, n_blocks))[0]
        errors = samples.errors(laws, labels)
        usual = np.median(errors**2, axis=0) / typical + samples.floor
        variance = np.maximum(usual, np.minimum(step**2 / 12, np.mean(errors**2, axis=0)))
        rows = samples.rows * np.sqrt(student_weights(errors, variance))[:, None]
    return laws, variance


def _unfitted_share(samples: Samples, labels: Indices) -> float:
    """Return the share of the noise's variance that a law for each block leaves in the errors."""
    return float(1 - (labels[-1] + 1) * samples.n_regressors / len(samples))

"""Finding what a sensor or a logger added to the signals: sentinel values, spikes and drift."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import gammaincc

from proxfuse import Array, Indices

from .delays import MAX_DELAY_SHARE, lagged_products

# What loggers write for "no value": nines, the ends of 16 bits, and anything astronomical.
_CODES = (-99, -99.9, -99.99, 999, 999.9, 999.99, 9999, 9999.9, 99999, 999999, 32767, 32768, 65535)
_ASTRONOMICAL = 1e20
# Hampel's filter: a spike leaves the median of this many samples, of which three may be bad, by
# this many times their own scatter and the whole signal's.
_WINDOW, _SPIKE = 7, 6.0
_SIGNIFICANCE = 0.05


def outliers(table: Array, n_outputs: int) -> Array:
    """Mark the sentinel values and the spikes in a table of outputs and then inputs.

    An excursion is kept if it is part of the dynamics: an input's that the outputs answer, or an
    output's that follows unusual inputs.

    Examples
    --------
    >>> table = np.random.default_rng(0).normal(size=(100, 2))
    >>> table[20, 0], table[50:60, 1] = 30, -999
    >>> outliers(table, 1).sum(axis=0)
    array([ 1, 10])
    """
    codes, suspects = np.zeros((2, *table.shape), bool)
    for signal, values in enumerate(table.T):
        known = np.flatnonzero(np.isfinite(values))
        if len(known) > _WINDOW:
            codes[known, signal], stuck = _sentinels(values[known])
            suspects[known, signal] = stuck & (signal < n_outputs)
            known = known[~codes[known, signal]]
            suspects[known, signal] |= _spikes(values[known], known)
    clean = np.where(codes, np.nan, table)
    for signal in np.flatnonzero(suspects.any(axis=0)).tolist():
        # Outputs answer later than inputs, so their time is reversed to look back from.
        is_output = signal < n_outputs
        others = clean[:, n_outputs:] if is_output else clean[::-1, :n_outputs]
        own = suspects[:, signal] if is_output else suspects[::-1, signal]
        if _follow_extremes(own & ~np.append(False, own[:-1]), others):
            suspects[:, signal] = False
    return np.asarray(codes | suspects)


def _sentinels(values: Array) -> tuple[Array, Array]:
    """Mark the known codes, and other values that repeat, far outside the signal's range."""
    # Among the distinct values, a sentinel counts once however long it lasts.
    levels, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    is_code = np.isin(levels, np.array(_CODES, levels.dtype))
    is_code |= np.isin(-levels, np.array(_CODES, levels.dtype).clip(0)) & (levels != 0)
    is_code |= np.abs(levels) >= _ASTRONOMICAL * max(np.median(np.abs(levels)), 1)
    if is_code.all():
        return np.zeros(len(values), bool), np.zeros(len(values), bool)
    low, high = np.quantile(levels[~is_code], [0.05, 0.95])
    is_far = (np.abs(levels - (low + high) / 2) > 2 * (high - low)) & (high > low)
    is_impossible = (levels < 0) & (low >= 0) & (high > 0)
    return (is_code & (is_far | is_impossible))[index], (is_far & (counts > 2))[index]


def _spikes(values: Array, times: Indices) -> Array:
    """Mark the values that Hampel's filter rejects, first by the signal's scatter, then locally."""
    excess = np.abs(values - median_filter(values.astype(float), _WINDOW, mode="mirror"))
    moves = np.abs(np.diff(values))
    # The typical move stands in where the filter passes a smooth or a coarsely rounded signal.
    scatter = max(np.quantile(excess, 0.9), np.median(moves[moves > 0]) if moves.any() else 0)
    spikes = excess > _SPIKE * scatter
    at = np.flatnonzero(spikes)
    # Each window is mirrored at the ends of the record, and at long gaps.
    starts = np.flatnonzero(np.diff(times, prepend=-np.inf, append=np.inf) > _WINDOW)
    stretch = np.searchsorted(starts, at, side="right")[:, None]
    first, last = starts[stretch - 1], starts[stretch] - 1
    near = first + np.abs(at[:, None] + np.arange(_WINDOW) - _WINDOW // 2 - first)
    around = values[np.maximum(last - np.abs(last - near), first)]
    offsets = np.abs(around - np.median(around, axis=1, keepdims=True))
    # A transient that decays over several samples leaves its neighbours scattered too.
    local = np.minimum(np.median(offsets, axis=1), np.median(np.abs(np.diff(around)), axis=1))
    spikes[at] = offsets[:, _WINDOW // 2] > _SPIKE * local
    return np.asarray(spikes)


def _follow_extremes(events: Array, signals: Array) -> bool:
    """Tell whether events come a fixed time after extreme levels or moves of one of the signals.

    This is Fisher's combination of the ranks, with Bonferroni weights that favour short delays.
    """
    n_lags = int(MAX_DELAY_SHARE * len(events)) + 1
    weights = 1 / np.arange(1, n_lags + 1)
    for values in signals.T[np.isfinite(signals).any(axis=0)]:
        for size in (values - np.nanmedian(values), np.diff(values, prepend=values[0])):
            size = np.nan_to_num(np.abs(size))
            ranks = 1 - np.searchsorted(np.sort(size), size) / len(size)
            evidence = lagged_products(events[:, None], -np.log(ranks), n_lags)[:, 0].clip(0)
            chances = gammaincc(events.sum(), evidence) * weights.sum() / weights
            if chances.min() < _SIGNIFICANCE / (2 * signals.shape[1]):
                return True
    return False


def drift(table: Array, n_outputs: int) -> Array:
    """Return the slow change of each output that the inputs do not explain, zero at the end.

    The outputs are regressed on a cubic in time and on the inputs behind first-order lags of 1, 2,
    4, … samples, so that a slow response to the inputs is not mistaken for drift.
    """
    from scipy.signal import lfilter  # Slow to import, and seldom used.

    inputs = np.nan_to_num(table[:, n_outputs:] - np.nanmean(table[:, n_outputs:], axis=0))
    inputs = inputs / np.abs(inputs).max(axis=0, initial=np.finfo(inputs.dtype).tiny)
    rates = 0.5 ** np.arange(np.log2(max(MAX_DELAY_SHARE * len(table) / 2, 2)))
    lagged = [lfilter([rate], [1, rate - 1], inputs, axis=0) for rate in rates]
    cubic = np.vander(np.linspace(-1, 0, len(table)), 4)
    known = np.isfinite(table[:, :n_outputs]).all(axis=1)
    coefficients = np.linalg.lstsq(np.hstack([cubic, *lagged])[known], table[known, :n_outputs])[0]
    return np.asarray(cubic[:, :3] @ coefficients[:3])

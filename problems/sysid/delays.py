"""The dead time of each input, from the one-step errors of ARX models."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from proxfuse import Array

from .lags import Lags

# A dead time is at most this share of the record.
MAX_DELAY_SHARE = 0.2
# The delay that fits best alone lies at most this many samples after the response begins.
_RISE = 8
# A signal is smooth if its past leaves less than this share of its variance unexplained.
_SMOOTH = 0.01


def dead_times(table: Array, lags: Lags) -> tuple[int, ...]:
    """Return each input's delay, from one up, in ARX models no larger than ``lags``.

    ``table`` holds scaled signals, with NaN for missing values. Each input in turn is tried at all
    delays beside the other regressors. Around the best one, the Bayesian criterion then picks the
    first lag and the number of lags, with a prior on the delay that falls as its inverse square.

    Examples
    --------
    >>> u = np.random.default_rng(0).normal(size=300)
    >>> dead_times(np.column_stack([np.roll(u, 40), u]), Lags(2, (2,), (1,), ("y",), ("u",)))
    (40,)
    """
    n_outputs, n_lags = len(lags.outputs), int(MAX_DELAY_SHARE * len(table)) + 1
    # A missing input counts as its mean, so that all delays are judged on the same samples.
    table = np.pad(table, [(n_lags + lags.longest, 0), (0, 0)], constant_values=np.nan)
    table[:, n_outputs:] = np.nan_to_num(table[:, n_outputs:])
    first = n_lags + lags.longest
    # A second round frees the first inputs' delays from the errors of the later ones.
    for index in [*range(len(lags.inputs))] * min(len(lags.inputs), 2):
        others = replace(lags, nb=(*lags.nb[:index], 0, *lags.nb[index + 1 :]))
        known = np.column_stack([others.regressors(table, first), np.ones(len(table) - first)])
        signals = table[first:, :n_outputs], table[first:, n_outputs + index]
        delay = _dead_time(known, *signals, lags.nb[index], n_lags)
        lags = replace(lags, nk=(*lags.nk[:index], delay, *lags.nk[index + 1 :]))
    return lags.nk


def _dead_time(known: Array, outputs: Array, u: Array, nb: int, n_lags: int) -> int:
    seen = np.asarray(np.isfinite(np.hstack([known, outputs])).all(axis=1))
    count = int(seen.sum())
    if not nb or n_lags < 3 or count <= 2 * (known.shape[1] + nb):
        return 1
    basis = np.linalg.svd(np.where(seen[:, None], known, 0), full_matrices=False)[0] * seen[:, None]

    def unexplained(values: Array) -> Array:
        values = np.where(seen[:, None], values, 0)
        return np.asarray(values - basis @ (basis.T @ values))

    # Frisch–Waugh: u[t − d] lowers the squares of e by (e·u)² / ‖the unexplained part of u‖².
    errors, least = unexplained(outputs), count * np.finfo(np.float32).eps ** 2
    lengths = lagged_products(seen[:, None], u**2, n_lags)[:, 0]
    lengths -= np.sum(lagged_products(basis, u, n_lags) ** 2, axis=1)
    gains = lagged_products(errors, u, n_lags) ** 2 / (np.sum(errors**2, axis=0) + least)
    best = 1 + int(np.argmax(gains[1:].sum(axis=1) / (lengths[1:].clip(0) + np.sqrt(least))))

    def cost(delay: int) -> float:
        lagged = np.column_stack([np.pad(u, (delay + k, 0))[: len(u)] for k in range(nb)])
        explained = np.cumsum((np.linalg.qr(unexplained(lagged))[0].T @ errors) ** 2, axis=0)
        squares = (np.sum(errors**2, axis=0) - explained).clip(least)
        sizes = np.arange(1, nb + 1) * errors.shape[1]
        criterion = count * np.log(squares).sum(axis=1) + np.log(count) * sizes
        return float(criterion.min() + 4 * np.log(delay))

    delay = min([1, *range(max(best - _RISE, 2), best + 1)], key=cost)
    # An input so smooth that its delayed values foretell it cannot show a short dead time.
    if delay > _RISE:
        return delay
    window = sliding_window_view(u, delay + _RISE)
    newest, older = window[:, -1], window[:, : _RISE + 1]
    foretold = older @ np.linalg.lstsq(older, newest)[0]
    return 1 if np.var(newest - foretold) < _SMOOTH * np.var(newest) else delay


def lagged_products(columns: Array, signal: Array, n_lags: int) -> Array:
    """Return Σₜ columns[t]·signal[t − d] in row d, for d = 0, …, ``n_lags`` − 1."""
    size = fft.next_fast_len(len(signal) + n_lags, real=True)
    spectra = fft.rfft(columns, size, axis=0) * fft.rfft(signal, size).conj()[:, None]
    return np.asarray(fft.irfft(spectra, size, axis=0)[:n_lags])

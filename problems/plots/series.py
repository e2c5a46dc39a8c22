"""Signals over time: simulations, their residuals, and segments."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from proxfuse import Array, Indices

from .style import GREY, INK, PALETTE, axes, colours, legend, plain

_BINS = 2000  # About two for each pixel of a wide picture.
_REACH = 5  # Times the range of the measured signal.
_DRAWABLE = 1e150  # A run beyond this has diverged, and matplotlib would overflow.
_COLOURED_MODES = 10  # A continuous model has a mode for every cell of its hinges.


def plot_simulation(
    measured: ArrayLike,
    simulated: ArrayLike,
    modes: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw a simulated output, coloured by mode, over the measured one.

    Parameters
    ----------
    measured, simulated : array_like of shape (n_samples,)
        One output. The axes keep to the measured range if the simulation diverges.
    modes : array_like of shape (n_samples,), optional
        From ``PWARX.predict_mode``. The first ten modes get a colour each.
    ax : Axes, optional

    Examples
    --------
    >>> ax = plot_simulation([0.0, 1.0, 2.0], [0.0, 1.1, 1.9], modes=[0, 0, 1])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['measured', 'mode 0', 'mode 1']
    """
    truth, run = _signals(measured, simulated)
    ax = axes(ax)
    rows = _envelope(truth)
    lines = ax.plot(rows, truth[rows], color=GREY, lw=2.2, label="measured", zorder=1)
    lines = [] if np.isnan(truth).all() else lines
    _draw_by_mode(ax, _within_reach(run, truth), modes, lines, "simulated")
    ax.set_ylabel(_name(measured))
    return ax


def plot_residuals(
    measured: ArrayLike,
    simulated: ArrayLike,
    modes: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw measured minus simulated output over time, coloured by mode.

    Parameters
    ----------
    measured, simulated : array_like of shape (n_samples,)
    modes : array_like of shape (n_samples,), optional
    ax : Axes, optional

    Examples
    --------
    >>> plot_residuals([0.0, 1.0, 2.0], [0.0, 1.1, 1.9]).get_ylabel()
    'residual of output'
    """
    truth, run = _signals(measured, simulated)
    ax = axes(ax)
    ax.axhline(0, color=GREY, lw=1, zorder=1)
    _draw_by_mode(ax, truth - _within_reach(run, truth), modes, [], None)
    ax.set_ylabel(f"residual of {_name(measured)}")
    return ax


def plot_segments(
    y: ArrayLike, breakpoints: ArrayLike, fitted: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a signal with a colour for each segment, and the segments' models over it.

    Parameters
    ----------
    y : array_like of shape (n_samples,)
    breakpoints : array_like of int
        The first index of each new segment, as in ``SegmentedRegression.breakpoints_``.
    fitted : array_like of shape (n_samples,), optional
        The fitted values; NaN where there are none.
    ax : Axes, optional

    Examples
    --------
    >>> plot_segments([0.1, -0.1, 2.1, 1.9], [2], fitted=[0, 0, 2, 2]).get_xlim()
    (np.float64(0.0), np.float64(3.0))
    """
    signal, model = _signals(y, y if fitted is None else fitted)
    breaks = np.asarray(breakpoints, int)
    ax = axes(ax)
    rows = _envelope(signal)
    _draw_line(ax, rows, signal[rows], np.searchsorted(breaks, rows, side="right"))
    if fitted is not None:
        rows = _envelope(model)
        parts = [part for part in np.split(rows, np.searchsorted(rows, breaks)) if len(part)]
        curves = [np.column_stack([part, model[part]]) for part in parts]
        ax.add_collection(LineCollection(curves, colors=INK, linewidths=1.5, zorder=3))
    ax.vlines(
        breaks - 0.5, 0, 1, GREY, "dashed", lw=1, transform=ax.get_xaxis_transform(), zorder=0
    )
    ax.set(ylabel=_name(y), xlim=(0, max(len(signal) - 1, 1)))
    return ax


def _signals(first: ArrayLike, second: ArrayLike) -> tuple[Array, Array]:
    a, b = (np.atleast_1d(np.squeeze(np.asarray(signal, float))) for signal in (first, second))
    if a.ndim != 1 or a.shape != b.shape:
        raise ValueError(f"Give one output, twice at one length; got {a.shape} and {b.shape}.")
    return a, b


def _name(signal: Any) -> str:
    return plain(getattr(signal, "name", None) or "output")


def _within_reach(run: Array, truth: Array) -> Array:
    """Hide the part of a diverged run that would flatten the measured signal."""
    reach = _REACH * np.ptp(truth)
    within = np.abs(run - truth) < reach if reach > 0 else np.abs(run) < _DRAWABLE
    return np.where(within, run, np.nan)


def _envelope(signal: Array) -> Indices:
    """Return the rows of each bin's lowest and highest value: the same picture, drawn quickly."""
    size = -(-len(signal) // _BINS)
    if size <= 2:
        return np.arange(len(signal))
    bins = np.pad(signal, (0, -len(signal) % size), "edge").reshape(-1, size)
    extremes = np.arange(len(bins)) * size + [bins.argmin(axis=1), bins.argmax(axis=1)]
    return np.union1d(extremes, [0, len(signal) - 1])


def _draw_by_mode(
    ax: Axes, signal: Array, modes: ArrayLike | None, others: list[Any], name: str | None
) -> None:
    rows = _envelope(signal)
    if modes is None:
        others = [*others, *ax.plot(rows, signal[rows], color=PALETTE[0], lw=1, label=name)]
        legend(ax, [], "", others if name else [])
    else:
        labels = np.asarray(modes)[rows]
        rare = labels >= _COLOURED_MODES
        lines = _draw_line(ax, rows, signal[rows], labels)
        lines.set_color(np.where(rare[1:, None], [0.2, 0.2, 0.2, 1], colours(labels[1:])))
        if rare.any():
            others = [*others, *ax.plot([], [], color="0.2", lw=1, label="rarer modes")]
        legend(ax, labels[~rare], "mode", others)
    ax.set(xlabel="sample", xlim=(0, max(len(signal) - 1, 1)))


def _draw_line(ax: Axes, rows: Indices, values: Array, labels: Array) -> Any:
    points = np.column_stack([rows, values])
    steps: Any = np.stack([points[:-1], points[1:]], axis=1)
    lines = LineCollection(steps, colors=colours(labels[1:]), linewidths=1, capstyle="round")
    ax.add_collection(lines)
    ax.autoscale_view()
    ax.set_xlabel("sample")
    return lines

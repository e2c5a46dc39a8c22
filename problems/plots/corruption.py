"""The entries that subspace pursuit found corrupted."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike

from proxfuse import Array

from .style import GREY, PALETTE, axes, column_names

_MAX_CELLS = 500  # Along each axis, so that every cell covers a pixel.
_NAMED_FEATURES = 24
# Any error, however small, must stand out from the white of a clean entry.
_SIGNED = LinearSegmentedColormap.from_list(
    "signed",
    [(0, "#12396b"), (0.495, "#a9c9f0"), (0.5, "white"), (0.505, "#f5b5b5"), (1, PALETTE[13])],
    N=255,
).with_extremes(bad=GREY)


def plot_corruption(errors: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a map of the corrupted entries, with samples along the horizontal axis.

    Where a cell covers several entries, it shows the largest error among them.

    Parameters
    ----------
    errors : array_like of shape (n_samples, n_features)
        ``SubspacePursuit.errors_``. Zero is white, and NaN (a missing entry) is grey.
    ax : Axes, optional

    Examples
    --------
    >>> plot_corruption([[0.0, 2.0], [0.0, 0.0], [-1.0, 0.0]]).images[0].get_clim()
    (-2.0, 2.0)
    """
    values = np.asarray(errors, float)
    if values.ndim != 2:
        raise ValueError(f"errors must be 2-D, like a model's errors_; got shape {values.shape}.")
    cells = _pooled(_pooled(values).T)
    peak = float(np.nanmax(np.abs(cells), initial=0)) or 1.0
    faintest = peak / 100
    cells = np.sign(cells) * np.maximum(np.abs(cells), faintest)
    n_samples, n_features = values.shape
    ax = axes(ax)
    extent = (-0.5, n_samples - 0.5, n_features - 0.5, -0.5)
    image = ax.imshow(
        cells, _SIGNED, aspect="auto", interpolation="nearest", vmin=-peak, vmax=peak, extent=extent
    )
    ax.set(xlabel="sample", ylabel="feature")
    if n_features <= _NAMED_FEATURES:
        ax.set_yticks(range(n_features), column_names(errors))
    ax.figure.colorbar(image, ax=ax, label="error", pad=0.02)
    return ax


def _pooled(values: Array) -> Array:
    """Merge runs of rows, keeping the value of largest size in each column."""
    starts = np.arange(0, len(values), -(-len(values) // _MAX_CELLS))
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    return np.where(high >= -low, high, low)

"""The regions of a piecewise-affine model."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from proxfuse import Array, Indices, finite_array

from .style import INK, axes, colours, column_names, legend, plain, scatter, shown

_GRID = 2000  # Points along a single feature: more than the pixels.
_NORMALS = 50  # The first regions hold the most samples, so later boundaries matter little.
_COLLINEAR = 0.95  # Two axes more correlated than this squeeze the samples into a line.
_NEGLIGIBLE = 1e-3  # Of the spread along an axis.


def plot_partition(
    model: Any, X: ArrayLike, y: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the samples coloured by mode, over the regions of the modes.

    With over two features, the axes are the normals of the main boundaries. The regions are
    shaded only if those two axes decide the mode.

    Parameters
    ----------
    model : PWARegressor or PWARX
    X : array_like of shape (n_samples, n_features)
        The features; for a ``PWARX``, ``model.regressors(u, y)``.
    y : array_like of shape (n_samples,), optional
        With a single feature, these are drawn against it, around the fitted pieces.
    ax : Axes, optional

    Examples
    --------
    >>> from proxfuse.problems import PWARegressor, datasets
    >>> data = datasets.make_three_modes()
    >>> plot_partition(PWARegressor(n_modes=3).fit(data.X, data.y), data.X).get_xlabel()
    'x1'
    """
    known = getattr(model, "regressor_names_", getattr(model, "feature_names_in_", None))
    samples = finite_array(X, "X", 2).astype(float)
    names, rows = column_names(X, known), shown(len(samples))
    samples = samples[rows]
    modes = _modes(model.regions_, samples)
    ax = axes(ax)
    if len(names) == 1:
        outputs = None if y is None else np.asarray(y, float).reshape(np.shape(y)[0], -1)[rows, 0]
        _draw_pieces(ax, model, samples, outputs, modes)
        ax.set(xlabel=names[0], ylabel=plain(getattr(y, "name", None) or "output"))
    else:
        directions = _directions(model.regions_, samples)
        directions *= np.sign(directions[[0, 1], (directions != 0).argmax(axis=1)])[:, None]
        scatter(ax, samples @ directions.T, modes)
        _shade(ax, model.regions_, samples, modes, directions)
        xlabel, ylabel = (formula(direction, samples, names) for direction in directions)
        ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.locator_params(nbins=6)
    ax.ticklabel_format(scilimits=(-3, 5))
    legend(ax, modes, "mode")
    return ax


def _modes(regions: list[Any], X: Array) -> Indices:
    modes, least = np.zeros(len(X), int), np.full(len(X), np.inf)
    for mode, region in enumerate(regions):
        violation = (region.H @ X.T - region.h[:, None]).max(axis=0, initial=0)
        modes[violation < least] = mode
        least = np.minimum(least, violation)
    return modes


def _draw_pieces(ax: Axes, model: Any, X: Array, y: Array | None, modes: Indices) -> None:
    slopes, levels = (np.reshape(a, (len(a), -1))[:, 0] for a in (model.coef_, model.intercept_))
    grid = np.linspace(X.min(), X.max(), _GRID)
    grid_modes = _modes(model.regions_, grid[:, None])
    for mode in np.unique(grid_modes):
        ends = grid[grid_modes == mode][[0, -1]]
        ax.axvspan(*ends, color=colours(mode), alpha=0.1, lw=0)
        ax.plot(ends, slopes[mode] * ends + levels[mode], color=INK, lw=1.2, zorder=3)
    if y is not None:
        scatter(ax, np.column_stack([X, y]), modes)


def _directions(regions: list[Any], X: Array) -> Array:
    """Return two linear functions of the features (in rows) that show the boundaries best."""
    features = np.eye(X.shape[1])
    normals = np.vstack([region.H for region in regions])[:_NORMALS]
    switching = features[normals.any(axis=0)]
    if len(switching) == 2 and _likeness(X, switching)[1] < _COLLINEAR:
        return switching
    candidates = np.vstack([normals, features])
    likeness = _likeness(X, candidates)[1:].clip(_COLLINEAR)
    return candidates[[0, 1 + int(likeness.argmin())]]


def _likeness(X: Array, directions: Array) -> Array:
    """Return the size of the correlation of each direction with the first, over the samples."""
    values = (X - X.mean(axis=0)) @ directions.T
    values /= np.where(values.any(axis=0), np.abs(values).max(axis=0), 1)
    values /= np.linalg.norm(values, axis=0).clip(1)
    return np.asarray(np.abs(values.T @ values[:, 0]))


def _shade(ax: Axes, regions: list[Any], X: Array, modes: Indices, directions: Array) -> None:
    centre = X.mean(axis=0)
    spread = np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    lift = np.linalg.pinv(directions * spread).T * spread
    origin = centre - directions @ centre @ lift  # The point z of the picture is origin + z·lift.
    if np.mean(_modes(regions, origin + X @ directions.T @ lift) != modes) > _NEGLIGIBLE:
        return
    (left, right), (low, high) = ax.get_xlim(), ax.get_ylim()
    ax.set(xlim=(left, right), ylim=(low, high))
    for mode, region in enumerate(regions):
        corners = np.array([[left, low], [right, low], [right, high], [left, high]])
        for normal, bound in zip(region.H, region.h, strict=True):
            corners = _clipped(corners, (origin + corners @ lift) @ normal - bound)
        if len(corners):
            ax.fill(*corners.T, color=colours(mode), alpha=0.14, lw=0, zorder=0)


def _clipped(corners: Array, excess: Array) -> Array:
    """Cut a convex polygon to where an affine function, given at the corners, is at most 0."""
    kept = []
    for here in range(len(corners)):
        before = here - 1
        if (excess[before] > 0) != (excess[here] > 0):
            share = excess[before] / (excess[before] - excess[here])
            kept.append(corners[before] + share * (corners[here] - corners[before]))
        if excess[here] <= 0:
            kept.append(corners[here])
    return np.reshape(kept, (-1, 2))


def formula(direction: Array, X: Array, names: list[str]) -> str:
    """Write a weighted sum of the features, without the terms that hardly change it."""
    weights = np.abs(direction) * np.ptp(X, axis=0)
    kept = np.flatnonzero((weights >= _NEGLIGIBLE * np.ptp(X @ direction)) & (direction != 0))
    terms = []
    for column in kept:
        size = f"{abs(direction[column]):.5g}·".removeprefix("1·")
        terms.append(
            f"{'−' if direction[column] < 0 else '+'}\N{NO-BREAK SPACE}{size}{names[column]}"
        )
    text = " ".join(terms).removeprefix("+\N{NO-BREAK SPACE}")
    return textwrap.fill(text, 56, max_lines=2, placeholder=" …", break_on_hyphens=False)

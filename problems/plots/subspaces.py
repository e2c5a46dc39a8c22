"""Samples, and the subspaces that they were assigned to."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing

from proxfuse import Array

from .style import GREY, axes, colours, column_names, legend, log_scale, scatter, shown
from .views import contrasting_view, look_along, principal_view

_GRID = 150  # Points along each axis on which a curve is traced.


def plot_subspaces(
    model: Any, X: ArrayLike, labels: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the samples coloured by subspace, with the fitted lines and planes.

    Data with more features than the axes have dimensions are projected: on their principal axes
    if those can hold the subspaces, and else on directions along which one subspace stands out.

    Parameters
    ----------
    model : estimator
        A fitted clusterer. Its subspaces are drawn if it has ``bases_`` and ``offsets_``, and the
        curves of a ``SurfaceClustering`` if they lie in the plane.
    X : array_like of shape (n_samples, n_features)
    labels : array_like of shape (n_samples,), optional
        By default, the model's predictions.
    ax : Axes, optional
        Plain or 3-D axes. New axes are 3-D if there are three features or more.

    Examples
    --------
    >>> from proxfuse.problems import SubspaceClustering, datasets
    >>> X = datasets.make_crossing_lines().X
    >>> len(plot_subspaces(SubspaceClustering(n_clusters=2, dim=1).fit(X), X).lines)
    2
    """
    names = column_names(X, getattr(model, "feature_names_in_", None))
    samples, labels = _labelled(model, X, labels)
    points = np.asarray(samples, float)
    ax = axes(ax, projection="3d" if len(names) > 2 else None)
    n_axes = 3 if ax.name == "3d" else 2
    dims = [basis.shape[1] for basis in getattr(model, "bases_", [])]
    if min(len(names), sum(dims)) > n_axes and len(np.unique(labels[labels >= 0])) > 1:
        origin, directions, titles = contrasting_view(points, labels, sum(dims), n_axes)
    else:
        origin, directions, titles = principal_view(points, names, n_axes)
    scatter(ax, (points - origin) @ directions, labels)
    outlines = []
    for label, basis in enumerate(getattr(model, "bases_", [])):
        members, offset = points[labels == label], model.offsets_[label]
        if 0 < basis.shape[1] < n_axes and len(members):
            outline = _outline((members - offset) @ basis) @ basis.T + offset
            outlines.append((outline - origin) @ directions)
            _draw_outline(ax, outlines[-1], colours(label))
    if len(planes := [corners for corners in outlines if len(corners) == 4]) > 1:
        look_along(ax, np.array(planes))
    if hasattr(model, "quadrics_") and len(names) == n_axes == 2:
        _draw_conics(ax, model.quadrics_)
    ax.set(**dict(zip(("xlabel", "ylabel", "zlabel"), titles, strict=False)))
    ax.locator_params(nbins=5)
    legend(ax, labels, "subspace" if hasattr(model, "bases_") else "cluster", rest="outlier")
    return ax


def plot_separation(
    model: Any, X: ArrayLike, labels: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each sample's distance to its own subspace against that to the nearest other one.

    Samples far above the diagonal are assigned beyond doubt, in any number of dimensions.

    Parameters
    ----------
    model : estimator
        Fitted with two subspaces or more. Its ``transform`` gives the distances.
    X : array_like of shape (n_samples, n_features)
    labels : array_like of shape (n_samples,), optional
        By default, the model's predictions.
    ax : Axes, optional

    Examples
    --------
    >>> from proxfuse.problems import SubspaceClustering, datasets
    >>> X = datasets.make_crossing_lines().X
    >>> plot_separation(SubspaceClustering(n_clusters=2, dim=1).fit(X), X).get_xlabel()
    'distance to its own subspace'
    """
    samples, labels = _labelled(model, X, labels)
    distances = np.array(model.transform(samples), float)
    if distances.shape[1] < 2:
        raise ValueError("The model has one subspace, so there is no other to compare with.")
    own = (np.arange(len(labels)), np.where(labels < 0, distances.argmin(axis=1), labels))
    floor = np.finfo(float).eps * (distances.max() or 1)  # Zero has no place on a log scale.
    to_own, distances[own] = distances[own], np.inf
    ax = axes(ax)
    log_scale(ax, "x")
    log_scale(ax, "y")
    scatter(ax, np.column_stack([to_own, distances.min(axis=1)]).clip(floor), labels)
    limits = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.set(xlim=limits, ylim=limits)
    ax.plot(limits, limits, color=GREY, lw=1, ls="--", zorder=1)
    ax.set(xlabel="distance to its own subspace", ylabel="distance to the nearest other")
    legend(ax, labels, "subspace", rest="outlier", inside="lower right")
    return ax


def _labelled(model: Any, X: Any, labels: ArrayLike | None) -> tuple[Any, Array]:
    rows = shown(len(X))
    samples = _safe_indexing(X, rows)
    if labels is None and hasattr(model, "predict"):
        return samples, np.asarray(model.predict(samples))
    labels = np.asarray(model.labels_ if labels is None else labels)
    if labels.shape != (len(X),):
        raise ValueError(f"X has {len(X)} samples, but the labels have shape {labels.shape}.")
    return samples, labels[rows]


def _outline(coordinates: Array) -> Array:
    """Return the ends of the segment, or the corners of the rectangle, that holds the points."""
    if coordinates.shape[1] == 1:
        return np.array([coordinates.min(axis=0), coordinates.max(axis=0)])
    low, high = np.quantile(coordinates, [0.01, 0.99], axis=0)  # Strays would hide the others.
    return np.array([low, [high[0], low[1]], high, [low[0], high[1]]])


def _draw_outline(ax: Any, corners: Array, colour: Array) -> None:
    if len(corners) == 2:
        ax.plot(*corners.T, color=colour, lw=1.6, zorder=3)
    else:
        grid = corners[[0, 1, 3, 2]].T.reshape(3, 2, 2)
        ax.plot_surface(*grid, color=(*colour[:3], 0.12), edgecolor=colour, lw=0.8, shade=False)


def _draw_conics(ax: Axes, quadrics: Array) -> None:
    x, y = np.meshgrid(np.linspace(*ax.get_xlim(), _GRID), np.linspace(*ax.get_ylim(), _GRID))
    points = np.stack([x, y, np.ones_like(x)], axis=-1)
    for label, quadric in enumerate(quadrics):
        values = (points @ quadric * points).sum(axis=-1)
        ax.contour(x, y, values, [0], colors=[colours(label)], linewidths=1.2)

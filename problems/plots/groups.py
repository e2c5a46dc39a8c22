"""A map of the groups that `FusedRegression` fused, or of one of its coefficients."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from proxfuse import finite_array

from .style import PALETTE, axes, column_names, legend, scatter, shown


def plot_groups(
    model: Any,
    coefficient: int | str | None = None,
    *,
    positions: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the nodes of a `FusedRegression` at their places, coloured by group.

    Parameters
    ----------
    model : FusedRegression
    coefficient : int or str, optional
        Colour by this column of ``coef_`` instead, by position or name, or by ``"intercept"``.
    positions : array_like of shape (n_nodes, 2), optional
        Where to draw the nodes. A model that was given a graph needs them. By default they are the
        first two coordinates; with only one, the coefficient or the intercept is drawn along it.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> from proxfuse.problems import FusedRegression, datasets
    >>> data = datasets.make_regions(100)
    >>> plot_groups(FusedRegression([0, 1], lam=1.0).fit(data.X, data.y)).get_xlabel()
    'x1'
    """
    check_is_fitted(model, "coef_")
    given = getattr(model, "feature_names_in_", None)
    names = np.array(column_names(np.empty((0, model.n_features_in_)), given))
    features = [*np.delete(names, model.fuse_on_), "intercept"]
    keys = [*np.delete(names if given is None else given, model.fuse_on_).tolist(), "intercept"]
    if coefficient not in (None, *keys, *range(len(keys) - 1)):
        raise ValueError(f"coefficient={coefficient!r} is none of {keys}, nor a position in coef_.")
    column = keys.index(coefficient) if isinstance(coefficient, str) else coefficient
    column = -1 if column is None else column
    values = np.column_stack([model.coef_, model.intercept_])[:, column]

    if positions is not None:
        points, labels = finite_array(positions, "positions", ndim=2), ["", ""]
        if points.shape != (len(values), 2):
            raise ValueError(f"positions needs the shape {(len(values), 2)}, not {points.shape}.")
    elif model.places_ is None:
        raise ValueError(
            "The model's graph has no coordinates. Give positions, a row for each node."
        )
    else:
        points = np.column_stack([model.places_.points, values])[:, :2]
        labels = [*names[model.fuse_on_], features[column]]

    ax, rows = axes(ax), shown(len(points))
    if coefficient is None:
        groups = np.where(model.labels_ < len(PALETTE), model.labels_, -1)
        scatter(ax, points[rows], groups[rows])
        legend(ax, groups, "group", rest="smaller groups")
    else:
        dots = ax.scatter(points[rows, 0], points[rows, 1], c=values[rows], s=12, linewidths=0)
        ax.figure.colorbar(dots, ax=ax, label=features[column])
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return ax

"""Axes, colours and legends that the pictures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from proxfuse import Array, Indices

INK = "#2b3038"
GREY = "#b4b9c1"
PALETTE = (
    *("#2a72c8", "#ea7b24", "#21a06b", "#d23f57", "#8a5cc9"),
    *("#1fb0c4", "#d6ae12", "#e377c2", "#8c5a3c", "#6f8f1f"),
    *("#12396b", "#f5b183", "#8fd6a8", "#7d1a2e", "#c5aef0"),
    *("#0d6470", "#ead97a", "#9c2a86", "#8db8ee", "#35500f"),
)
_MAX_POINTS = 5000  # More only hide each other, and are slow to draw.
_LEGEND_ENTRIES = 10


def axes(ax: Axes | None, **subplot: Any) -> Axes:
    """Return ``ax``, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained", subplot_kw=subplot)[1]


def colours(labels: Any) -> Array:
    """Return an RGBA row for each label: grey for a negative one."""
    labels = np.asarray(labels)
    return to_rgba_array([*PALETTE, GREY])[np.where(labels < 0, -1, labels % len(PALETTE))]


def shown(n_samples: int) -> Indices:
    """Return the rows to draw, shuffled so that no group covers the others."""
    return np.random.default_rng(0).choice(n_samples, min(n_samples, _MAX_POINTS), replace=False)


def scatter(ax: Any, points: Array, labels: Any) -> None:
    """Draw points in two or three dimensions, smaller when there are many."""
    size = float(np.clip(9000 / max(len(points), 1), 4, 22))
    flat = {"depthshade": False} if points.shape[1] == 3 else {}
    ax.scatter(*points.T, c=colours(labels), s=size, linewidths=0, alpha=0.85, zorder=2, **flat)


def legend(
    ax: Axes, labels: Any, noun: str, others: Sequence[Any] = (), rest: str = "", inside: str = ""
) -> None:
    """Name the first labels, and the negative ones as ``rest``: beside the axes, or ``inside``."""
    present = np.unique(labels)
    entries = {label: f"{noun} {label}" for label in present[present >= 0][:_LEGEND_ENTRIES]}
    if rest and (present < 0).any():
        entries[-1] = rest
    dots = [
        Line2D([], [], ls="", marker="o", color=tuple(colours(label)), label=text)
        for label, text in entries.items()
    ]
    if handles := [*others, *dots]:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        if ax.name == "3d":  # The z label stands to the right.
            place = {"loc": "upper right", "bbox_to_anchor": (0.08, 1)}
        place = {"loc": inside} if inside else place
        ax.legend(handles=handles, frameon=False, handletextpad=0.3, **place)


def log_scale(ax: Axes, name: str) -> None:
    """Make the x or y axis logarithmic. Minor ticks and formulas would be slow to draw."""
    ax.set(**{f"{name}scale": "log"})
    axis = getattr(ax, f"{name}axis")
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def plain(text: object) -> str:
    """Return a user's text with nothing left that matplotlib would read as a formula."""
    return str(text).replace("$", r"\$")


def column_names(X: Any, known: Any = None) -> list[str]:
    """Return the names of a table's columns, else the ``known`` names, else x1, x2, ..."""
    names = getattr(X, "columns", known)
    if names is None:
        return [f"x{column + 1}" for column in range(np.shape(X)[1])]
    return [plain(name) for name in names]

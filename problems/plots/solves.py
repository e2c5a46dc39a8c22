"""What a solve did: its convergence, its λ path, and the edges that it fused."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike

from proxfuse import finite_array

from ..pipeline.labels import largest_first
from .style import GREY, INK, PALETTE, axes, colours, column_names, log_scale, scatter, shown
from .views import principal_view

_CURVES = {
    "error": "estimated error",
    "primal_residual": "primal residual",
    "dual_residual": "dual residual",
}
_DECADES = 30  # A narrower range might hold no two powers of ten to label.
_MAX_EDGES = 20_000  # More only hide each other, and are slow to draw.


def plot_convergence(result: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the estimated error and the residuals of a solve against the iteration.

    Parameters
    ----------
    result : Result
        What ``solve`` returned.
    ax : Axes, optional

    Examples
    --------
    >>> from proxfuse import chain_graph, solve
    >>> from proxfuse.problems import convex_clustering_problem
    >>> problem = convex_clustering_problem([[0.0], [1.0], [5.0]], chain_graph(3), lam=1.0)
    >>> plot_convergence(solve(problem)).get_yscale()
    'log'
    """
    ax = axes(ax)
    iterations = np.asarray(result.history["iteration"])
    for (key, label), colour in zip(_CURVES.items(), PALETTE, strict=False):
        values = np.asarray(result.history[key], float)
        if (usable := np.isfinite(values) & (values > 0)).any():
            ax.plot(iterations[usable], values[usable], ".-", ms=3, color=colour, label=label)
    ax.set(xlabel="iteration", yscale="log")
    ax.locator_params("x", integer=True)
    if ax.lines:
        ax.legend(frameon=False)
    return ax


def plot_path(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the number of fused groups against λ, and the residual on a second scale.

    Parameters
    ----------
    model : estimator or FusionPath
        A fitted estimator with ``path_``, or such a path. A dashed line marks the model's ``lam_``.
    ax : Axes, optional

    Examples
    --------
    >>> from proxfuse.problems import SubspaceClustering, datasets
    >>> model = SubspaceClustering(n_clusters=2, dim=1).fit(datasets.make_crossing_lines().X)
    >>> plot_path(model).get_xlabel()
    'λ'
    """
    path = getattr(model, "path_", model)
    if not hasattr(path, "lams"):
        raise ValueError(f"This {type(model).__name__} has no λ path to draw: it solved none.")
    ax = axes(ax)
    ax.plot(path.lams, path.n_groups, "o-", color=PALETTE[0], ms=4)
    ax.set_xlabel("λ")
    if np.max(path.lams) > _DECADES * np.min(path.lams) > 0:
        log_scale(ax, "x")
    log_scale(ax, "y")
    ax.set_ylim(0.9, 1.3 * max(np.max(path.n_groups), 2))
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=20))
    ax.set_ylabel("fused groups", color=PALETTE[0])
    if chosen := getattr(model, "lam_", None):
        ax.axvline(chosen, color=GREY, ls="--", lw=1, zorder=0)
    twin: Any = ax.twinx()
    twin.plot(path.lams, path.residuals, "s-", color=PALETTE[1], ms=4)
    twin.set_ylabel("residual", color=PALETTE[1])
    twin.spines["right"].set_visible(True)
    return ax


def plot_graph(
    graph: Any, X: ArrayLike, groups: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a kernel graph over its samples, with the fused edges in their group's colour.

    Parameters
    ----------
    graph : Graph, networkx.Graph or sparse matrix
        Heavier edges are drawn wider.
    X : array_like of shape (n_nodes, n_features)
        Positions, projected on their principal axes if there are more than two features.
    groups : array_like of shape (n_nodes,), optional
        From ``fused_groups``. An edge is fused if its ends share a group.
    ax : Axes, optional

    Examples
    --------
    >>> from proxfuse import chain_graph
    >>> ax = plot_graph(chain_graph(3), [[0, 0], [1, 0], [1, 1]], groups=[0, 0, 1])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['1 fused', '1 cut']
    """
    from proxfuse import as_graph

    samples = finite_array(X, "X", 2)
    graph = as_graph(graph, len(samples))
    labels = np.zeros(len(samples), int) if groups is None else _by_size(groups, len(samples))
    origin, directions, titles = principal_view(samples, column_names(X), 2)
    points = (samples - origin) @ directions
    ends = labels[graph.edges]
    fused = (ends[:, 0] == ends[:, 1]) & (groups is not None)
    heaviest = np.argsort(graph.weights, kind="stable")[-_MAX_EDGES:]
    drawn = heaviest[np.argsort(fused[heaviest], kind="stable")]  # Fused edges lie on top.
    edges = LineCollection(
        points[graph.edges[drawn]],
        colors=colours(np.where(fused, ends[:, 0], -1)[drawn]),
        linewidths=0.2 + 0.7 * graph.weights[drawn] / (graph.weights.max(initial=0) or 1),
        alpha=0.7,
        zorder=1,
    )
    ax = axes(ax)
    ax.add_collection(edges)
    rows = shown(len(points))
    scatter(ax, points[rows], labels[rows])
    ax.set(xlabel=titles[0], ylabel=titles[1])
    if groups is not None:
        counts = {f"{fused.sum():,} fused": INK, f"{(~fused).sum():,} cut": GREY}
        handles = [Line2D([], [], color=colour, label=text) for text, colour in counts.items()]
        ax.legend(handles=handles, frameon=False, title="edges")
    return ax


def _by_size(groups: ArrayLike, n_nodes: int) -> Any:
    """Renumber groups from the largest, which gets the strongest colour."""
    if np.shape(groups) != (n_nodes,):
        raise ValueError(f"There are {n_nodes} nodes, but groups has shape {np.shape(groups)}.")
    return largest_first(groups)

"""A continuous model as its hinges, and its accuracy against their number."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from proxfuse import finite_array

from .partition import formula
from .style import GREY, PALETTE, axes, colours, column_names, shown


def plot_hinges(model: Any, X: ArrayLike, *, output: int = 0, ax: Axes | None = None) -> Axes:
    """Draw what each hinge adds to an output, over the range that the samples give its argument.

    Parameters
    ----------
    model : PWARX
        A continuous one.
    X : array_like of shape (n_samples, n_regressors)
        From ``model.regressors(u, y)``.
    output : int, default 0
    ax : Axes, optional

    Examples
    --------
    >>> from proxfuse.problems import PWARX
    >>> u = np.random.default_rng(0).normal(size=60)
    >>> model = PWARX(0, 1, 0, n_modes=2, kind="continuous", n_folds=2).fit(u, np.abs(u))
    >>> len(plot_hinges(model, model.regressors(u, np.abs(u))).get_legend().get_texts())
    1
    """
    if (hinges := model.hinges_) is None:
        raise ValueError(f"A {model.kind_} model has no hinges. Draw it by plot_partition.")
    samples, names = finite_array(X, "X", 2), column_names(None, model.regressor_names_)
    samples, ax = samples[shown(len(samples))], axes(ax)
    ax.axvline(0, color=GREY, lw=1)
    for number, (gate, gains) in enumerate(zip(hinges.gates, hinges.gains, strict=True)):
        values = samples @ gate[:-1] + gate[-1]
        corners = np.array([values.min(), np.clip(0, values.min(), values.max()), values.max()])
        argument = formula(gate[:-1], samples, names).replace("\n", " ")
        ax.plot(
            corners / (values.std() or 1),
            gains[output] * np.maximum(corners, 0),
            color=colours(number),
            label=f"h{number + 1}: {argument} > {-gate[-1]:.3g} ({np.mean(values > 0):.0%})",
        )
    ax.set_xlabel("distance from the kink, in standard deviations")
    ax.set_ylabel(f"added to {column_names(None, model.output_names_)[output]}[t]")
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2)}
    ax.legend(title="active where (share of samples)", frameon=False, fontsize="small", **place)
    return ax


def plot_sizes(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out fit of a ``PWARX`` against the number of hinges, beside that of ARX.

    Examples
    --------
    >>> from proxfuse.problems import PWARX
    >>> u = np.random.default_rng(0).normal(size=60)
    >>> plot_sizes(PWARX(0, 1, 0).fit(u, 2 * u)).get_xlabel()
    'hinges'
    """
    ax = axes(ax)
    ax.plot(*zip(*model.sizes_, strict=True), "o-", color=PALETTE[0], label="PWARX")
    if model.arx_fit_ is not None:
        ax.axhline(model.arx_fit_, color=GREY, ls="dashed", label="plain ARX")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="hinges", ylabel="held-out fit (%)")
    ax.legend(frameon=False)
    return ax

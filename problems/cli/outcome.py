"""What a command found, before it is printed or written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from .. import plots

WIDE, HALF = (11.0, 3.2), (6.4, 4.6)  # Inches, for a signal over time and for a scatter.
_MAX_PANELS = 6
_COUNTS = {
    "n_training_samples": "Training samples",
    "n_samples": "Samples",
    "n_features": "Features",
    "n_outliers": "Outliers",
    "n_corrupted": "Corrupted entries",
    "n_missing": "Missing entries",
}


@dataclass(frozen=True)
class Picture:
    """A PNG file that is also shown in the report."""

    name: str
    caption: str
    draw: Callable[[Figure], object]
    size: tuple[float, float] = HALF


@dataclass
class Outcome:
    """The result of a command.

    ``headline``, ``figures`` (formatted numbers by name), ``verdict`` and the first of ``tables``
    are printed, and ``facts`` are their counterpart for scripts. The report shows all the tables,
    and ``details``. ``files`` are written as CSV and ``exports`` as they are; ``folders`` have been
    drafted in parts.
    """

    title: str
    headline: str
    facts: dict[str, Any]
    figures: dict[str, str] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    pictures: list[Picture] = field(default_factory=list)
    files: dict[str, pd.DataFrame] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    exports: dict[str, bytes] = field(default_factory=dict)
    verdict: str = ""
    details: str = ""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    model: Any = None

    @property
    def all_figures(self) -> dict[str, str]:
        """The counts among the facts, and then the other figures."""
        counts = {
            name: f"{self.facts[key]:,}" for key, name in _COUNTS.items() if key in self.facts
        }
        return counts | self.figures


def plotted(name: str, caption: str, plot: Callable[..., object], *data: Any) -> Picture:
    """Return the picture that ``plot(*data, ax=...)`` draws."""
    return Picture(name, caption, lambda figure: plot(*data, ax=figure.gca()))


def stacked(name: str, caption: str, panels: Sequence[Callable[..., object]]) -> Picture:
    """Return a wide picture of signals over time. Each panel is drawn by ``panel(ax=...)``."""
    shown = panels[:_MAX_PANELS]
    if len(shown) < len(panels):
        caption += f" The first {len(shown)} of {len(panels)} signals are shown."

    def draw(figure: Figure) -> None:
        column = figure.subplots(len(shown), sharex=True, squeeze=False)
        for panel, ax in zip(shown, column.flat, strict=True):
            panel(ax=ax)
            ax.label_outer()

    return Picture(name, caption, draw, (WIDE[0], WIDE[1] * (1 + 0.6 * (len(shown) - 1))))


def as_fitted(model: Any, X: pd.DataFrame) -> Any:
    """Return the features as the model saw them in ``fit``: under its names, or as an array."""
    names = getattr(model, "feature_names_in_", None)
    return X.to_numpy() if names is None else X.set_axis(names, axis=1)


def counted(count: int, noun: str) -> str:
    """Write a count with its noun: ``1 mode``, ``1,200 samples``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_number(value: float) -> str:
    """Write a number in a table."""
    return f"{value:.6g}"


def path_pictures(model: Any) -> list[Picture]:
    """Return the picture of the model's λ path, if it has one."""
    if len(getattr(getattr(model, "path_", None), "lams", ())) < 2:
        return []
    caption = "The λ path: a heavier penalty fuses the samples into fewer groups."
    return [plotted("path.png", caption, plots.plot_path, model)]

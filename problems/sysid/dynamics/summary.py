"""A fitted PWARX model as a control engineer reads it: equations, hinges, regions and poles."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from proxfuse import Array, Indices

from ...models.hinges import Hinges
from .identified import Identified

# Text shows this many modes; a continuous model can visit a hundred.
_SHOWN = 8


@dataclass(frozen=True)
class ModeSummary:
    """One mode.

    Attributes
    ----------
    mode : int
    n_samples : int
        The training samples in its region.
    equations : tuple of str
        The difference equation of each output.
    region : tuple of str
        The inequalities that hold in the mode; for a continuous model, the hinges that are active.
    coefficients, standard_errors : ndarray of shape (n_outputs, n_regressors + 1)
        The intercept comes last.
    poles : ndarray of complex
        The poles of this mode's dynamics, the largest first.
    """

    mode: int
    n_samples: int
    equations: tuple[str, ...]
    region: tuple[str, ...]
    coefficients: Array
    standard_errors: Array
    poles: Array

    def __str__(self) -> str:
        lines = [f"Mode {self.mode}: {self.n_samples:,} samples"]
        for equation, errors in zip(self.equations, self.standard_errors, strict=True):
            lines += [equation, "standard errors  " + ", ".join(f"{e:.2g}" for e in errors)]
        lines += ["where " + " and ".join(self.region)] * bool(self.region)
        if len(self.poles):
            unstable = " (outside the unit circle)" if abs(self.poles[0]) > 1 else ""
            poles = ", ".join(_pole(pole) for pole in self.poles if pole.imag >= 0)
            lines.append(f"poles  {poles}{unstable}")
        return "\n  ".join(lines)


@dataclass(frozen=True, repr=False)
class Summary:
    """A headline, paragraphs on the fit and its hinges, and a `ModeSummary` for each mode."""

    headline: str
    paragraphs: tuple[str, ...]
    modes: tuple[ModeSummary, ...]

    def __repr__(self) -> str:
        shown = [mode for mode in self.modes[:_SHOWN] if mode.n_samples]
        parts = [self.headline, *filter(None, self.paragraphs), *map(str, shown)]
        if rest := self.modes[len(shown) :]:
            count = sum(mode.n_samples for mode in rest)
            parts.append(f"Not shown: {len(rest)} more, with {count:,} samples (summary().modes).")
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def mode_summaries(model: Identified, counts: Indices, errors: Array) -> Iterator[ModeSummary]:
    """Describe each visited mode."""
    names, n_hinges = model.lags.names, len(model.dynamics.gates)
    for mode, (cell, law) in enumerate(zip(model.cells, model.laws, strict=True)):
        if n_hinges:
            faces = [f"h{j + 1} {'>' if cell >> j & 1 else '='} 0" for j in range(n_hinges)]
        else:
            rows = zip(model.regions[mode].H, model.regions[mode].h, strict=True)
            faces = [f"{weighted_sum(H, names)} <= {h:.6g}" for H, h in rows]
        equations = _equations(model.lags.outputs, law, [*names, ""])
        numbers = law, errors[mode], model.poles(cell)
        yield ModeSummary(mode, int(counts[mode]), equations, tuple(faces), *numbers)


def hinge_equations(hinges: Hinges, outputs: Sequence[str], names: Sequence[str]) -> str:
    """Write a continuous model as an affine law plus its hinges."""
    heights = [f"h{j + 1}" for j in range(len(hinges.gates))]
    sums = (weighted_sum(gate, [*names, ""]) for gate in hinges.gates)
    equations = _equations(outputs, np.hstack([hinges.law, hinges.gains.T]), [*names, "", *heights])
    return "\n".join([*equations, *map("  {} = max(0, {})".format, heights, sums)])


def weighted_sum(weights: Array, names: Sequence[str], term: str = "{:.6g} {}") -> str:
    """Write a sum of the terms that are not zero. A weight without a name is a constant.

    Examples
    --------
    >>> weighted_sum(np.array([-1.0, 0.0, 2.5, -3.0]), ["a", "b", "c", ""])
    '-a + 2.5 c - 3'
    """
    terms = [
        ("- " if weight < 0 else "+ ")
        + (name if abs(weight) == 1 and name else term.format(abs(weight), name).rstrip("* "))
        for weight, name in zip(weights.tolist(), names, strict=True)
        if weight
    ]
    text = " ".join(terms) or "+ 0"
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def _equations(outputs: Sequence[str], law: Array, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(
        f"{y}[t] = {weighted_sum(row, names)}" for y, row in zip(outputs, law, strict=True)
    )


def _pole(pole: complex) -> str:
    return f"{pole.real:.5g}" + (f" +/- {pole.imag:.3g}j" if pole.imag else "")

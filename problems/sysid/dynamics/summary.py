"""A fitted PWARX model as a control engineer reads it: equations, regions and poles."""

import html
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proxfuse import Array

from .identified import Identified, brief, coefficients

# Text shows this many modes; a continuous model can have hundreds.
_SHOWN = 10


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
        The inequalities that hold in the mode.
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
        lines += [f"{'  and' if i else 'where'} {row}" for i, row in enumerate(self.region)]
        if len(self.poles):
            unstable = " (outside the unit circle)" if abs(self.poles[0]) > 1 else ""
            poles = ", ".join(_pole(pole) for pole in self.poles if pole.imag >= 0)
            lines.append(f"poles  {poles}{unstable}")
        return "\n  ".join(lines)


@dataclass(frozen=True, repr=False)
class Summary:
    """A headline and a `ModeSummary` for each mode. Printing shows the ten most visited."""

    headline: str
    modes: tuple[ModeSummary, ...]

    def __repr__(self) -> str:
        shown = [mode for mode in self.modes[:_SHOWN] if mode.n_samples]
        parts = [self.headline, *map(str, shown)]
        if rest := self.modes[len(shown) :]:
            count = sum(mode.n_samples for mode in rest)
            parts.append(f"Not shown: {len(rest)} more, with {count:,} samples (summary().modes).")
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def summarise(model: Identified, kind: str, fit: float) -> Summary:
    """Describe a model whose held-out free-run fit is ``fit``."""
    lags, laws, names = model.lags, coefficients(model.laws), model.lags.names
    modes = []
    for mode, (law, region) in enumerate(zip(laws, model.regions, strict=True)):
        sums = (_sum(row, [*names, ""]) for row in law)
        equations = tuple(f"{y}[t] = {text}" for y, text in zip(lags.outputs, sums, strict=True))
        faces = (f"{_sum(H, names)} <= {h:.6g}" for H, h in zip(region.H, region.h, strict=True))
        numbers = law, model.standard_errors[mode], model.poles(mode)
        modes.append(ModeSummary(mode, int(model.counts[mode]), equations, tuple(faces), *numbers))
    count = f"{len(modes)} modes" if len(modes) > 1 else "1 mode"
    if not model.counts.all():
        count += f" ({np.count_nonzero(model.counts)} visited)"
    orders = f"na={lags.na}, nb={brief(lags.nb)}, nk={brief(lags.nk)}"
    headline = f"{kind.capitalize()} model, {orders}, {count}; held-out free-run fit {fit:.1f}%"
    return Summary(headline, tuple(modes))


def _sum(weights: Array, names: Sequence[str]) -> str:
    terms = [
        f"{'-' if weight < 0 else '+'} {_product(abs(weight), name)}"
        for weight, name in zip(weights, names, strict=True)
        if weight or names[-1] == ""
    ]
    text = " ".join(terms).rstrip() or "+ 0"
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def _product(weight: float, name: str) -> str:
    return name if weight == 1 and name else f"{weight:.6g} {name}"


def _pole(pole: complex) -> str:
    return f"{pole.real:.5g}" + (f" +/- {pole.imag:.3g}j" if pole.imag else "")

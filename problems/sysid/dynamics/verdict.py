"""How far a fit can be trusted: its rivals' scores, tests of its residuals, and its warnings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..delays import MAX_DELAY_SHARE
from ..lags import Lags, brief
from ..orders import ORDERS
from ..records import Records
from .fitting import GOOD, USELESS, Selection
from .model import radius
from .residuals import SIGNIFICANCE, independence, residuals_of, whiteness
from .runs import Runs
from .search import MAX_HINGES, MAX_MODES, beats, best

_REMEDIES = (
    "If the plant switches on something that is not measured, use SwitchedARX. If it drifts, pass "
    "detrend=True. Otherwise look for a missing input, or excite the plant more."
)


class FitWarning(UserWarning):
    """A fitted model explains little, or its search stopped at a limit."""


@dataclass(frozen=True)
class CandidateScore:
    """A structure that cross-validation compared.

    Attributes
    ----------
    kind : {"linear", "continuous", "discontinuous"}
    na, nb : int
    size : int
        The number of hinges, or of modes after the first.
    is_refined : bool
        Whether it minimises simulation error, rather than one-step error.
    fit : float
        100·(1 − RMSE / std(y)) on the held-out parts.
    is_chosen : bool
    is_ensemble : bool
        Whether the fit is that of the median of several large hinge models.
    """

    kind: str
    na: int
    nb: int | tuple[int, ...]
    size: int
    is_refined: bool
    fit: float
    is_chosen: bool
    is_ensemble: bool = False


@dataclass(frozen=True)
class Verdict:
    """The judgement on a fit. Printing it gives a few sentences.

    Attributes
    ----------
    fit, arx_fit : float
        100·(1 − RMSE / std(y)) on held-out data, of the model and of the best least-squares ARX.
    horizon : int or None
        The length of the runs that those fits refer to; None stands for free runs.
    whiteness : dict
        For each output, the p-value of the Ljung–Box test of its one-step residuals.
    independence : dict
        For each input, the p-value of its largest cross-correlation with the residuals.
    warnings : tuple of str
    """

    fit: float
    arx_fit: float
    horizon: int | None
    whiteness: dict[str, float]
    independence: dict[str, float]
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, fit: Selection, records: Records, grid: Sequence[Lags]) -> Self:
        """Judge a fit to scaled records, whose search could choose among ``grid``."""
        lags, table = fit.structure.lags, np.nan_to_num(records.table)
        samples, (outputs, inputs) = records.usable(lags), np.hsplit(table, [len(lags.outputs)])
        residuals, in_time = residuals_of(fit.model, Runs.of(table, lags, samples)), 0 * outputs
        in_time[samples] = residuals
        chances = [independence(in_time, u, lags.longest) for u in inputs.T]
        return cls(
            *(fit.winner.fit, fit.candidates[0].fit, fit.search.folds.horizon),
            dict(zip(lags.outputs, whiteness(residuals), strict=True)),
            dict(zip(lags.inputs, chances, strict=True)),
            (*_failures(fit, records), *_limits(fit, records, grid)),
        )

    def __str__(self) -> str:
        runs = f"predictions up to t + {self.horizon}" if self.horizon else "free runs"
        lines = [f"Held-out fit in {runs}: {self.fit:.1f}%; plain ARX has {self.arx_fit:.1f}%."]
        if self.horizon:
            lines.append(
                "A free run is no judge of a limit cycle, an unstable plant or a disturbance."
            )
        tests = [
            (self.whiteness, "their own past", "The noise is coloured, or a state is missing"),
            (self.independence, "the inputs", "Some response is missed, or there is feedback"),
        ]
        for chances, what, cause in tests:
            if failed := [f"{n}: p = {p:.1g}" for n, p in chances.items() if p < SIGNIFICANCE]:
                lines.append(f"Residuals correlate with {what} ({', '.join(failed)}). {cause}.")
            elif chances:
                lines.append(f"Residuals do not correlate with {what}.")
        return "\n".join([*lines, *(f"Warning: {warning}" for warning in self.warnings)])


def scores(fit: Selection) -> tuple[CandidateScore, ...]:
    """Keep what a user may want to know of the candidates, the least costly first."""
    return tuple(
        CandidateScore(
            *(c.structure.kind, c.structure.lags.na, brief(c.structure.lags.nb), c.size),
            *(c.structure.is_refined, c.fit, c is fit.winner, bool(c.peers)),
        )
        for c in sorted(fit.candidates, key=lambda candidate: candidate.cost)
    )


def _failures(fit: Selection, records: Records) -> Iterator[str]:
    """Warn unless the fit is good, in free runs or on a plant that has no useful free run."""
    held_out, is_short = fit.winner.fit, bool(records.inputs and fit.search.folds.horizon)
    is_stable = radius(fit.model.laws[0], fit.structure.lags.n_fed) < 1
    if held_out < USELESS:
        yield f"The model explains little: its held-out fit is {held_out:.0f}%. {_REMEDIES}"
    elif is_short and (is_stable if fit.model.size == 0 else held_out < GOOD):
        yield f"The inputs explain little, so the model predicts but cannot simulate. {_REMEDIES}"


def _limits(fit: Selection, records: Records, grid: Sequence[Lags]) -> Iterator[str]:
    search, winner, lags = fit.search, fit.winner, fit.structure.lags
    if search.n_modes is None and fit.model.size + 1 == len(fit.model.scores) == MAX_MODES:
        yield f"The search stopped at its limit of {MAX_MODES} modes. For more, give n_modes."
    own = [c for c in fit.candidates if c.structure == winner.structure and not c.peers]
    is_full = search.max_hinges is None and winner.peers and winner.size == MAX_HINGES
    if is_full and beats(own[-1], own[-2]):
        yield f"The error was still falling at the limit of {MAX_HINGES} hinges. Raise max_hinges."
    highest = ORDERS[-1]
    for index, name in enumerate(["na", "nb"]):
        lower = [c for c in fit.arx if _orders(c.structure.lags)[index] < highest]
        if _orders(lags)[index] == highest and lower and beats(fit.candidates[0], best(lower)):
            yield (
                f"The error was still falling at the limit of {name}={highest}. Give a larger "
                f"{name}, or sample less often."
            )
    longest = int(MAX_DELAY_SHARE * len(records.table))
    if len({other.nk for other in grid}) > 1 and max(lags.nk) >= longest:
        yield f"A dead time lies at the limit of the search, {longest} samples. Give nk."


def _orders(lags: Lags) -> tuple[int, int]:
    return lags.na, max(lags.nb, default=0)

"""From scaled records to one model: search, choose, and refit to all the data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..lags import Lags
from ..records import Records
from .folds import Candidate, Folds, Structure
from .model import Dynamics
from .objective import Objective
from .refitting import refitted
from .residuals import is_white
from .search import Search, best

# A held-out fit, in per cent, is of no use below the first figure and good above the second.
USELESS, GOOD = 30.0, 60.0
# Where no free run is of use, models are judged by predictions of up to this many steps.
_HORIZON = 8


class Selection(NamedTuple):
    """The search that chose ``winner``, and its model of all the data, which minimises a cost."""

    search: Search
    arx: list[Candidate]
    candidates: list[Candidate]
    winner: Candidate
    structure: Structure
    model: Dynamics
    objective: Objective


def fitted(search: Search, grid: Sequence[Lags], records: Records) -> Selection:
    """Choose by free runs, or by short predictions if only they are of use.

    That marks a limit cycle, an unstable plant under feedback, or a dominant disturbance.
    Simulation error is then biased, and one-step error is not.
    """
    for horizon in (None, _HORIZON, 1)[not records.inputs :]:
        search = replace(search, folds=replace(search.folds, horizon=horizon))
        arx = search.arx(grid)
        if horizon is None and _is_unstable(arx, search.folds):
            continue
        if horizon == _HORIZON and best(arx).fit < USELESS:
            continue
        candidates = search.candidates(arx)
        if (winner := search.chosen(candidates)).fit >= USELESS:
            break
    return Selection(search, arx, candidates, winner, *refitted(search, winner, records))


def _is_unstable(arx: list[Candidate], folds: Folds) -> bool:
    """Tell whether no ARX model simulates well, and one with white residuals doubles in a fold."""
    return best(arx).fit < GOOD and any(
        min(folds.growth(c)) > 2 and is_white(c.models[0], folds.runs(c.structure.lags))
        for c in arx
    )

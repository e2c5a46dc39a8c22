"""Fitting the winner of a search to all the data."""

from dataclasses import replace
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from ..lags import Lags
from ..records import Records
from .ensemble import typical_members
from .folds import Candidate, Folds, Structure
from .model import Dynamics
from .objective import Objective, Target
from .runs import Runs
from .search import MARGIN, Search
from .training import FREE_RUN, Trainer

# The last refinement goes on to this tolerance, while steps × samples stay within the budget. A
# long record needs few steps, since they start from the optimum of a large sample.
_TOL, _BUDGET = 1e-3, 600_000
# An ensemble's median weighs as much as this many samples of the record.
_MEDIAN_SAMPLES = 4000
# The lengths of the runs that lead from one-step errors to a free run.
_CONTINUATION = (8, 64, 512)


class Refit(NamedTuple):
    """A model of all the data, and the cost on those data that its standard errors refer to."""

    structure: Structure
    model: Dynamics
    objective: Objective


def refitted(search: Search, winner: Candidate, records: Records) -> Refit:
    """Fit the winner's structure to all the samples of scaled records."""
    structure, folds = winner.structure, search.folds
    if winner.peers:
        members = typical_members(search, winner, records)
        return min((_distilled(folds, records, *m) for m in members), key=itemgetter(0))[1]
    trainer = folds.on(records.usable(structure.lags)).trainer(structure)
    objective, n_steps = trainer.objective(), _n_steps(trainer)
    if structure.kind == "linear":
        model = trainer.linear
    elif structure.kind == "discontinuous":
        assert winner.pilot is not None
        pilot = winner.pilot.models[0]
        # EM may empty a mode that n_modes asked for.
        model = max(trainer.repartitioned(pilot), pilot, key=attrgetter("size"))
        model = trainer.refined(model) if structure.is_refined else model
    else:
        model = min(winner.models, key=objective)
        # So few hinges cannot learn the initial state of one long run.
        whole = trainer.with_prior(() if folds.horizon else (FREE_RUN,))
        if (search.n_modes or 0) > 2:  # The hinges stay parallel.
            whole = replace(whole, directions=whole.directions[-1:])
        model = whole.refined(model, n_steps, _TOL)
        if len(whole.directions) == structure.lags.n_regressors + 1:
            narrow, start = _on_fewer_signals(trainer, structure.lags, model)
            narrowed = replace(whole, directions=narrow.directions)
            simpler = narrowed.refined(start, n_steps, _TOL)
            if whole(simpler) < whole(model) + 2 * MARGIN:
                model, whole = simpler, narrowed
        objective = replace(objective, directions=whole.directions)
    return Refit(structure, model, objective)


def _distilled(
    folds: Folds, records: Records, structure: Structure, model: Dynamics, median: Runs
) -> tuple[float, Refit]:
    """Fit a member of the ensemble to the records and the median together. Return its cost too."""
    trainer = folds.on(records.usable(structure.lags)).trainer(structure)
    objective, target = trainer.objective(), Target(median, _MEDIAN_SAMPLES / len(trainer.runs))
    both = replace(objective, targets=(*objective.targets, target))
    model = both.refined(model, _n_steps(trainer), _TOL)
    return both(model), Refit(structure, model, objective)


def _n_steps(trainer: Trainer) -> int:
    return int(np.clip(_BUDGET // len(trainer.runs), 2, 30))


def _on_fewer_signals(trainer: Trainer, lags: Lags, model: Dynamics) -> tuple[Trainer, Dynamics]:
    """Fit the hinges afresh, on only the signals that have the largest weight in one of them.

    Long runs barely show where a sharp kink lies. So it is placed by one-step errors, and followed
    through ever longer runs.
    """
    kept = np.isin(lags.signals, lags.signals[np.abs(model.gates[:, :-1]).argmax(axis=1)])
    normals = trainer.normals[~trainer.normals[:, :-1][:, ~kept].any(axis=1)]
    trainer = replace(trainer, normals=normals, directions=trainer.directions[[*kept, True]])
    first = replace(trainer, runs=trainer.runs.part(slice(FREE_RUN)))
    model = replace(first, horizons=(1,)).first_hinges(model.size)
    for horizon in _CONTINUATION if trainer.horizons != (1,) else ():
        cuts = (first.runs.cut(horizon, horizon * phase // 4) for phase in range(4))
        objective = replace(first.objective(), targets=tuple(Target(cut, 1 / 4) for cut in cuts))
        model = objective.refined(model, tol=_TOL)
    return trainer, model

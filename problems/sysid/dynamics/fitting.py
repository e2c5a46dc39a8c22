"""From scaled records to one model: search, choose, and refit to all the data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..lags import Lags
from ..records import Records
from .ensemble import distilled
from .folds import Candidate, Folds, Structure
from .model import Dynamics, poles
from .objective import Objective, Target
from .residuals import SIGNIFICANCE, residuals_of, whiteness
from .search import Search, best
from .training import FREE_RUN

# A held-out fit below this many per cent is of no use.
USELESS = 30.0
# Where no free run is of use, models are judged by predictions of up to this many steps.
_HORIZON = 8
# Steps × samples of the last refinement stay within this budget. A long record needs few steps,
# since they start from the optimum of a large sample.
_BUDGET, _TOL = 600_000, 1e-3
# An ensemble's median weighs as much as this many samples of the record.
_MEDIAN_SAMPLES = 3000


class Fit(NamedTuple):
    """The search that chose ``winner``, and its model of all the data, which minimises a cost."""

    search: Search
    arx: list[Candidate]
    candidates: list[Candidate]
    winner: Candidate
    structure: Structure
    model: Dynamics
    objective: Objective


def fitted(search: Search, grid: Sequence[Lags], records: Records) -> Fit:
    """Choose by free runs, or by short predictions if only they are of use.

    That marks a limit cycle, an unstable plant under feedback, or a dominant disturbance.
    Simulation error is then biased, and one-step error is not.
    """
    for horizon in (None, _HORIZON, 1)[not records.inputs :]:
        search = replace(search, folds=replace(search.folds, horizon=horizon))
        arx = search.arx(grid)
        if horizon is None and any(_is_unstable(candidate, search.folds) for candidate in arx):
            continue
        if horizon == _HORIZON and best(arx).fit < USELESS:
            continue
        candidates = search.candidates(arx)
        if (winner := search.chosen(candidates)).fit >= USELESS:
            break
    return Fit(search, arx, candidates, winner, *_refitted(search, winner, records))


def _is_unstable(arx: Candidate, folds: Folds) -> bool:
    """Tell whether an ARX model is right, as its errors are white, and doubles them in a fold."""
    lags, length = arx.structure.lags, len(folds.samples) / len(arx.models)
    radii = (np.abs(poles(model.laws[0], lags.n_fed)).max(initial=0) for model in arx.models)
    return all(radius > 2 ** (1 / length) for radius in radii) and (
        min(whiteness(residuals_of(arx.models[0], folds.runs(lags)))) > SIGNIFICANCE
    )


def _refitted(
    search: Search, winner: Candidate, records: Records
) -> tuple[Structure, Dynamics, Objective]:
    """Fit the winner to all the data, and return the cost that it minimises on them."""
    structure, folds = winner.structure, search.folds
    if winner.peers:
        structure, model, median = distilled(folds, winner, search.n_jobs)
    samples = records.usable(structure.lags)
    trainer = replace(folds, samples=samples, labels=np.zeros_like(samples)).trainer(structure)
    objective = trainer.objective()
    if structure.kind == "linear":
        return structure, trainer.linear, objective
    if structure.kind == "discontinuous":
        settings = search.switching | {"n_modes": search.n_modes, "max_modes": winner.size + 1}
        model = trainer.switched(settings)
        return structure, trainer.refined(model) if structure.is_refined else model, objective
    n_steps = int(np.clip(_BUDGET // len(samples), 2, 20))
    if winner.peers:
        targets = (*objective.targets, Target(median, _MEDIAN_SAMPLES / len(samples)))
        return (
            structure,
            replace(objective, targets=targets).refined(model, n_steps, _TOL),
            objective,
        )
    if (search.n_modes or 0) > 2:  # The hinges stay parallel.
        objective = replace(objective, directions=objective.directions[-1:])
    model = objective.refined(min(winner.models, key=objective), n_steps, _TOL)
    if folds.horizon is None:  # So few hinges cannot learn the initial state of one long run.
        free_run = replace(objective, targets=trainer.objective((FREE_RUN,)).targets)
        model = free_run.refined(model, n_steps, _TOL)
    return structure, model, objective

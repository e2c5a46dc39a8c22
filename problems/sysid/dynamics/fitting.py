"""From scaled records to one model: search, choose, and refit to all the data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..lags import Lags
from ..records import Records
from .ensemble import distilled
from .folds import Candidate, Folds, Structure
from .model import Dynamics, radius
from .objective import Objective, Target
from .residuals import SIGNIFICANCE, residuals_of, whiteness
from .search import MARGIN, Search, best
from .training import FREE_RUN, Trainer

# A held-out fit, in per cent, is of no use below the first figure and good above the second.
USELESS, GOOD = 30.0, 60.0
# Where no free run is of use, models are judged by predictions of up to this many steps.
_HORIZON = 8
# Steps × samples of the last refinement stay within this budget. A long record needs few steps,
# since they start from the optimum of a large sample.
_BUDGET, _TOL = 600_000, 1e-3
# An ensemble's median weighs as much as this many samples of the record.
_MEDIAN_SAMPLES = 3000
# The lengths of the runs that lead from one-step errors to a free run.
_LADDER = (8, 64, 512)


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
        if horizon is None and _is_unstable(arx, search.folds):
            continue
        if horizon == _HORIZON and best(arx).fit < USELESS:
            continue
        candidates = search.candidates(arx)
        if (winner := search.chosen(candidates)).fit >= USELESS:
            break
    return Fit(search, arx, candidates, winner, *_refitted(search, winner, records))


def _is_unstable(arx: list[Candidate], folds: Folds) -> bool:
    """Tell whether no ARX model simulates well, and one with white errors doubles them in a fold."""
    limit = 2 ** (len(folds.numbers) / len(folds.samples))
    return best(arx).fit < GOOD and any(
        all(radius(model.laws[0], c.structure.lags.n_fed) > limit for model in c.models)
        and min(whiteness(residuals_of(c.models[0], folds.runs(c.structure.lags)))) > SIGNIFICANCE
        for c in arx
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
    model = min(winner.models, key=objective)
    options = [(trainer, model)]
    if (search.n_modes or 0) > 2:  # The hinges stay parallel.
        options = [(replace(trainer, directions=trainer.directions[-1:]), model)]
    elif not folds.switch_on:
        options.append(_on_fewer_signals(trainer, structure.lags, model))
    # So few hinges cannot learn the initial state of one long run.
    whole = trainer.with_prior(() if folds.horizon else (FREE_RUN,))
    fits = [replace(whole, directions=t.directions).refined(m, n_steps, _TOL) for t, m in options]
    best_fit = int(whole(fits[-1]) < whole(fits[0]) + 2 * MARGIN) * (len(fits) - 1)
    return structure, fits[best_fit], replace(objective, directions=options[best_fit][0].directions)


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
    for horizon in _LADDER if trainer.horizons != (1,) else ():
        cuts = (first.runs.cut(horizon, horizon * phase // 4) for phase in range(4))
        objective = replace(first.objective(), targets=tuple(Target(cut, 1 / 4) for cut in cuts))
        model = objective.refined(model, tol=_TOL)
    return trainer, model

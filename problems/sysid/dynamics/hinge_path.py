"""Ever larger hinge models of one record, each grown from the last."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from proxfuse import Array

from ...models.hinges import Hinges
from .growth import add_hinges, parallel_hinges
from .refinement import Objective, refine
from .training import Trainer

# Each hinge can double the number of modes.
_MAX_HINGES = 10
_SAMPLES_PER_PARAMETER = 4
# Growth stops when two more hinges lower the mean squared error by less than this share.
_WORTHWHILE = 0.04

Adder: TypeAlias = Callable[[Hinges, Objective, Array, int], Hinges]


def hinge_path(trainer: Trainer, n_modes: int | None) -> list[Hinges]:
    """Return models with 1, 2, 4, … hinges, or one with exactly ``n_modes`` cells."""
    linear = trainer.linear()
    objective = trainer.anchored(linear)
    if n_modes is not None:
        return [_first(parallel_hinges, n_modes - 1, trainer, linear, objective)]
    models = [add_hinges(linear, objective, trainer.normals(linear), 1)]
    room = trainer.runs.outputs.size // _SAMPLES_PER_PARAMETER // linear.law.shape[1]
    room -= len(linear.law)
    if room >= 2:
        models.append(_first(add_hinges, 2, trainer, linear, objective))
    for size in range(4, min(_MAX_HINGES, room) + 1, 2):
        # Fresh cuts at each step keep the model from learning one set of initial states.
        objective = replace(trainer, seed=trainer.seed + size).anchored(linear)
        last = models[-1]
        if size == 4 and not objective(last) < objective(linear) - _WORTHWHILE:
            break
        models.append(add_hinges(last, objective, trainer.normals(last), 2))
        if not objective(models[-1]) < objective(last) - _WORTHWHILE:
            break
    return models


def _first(
    add: Adder, count: int, trainer: Trainer, linear: Hinges, objective: Objective
) -> Hinges:
    """Place the first hinges by simulation error and by one-step error, and keep the better.

    On clean data one-step errors show a kink most sharply; under output noise they mislead.
    """
    arx = trainer.least_squares()
    later = objective.without_turning() if add is parallel_hinges and count > 1 else objective
    sharp = add(arx, trainer.objective((1,)), trainer.normals(arx), count)
    options = refine(sharp, later), add(linear, objective, trainer.normals(linear), count)
    return min(options, key=objective)

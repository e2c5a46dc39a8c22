"""Plants that one or two hinges explain, such as a valve that saturates or a mass with friction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from proxfuse import Array

from .growth import add_hinges
from .refinement import Target, refine
from .simulation import Runs
from .training import Trainer
from .validation import Dynamics, Validated, is_tied

# A model with this few hinges may explain the plant if its rival cuts the linear error this many
# times, and if it gives up no more than this share of that gain, in logarithms.
_FEW_HINGES, _CLEAR_GAIN, _GIVEN_UP = 2, 4.0, 1 / 3
# More hinges do not help if they lower no fold's error by this share.
_SETTLED = 0.03
# A plant drifts if its errors in a free run are this many times those in runs of medium length.
_DRIFT = 10.0
# The lengths of the runs that lead up to a free run, and the ways that each cuts the record.
_LADDER, _PHASES = (1, 8, 64, 512), 4
# A fold's model replaces the one-step start if its last mean squared error is less by this share.
_MISLED = 0.1


def sufficient(ranked: Sequence[Validated]) -> Validated | None:
    """Return a model of few hinges that explains a clear nonlinearity about as well as the best.

    On an integrating plant, a free run measures drift, which more hinges can fit but which differs
    from one record to the next. Shorter runs then decide, and the best need not be matched.
    """
    if _is_settled(ranked):
        return ranked[0]
    medium, free = np.log(ranked[0].errors).mean(axis=(0, 2))
    drifts = free - medium > np.log(_DRIFT)

    def excess(candidate: Validated) -> Array:
        ratios = np.log(candidate.errors / ranked[0].errors).mean(axis=2)
        return np.asarray(ratios[:, 0 if drifts else 1])

    gain = min((excess(c).mean() for c in ranked if c.family.kind == "linear"), default=0.0)
    if gain < np.log(_CLEAR_GAIN):
        return None
    small = (c for c in ranked if c.family.kind == "continuous" and c.size <= _FEW_HINGES)
    close = (c for c in small if excess(c).mean() <= _GIVEN_UP * gain)
    enough = (c for c in close if drifts or is_tied(excess(c)))
    return min(enough, key=lambda c: (c.size, c.family.on_inputs), default=None)


def _is_settled(ranked: Sequence[Validated]) -> bool:
    """Tell whether the winner has few hinges, and no fold finds that more would help."""
    best = ranked[0]
    richer = next((c for c in ranked if c.family.kind == "continuous" and c.size > best.size), None)
    if best.size > _FEW_HINGES or richer is None:
        return False
    return bool((best.log_errors - richer.log_errors).max() < _SETTLED)


def led_up(candidate: Validated, trainer: Trainer) -> Dynamics:
    """Fit the candidate's hinges to ever longer cuts of the trainer's runs.

    Long runs barely show where a sharp kink lies, so they keep whatever their start had. One-step
    errors place it whatever the folds found, unless noise on the outputs misleads them.
    """
    runs, objective, arx = trainer.runs, trainer.objective(), trainer.least_squares()
    cuts = [[runs.cut(h, h * k // _PHASES) for k in range(min(_PHASES, h))] for h in _LADDER]
    first, *rungs = (replace(objective, targets=(Target(Runs.joined(cut)),)) for cut in cuts)
    sharp: Dynamics = add_hinges(arx, first, trainer.normals(arx), candidate.size)
    model = min(candidate.models, key=rungs[0])
    for rung in rungs:
        sharp, model = refine(sharp, rung), refine(model, rung)
    return model if rungs[-1](model) < rungs[-1](sharp) - _MISLED else sharp

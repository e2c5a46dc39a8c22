"""Refitting a hinge model on all the data, guided by the models from cross-validation."""

from dataclasses import replace

import numpy as np

from .refinement import Objective, Target, refine
from .simulation import Runs

_OVERDRIVES = (1.0, 1.2, 1.4)
_WEIGHT = 1.0


def distilled(folds, committee, trainer):
    def surrogates(family):
        runs = folds.runs(family.lags)
        return Runs.joined(
            [folds.trainer(family, runs, 100 + i).surrogate(a) for i, a in enumerate(_OVERDRIVES)]
        )

    votes = np.array([surrogates(c.family).simulate(m)[1] for c in committee for m in c.models])
    votes = np.nan_to_num(votes).clip(-1e6, 1e6)
    consensus = np.median(votes, axis=0)
    floor = 2 * np.median((votes - consensus) ** 2, axis=(0, 1))
    anchor = Target(replace(surrogates(committee[0].family), outputs=consensus), _WEIGHT, floor)
    objective = trainer.objective()
    objective = replace(objective, targets=(*objective.targets, anchor))
    starts = sorted(committee[0].models, key=objective)[:3]
    return min((refine(m, objective) for m in starts), key=objective), objective

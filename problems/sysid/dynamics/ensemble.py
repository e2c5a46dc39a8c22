"""One model that responds like the median of the hinge models that cross-validation made.

Hinge models that fit a short record equally well differ widely under other inputs, and the median
of their responses is far more reliable than any one of them. A median is not a piecewise-affine
ARX model, so it is distilled: one member is refitted to the record and to that median together.
"""

from dataclasses import replace
from itertools import cycle, islice
from operator import methodcaller

import numpy as np

from ...parallel import run_jobs
from .folds import Candidate, Folds, Structure, median
from .model import Dynamics
from .runs import Runs

# The members are the two largest models of this many growths, each on cuts of its own.
_GROWTHS = 8
# They respond to runs of this length, with these factors on the recorded inputs.
_LENGTH, _DRIVES = 128, np.linspace(0.9, 1.35, 64)


@np.errstate(all="ignore")
def distilled(
    folds: Folds, winner: Candidate, n_jobs: int | None
) -> tuple[Structure, Dynamics, Runs]:
    """Return the large member that best follows the median, and runs that hold the median."""
    structures = list(islice(cycle(winner.peers), _GROWTHS))
    trainers = [folds.trainer(structure, -2 - draw) for draw, structure in enumerate(structures)]
    # The median needs no prior to stay bounded, and follows the plant better without one.
    trainers = [replace(trainer, has_prior=False) for trainer in trainers]
    paths = run_jobs(methodcaller("hinge_path", winner.size), trainers, n_jobs)
    members = [(s, model) for s, path in zip(structures, paths, strict=True) for model in path[-2:]]
    trials = {
        s: folds.runs(s.lags).excited(np.random.default_rng(folds.seed), _LENGTH, _DRIVES)
        for s in winner.peers
    }
    responses = [trials[s].simulate(model)[1] for s, model in members]
    middle = median(responses)
    distances = np.mean((responses - middle) ** 2, axis=(1, 2))
    structure, model = members[np.lexsort([distances, [-model.size for _, model in members]])[0]]
    return structure, model, replace(trials[structure], outputs=middle)

"""One model that responds like the median of many hinge models.

Hinge models that fit a short record equally well differ widely under other inputs, and the median
of their responses is far more reliable than any one of them. A median is not a piecewise-affine
ARX model, so it is distilled: one member is refitted to the record and to that median together.
"""

from dataclasses import replace
from itertools import cycle, islice
from operator import methodcaller

import numpy as np

from ...parallel import run_jobs
from ..orders import common_samples
from ..records import Records
from .folds import Candidate, Structure, median, split
from .model import Dynamics
from .runs import Runs
from .search import Search

# The members are the two largest models of several growths, each on cuts of its own. A growth sees
# at most this many samples. A longer record needs fewer growths.
_SAMPLES, _FEWEST_GROWTHS, _MOST_GROWTHS = 10_000, 3, 24
# The members respond to runs of this length, with these factors on the recorded inputs.
_LENGTH, _DRIVES = 256, np.linspace(0.9, 1.35, 64)
# So many members are refitted to the median, since each ends in a local minimum of its own.
_STARTS = 3


@np.errstate(all="ignore")
def typical_members(
    search: Search, winner: Candidate, records: Records
) -> list[tuple[Structure, Dynamics, Runs]]:
    """Return the large members that best follow the median, each with runs that hold the median."""
    samples, seed = common_samples(records, [s.lags for s in winner.peers]), search.folds.seed
    folds = search.folds.on(split(samples, 5, np.random.default_rng(seed), _SAMPLES)[0])
    count = min(_FEWEST_GROWTHS * _SAMPLES // len(folds.samples), _MOST_GROWTHS)
    structures = list(islice(cycle(winner.peers), count))
    trainers = [folds.trainer(structure, -2 - draw) for draw, structure in enumerate(structures)]
    # The median needs no prior to stay bounded, and follows the plant better without one.
    trainers = [replace(trainer, has_prior=False) for trainer in trainers]
    paths = run_jobs(methodcaller("hinge_path", winner.size), trainers, search.n_jobs)
    members = [(s, model) for s, path in zip(structures, paths, strict=True) for model in path[-2:]]
    length = folds.horizon or _LENGTH
    drives = np.repeat(_DRIVES, _LENGTH // length)
    trials = {
        s: folds.runs(s.lags).excited(np.random.default_rng(seed), length, drives)
        for s in winner.peers
    }
    responses = [trials[s].simulate(model)[1] for s, model in members]
    middle = median(responses)
    distances = np.mean((responses - middle) ** 2, axis=(1, 2))
    order = np.lexsort([distances, [-model.size for _, model in members]])
    typical = (members[number] for number in order[:_STARTS])
    return [(s, model, replace(trials[s], outputs=middle)) for s, model in typical]

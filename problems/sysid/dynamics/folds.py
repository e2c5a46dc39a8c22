"""Cross-validation in time: fit without a stretch of the record, then predict that stretch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import Array, Indices

from ..lags import Lags, Variable
from .model import Dynamics, radius
from .runs import Runs
from .training import HORIZONS, Trainer

Kind: TypeAlias = Literal["linear", "continuous", "discontinuous"]

# The search sees at most this many samples, in this many stretches for each fold.
_SEARCH_SAMPLES, _STRETCHES_PER_FOLD = 3000, 2
# A fold is simulated in one run, and also in about this many shorter ones.
_SHORT_RUNS = 4
# Held-out errors of scaled outputs below the first figure are rounding, and those above the second
# are all alike a failure.
LEAST_ERROR, _MOST_ERROR = 1e-5, 3.0
# The complexity penalty of each regressor, and of each hinge or mode, as a share of the error.
_PENALTY = 0.005


@dataclass(frozen=True)
class Structure:
    """A kind of model on given lags, fitted to one-step errors or refined on simulation error."""

    kind: Kind
    lags: Lags
    is_refined: bool = True


@dataclass(frozen=True)
class Candidate:
    """One size of a structure, with its model of each fold.

    Attributes
    ----------
    structure : Structure
    models : tuple of Dynamics
    errors : ndarray of shape (n_folds, 2, n_outputs)
        Root mean square errors on each fold, in short runs and in long ones.
    peers : tuple of Structure
        If the errors are those of an ensemble of large hinge models, the structures that it spans.
    pilot : Candidate or None
        The same kind of model, fitted to all the folds.
    """

    structure: Structure
    models: tuple[Dynamics, ...]
    errors: Array
    peers: tuple[Structure, ...] = ()
    pilot: "Candidate | None" = None

    @property
    def size(self) -> int:
        """The number of hinges, or of modes after the first."""
        return max(model.size for model in self.models)

    @property
    def fit(self) -> float:
        """100·(1 − RMSE / std(y)) over the long held-out runs, averaged over the outputs."""
        return float(100 * (1 - np.sqrt(np.mean(self.errors[:, -1] ** 2, axis=0)).mean()))

    @property
    def penalty(self) -> float:
        """The complexity penalty, as a share of the error."""
        return _PENALTY * (self.structure.lags.n_regressors + self.size)

    @property
    def costs(self) -> Array:
        """The penalised log errors on each fold, in short runs and on average."""
        short, long = np.log(self.errors).mean(axis=2).T + self.penalty
        return np.array([short, (short + long) / 2])

    @property
    def cost(self) -> float:
        """The mean logarithm of the errors, plus the complexity penalty."""
        return float(self.costs[1].mean())


@dataclass(frozen=True)
class Folds:
    """A scaled table, the samples of it that are held out in turn, and how they are judged.

    Attributes
    ----------
    table : ndarray
    samples, labels : ndarray of int
        The samples that the search sees, which are the same for all lags, and the fold of each.
    scale : ndarray
        Of each signal, in the user's units.
    switch_on : sequence or None
        The user's switching variables.
    seed : int
    horizon : int or None
        The length of the runs that models are judged by; None stands for a free run.
    """

    table: Array
    samples: Indices
    labels: Indices
    scale: Array
    switch_on: Sequence[Variable] | None
    seed: int
    horizon: int | None = None

    @property
    def numbers(self) -> range:
        """The folds' numbers."""
        return range(self.labels.max() + 1)

    def on(self, samples: Indices) -> Self:
        """Return the same settings for other samples, as one fold."""
        return replace(self, samples=samples, labels=np.zeros_like(samples))

    def runs(self, lags: Lags, fold: int | None = None) -> Runs:
        """Return the runs of one fold, or of all."""
        held = self.samples if fold is None else self.samples[self.labels == fold]
        return Runs.of(self.table, lags, held)

    def trainer(self, structure: Structure, without: int = -1) -> Trainer:
        """Return a trainer on all folds but one, with the boundaries that the user allows.

        Each negative number keeps all the folds, and gives other random cuts.
        """
        lags = structure.lags
        normals = directions = np.eye(lags.n_regressors)
        if structure.kind != "linear":
            weights = lags.weights(self.switch_on or list(lags.variables(1)))
            assert weights is not None
            normals = weights * self.scale[lags.signals]
            normals /= np.abs(normals).max(axis=1, keepdims=True)
            directions = normals if self.switch_on else directions
        normals, directions = (np.c_[m, np.zeros(len(m))] for m in (normals, directions))
        directions = np.vstack([directions, np.eye(lags.n_regressors + 1)[-1]])
        runs = Runs.of(self.table, lags, self.samples[self.labels != without])
        horizons = HORIZONS if structure.is_refined and self.horizon is None else (1,)
        entropy = [self.seed, without % 2**16, lags.na, lags.n_regressors]
        return Trainer(runs, horizons, normals, directions, np.random.default_rng(entropy))

    @np.errstate(over="ignore")
    def growth(self, linear: Candidate) -> Array:
        """Return the factor by which each fold's slowest mode grows over the length of a fold."""
        radii = [radius(model.laws[0], linear.structure.lags.n_fed) for model in linear.models]
        return np.asarray(np.power(radii, len(self.samples) / len(self.numbers)))

    def judged(self, structure: Structure, models: Sequence[Dynamics]) -> Candidate:
        """Measure each fold's model on that fold."""
        return Candidate(structure, tuple(models), self.errors([(structure.lags, models)]))

    @np.errstate(all="ignore")
    def errors(self, members: Sequence[tuple[Lags, Sequence[Dynamics]]]) -> Array:
        """Return the errors of the members' median response. Each has a model for each fold."""
        squares = []
        for fold in self.numbers:
            errors = []
            for lags, models in members:
                runs = self.runs(lags, fold)
                short = 1 if self.horizon else max(HORIZONS[1], len(runs) // _SHORT_RUNS)
                cuts = runs.cut(short), runs.cut(self.horizon or len(runs))
                errors.append([runs.outputs - cut.simulate(models[fold])[1] for cut in cuts])
            squares.append(np.mean(median(errors) ** 2, axis=1))
        return np.asarray(np.fmin(np.sqrt(squares), _MOST_ERROR).clip(LEAST_ERROR))


def median(responses: Sequence[ArrayLike]) -> Array:
    """Return the median of some simulations, in which one that has diverged is an extreme."""
    if len(responses) == 1:
        return np.asarray(responses[0])
    return np.asarray(np.median(np.nan_to_num(responses, nan=np.inf), axis=0))


def split(
    samples: Indices, n_folds: int, rng: np.random.Generator, most: int = _SEARCH_SAMPLES
) -> tuple[Indices, Indices]:
    """Return at most ``most`` samples for a search, and the fold of each.

    A short record is cut at a random place. A long one gives stretches spread evenly over it.

    Examples
    --------
    >>> np.bincount(split(np.arange(100_000), 5, np.random.default_rng(0))[1])
    array([600, 600, 600, 600, 600])
    """
    total, count = len(samples), n_folds * _STRETCHES_PER_FOLD
    if total <= most:
        turned = (np.arange(total) + rng.integers(total)) % total
        return samples, turned * min(n_folds, total) // total
    length, spacing = most // count, total // count
    starts = spacing * np.arange(count) + rng.integers(spacing - length + 1)
    chosen = (starts[:, None] + np.arange(length)).ravel()
    return samples[chosen], np.repeat(np.arange(count) % n_folds, length)

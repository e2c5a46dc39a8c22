"""Cross-validation in time: fit without a stretch of the record, then simulate that stretch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self, TypeAlias

import numpy as np

from proxfuse import Array, Indices

from ...models.hinges import Hinges
from ...parallel import run_jobs
from ...pipeline.scaling import Scaling
from ..lags import Lags, Variable
from .folds import split
from .refinement import Target
from .simulation import Runs, runs_of
from .switches import Switches
from .training import HORIZONS, Trainer

Kind: TypeAlias = Literal["linear", "continuous", "discontinuous"]
Dynamics: TypeAlias = Hinges | Switches
# Ever larger models, each with whether it was refined on simulation error.
Path: TypeAlias = list[tuple[Dynamics, bool]]
Fit: TypeAlias = Callable[["Family", Trainer], Path]

# Held-out errors of scaled outputs below the first figure are rounding, and those above the second
# are all alike a failure.
LEAST_ERROR, _MOST_ERROR = 1e-5, 3.0
# Errors that differ by less than this share, plus its spread over the folds, are a tie.
_TIE = 0.1
# On a short record any model can lead ARX by chance, by the first figure over the number of
# samples. The prices of complexity cover the second.
_LUCK_SAMPLES, _USUAL_LUCK = 33, 0.08


@dataclass(frozen=True)
class Family:
    """A kind of model on given lags, whose boundaries may or may not depend on the inputs.

    A discontinuous family starts from the groups that fuse at ``lam``, or along a whole path.
    Hinges that are ``parallel`` make one more mode than there are hinges.
    """

    kind: Kind
    lags: Lags
    on_inputs: bool = True
    lam: float | None = None
    parallel: bool = False


@dataclass(frozen=True)
class Validated:
    """One size of model in a family, as fitted without each fold.

    Attributes
    ----------
    family : Family
    is_refined : bool
        Whether it minimises simulation error, rather than one-step error.
    models : tuple
        One for each fold.
    errors : ndarray of shape (n_folds, 2, n_outputs)
        Root mean square errors on the fold, in runs of medium length and in a free run.
    reaches : ndarray of shape (n_folds,)
        How many times as far as an ARX model each model goes in step tests.
    luck : float
        How much a short record, or being the best of several tries, flatters its log error.
    """

    family: Family
    is_refined: bool
    models: tuple[Dynamics, ...]
    errors: Array
    reaches: Array
    luck: float = 0.0

    @property
    def size(self) -> int:
        """The number of hinges, or of modes after the first."""
        return max(model.size for model in self.models)

    @property
    def fit(self) -> float:
        """100·(1 − RMSE / std(y)) over the held-out free runs."""
        return float(100 * (1 - np.sqrt(np.mean(self.errors[:, -1] ** 2))))

    @property
    def log_errors(self) -> Array:
        """The mean logarithm of the errors on each fold."""
        return np.asarray(np.log(self.errors).mean(axis=(1, 2)))


@dataclass(frozen=True)
class Folds:
    """Scaled records, and the samples of them that are held out in turn.

    Attributes
    ----------
    tables : list of ndarray
        Scaled outputs and inputs: whole experiments, or stretches of long ones.
    first : int
        The first sample of each table that is predicted. It is the same for all lags.
    labels : ndarray
        The fold of each predicted sample.
    scaling : Scaling
    switch_on : sequence or None
        The user's switching variables.
    seed : int
    n_jobs : int or None
    """

    tables: list[Array]
    first: int
    labels: Indices
    scaling: Scaling
    switch_on: Sequence[Variable] | None
    seed: int
    n_jobs: int | None

    @classmethod
    def of(
        cls,
        tables: list[Array],
        grid: Sequence[Lags],
        n_folds: int,
        scaling: Scaling,
        switch_on: Sequence[Variable] | None,
        seed: int,
        n_jobs: int | None,
    ) -> Self:
        """Cut the tables, at random places, into folds that suit all the lags of ``grid``."""
        first = max(lags.longest for lags in grid)
        stretches, labels = split(tables, first, n_folds, np.random.default_rng(seed))
        return cls(stretches, first, labels, scaling, switch_on, seed, n_jobs)

    def shifted(self) -> Self:
        """Return the same samples, cut halfway between the present cuts."""
        labels = np.roll(self.labels, np.sum(self.labels == 0) // 2)
        return replace(self, labels=labels, seed=self.seed + 1)

    def runs(self, lags: Lags) -> Runs:
        """Return a run for each table."""
        return runs_of(lags, self.tables, self.first)

    def trainer(self, family: Family, runs: Runs, draw: int = 0) -> Trainer:
        """Return a trainer whose boundaries depend on what the family and the user allow."""
        lags = family.lags
        variables = lags.weights(self.switch_on or list(lags.variables(1)))
        assert variables is not None
        variables = variables * self.scaling.scale[lags.signals]
        variables /= np.abs(variables).max(axis=1, keepdims=True)
        if not family.on_inputs:
            variables = variables[~variables[:, lags.n_fed :].any(axis=1)]
        is_restricted = self.switch_on is not None or not family.on_inputs
        # Families that cut the runs at different places make a more varied committee.
        entropy = [self.seed, draw, lags.na, lags.n_regressors, family.on_inputs]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0]) // 2
        return Trainer(runs, lags.signals, np.pad(variables, [(0, 0), (0, 1)]), is_restricted, seed)

    def refitter(self, family: Family, runs: Runs, draw: int = 0) -> Trainer:
        """Return a trainer for finished models, which keeps parallel hinges parallel."""
        trainer = self.trainer(family, runs, draw)
        if family.parallel:
            return replace(trainer, variables=trainer.variables[:0], is_restricted=True)
        return trainer

    def one_step_error(self, candidate: Validated) -> float:
        """Return the logarithm of the typical one-step error of a candidate on all the folds."""
        steps = Target(self.runs(candidate.family.lags).cut(1))
        return float(np.median([np.log(steps.spread(m)).mean() / 2 for m in candidate.models]))

    def validate(
        self, fit: Fit, families: Sequence[Family], in_sample: bool = False
    ) -> list[Validated]:
        """Fit each family's ever larger models without each fold, and simulate the fold.

        With ``in_sample``, each family is fitted once, to all folds: a quick and optimistic guess.
        """
        folds = list(range(self.labels.max() + 1))
        parts = [folds] if in_sample else [[fold] for fold in folds]
        jobs = [(family, part) for family in families for part in parts]
        results = iter(run_jobs(partial(self._try, fit), jobs, self.n_jobs))
        validated = []
        for family in families:
            paths = [path for _ in parts for path in next(results)]
            for step in range(max(map(len, paths))):
                # A fold whose growth has stopped stands by its last model.
                trials = [path[min(step, len(path) - 1)] for path in paths]
                models, refined, reaches, errors = zip(*trials, strict=True)
                is_arx = family.kind == "linear" and not any(refined)
                luck = 0.0 if is_arx else max(_LUCK_SAMPLES / len(self.labels) - _USUAL_LUCK, 0)
                scores = np.array(errors), np.array(reaches), luck
                validated.append(Validated(family, any(refined), models, *scores))
        return validated

    @np.errstate(all="ignore")
    def _try(
        self, fit: Fit, job: tuple[Family, list[int]]
    ) -> list[list[tuple[Dynamics, bool, float, Array]]]:
        family, folds = job
        runs = self.runs(family.lags)
        seen = runs.only(self.labels != folds[0]) if len(folds) == 1 else runs
        trainer = self.trainer(family, seen, folds[0] + 1)
        models, refined = zip(*fit(family, trainer), strict=True)
        path = list(zip(models, refined, trainer.reaches(models), strict=True))
        held = [runs.only(self.labels == fold) for fold in folds]
        return [[(*trial, _errors(trial[0], part)) for trial in path] for part in held]


def pooled(first: Sequence[Validated], second: Sequence[Validated]) -> list[Validated]:
    """Join the models, and average the errors, of the candidates that two validations share."""
    twins = {(c.family, c.size, c.is_refined): c for c in second}
    return [
        replace(c, models=c.models + twin.models, errors=np.sqrt(c.errors * twin.errors))
        for c in first
        if (twin := twins.get((c.family, c.size, c.is_refined)))
    ]


def is_tied(excess: Array, margin: float = _TIE) -> bool:
    """Tell whether log error ratios, one for each fold, are too small or too mixed to count."""
    return bool(excess.mean() <= margin + excess.std())


def _errors(model: Dynamics, runs: Runs) -> Array:
    squares = [Target(cut).spread(model) for cut in (runs.cut(HORIZONS[1]), runs)]
    return np.asarray(np.fmin(np.sqrt(squares), _MOST_ERROR).clip(LEAST_ERROR))

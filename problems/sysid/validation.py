"""Cross-validation in time: fit without a stretch of the record, then simulate that stretch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from proxfuse import Array, Indices

from ..parallel import run_jobs
from ..scaling import Scaling
from .hinges import Hinges
from .lags import Lags, Variable
from .refinement import Target
from .simulation import Runs
from .switches import Switches
from .training import HORIZONS, Trainer

Kind: TypeAlias = Literal["linear", "continuous", "discontinuous"]
Dynamics: TypeAlias = Hinges | Switches

# Held-out errors of scaled outputs below the first figure are rounding, and those above the second
# are all alike a failure.
LEAST_ERROR, _MOST_ERROR = 1e-5, 3.0


@dataclass(frozen=True)
class Family:
    """A kind of model on given lags, whose boundaries may or may not depend on the inputs."""

    kind: Kind
    lags: Lags
    on_inputs: bool = True
    is_anchored: bool = False


@dataclass(frozen=True)
class Validated:
    """One size of model in a family, as fitted without each fold.

    Attributes
    ----------
    family : Family
    is_refined : bool
        Whether it minimises simulation error, rather than one-step error.
    models : list
        One for each fold.
    errors : ndarray of shape (n_folds, 2, n_outputs)
        Root mean square errors on the fold, in runs of medium length and in a free run.
    """

    family: Family
    is_refined: bool
    models: list[Dynamics]
    errors: Array

    @property
    def size(self) -> int:
        """The number of hinges, or of modes after the first."""
        return max(
            len(model.rows) - model.arrays()[0].size // model.rows.shape[1] for model in self.models
        ) - (self.family.kind == "discontinuous")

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

    def runs(self, lags: Lags) -> Runs:
        """Return a run for each table."""
        return lags.runs(self.tables, self.first)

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
        seed = int(np.random.SeedSequence([self.seed, draw]).generate_state(1)[0]) // 2
        return Trainer(runs, np.pad(variables, [(0, 0), (0, 1)]), is_restricted, seed)

    def validate(
        self, fit: Callable[[Family, Trainer], Sequence[Dynamics]], families: Sequence[Family]
    ) -> list[list[tuple[list[Dynamics], Array]]]:
        """Fit each family's ever larger models without each fold, and simulate the fold.

        Returns
        -------
        list
            For each family and each position in its list, the models and their errors. A fold
            whose list ends early repeats its last model.
        """
        n_folds = int(self.labels.max()) + 1
        jobs = [(family, fold) for family in families for fold in range(n_folds)]
        results = run_jobs(partial(self._hold_out, fit), jobs, self.n_jobs)
        validated = []
        for start in range(0, len(results), n_folds):
            paths = results[start : start + n_folds]
            steps = [
                [path[min(i, len(path) - 1)] for path in paths] for i in range(max(map(len, paths)))
            ]
            validated.append(
                [([m for m, _ in step], np.array([e for _, e in step])) for step in steps]
            )
        return validated

    @np.errstate(all="ignore")
    def _hold_out(
        self, fit: Callable[[Family, Trainer], Sequence[Dynamics]], job: tuple[Family, int]
    ) -> list[tuple[Dynamics, Array]]:
        family, fold = job
        runs, is_held = self.runs(family.lags), self.labels == fold
        held = runs.only(is_held)
        targets = Target(held.cut(HORIZONS[1])), Target(held)
        models = fit(family, self.trainer(family, runs.only(~is_held), fold + 1))
        errors = np.sqrt([[target.spread(model) for target in targets] for model in models])
        return list(zip(models, np.fmin(errors, _MOST_ERROR).clip(LEAST_ERROR), strict=True))

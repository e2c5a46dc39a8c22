"""Levenberg–Marquardt on the error of simulated runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self, TypeVar

import numpy as np

from proxfuse import Array

from .simulation import Model, Runs

# A mean squared error of scaled outputs below this is rounding.
EXACT = 1e-14
# Derivatives are held for this many samples at a time, which keeps them in the cache.
_BATCH = 1024
# The laws bear this share of the ridge: enough to settle what a smooth input leaves undetermined.
_LAW_SHARE = 0.03
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-4, 1e-13, 1e3
# Parameters with less than this share of the mean curvature are damped as if they had it.
_FLATTEST = 1e-6
# Refinement ends when this many steps in a row each lower the cost by less than the tolerance.
_PATIENCE, _TOLERANCE = 2, 2e-3


class Adjustable(Model, Protocol):
    """A model whose parameters are rows that multiply φ, followed by gains."""

    @property
    def rows(self) -> Array:
        """The parameters that multiply φ."""

    @property
    def gains(self) -> Array:
        """The other parameters, which a ridge draws towards zero."""

    def derivatives(self, regressors: Array) -> tuple[Array, Array]:
        """Return the outputs' derivatives by the products ``rows``·φ and by the gains."""

    def freedoms(self, directions: Array) -> list[Array]:
        """Return a basis of each row's steps, when boundaries turn within ``directions``."""

    def moved(self, step: Array) -> Self:
        """Add a step to the flattened rows and gains."""


AnyModel = TypeVar("AnyModel", bound=Adjustable)
# Given the regressors, the outputs' derivatives by gains that the model does not have yet.
Trials = Callable[[Array], Array]


@dataclass(frozen=True)
class Target:
    """The cost weight · log(mean squared error of the runs + floor), averaged over the outputs."""

    runs: Runs
    weight: float = 1.0
    floor: Array | float = 0.0

    def spread(self, model: Model) -> Array:
        """Return each output's mean squared error, plus the floor."""
        errors = self.runs.errors(model)
        return np.asarray(np.einsum("no,no->o", errors, errors) / len(errors) + self.floor + EXACT)


@dataclass(frozen=True)
class Objective:
    """The sum of the targets' costs, plus a ridge on the gains and a weaker one on the laws.

    Logarithms put short and long runs, and clean and noisy outputs, on one footing.

    Attributes
    ----------
    targets : tuple of Target
    directions : ndarray of shape (n_directions, n_regressors + 1)
        The boundaries' normals may turn within the span of these rows.
    ridge : float
    """

    targets: tuple[Target, ...]
    directions: Array
    ridge: float

    def without_turning(self) -> Self:
        """Let the boundaries only shift."""
        return replace(self, directions=self.directions[:0])

    @np.errstate(all="ignore")
    def __call__(self, model: Adjustable) -> float:
        """Return the cost, which is infinite if a run diverges."""
        cost = self.ridge * (np.sum(model.gains**2) + _LAW_SHARE * np.sum(model.arrays()[0] ** 2))
        cost += sum(target.weight * np.log(target.spread(model)).mean() for target in self.targets)
        return float(cost) if np.isfinite(cost) else np.inf

    @np.errstate(all="ignore")
    def normal_equations(
        self, model: Adjustable, trials: Trials | None = None
    ) -> tuple[Array, Array, Array]:
        """Return the Gauss–Newton curvature and descent, and the basis that they refer to."""
        parts = [_weighted_moments(target, model, trials) for target in self.targets]
        curvature, descent = (np.sum(moments, axis=0) for moments in zip(*parts, strict=True))
        gains = np.arange(model.rows.size, len(descent))
        curvature[gains, gains] += self.ridge
        descent[gains[: model.gains.size]] -= self.ridge * model.gains.ravel()
        laws = model.arrays()[0].ravel()
        curvature[range(len(laws)), range(len(laws))] += _LAW_SHARE * self.ridge
        descent[: len(laws)] -= _LAW_SHARE * self.ridge * laws
        basis = _block_diagonal([*model.freedoms(self.directions), np.eye(len(gains))])
        return basis @ curvature @ basis.T, basis @ descent, basis


def linearise(model: Adjustable, runs: Runs, trials: Trials | None = None) -> tuple[Array, Array]:
    """Return the derivatives of the simulated outputs by the parameters, and the errors."""
    regressors, outputs = runs.simulate(model)
    factors, direct = model.derivatives(regressors)
    if trials is not None:
        direct = np.concatenate([direct, trials(regressors)], axis=2)
    feedback = factors.reshape(outputs.size, -1) @ model.rows[:, : runs.n_fed]
    feedback = feedback.reshape(*outputs.shape, runs.n_fed)
    return runs.sensitivities(regressors, factors, direct, feedback), runs.outputs - outputs


def refine(
    model: AnyModel,
    objective: Objective,
    max_iter: int = 20,
    project: Callable[[AnyModel], AnyModel] = lambda model: model,
) -> AnyModel:
    """Lower the objective by damped Gauss–Newton steps, each projected; it never rises."""
    cost, damping, stalls = objective(model), _FIRST_DAMPING, 0
    for _ in range(max_iter):
        curvature, descent, basis = objective.normal_equations(model)
        if not np.isfinite(curvature).all():
            break
        # Damping in whitened coordinates turns the boundaries faster, and generalises worse.
        scale = np.diag(curvature.diagonal() + _FLATTEST * curvature.diagonal().mean())
        while True:
            step = np.linalg.solve(curvature + damping * scale, descent) @ basis
            trial = project(model.moved(step))
            if (trial_cost := objective(trial)) < cost:
                break
            damping *= 6
            if damping > _MOST_DAMPING:
                return model
        stalls = stalls + 1 if cost - trial_cost < _TOLERANCE else 0
        model, cost, damping = trial, trial_cost, max(damping / 5, _LEAST_DAMPING)
        if stalls == _PATIENCE:
            break
    return model


def _weighted_moments(
    target: Target, model: Adjustable, trials: Trials | None
) -> tuple[Array, Array]:
    """Return JᵀWJ and JᵀWe, where W weighs each output by the inverse of its error."""
    gram = moment = squares = np.zeros(1)
    for batch in target.runs.batches(_BATCH):
        jacobian, errors = linearise(model, batch, trials)
        by_output = jacobian.swapaxes(0, 1)
        gram = gram + np.array([block.T @ block for block in by_output])
        moment = moment + (errors.T[:, None] @ by_output)[:, 0]
        squares = squares + np.einsum("no,no->o", errors, errors)
    squares = squares + len(target.runs) * (target.floor + EXACT)
    weights = target.weight / (len(squares) * squares)
    return np.einsum("o,opq->pq", weights, gram), weights @ moment


def _block_diagonal(blocks: list[Array]) -> Array:
    # SciPy's block_diag takes longer than a whole step on a short record.
    matrix = np.zeros(np.sum([block.shape for block in blocks], axis=0))
    row = column = 0
    for block in blocks:
        matrix[row : row + len(block), column : column + block.shape[1]] = block
        row, column = row + len(block), column + block.shape[1]
    return matrix

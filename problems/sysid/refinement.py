"""Levenberg–Marquardt on the error of simulated runs."""

from typing import Protocol, Self, TypeVar

import numpy as np
from scipy.linalg import block_diag

from proxfuse import Array

from .simulation import Model, Runs

# A mean squared error of scaled outputs below this is rounding.
EXACT = 1e-14
_BATCH = 4096
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-4, 1e-13, 1e3
TOL=2e-3

class Adjustable(Model, Protocol):
    @property
    def rows(self) -> Array: ...
    @property
    def penalised(self) -> Array: ...
    def derivatives(self, regressors: Array) -> tuple[Array, Array]: ...
    def freedoms(self, directions: Array) -> list[Array]: ...
    def moved(self, row_steps: Array, other_steps: Array, /) -> Self: ...


M = TypeVar("M", bound=Adjustable)


def linearise(model, runs, extra=None):
    regressors, outputs = runs.simulate(model)
    factors, direct = model.derivatives(regressors)
    if extra is not None:
        direct = np.concatenate([direct, extra(regressors)], axis=2)
    feedback = factors.reshape(-1, factors.shape[2]) @ model.rows[:, : runs.n_fed]
    feedback = feedback.reshape(*outputs.shape, runs.n_fed)
    return runs.sensitivities(regressors, factors, direct, feedback), (runs.outputs - outputs).ravel()


def normal_equations(model, views, directions, ridge, extra=None):
    curvature, descent = 0, 0
    for runs in views:
        gram, moment, squares = 0, 0, EXACT * runs.outputs.size
        for batch in runs.batches(_BATCH):
            jacobian, errors = linearise(model, batch, extra)
            gram, moment, squares = gram + jacobian.T @ jacobian, moment + errors @ jacobian, squares + errors @ errors
        curvature, descent = curvature + gram / squares, descent + moment / squares
    first = model.rows.size
    others = np.arange(first, len(descent))
    curvature[others, others] += ridge
    descent[first : first + len(model.penalised)] -= ridge * model.penalised
    blocks = [*model.freedoms(directions), np.eye(len(others))]
    basis = np.zeros((sum(map(len, blocks)), len(descent)))
    r = c = 0
    for b in blocks:
        basis[r : r + len(b), c : c + b.shape[1]] = b
        r += len(b); c += b.shape[1]
    return basis @ curvature @ basis.T, basis @ descent, basis


def cost(model, views, ridge):
    total = ridge * model.penalised @ model.penalised
    for runs in views:
        errors = runs.errors(model).ravel()
        total += np.log(errors @ errors / len(errors) + EXACT)
    return total if np.isfinite(total) else np.inf


@np.errstate(all="ignore")
def refine(model: M, views, directions: Array, ridge: float, max_iter: int = 20) -> M:
    current, damping = cost(model, views, ridge), _FIRST_DAMPING
    stalls = 0
    for _ in range(max_iter):
        curvature, descent, basis = normal_equations(model, views, directions, ridge)
        if not np.isfinite(curvature).all():
            break
        scale = np.diag(curvature.diagonal() + 1e-6 * curvature.diagonal().mean() + 1e-300)
        while damping < _MOST_DAMPING:
            step = np.linalg.solve(curvature + damping * scale, descent) @ basis
            rows = model.rows
            trial = model.moved(step[: rows.size].reshape(rows.shape), step[rows.size :])
            gain = current - cost(trial, views, ridge)
            if gain > 0:
                break
            damping *= 8
        else:
            break
        model, current, damping = trial, cost(trial,views,ridge) if np.isinf(gain) else current - gain, max(damping / 10, _LEAST_DAMPING)
        stalls = stalls + 1 if gain < TOL else 0
        if stalls == 3:
            break
    return model

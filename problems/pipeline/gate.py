"""Priors under which a sample's features decide its component, as in a mixture of experts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv

from proxfuse import Array, compiled

from .priors import Prior

# A probability below exp(−15) counts as zero, so that most samples concern one component only.
_NEGLIGIBLE = -15.0
# Added to the covariance within groups, which is singular if a feature separates them exactly.
_LEAST_SPREAD = 1e-2
_MAX_HALVINGS = 10


@dataclass(frozen=True)
class SoftmaxGate(Prior):
    """Component k has probability softmaxₖ(gate·[z, 1]), where z are some columns of the rows.

    As EM sharpens the gate, the components come to hold on polyhedra: those where their score
    gate[k]·[z, 1] is the largest. The gate is the ``mixing`` of a fit.

    Parameters
    ----------
    columns : slice or sequence of int
        The columns that hold z. They should be of order one.
    ridge : float, default 0
        The weight of a penalty ‖gate‖²/2, which keeps the boundaries soft.

    Examples
    --------
    >>> rows = np.array([[-2.0], [-1.0], [1.0], [2.0]])
    >>> prior = SoftmaxGate([0])
    >>> gate = prior.fit(rows, np.array([[1.0, 1, 0, 0], [0, 0, 1, 1]]), None)
    >>> prior.log_probabilities(np.array([[-3.0], [3.0]]), gate).argmax(axis=0)
    array([0, 1])
    """

    columns: slice | Sequence[int]
    ridge: float = 0.0

    def fit(self, rows: Array, memberships: Array, previous: Any) -> Array:
        """Start by linear discriminant analysis, and then take one `step` at a time."""
        if previous is None or len(memberships) == 1:
            return _discriminant(self._features(rows), memberships)
        return self.step(rows, memberships, previous.mixing)

    def step(self, rows: Array, memberships: Array, gate: Array) -> Array:
        """Take a Newton step of multinomial logistic regression, halved until it gains."""
        z = self._features(rows)
        logs = _log_softmax(gate, z)
        gradient, curvature = _newton_system(z, logs, np.ascontiguousarray(memberships))
        # A sharp gate has almost no curvature, so its steps are damped to about its own size.
        curvature.flat[:: gate.size + 1] += self.ridge + 1 / (1 + np.vdot(gate, gate))
        step = dposv(curvature, gradient - self.ridge * gate.ravel())[1].reshape(gate.shape)
        for _ in range(_MAX_HALVINGS):
            gain = np.vdot(memberships, _log_softmax(gate + step, z) - logs)
            if gain > self.ridge * np.vdot(step, gate + step / 2):
                return np.asarray(gate + step)
            step /= 2
        return np.asarray(gate)

    def log_probabilities(self, rows: Array, parameters: Array) -> Array:
        """Return the k × N logarithms of the softmax."""
        return _log_softmax(parameters, self._features(rows))

    def n_parameters(self, parameters: Array) -> float:
        """Return the size of all the scores but one, since only their differences matter."""
        return parameters[1:].size

    def _features(self, rows: Array) -> Array:
        chosen = rows.T[self.columns]
        z = np.ones((len(chosen) + 1, len(rows)))
        z[:-1] = chosen
        return z


@dataclass(frozen=True)
class SharpGate(SoftmaxGate):
    """A fixed gate whose largest score wins, up to label noise: each other has probability 1/N.

    Without label noise, one sample on the wrong side of a jump would bend a component.
    """

    def fit(self, rows: Array, memberships: Array, previous: Any) -> Array:
        """Keep the gate."""
        return np.asarray(previous.mixing)

    def log_probabilities(self, rows: Array, parameters: Array) -> Array:
        """Return the k × N log-probabilities."""
        count, size = len(parameters), len(rows)
        logs = np.full((count, size), -np.log(size + count))
        logs[(parameters @ self._features(rows)).argmax(axis=0), np.arange(size)] += np.log1p(size)
        return logs


def _discriminant(z: Array, memberships: Array) -> Array:
    sizes = memberships.sum(axis=1)
    means = memberships @ z[:-1].T / sizes[:, None]
    scatter = (z[:-1] * memberships.sum(axis=0)) @ z[:-1].T - (sizes * means.T) @ means
    within = scatter / sizes.sum() + _LEAST_SPREAD * np.eye(len(scatter))
    normals = np.linalg.solve(within, means.T).T
    gate = np.column_stack([normals, np.log(sizes) - (normals * means).sum(axis=1) / 2])
    return np.asarray(gate - gate.mean(axis=0))


def _log_softmax(gate: Array, z: Array) -> Array:
    scores = gate @ z
    scores -= scores.max(axis=0)
    _normalise(scores)
    return np.asarray(scores)


@compiled
def _normalise(scores: Array) -> None:
    """Subtract log Σ exp from each column, whose largest entry is zero."""
    totals = np.zeros(scores.shape[1])
    for row in scores:
        for i, score in enumerate(row):
            if score > _NEGLIGIBLE:
                totals[i] += np.exp(score) if score < 0 else 1.0
    for i, total in enumerate(totals):
        totals[i] = np.log(total) if total > 1 else 0.0
    for row in scores:
        for i, total in enumerate(totals):
            row[i] -= total


@compiled
def _newton_system(z: Array, logs: Array, memberships: Array) -> tuple[Array, Array]:
    """Return the gradient of Σ memberships·logs, and the upper triangle of minus its Hessian."""
    count, width = len(logs), len(z)
    gradient, curvature = np.zeros(count * width), np.zeros((count * width, count * width))
    rivals, chances = np.zeros(count, np.intp), np.zeros(count)
    for i in range(z.shape[1]):
        n_rivals = 0
        for k in range(count):
            if logs[k, i] > _NEGLIGIBLE or memberships[k, i] > 1e-6:
                rivals[n_rivals] = k
                n_rivals += 1
        for r in range(n_rivals if n_rivals > 1 else 0):
            k = rivals[r]
            chances[r] = np.exp(logs[k, i])
            for a in range(width):
                gradient[k * width + a] += (memberships[k, i] - chances[r]) * z[a, i]
            for other in range(r + 1):
                j, covariance = rivals[other], chances[r] * ((other == r) - chances[other])
                for a in range(width):
                    for b in range(width):
                        curvature[j * width + a, k * width + b] += covariance * z[a, i] * z[b, i]
    return gradient, curvature

"""The prior under which components follow one another in time, as in a hidden Markov model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from proxfuse import Array, compiled

from .priors import Prior

# A Dirichlet prior of this many transitions in each row keeps unseen transitions possible.
_PSEUDO_COUNT = 0.5


@dataclass(frozen=True)
class MarkovChain(Prior):
    """Component j follows component i with probability transition[i, j].

    The rows are in the order of time. The transition matrix is the ``mixing`` of a fit.

    Parameters
    ----------
    column : int
        The column of the rows that is nonzero where a sample does not follow the one before it.
        All components are equally likely there.

    Examples
    --------
    >>> rows, memberships = np.zeros((100, 1)), np.repeat(np.eye(2), 50, axis=1)
    >>> MarkovChain(0).fit(rows, memberships, None).round(2)
    array([[0.98, 0.02],
           [0.01, 0.99]])
    """

    column: int

    def fit(self, rows: Array, memberships: Array, previous: Any) -> Array:
        """Count the expected transitions (Baum–Welch). At a start, samples are independent."""
        breaks = rows[:, self.column] != 0
        if previous is None:
            counts = (memberships[:, :-1] * ~breaks[1:]) @ memberships[:, 1:].T
        else:
            predicted, filtered, _ = filter_modes(previous.log_densities, previous.mixing, breaks)
            updates = (memberships / predicted * ~breaks)[:, 1:]
            counts = previous.mixing * (filtered[:, :-1] @ updates.T)
        counts += _PSEUDO_COUNT / len(counts)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def log_probabilities(self, rows: Array, parameters: Array) -> Array:
        """Return the log-probabilities where nothing is known of the past."""
        return np.full((len(parameters), 1), -np.log(len(parameters)))

    def n_parameters(self, parameters: Array) -> float:
        """Return the number of transition probabilities, less one for each row."""
        return parameters.size - len(parameters)

    def posterior(
        self, rows: Array, parameters: Array, log_densities: Array
    ) -> tuple[Array, Array]:
        """Return the smoothed memberships, and each sample's log-likelihood given its past."""
        breaks = rows[:, self.column] != 0
        predicted, filtered, log_likelihoods = filter_modes(log_densities, parameters, breaks)
        return smooth_modes(predicted, filtered, parameters, breaks), log_likelihoods


def filter_modes(
    log_densities: Array, transition: Array, breaks: Array, first: Array | None = None
) -> tuple[Array, Array, Array]:
    """Run the forward recursion, from the probabilities ``first`` or from equal ones.

    Return the k × N probabilities before and after each sample is seen, and its log-likelihood.
    """
    peaks = log_densities.max(axis=0)
    first = np.full(len(transition), 1 / len(transition)) if first is None else first
    densities = np.exp(np.subtract(log_densities, peaks, order="C"))
    predicted, filtered, totals = _forward(densities, transition, breaks, first)
    return predicted, filtered, peaks + np.log(totals)


@compiled
def _forward(
    densities: Array, transition: Array, breaks: Array, first: Array
) -> tuple[Array, Array, Array]:
    count, size = densities.shape
    predicted, filtered, totals = np.zeros((count, size)), np.zeros((count, size)), np.zeros(size)
    for t in range(size):
        for j in range(count):
            if t == 0 or breaks[t]:
                predicted[j, t] = first[j]
            else:
                for i in range(count):
                    predicted[j, t] += filtered[i, t - 1] * transition[i, j]
            totals[t] += predicted[j, t] * densities[j, t]
        for j in range(count):
            filtered[j, t] = predicted[j, t] * densities[j, t] / totals[t]
    return predicted, filtered, totals


@compiled
def smooth_modes(predicted: Array, filtered: Array, transition: Array, breaks: Array) -> Array:
    """Return the k × N probabilities given the whole record, by the backward recursion."""
    count, size = filtered.shape
    smoothed = filtered.copy()
    for t in range(size - 1, 0, -1):
        for i in range(0 if breaks[t] else count):
            update = 0.0
            for j in range(count):
                update += transition[i, j] * smoothed[j, t] / predicted[j, t]
            smoothed[i, t - 1] *= update
    return smoothed

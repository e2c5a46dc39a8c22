"""Candidates for a new component, grown from small groups of samples (greedy EM)."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from proxfuse import Array, Indices

from .local_model import LocalModel

_GROWN = 24  # Groups that are grown at a time.
_GROWTH_STEPS = 3
_BLOCK = 64  # Groups that are fitted in one call, on their own samples only.


def groups_of(groupings: Iterable[Indices], min_size: int) -> list[Indices]:
    """List the samples of each group of at least ``min_size`` in these rows of labels."""
    groups: list[Indices] = []
    for labels in groupings:
        order = np.argsort(labels, kind="stable")
        groups += np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return list({group.tobytes(): group for group in groups if len(group) >= min_size}.values())


class Proposals:
    """Groups of samples, each of which may lie in one component, and the fit of each to itself."""

    def __init__(self, model: LocalModel[Any], rows: Array, groups: Sequence[Indices]) -> None:
        self.model, self.rows, self.groups = model, rows, sorted(groups, key=len)
        ends = np.cumsum([0, *map(len, self.groups)])
        entries = np.ones(ends[-1]), np.concatenate([np.empty(0, np.intp), *self.groups]), ends
        self.members = sparse.csr_array(entries, (len(groups), len(rows)))
        self.own = np.zeros(len(groups))
        for first in range(0, len(groups), _BLOCK):
            block = self.members[first : first + _BLOCK]
            used = np.unique(block.indices)
            weights = block[:, used].toarray()
            densities = self._log_densities(rows[used], weights)
            self.own[first : first + _BLOCK] = np.sum(densities, axis=1, where=weights > 0)

    def grown(self, log_likelihoods: Array, share: float) -> Array:
        """Return the log-densities of candidates for what a mixture explains worst.

        The groups that gain most over its ``log_likelihoods`` take a few steps of EM against it,
        each as a new component of this ``share``.
        """
        gains = self.own - self.members @ log_likelihoods
        chosen, covered = [], np.zeros(len(self.rows), bool)
        for number in np.argsort(-gains, kind="stable"):
            if 2 * np.count_nonzero(covered[group := self.groups[number]]) < len(group):
                chosen.append(number)
                covered[group] = True
                if len(chosen) == _GROWN:
                    break
        seeds = self.members[chosen].toarray()
        densities = self._log_densities(self.rows, seeds) if chosen else seeds
        for _ in range(_GROWTH_STEPS if chosen else 0):
            claims = expit(densities - (log_likelihoods - np.log(share / (1 - share))))
            is_lost = claims.sum(axis=1, keepdims=True) < self.model.min_size
            densities = self._log_densities(self.rows, np.where(is_lost, seeds, claims))
        return densities

    def _log_densities(self, rows: Array, weights: Array) -> Array:
        return self.model.log_likelihood(rows, self.model.propose(rows, weights))[: len(weights)]

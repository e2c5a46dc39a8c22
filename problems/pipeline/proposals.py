"""Candidates for a new component, grown from small groups of samples (greedy EM)."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.utils import gen_batches

from proxfuse import Array, Indices

from .em import Fit
from .local_model import LocalModel

_GROWN = 12  # From each of two rankings; or as many as the components, so that their count doubles.
_GROWTH_STEPS = 4
_BLOCK = 64  # Groups that are fitted in one call, on their own samples only.


def groups_of(groupings: Iterable[Indices], min_size: int) -> list[Indices]:
    """List the samples of each group of at least ``min_size`` in these rows of labels."""
    groups: list[Indices] = []
    for labels in groupings:
        order = np.argsort(labels, kind="stable")
        groups += np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return list({group.tobytes(): group for group in groups if len(group) >= min_size}.values())


class Proposals:
    """Groups of samples, each of which may lie in one component."""

    def __init__(self, model: LocalModel[Any], rows: Array, groups: Sequence[Indices]) -> None:
        self.model, self.rows, self.groups = model, rows, sorted(groups, key=len)
        self.sizes = np.array([len(group) for group in self.groups], np.intp)
        samples = np.concatenate([np.empty(0, np.intp), *self.groups])
        entries = np.ones(len(samples)), samples, np.append(0, np.cumsum(self.sizes))
        self.members = sparse.csr_array(entries, (len(groups), len(rows)))

    @cached_property
    def own(self) -> Array:
        """The log-likelihood of each group's samples, were the group a component."""
        own = self.sizes * np.log(self.sizes / len(self.rows))
        for block in gen_batches(len(own), _BLOCK):
            members = self.members[block]
            used = np.unique(members.indices)
            weights = members[:, used].toarray()
            densities = self.log_densities(self.rows[used], weights)
            own[block] += np.sum(densities, axis=1, where=weights > 0)
        return np.asarray(own)

    def grown(self, fit: Fit) -> Array:
        """Return the log-densities of candidates for what ``fit`` explains worst.

        Each of the `seeds` takes a few steps of EM as a new component, while ``fit`` is held.
        """
        if not self.groups:
            return np.empty((0, len(self.rows)))
        seeds = self.seeds(fit)
        densities = self.log_densities(self.rows, seeds)
        for _ in range(_GROWTH_STEPS):
            claims = expit(densities - (fit.log_likelihoods + np.log(fit.count + 1)))
            is_lost = claims.sum(axis=1, keepdims=True) < self.model.min_size
            densities = self.log_densities(self.rows, np.where(is_lost, seeds, claims))
        return densities

    def seeds(self, fit: Fit) -> Array:
        """Return the memberships of the groups that gain most over ``fit``.

        Large groups gain most in all, and small, pure ones most for each sample.
        """
        gains, count = self.own - self.members @ fit.log_likelihoods, max(_GROWN, fit.count)
        chosen = {*self._leaders(gains, count), *self._leaders(gains / self.sizes, count)}
        return np.asarray(self.members[sorted(chosen)].toarray())

    def log_densities(self, rows: Array, weights: Array) -> Array:
        """Return the log-densities of the candidates that are fitted to the rows of ``weights``."""
        return self.model.log_likelihood(rows, self.model.propose(rows, weights))[: len(weights)]

    def _leaders(self, merits: Array, count: int) -> list[int]:
        """Return the groups of most merit, skipping those that better ones cover by half."""
        chosen, covered = list[int](), np.zeros(len(self.rows), bool)
        for number in np.argsort(-merits, kind="stable"):
            if 2 * np.count_nonzero(covered[group := self.groups[number]]) < len(group):
                chosen.append(number)
                covered[group] = True
                if len(chosen) == count:
                    break
        return chosen

"""The search for the best union of subspaces: start, pursue, refine, reseed, prune."""

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np

from proxfuse import Array, Indices

from ...parallel import run_jobs
from .pruning import prune
from .starts import graph_labels, local_start, rough_clean, subspaces_of
from .subspace import NoisySubspace, RowFits
from .table1 import pursue
from .union import SETTLED, Union

# Each graph start: whether its rows were cleaned around a low-rank fit or only clipped, the share
# of the union's rank that it whitens, and whether by a ridge. Later starts grow from single rows.
_GRAPHS = ((True, 0.5, True), (False, 0.5, True), (True, 1.0, False), (True, 0.5, False))
_TRIAL_ROUNDS = 2
_FINAL_ROUNDS = 30
_GROWTH_ROUNDS = 3
_GROWTH_STEPS = 3
_SETTLING_STEPS = 10
_FAILED_RESEEDS = 4
# After a failure the next seed is drawn from fewer, worse rows, in case the missing cluster is small.
_POOL_SHRINKAGE = 0.35


@dataclass(frozen=True)
class Search:
    """Rows of order one (NaN where missing), and the subspaces wanted of them."""

    X: Array
    dims: list[int]
    affine: bool

    @property
    def rank(self) -> int:
        """The rank of the union, were its subspaces independent."""
        return sum(self.dims) + self.affine * len(self.dims)

    @cached_property
    def cleaned(self) -> Array:
        """The rows, roughly cleaned without knowledge of their clusters."""
        return rough_clean(self.X, min(self.rank, min(self.X.shape) // 2))

    def run(self, lam: float, n_init: int, rng: np.random.Generator, n_jobs: int | None) -> Union:
        """Try up to ``n_init`` starts, and finish the one with the lowest objective."""
        seeds = rng.integers(2**32, size=n_init)

        def restart(number: int) -> Union:
            start = Union.assign(self.X, self.start(number, np.random.default_rng(seeds[number])))
            pursued = Union.assign(self.X, pursue(self.X, start, lam, self.affine))
            n_rounds = _TRIAL_ROUNDS if number else _FINAL_ROUNDS
            return pursued.refine(self.X, self.affine, n_rounds)

        first = restart(0)
        others = [] if first.is_exact(self.X) else run_jobs(restart, range(1, n_init), n_jobs)
        if others:  # The first has had more rounds, so it meets the best of the rest as an equal.
            rival = min(others, key=attrgetter("objective"))
            first = min(first, self._finish(rival), key=attrgetter("objective"))
        return prune(self.X, self.reseed(first, rng), self.affine)

    def start(self, number: int, rng: np.random.Generator) -> list[NoisySubspace]:
        """Return the start with this number."""
        if number < (len(_GRAPHS) if len(self.dims) > 1 else 2):
            rows, labels = self.graph_cut(number)
            return subspaces_of(rows, labels, self.dims, self.affine)
        grown: dict[int, NoisySubspace] = {}
        costs = np.full(len(self.X), np.inf)
        for j in rng.permutation(len(self.dims)):
            grown[j], fits = self._grow(costs, 1 - len(grown) / len(self.dims), self.dims[j], rng)
            costs = np.minimum(costs, fits.costs)
        return [grown[j] for j in sorted(grown)]

    def graph_cut(self, number: int) -> tuple[Array, Indices]:
        """Return the rows that a graph start works on, and their clusters."""
        low_rank, share, ridge = _GRAPHS[number]
        rows = self.cleaned if low_rank else rough_clean(self.X, 0)
        rank = max(round(share * self.rank), 2)
        return rows, graph_labels(rows, len(self.dims), self.affine, rank, ridge)

    def reseed(self, union: Union, rng: np.random.Generator) -> Union:
        """Move the subspace that is needed least to the rows that fit worst, while that pays."""
        failures = 0
        while len(self.dims) > 1 and failures < _FAILED_RESEEDS:
            best, second = np.sort(union.costs, axis=1).T[:2]
            spare = int(np.bincount(union.labels, second - best, len(self.dims)).argmin())
            costs: Array = np.where(union.labels == spare, second, best)
            grown = self._grow(
                costs, _POOL_SHRINKAGE**failures / len(self.dims), self.dims[spare], rng
            )
            trial, target = union.with_subspace(spare, *grown), union.objective - SETTLED
            failures += 1
            if trial.objective < target and (trial := self._finish(trial)).objective < target:
                union, failures = trial, 0
        return union

    def _grow(
        self, costs: Array, share: float, dim: int, rng: np.random.Generator
    ) -> tuple[NoisySubspace, RowFits]:
        """Seed a subspace among the costliest rows, and refit it to ever more that it suits."""
        size = 2 * (dim + self.affine) + 1
        pool = np.argsort(costs, kind="stable")[-max(int(share * len(costs)), size) :]
        subspace = local_start(self.cleaned[pool], size, dim, self.affine, rng)
        rows = self.X[pool]
        for n_members in np.geomspace(
            size, max(size, min(len(pool), len(costs) / len(self.dims)) / 2), _GROWTH_ROUNDS
        ):
            fits = subspace.regress(rows, _GROWTH_STEPS)
            members = np.argsort(fits.costs)[: round(n_members)]
            subspace = subspace.refit(rows[members], self.affine, _GROWTH_STEPS, fits.take(members))
        return subspace, subspace.regress(self.X, _SETTLING_STEPS)

    def _finish(self, union: Union) -> Union:
        return union.refine(self.X, self.affine, _FINAL_ROUNDS)

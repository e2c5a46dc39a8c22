"""The search for the best union of subspaces: start, pursue, refine, reseed, prune."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from proxfuse import Array, Graph

from ...parallel import run_jobs
from .choice import choose
from .pruning import prune
from .starts import graph_start, local_start, neighbour_graph, rough_clean
from .subspace import NoisySubspace, RowFits
from .table1 import pursue
from .union import SETTLED, Union


class _View(NamedTuple):
    """How the rows are prepared for a neighbour graph."""

    low_rank: bool  # Cleaned around a low-rank fit, or only clipped, as suits heavy corruption.
    share: float  # Of the union's rank that is whitened.
    ridge: bool


# The first starts cut these graphs. Later ones grow from single rows.
_GRAPHS = (
    _View(low_rank=True, share=0.5, ridge=True),
    _View(low_rank=False, share=0.5, ridge=True),
    _View(low_rank=True, share=1.0, ridge=False),
    _View(low_rank=True, share=0.5, ridge=False),
)
# Starts are compared after a few rounds of refining. The winner usually settles in under ten.
_TRIAL_ROUNDS = 2
_FINAL_ROUNDS = 30
_GROWTH_ROUNDS = 3
_GROWTH_STEPS = 3
_SETTLING_STEPS = 10
_FAILED_RESEEDS = 4
# After a failure the next seed comes from fewer, worse rows, as the missing cluster may be small.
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

    @cached_property
    def graph(self) -> Graph:
        """The neighbour graph of the first start."""
        return self._graph_of(self.cleaned, _GRAPHS[0])

    def run(self, lam: float, n_init: int, rng: np.random.Generator, n_jobs: int | None) -> Union:
        """Try up to ``n_init`` starts, and finish the best."""
        seeds = rng.integers(2**32, size=n_init)

        def restart(number: int) -> Union:
            start = Union.assign(self.X, self.start(number, np.random.default_rng(seeds[number])))
            pursued = Union.assign(self.X, pursue(self.X, start, lam, self.affine))
            n_rounds = _TRIAL_ROUNDS if number else _FINAL_ROUNDS
            return pursued.refine(self.X, self.affine, n_rounds)

        best = restart(0)
        if n_init > 1 and not best.is_exact(self.X):
            rival = self._choose(*run_jobs(restart, range(1, n_init), n_jobs))
            best = self._choose(best, self._finish(rival))
        return prune(self.X, self.reseed(best, rng), self.affine)

    def start(self, number: int, rng: np.random.Generator) -> list[NoisySubspace]:
        """Return the start with this number."""
        if number < (len(_GRAPHS) if len(self.dims) > 1 else 2):
            rows = self.cleaned if _GRAPHS[number].low_rank else rough_clean(self.X, 0)
            if len(self.dims) == 1:
                return [NoisySubspace.through(rows, self.dims[0], self.affine)]
            graph = self._graph_of(rows, _GRAPHS[number]) if number else self.graph
            return graph_start(rows, graph, self.dims, self.affine)
        grown: dict[int, NoisySubspace] = {}
        costs = np.full(len(self.X), np.inf)
        for j in rng.permutation(len(self.dims)):
            grown[j], fits = self._grow(costs, 1 - len(grown) / len(self.dims), self.dims[j], rng)
            costs = np.minimum(costs, fits.costs)
        return [grown[j] for j in sorted(grown)]

    def reseed(self, union: Union, rng: np.random.Generator) -> Union:
        """Move the subspace that is needed least to the rows that fit worst, while that pays."""
        failures = 0
        while len(self.dims) > 1 and failures < _FAILED_RESEEDS:
            best, second = np.sort(union.costs, axis=1).T[:2]
            spare = int(np.bincount(union.labels, second - best, len(self.dims)).argmin())
            costs = np.delete(union.costs, spare, axis=1).min(axis=1)
            share = _POOL_SHRINKAGE**failures / len(self.dims)
            grown = self._grow(costs, share, self.dims[spare], rng)
            trial, target = union.with_subspace(spare, *grown), union.objective - SETTLED
            failures += 1
            if trial.objective < target:
                trial = self._finish(trial)
                if trial.objective < target and self._choose(union, trial) is trial:
                    union, failures = trial, 0
        return union

    def _grow(
        self, costs: Array, share: float, dim: int, rng: np.random.Generator
    ) -> tuple[NoisySubspace, RowFits]:
        """Seed a subspace among the costliest rows, and refit it to ever more that it suits."""
        size = 2 * (dim + self.affine) + 1
        pool = np.argsort(costs, kind="stable")[-max(int(share * len(costs)), size) :]
        subspace = local_start(self.cleaned[pool], size, dim, self.affine, rng)
        # Half of a typical cluster is enough to fit, and is unlikely to include strangers.
        rows, enough = self.X[pool], min(len(pool), len(costs) / len(self.dims)) / 2
        for n_members in np.geomspace(size, max(size, enough), _GROWTH_ROUNDS):
            fits = subspace.regress(rows, _GROWTH_STEPS)
            members = np.argsort(fits.costs)[: round(n_members)]
            subspace = subspace.refit(rows[members], self.affine, _GROWTH_STEPS, fits.take(members))
        return subspace, subspace.regress(self.X, _SETTLING_STEPS)

    def _graph_of(self, rows: Array, view: _View) -> Graph:
        rank = max(round(view.share * self.rank), 2)
        return neighbour_graph(rows, len(self.dims), self.affine, rank, view.ridge)

    def _choose(self, *unions: Union) -> Union:
        if len(self.dims) == 1:
            return min(unions, key=lambda union: union.objective)
        return choose(self.X, unions, self.graph)

    def _finish(self, union: Union) -> Union:
        return union.refine(self.X, self.affine, _FINAL_ROUNDS)

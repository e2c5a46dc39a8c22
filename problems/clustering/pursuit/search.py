"""The search for the best union of subspaces: start, pursue, refine, reseed, prune."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from proxfuse import Array, Engine, Graph

from ...parallel import run_jobs
from .admm import pursue
from .choice import choose
from .starts import graph_start, local_start, neighbour_graph, rough_clean
from .subspace import RESOLUTION, STEPS, NoisySubspace
from .union import TOL, Union

# Starts are compared after a few rounds of refining. The winner usually settles in under ten.
_TRIAL_ROUNDS, _FINAL_ROUNDS = 2, 30
# A subspace grows from a few rows to half of a typical cluster in this many stages.
_STAGES = 3
# After each failure the seed comes from fewer, worse rows, as the missing cluster may be small.
_SEED_SHARES = (1.0, 0.35, 0.12, 0.04)
# A row leaves an axis idle if its coefficient there is below this share of its typical one.
_IDLE = 0.1


@dataclass(frozen=True)
class Search:
    """Rows of order one (NaN where missing), and subspaces of the kinds that are wanted."""

    X: Array
    blanks: Sequence[NoisySubspace]

    @property
    def rank(self) -> int:
        """The rank of the union, were its subspaces independent."""
        return sum(blank.dim + blank.affine for blank in self.blanks)

    @cached_property
    def cleaned(self) -> Array:
        """The rows, roughly cleaned without knowledge of their clusters."""
        return rough_clean(self.X, min(self.rank, min(self.X.shape) // 2))

    @cached_property
    def graph(self) -> Graph:
        """The neighbour graph of the cleaned rows."""
        return self._graph_of(self.cleaned)

    def run(
        self,
        lam: float,
        solver: Engine | None,
        n_init: int,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> Union:
        """Try up to ``n_init`` starts, and finish the best."""
        seeds = rng.integers(2**32, size=n_init)

        def restart(number: int) -> Union:
            start = Union.assign(self.X, self.start(number, np.random.default_rng(seeds[number])))
            pursued = Union.assign(self.X, pursue(start, lam, solver))
            return pursued.refine(_TRIAL_ROUNDS if number else _FINAL_ROUNDS)

        best = restart(0)
        if n_init > 1 and not best.is_exact():
            rival = self._choose(*run_jobs(restart, range(1, n_init), n_jobs))
            best = self._choose(best, rival.refine(_FINAL_ROUNDS))
        return prune(self.reseed(best, rng))

    def start(self, number: int, rng: np.random.Generator) -> list[NoisySubspace]:
        """Return the start with this number.

        The first cuts the graph of the cleaned rows. The second has rows that were only clipped,
        as suits heavy corruption. The others grow each subspace from a random row.
        """
        if number < 2:
            rows = rough_clean(self.X, 0) if number else self.cleaned
            if len(self.blanks) == 1:
                return [self.blanks[0].through(rows)]
            return graph_start(rows, self._graph_of(rows) if number else self.graph, self.blanks)
        grown, costs = list(self.blanks), np.full(len(self.X), np.inf)
        for n_grown, j in enumerate(rng.permutation(len(grown))):
            grown[j] = self._grow(grown[j], costs, 1 - n_grown / len(grown), rng)
            costs = np.minimum(costs, grown[j].regress(self.X, 2 * STEPS).costs)
        return grown

    def reseed(self, union: Union, rng: np.random.Generator) -> Union:
        """Move the subspace that is needed least to the rows that fit worst, while that pays."""
        if (count := len(self.blanks)) == 1:
            return union
        best, second = np.sort(union.costs, axis=1).T[:2]
        spare = int(np.bincount(union.labels, second - best, count).argmin())
        costs, target = np.delete(union.costs, spare, axis=1).min(axis=1), union.objective - TOL
        for share in _SEED_SHARES:
            trial = union.swapped(spare, self._grow(self.blanks[spare], costs, share / count, rng))
            if trial.objective < target:
                trial = trial.refine(_FINAL_ROUNDS)
                if trial.objective < target and self._choose(union, trial) is trial:
                    return self.reseed(trial, rng)
        return union

    def _grow(
        self, blank: NoisySubspace, costs: Array, share: float, rng: np.random.Generator
    ) -> NoisySubspace:
        """Seed a subspace among the costliest rows, and refit it to ever more that it suits."""
        size = 2 * (blank.dim + blank.affine) + 1
        pool = np.argsort(costs, kind="stable")[-max(int(share * len(costs)), size) :]
        subspace = local_start(self.cleaned[pool], size, blank, rng)
        # Half of a typical cluster is enough to fit, and is unlikely to include strangers.
        rows, enough = self.X[pool], min(len(pool), len(costs) / len(self.blanks)) / 2
        for n_members in np.geomspace(size, max(size, enough), _STAGES):
            fits = subspace.regress(rows, _STAGES)
            members = np.argsort(fits.costs)[: round(n_members)]
            subspace = subspace.refit(rows[members], fits.take(members))
        return subspace

    def _graph_of(self, rows: Array) -> Graph:
        rank = max(round(self.rank / 2), 2)
        return neighbour_graph(rows, len(self.blanks), self.blanks[0].affine, rank)

    def _choose(self, *unions: Union) -> Union:
        if len(self.blanks) == 1:
            return min(unions, key=lambda union: union.objective)
        return choose(unions, self.graph)


def prune(union: Union) -> Union:
    """Drop each axis that most of its rows leave idle, if the objective gains.

    Such axes hold only errors, as spare ones do when ``dim`` is too high.
    """
    for label, (subspace, rows, fits) in enumerate(union.clusters()):
        own = Union(rows, [subspace], [fits])
        while smaller := _without_idle_axis(own.subspaces[0], own.fits[0].coefficients):
            if (trial := Union.assign(rows, [smaller]).refine(STEPS)).objective >= own.objective:
                break
            own, union = trial, union.swapped(label, trial.subspaces[0])
    return union


def _without_idle_axis(subspace: NoisySubspace, a: Array) -> NoisySubspace | None:
    """Return the subspace less a direction that most coefficients ``a`` avoid, if there is one."""
    if subspace.dim == 1 or len(a) <= 2 * subspace.dim:
        return None
    # Tyler's scatter matrix turns singular when most rows lie in a smaller subspace.
    design = subspace.design(a)
    scatter = identity = np.eye(design.shape[1])
    for _ in range(3 * STEPS):
        distances = np.einsum("ip,ip->i", design @ np.linalg.inv(scatter), design)
        scatter = design.T @ (design / (distances[:, None] + RESOLUTION))
        scatter = scatter / (np.trace(scatter) + RESOLUTION) + RESOLUTION * identity
    frame = np.linalg.svd(np.linalg.eigh(scatter)[1].T[:1, : subspace.dim])[2]
    level = np.median(a @ frame[0]) * subspace.affine
    if np.mean((a @ frame[0] - level) ** 2 < _IDLE**2 * np.mean(a**2, axis=1)) < 0.5:
        return None
    return replace(
        subspace, axes=frame[1:] @ subspace.axes, offset=subspace.points(level * frame[0])
    )

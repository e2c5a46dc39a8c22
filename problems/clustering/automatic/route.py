"""From samples to subspaces: the paper's procedure, and the refined route built on it."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import adjusted_rand_score

from proxfuse import Array, Graph, Indices

from .affinities import Geometry
from .criterion import Criterion
from .family import Family
from .fused import FusedGroups, fuse
from .refinement import Fit, expect, maximise, memberships_of
from .request import Request
from .search import Search
from .starts import Cuts, merged_by_cut, neighbourhoods

_N_LAMS = 6
_N_LAMS_UNREFINED = 16  # With no refinement to follow, λ has to be right.
_MAX_GROUPS = 8  # The largest groups at each λ propose subspaces.
_SAMPLES_PER_GROUP = 3  # A group counts if it has this many times the samples that determine it.
_SEEDS, _SEEDS_IF_CROWDED = 20, 100  # Neighbourhoods that propose subspaces.


@dataclass(frozen=True)
class Route:
    """What is asked for, and the samples and graph to find it on.

    Attributes
    ----------
    Z : ndarray of shape (N, n_axes)
    geometry : Geometry
        Of the same samples, with the far ones pulled in.
    family : Family
    graph : Graph
        The graph of the sum of norms.
    request : Request
    """

    Z: Array
    geometry: Geometry
    family: Family
    graph: Graph
    request: Request

    def plain(self) -> tuple[Array, FusedGroups, float]:
        """Return the memberships of the large fused groups at the best λ, their path, and λ."""
        Z, graphs = self.Z, [self.graph, *self._other_graphs()]
        paths = [path for graph in graphs for path in self._fuse(graph, _N_LAMS_UNREFINED)]
        choices = [
            (start, path, lam)
            for path in paths
            for lam, groups in zip(path.lams, path.groupings, strict=True)
            if len(start := self._largest(groups, self.request.n_clusters))
        ]
        if not choices:
            raise ValueError("No group fused that is large enough for a subspace. Raise lam.")
        fits = [expect(Z, maximise(Z, self.family, start)) for start, _, _ in choices]
        best = Criterion.calibrated(fits, self.family, self.request.n_clusters).best(fits)
        start, path, lam = choices[[fit is best for fit in fits].index(True)]
        return start, path, float(lam)

    def paths(self) -> list[FusedGroups]:
        """Solve the short paths that refinement starts from."""
        return self._fuse(self.graph, _N_LAMS)

    def refined(self, paths: list[FusedGroups], rng: np.random.RandomState) -> Fit:
        """Return the best mixture that the cuts and the fused groups lead to."""
        given, crowded = self.request.n_clusters, self.family.is_crowded
        search, cuts = Search(self.Z, self.family, given, self.request.n_jobs), self._cuts()
        search.try_starts(cuts.unseen(cuts.suggested()))
        count = given or search.best().count
        groupings = [groups for path in paths for groups in path.groupings]
        merged = [merged_by_cut(self.graph, groups, count) for groups in groupings]
        search.try_starts(cuts.unseen(merged) + cuts.into(count) + cuts.into(given or 1))
        if search.criterion.is_saturated:
            # Searching harder only finds the flaws in the model, so these starts alone compete.
            return search.best() if given else search.climb(cuts.into)

        proposers = [search.best().memberships]
        proposers += [self._largest(groups, _MAX_GROUPS) for groups in groupings]
        if self.request.is_automatic:
            n_seeds = _SEEDS_IF_CROWDED if crowded else _SEEDS
            proposers.append(neighbourhoods(self.Z, self.family, n_seeds, rng))
        return search.improve(np.vstack(proposers), cuts.into)

    def _other_graphs(self) -> list[Graph]:
        return self.geometry.other_graphs() if self.request.is_automatic else []

    def _cuts(self) -> Cuts:
        cuts = Cuts(self.request.n_clusters)
        for graph in [self.graph, *self._other_graphs()]:
            cuts.add(graph.to_sparse())
        if self.request.is_automatic:
            for rank, affinity in self.geometry.shape_affinities(self.request.n_clusters or 1):
                cuts.add(affinity, rank)
        return cuts

    def _fuse(self, graph: Graph, n_lams: int) -> list[FusedGroups]:
        return fuse(self.geometry, graph, self.request.lam, n_lams, self.request.n_jobs)

    def _largest(self, groups: Indices, count: int | None) -> Array:
        """Return the memberships of at most ``count`` groups that are large enough to fit."""
        enough = min(_SAMPLES_PER_GROUP * self.family.min_size, len(groups) // (count or 1))
        members = memberships_of(groups, enough)
        return np.asarray(members[np.argsort(-members.sum(axis=1), kind="stable")[:count]])


def closest_step(paths: list[FusedGroups], labels: Indices) -> tuple[FusedGroups, float]:
    """Return the path and the λ whose fused groups agree best with ``labels``."""
    steps = [(path, step) for path in paths for step in range(len(path.lams))]
    path, step = max(steps, key=lambda at: adjusted_rand_score(labels, at[0].groupings[at[1]]))
    return path, float(path.lams[step])

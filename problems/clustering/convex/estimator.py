"""Convex clustering, with its path as a hierarchy."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_scalar

from proxfuse import (
    Array,
    Engine,
    Graph,
    GraphLike,
    Indices,
    as_graph,
    fused_groups,
    knn_graph,
    solve,
)

from ...checks import check_lam
from ...parallel import accepts_dask, without_openmp
from ...pipeline.fusion import FusionPath
from ...pipeline.labels import largest_first
from ...pipeline.scaling import Scaling
from ...specs.convex_clustering import convex_clustering_problem
from ..validation import checked_samples
from .hierarchy import fusion_tree
from .tree_cuts import choose_cut, groups_after

_SAMPLES_PER_NEIGHBOUR = 10  # A denser graph on few samples would join every cluster to the rest.
_LEAST_NEIGHBOURS = 3


class ConvexClustering(ClusterMixin, BaseEstimator):
    """Give each sample a centre, and fuse the centres along a neighbour graph as λ grows.

    `convex_clustering_problem` is

        minimise ½Σ ‖θᵢ − xᵢ‖² + λ·Σ wₖₗ‖θₖ − θₗ‖₂.

    Its path is followed until one group is left, keeping fused groups fused, which makes a tree.
    Clusters need not be round, but one cannot lie inside another. Distances use the columns as they
    are, so standardise columns that are in different units.

    Parameters
    ----------
    n_clusters : int, optional
        By default, the number that lasts long as λ grows; one if none does. Stray samples that have
        not fused with a cluster at the cut take the label of the nearest sample that has.
    lam : float, optional
        In the units of X. The clusters are then exactly the groups of the solution at this λ, and
        the tree starts there. Give ``n_clusters`` or ``lam``, not both.
    n_neighbors : int, default 10
        Of the graph, and at most a tenth of the samples. An edge of length d has the weight
        1 / (1 + (d / median d)²).
    graph : Graph, networkx.Graph or sparse matrix, optional
        The weights w, in place of the neighbour graph.
    solver : Engine, optional

    Attributes
    ----------
    labels_ : ndarray of shape (N,)
        Numbered from the largest cluster.
    n_clusters_ : int
    cluster_centers_ : ndarray of shape (n_clusters_, D)
        The mean of each cluster.
    linkage_ : ndarray of shape (N − 1, 4)
        The tree, for ``scipy.cluster.hierarchy``. A height is the first λ tried at which the two
        groups had fused. Components of the graph meet last, as if through its lightest weight.
    lam_ : float
        The λ of the cut.
    path_ : FusionPath
        Number of groups, and the sum of squared distances to their means, against λ.
    samples_ : ndarray of shape (N, D)
        ``predict`` gives the label of the nearest of these.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> model = ConvexClustering().fit(make_moons(300, noise=0.05, random_state=0)[0])
    >>> model.n_clusters_, model.linkage_.shape
    (2, (299, 4))
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        lam: float | None = None,
        n_neighbors: int = 10,
        graph: GraphLike = None,
        solver: Engine | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.lam = lam
        self.n_neighbors = n_neighbors
        self.graph = graph
        self.solver = solver

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of ``X``. ``y`` is ignored."""
        self.samples_ = checked_samples(self, X, reset=True, ensure_min_samples=2, copy=True)
        self._check_parameters()
        scaling = Scaling.fit(self.samples_, per_column=False)
        Z, unit = scaling.apply(self.samples_), float(scaling.scale)
        count = min(self.n_neighbors, max(len(Z) // _SAMPLES_PER_NEIGHBOUR, _LEAST_NEIGHBOURS))
        graph = _neighbour_graph(Z, count) if self.graph is None else as_graph(self.graph, len(Z))

        if self.lam is None:
            tree, path = fusion_tree(Z, graph, self.solver)
            n_merges, min_size = choose_cut(tree, self.n_clusters, count)
            labels = _with_strays_joined(Z, groups_after(tree, n_merges), min_size)
            self.lam_ = unit * float(tree[n_merges - 1, 2]) if n_merges else 0.0
        else:
            problem = convex_clustering_problem(Z, graph, self.lam / unit)
            labels, self.lam_ = fused_groups(problem, solve(problem, self.solver)), self.lam
            tree, path = fusion_tree(Z, graph, self.solver, (self.lam / unit, labels))

        self.labels_ = largest_first(labels)
        self.n_clusters_ = int(self.labels_.max()) + 1
        sums = np.column_stack([np.bincount(self.labels_, column) for column in Z.T])
        self.cluster_centers_ = scaling.undo(sums / np.bincount(self.labels_)[:, None])
        self.linkage_ = tree * [1, 1, unit, 1]
        self.path_ = FusionPath(unit * path.lams, path.n_groups, unit * unit * path.residuals)
        return self

    @accepts_dask
    def predict(self, X: ArrayLike) -> Indices:
        """Return the label of the nearest training sample."""
        samples = checked_samples(self, X, reset=False)
        scaling = Scaling.fit(self.samples_, per_column=False)
        return np.asarray(
            self.labels_[_nearest(scaling.apply(self.samples_), scaling.apply(samples))]
        )

    def _check_parameters(self) -> None:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        if self.n_clusters is not None and self.lam is not None:
            raise ValueError("Give n_clusters or lam, not both: either one decides the cut.")
        check_lam(self.lam, allow_zero=True)
        if self.n_clusters is not None:
            check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
            distinct = len(np.unique(self.samples_, axis=0))
            if self.n_clusters > distinct:
                raise ValueError(
                    f"n_clusters={self.n_clusters}, but n_samples={len(self.samples_)} has only "
                    f"{distinct} distinct. Lower n_clusters."
                )


def _neighbour_graph(Z: Array, n_neighbors: int) -> Graph:
    graph = knn_graph(Z, n_neighbors)
    squares = np.zeros(graph.n_edges)
    for column in Z.T:  # One at a time, as the edges are several times as many as the samples.
        squares += np.subtract(*column[graph.edges.T]) ** 2
    typical = np.median(squares[squares > 0]) if squares.any() else 1.0
    return graph.with_weights(1 / (1 + squares / typical))


def _with_strays_joined(Z: Array, groups: Indices, min_size: int) -> Indices:
    strays = np.bincount(groups)[groups] < min_size
    if strays.any():
        groups[strays] = groups[~strays][_nearest(Z[~strays], Z[strays])]
    return groups


def _nearest(known: Array, queries: Array) -> Indices:
    search = NearestNeighbors(n_neighbors=1).fit(known)
    with without_openmp():
        return np.asarray(search.kneighbors(queries, return_distance=False)[:, 0])

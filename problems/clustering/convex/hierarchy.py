"""The path of convex clustering as a tree, followed by contracting the groups that have fused."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from proxfuse import (
    Array,
    Engine,
    Graph,
    Indices,
    LeastSquares,
    Problem,
    compiled,
    fused_groups,
    knn_graph,
    solve,
)

from ...pipeline.fusion import FusionPath
from ...specs.sum_of_norms import sum_of_norms

# Above so many groups: the factor that λ grows by, and the tolerance. The steps are fine only among
# the few groups that people look at.
_SCHEDULE = ((10_000, 4.0, 1e-2), (1000, 1.8, 1e-3), (0, 1.15, 1e-4))
_MARGIN = 1.001  # At the very λ where two groups meet, a solve cannot tell whether they have.
_LEAST_LAM = 1e-12  # For groups whose means coincide.
_BRIDGES = 2  # From each component of a disconnected graph to its nearest.


@dataclass(frozen=True)
class Groups:
    """Fused samples: the size, mean and one member of each group, and the graph between groups.

    Held together, they make the smaller problem ½Σ nᵢ‖θᵢ − x̄ᵢ‖² + λ·Σ wₖₗ‖θₖ − θₗ‖₂.
    """

    sizes: Array
    means: Array
    members: Indices
    graph: Graph

    def problem(self, lam: float) -> Problem:
        """Return the contracted problem."""
        roots = np.sqrt(self.sizes)
        scale = None if roots.max() == 1 else sparse.diags_array(roots)
        loss = LeastSquares(scale, roots[:, None] * self.means, weight=0.5)
        return Problem(self.means.shape, loss, [sum_of_norms(self.graph, lam, len(roots))])

    @cached_property
    def earliest(self) -> Array:
        """A λ below which each edge cannot fuse: a centre moves at most λ·degree / size."""
        first, second = self.graph.edges.T
        degrees = np.bincount(
            self.graph.edges.ravel(), self.graph.weights.repeat(2), len(self.sizes)
        )
        speeds = degrees / self.sizes
        gaps = np.linalg.norm(self.means[first] - self.means[second], axis=1)
        return np.asarray(gaps / (speeds[first] + speeds[second]))

    def fused_pairs(self, labels: Indices) -> Indices:
        """Return a member at each end of the edges within a label, soonest to fuse first."""
        fused = np.flatnonzero(np.equal(*labels[self.graph.edges.T]))
        order = np.argsort(self.earliest[fused], kind="stable")
        return np.asarray(self.members[self.graph.edges[fused[order]]])

    def contracted(self, labels: Indices) -> Self:
        """Merge the groups that share a label, adding up the weights between them."""
        pooling = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
        sizes, members = pooling @ self.sizes, np.empty(pooling.shape[0], np.intp)
        members[labels] = self.members
        means = pooling @ (self.sizes[:, None] * self.means) / sizes[:, None]
        graph = Graph.from_sparse(pooling @ self.graph.to_sparse() @ pooling.T)
        return type(self)(sizes, means, members, graph)


def fusion_tree(
    X: Array, graph: Graph, solver: Engine | None, first: tuple[float, Indices] | None = None
) -> tuple[Array, FusionPath]:
    """Return the SciPy linkage matrix whose heights are the λ at which groups fused, and the path.

    ``first`` is a λ to start from, with the labels of its groups. A group that has fused stays so,
    though the exact path may split it again.
    """
    graph = Graph(len(X), graph.edges[graph.weights > 0], graph.weights[graph.weights > 0])
    groups = Groups(np.ones(len(X)), X, np.arange(len(X)), graph)
    lightest = graph.weights.min() if graph.n_edges else 1.0
    tree, n_merges, steps, residual = np.empty((len(X) - 1, 4)), 0, [], 0.0
    parents, sizes = np.arange(2 * len(X) - 1), np.ones(2 * len(X) - 1)
    (lam, labels), centres = first or (0.0, graph.components(groups.earliest == 0)), X
    while True:
        if labels.max() + 1 < len(labels):
            n_merges = _merge(groups.fused_pairs(labels), lam, parents, sizes, tree, n_merges)
            parts, groups = groups, groups.contracted(labels)
            residual += parts.sizes @ np.square(parts.means - groups.means[labels]).sum(axis=1)
            centres = centres[np.unique(labels, return_index=True)[1]]
        steps.append((lam, len(groups.sizes), residual))
        if n_merges == len(tree):
            lams, counts, residuals = np.transpose(steps[1:] if steps[1:] and not first else steps)
            return tree, FusionPath(lams, counts.astype(np.intp), residuals)
        if not groups.graph.n_edges:
            groups = replace(groups, graph=knn_graph(groups.means, _BRIDGES).with_weights(lightest))
        _, step, tol = next(row for row in _SCHEDULE if len(groups.sizes) > row[0])
        # No solve is spent where nothing can fuse, or on the first few pairs of samples.
        soonest = (
            groups.earliest.min()
            if lam
            else step * np.quantile(groups.earliest, 0.5, method="lower")
        )
        lam = max(lam * step, soonest * _MARGIN, _LEAST_LAM)
        problem = groups.problem(lam)
        result = solve(problem, solver, tol=tol, x0=centres)
        centres, labels = result.x, fused_groups(problem, result)


@compiled
def _merge(
    pairs: Indices, lam: float, parents: Indices, sizes: Array, tree: Array, n_merges: int
) -> int:
    """Add a row to the tree for each pair of samples that are still apart, and count the rows."""
    for pair in range(len(pairs)):
        first, second = _root(parents, pairs[pair, 0]), _root(parents, pairs[pair, 1])
        if first != second:
            node = len(tree) + 1 + n_merges
            parents[first] = parents[second] = node
            sizes[node] = sizes[first] + sizes[second]
            tree[n_merges, 0], tree[n_merges, 1] = min(first, second), max(first, second)
            tree[n_merges, 2], tree[n_merges, 3] = lam, sizes[node]
            n_merges += 1
    return n_merges


@compiled
def _root(parents: Indices, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node

"""Connected components straight from an edge list, which solvers need at every check."""

import numpy as np

from ..arrays import Array, Indices, unsigned
from ..threads import compiled


def connected_components(n_nodes: int, edges: Indices, keep: Array | None = None) -> Indices:
    """Label the nodes 0, 1, ... by component, in order of first appearance."""
    kept = np.ones(len(edges), bool) if keep is None else np.asarray(keep, bool)
    if kept.shape != (len(edges),):
        raise ValueError(f"keep needs one entry for each of {len(edges)} edges, not {kept.shape}.")
    ends = unsigned(np.asarray(edges, np.int32))
    ends.flags.writeable = False  # One compiled version serves writable and frozen edges.
    labels = np.empty(n_nodes, np.intp)
    _union_find(ends, kept, np.arange(n_nodes, dtype=np.uint32), labels)
    return labels


@compiled
def _union_find(edges: Indices, keep: Array, parent: Indices, labels: Indices) -> None:
    for edge in range(len(edges)):
        if keep[edge]:
            # Rem's algorithm: climb from the larger parent, splicing it under the smaller.
            low, high = edges[edge, 0], edges[edge, 1]
            while parent[low] != parent[high]:
                if parent[low] > parent[high]:
                    low, high = high, low
                above = parent[high]
                parent[high] = parent[low]
                high = above
    count = 0
    for node in range(len(parent)):
        if parent[node] == node:
            labels[node] = count
            count += 1
        else:
            labels[node] = labels[parent[node]]

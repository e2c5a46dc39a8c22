"""Where to cut a linkage matrix.

A sample that lies between two clusters is pulled both ways, and stays alone until they meet. So
only groups of some size count as clusters.
"""

import numpy as np

from proxfuse import Array, Graph, Indices

# A number of clusters is evident if it lasts while λ grows by the first factor, and passable if by
# the second. Groups in one Gaussian or uniform cloud last for less.
_EVIDENT, _PASSABLE = 4.0, 2.0
_SETTLED_SHARE = 0.9  # Of the samples, which must be in clusters for their number to be timed.
_FAIR_SHARE = 0.25  # Of the mean size, which a cluster needs if it does not last.


def choose_cut(tree: Array, n_clusters: int | None, min_size: int) -> tuple[int, int]:
    """Return how many merges to make, and the least size of a group that is then a cluster.

    Without ``n_clusters``, take the most that are evident, or else the most lasting, or else one.
    """
    n_samples = len(tree) + 1
    # The tails of a large cloud hold larger clumps.
    min_size = max(
        min_size, int(min(n_samples**0.5 / 3, _FAIR_SHARE * n_samples / (n_clusters or 1)))
    )
    counts, shares = _large_groups(tree, min_size)
    heights = tree[:, 2]
    logs = np.log(np.where(heights > 0, heights, heights[heights > 0].min(initial=1)))
    timed = np.diff(logs) * (shares[1:-1] >= _SETTLED_SHARE)
    spans = np.exp(np.bincount(counts[1:-1], timed, minlength=(n_clusters or 1) + 1))
    spans[:2] = 1, _PASSABLE
    if n_clusters is None:
        evident = np.flatnonzero(spans >= _EVIDENT)
        n_clusters = int(evident[-1] if len(evident) else spans.argmax())
    fair = int(_FAIR_SHARE * n_samples / n_clusters)
    for size in (fair if spans[n_clusters] < _PASSABLE else min_size, min_size):
        counts, shares = _large_groups(tree, size)
        if len(cuts := np.flatnonzero((counts == n_clusters) & (shares > 0.5))):
            return int(cuts[-1]), size
    return n_samples - n_clusters, 1


def groups_after(tree: Array, n_merges: int) -> Indices:
    """Label the samples by their groups after the tree's first ``n_merges`` rows."""
    n_samples = len(tree) + 1
    children = tree[:n_merges, :2].astype(np.intp).ravel()
    edges = np.column_stack([children, n_samples + np.arange(2 * n_merges) // 2])
    return Graph(n_samples + n_merges, edges).components()[:n_samples]


def _large_groups(tree: Array, min_size: int) -> tuple[Indices, Array]:
    """Count the large groups, and their share of the samples, after 0, 1, 2, ... merges."""
    n_samples = len(tree) + 1
    sizes = np.concatenate([np.ones(n_samples), tree[:, 3]])
    children = tree[:, :2].astype(np.intp)

    def total(values: Array) -> Array:
        changes = values[n_samples:] - values[children].sum(axis=1)
        return np.cumsum(np.append(values[:n_samples].sum(), changes))

    large = (sizes >= min_size).astype(np.intp)
    return total(large), total(large * sizes) / n_samples

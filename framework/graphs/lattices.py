"""Regular graphs, for signals and images."""

import numpy as np

from .graph import Graph


def grid_graph(shape: tuple[int, ...]) -> Graph:
    """Join each cell of an array, in row-major order, to its next neighbour along every axis.

    Examples
    --------
    >>> grid_graph((2, 3))
    Graph(6 nodes, 7 edges)
    """
    cells = np.arange(np.prod(shape)).reshape(shape)
    edges = [
        np.column_stack([np.delete(cells, -1, axis).ravel(), np.delete(cells, 0, axis).ravel()])
        for axis in range(cells.ndim)
    ]
    return Graph(cells.size, np.concatenate(edges))


def chain_graph(n_nodes: int) -> Graph:
    """Join each node to the next.

    Examples
    --------
    >>> chain_graph(3).edges.tolist()
    [[0, 1], [1, 2]]
    """
    return grid_graph((n_nodes,))

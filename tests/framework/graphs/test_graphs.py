import tracemalloc

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

import proxfuse as pf

X = np.random.default_rng(0).normal(size=(50, 3))


def cosines(A, B):
    return np.abs(1 - cdist(A, B, "cosine"))


FORMULAS = [
    (pf.AngleKernel(), lambda A, B: np.exp(cosines(A, B) / 0.2)),
    (pf.AngleDistanceKernel(), lambda A, B: np.exp(-cdist(A, B) / 0.15 + cosines(A, B) / 0.15)),
    (pf.GaussianKernel(2.0), lambda A, B: np.exp(-cdist(A, B, "sqeuclidean") / 8)),
    (pf.CosineKernel(3), lambda A, B: cosines(A, B) ** 3),
]


def union_of_best(scores, count):
    scores = np.where(np.eye(len(scores), dtype=bool), -np.inf, scores)
    best = scores >= np.sort(scores, axis=1)[:, [-count]]
    return best | best.T


def weights(graph):
    return graph.to_sparse().toarray()


@pytest.mark.parametrize(("kernel", "formula"), FORMULAS)
def test_kernel_graphs_match_the_formula(kernel, formula):
    full = formula(X, X) * (1 - np.eye(50))
    threshold = np.quantile(full, 0.8) * 1.000001
    for given in (kernel, formula):
        np.testing.assert_allclose(weights(pf.kernel_graph(X, given)), full)
        heavy, near = pf.kernel_graph(X, given, threshold), pf.kernel_graph(X, given, n_neighbors=4)
        np.testing.assert_allclose(weights(heavy), full * (full >= threshold))
        np.testing.assert_allclose(weights(near), full * union_of_best(full, 4))


@pytest.mark.parametrize("n_features", [2, 30])
def test_neighbours_match_brute_force(n_features):
    points = np.random.default_rng(1).normal(size=(80, n_features))
    for metric, scores in [
        ("euclidean", -cdist(points, points)),
        ("angle", cosines(points, points)),
    ]:
        found = weights(pf.knn_graph(points, 5, metric=metric))
        np.testing.assert_array_equal(found, union_of_best(scores, 5))


def test_radius_graph_matches_brute_force():
    np.testing.assert_array_equal(weights(pf.radius_graph(X, 1)), (cdist(X, X) <= 1) - np.eye(50))


@pytest.mark.parametrize("metric", ["euclidean", "angle"])
def test_duplicates_and_the_origin_have_neighbours_too(metric):
    graph = pf.knn_graph(
        np.repeat([[0.0, 0.0], [1.0, 2.0]], 9, axis=0), 3, pf.AngleKernel(), metric
    )
    assert np.bincount(graph.edges.ravel(), minlength=18).min() >= 1
    assert pf.knn_graph(X[:3], 10, metric=metric).n_edges == 3
    assert pf.knn_graph(X[:1], 10, metric=metric).n_edges == 0


def test_a_neighbour_graph_needs_no_square_array():
    points = np.random.default_rng(2).normal(size=(6000, 20))
    tracemalloc.start()
    pf.knn_graph(points, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 * 8 / 3


def test_a_huge_complete_graph_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match="n_neighbors"):
        pf.kernel_graph(np.ones((200_000, 2)), pf.GaussianKernel())


def test_grids_match_networkx():
    expected = nx.to_numpy_array(nx.grid_2d_graph(3, 4))
    np.testing.assert_array_equal(weights(pf.grid_graph((3, 4))), expected)


def test_networkx_nodes_are_samples_whatever_their_order():
    given = nx.Graph([(2, 0, {"weight": 5.0}), (1, 2), (1, 1)])
    given.add_node(3)
    graph = pf.as_graph(given)
    expected = [[0, 0, 5, 0], [0, 0, 1, 0], [5, 1, 0, 0], [0, 0, 0, 0]]
    np.testing.assert_array_equal(weights(graph), expected)
    np.testing.assert_array_equal(nx.to_numpy_array(graph.to_networkx(), range(4)), expected)
    np.testing.assert_array_equal(weights(pf.as_graph(sp.coo_matrix(expected))), expected)


@pytest.mark.parametrize("seed", range(20))
def test_components_match_scipy(seed):
    rng = np.random.default_rng(seed)
    edges = np.array([rng.choice(60, 2, replace=False) for _ in range(80)])
    keep = rng.random(80) < rng.random()
    expected = connected_components(pf.Graph(60, edges[keep]).to_sparse())[1]
    np.testing.assert_array_equal(pf.Graph(60, edges).components(keep), expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pf.Graph(3, [(0, 3)]), "nodes are 0 to 2"),
        (lambda: pf.Graph(3, [(0, 1)], [-1.0]), "negative"),
        (lambda: pf.Graph(3, [(0, 1)], [np.nan]), "NaN"),
        (lambda: pf.Graph(3, [(0, 1)], [1, 2]), "as many weights"),
        (lambda: pf.as_graph(nx.path_graph("abc")), "sample numbers"),
        (lambda: pf.as_graph(nx.path_graph([1, 2, 3])), "sample numbers"),
        (lambda: pf.as_graph(nx.DiGraph([(0, 1)])), "directed"),
        (lambda: pf.as_graph(sp.eye(3, k=1)), "symmetric"),
        (lambda: pf.knn_graph(X, 0), "positive integer"),
        (lambda: pf.knn_graph(X * np.inf, 3), "infinite"),
        (lambda: pf.kernel_graph(X, lambda A, B: A @ B.T), "negative"),
        (lambda: pf.kernel_graph(X, lambda A, B: np.ones(len(A))), "matrix"),
        (lambda: pf.GaussianKernel(0), "positive"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()

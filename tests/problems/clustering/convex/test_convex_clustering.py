"""ConvexClustering against Clarabel, closed forms and planted clusters."""

import cvxpy as cp
import numpy as np
import pytest
from oracle import sum_of_norms
from scipy.cluster import hierarchy
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from proxfuse import Graph, chain_graph, knn_graph
from proxfuse.problems import (
    ConvexClustering,
    clustering_error,
)

CORNERS = [[0, 0], [8, 0], [0, 8], [9, 9]]


def test_convex_clustering_at_one_lam_has_the_groups_of_clarabel():
    X = make_blobs(40, centers=CORNERS, random_state=0)[0]
    graph, theta = knn_graph(X, 12), cp.Variable(X.shape)
    objective = 0.5 * cp.sum_squares(theta - X) + sum_of_norms(theta, graph, 0.4)
    cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    expected = hierarchy.fclusterdata(theta.value, 1e-4, "distance")
    model = ConvexClustering(lam=0.4, graph=graph).fit(X)
    assert 1 < model.n_clusters_ < 20
    assert adjusted_rand_score(expected, model.labels_) == 1
    assert adjusted_rand_score(expected, hierarchy.fcluster(model.linkage_, 0.41, "distance")) == 1


def test_the_heights_on_a_chain_are_the_closed_form():
    # Neighbours 0 and 1 meet at λ = 1; their mean then moves at λ / 2 towards 10, which moves at λ.
    model = ConvexClustering(graph=chain_graph(3)).fit([[0.0], [1.0], [10.0]])
    exact = np.array([1, 9.5 / 1.5])
    assert np.all((exact <= model.linkage_[:, 2]) & (model.linkage_[:, 2] <= 1.16 * exact))
    assert model.path_.residuals[-1] == pytest.approx(3 * np.var([0, 1, 10]))


@pytest.mark.parametrize(
    ("X", "labels"),
    [
        make_moons(1500, noise=0.08, random_state=0),
        make_blobs(200, centers=CORNERS, random_state=0),
        make_blobs([280, 20], centers=CORNERS[:2], random_state=0),
        make_blobs(400, centers=1, random_state=0),
    ],
    ids=["moons", "blobs", "unequal", "one"],
)
def test_convex_clustering_finds_the_count_and_a_valid_tree(X, labels):
    model = ConvexClustering().fit(X)
    assert model.n_clusters_ == labels.max() + 1
    assert clustering_error(labels, model.labels_) < 0.01
    assert hierarchy.is_valid_linkage(model.linkage_)
    assert hierarchy.is_monotonic(model.linkage_)
    assert hierarchy.to_tree(model.linkage_).get_count() == len(X)
    np.testing.assert_array_equal(model.predict(X + 1e-9), model.labels_)
    np.testing.assert_allclose(model.cluster_centers_[0], X[model.labels_ == 0].mean(axis=0))


@pytest.mark.parametrize("n_clusters", [1, 2, 7, 29, 30])
def test_convex_clustering_gives_any_count_even_without_edges(n_clusters):
    X = np.random.default_rng(0).normal(size=(30, 3))
    assert ConvexClustering(n_clusters, graph=Graph(30, [])).fit(X).n_clusters_ == n_clusters

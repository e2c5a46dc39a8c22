"""The estimators besides SubspaceClustering find what was planted."""

import cvxpy as cp
import numpy as np
import pytest
from oracle import sum_of_norms
from scipy.cluster import hierarchy
from scipy.spatial import KDTree
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from proxfuse import Graph, chain_graph, knn_graph, solve
from proxfuse.problems import (
    GPCA,
    ConvexClustering,
    LowRankRepresentation,
    RobustPCA,
    SparseSubspaceClustering,
    SurfaceClustering,
    clustering_error,
    datasets,
    sparse_representation_problem,
    subspace_error,
)
from proxfuse.problems.clustering import self_expression

REPRESENTATIONS = [SparseSubspaceClustering, LowRankRepresentation]
CORNERS = [[0, 0], [8, 0], [0, 8], [9, 9]]


@pytest.mark.parametrize("method", REPRESENTATIONS)
@pytest.mark.parametrize("max_samples", [120, 1000])
def test_representations_find_mixed_dimensions(method, max_samples):
    data = datasets.make_mixed_subspaces(n_per_subspace=60, random_state=1)
    model = method(4, max_samples=max_samples).fit(data.X)
    assert clustering_error(data.labels, model.labels_) < 0.03
    assert clustering_error(data.labels, model.predict(data.X)) < 0.03
    assert sorted(model.dims_) == [1, 2, 3, 5]


def test_sparse_clustering_withstands_gross_errors():
    data = datasets.make_corrupted_subspaces(90, 60, 3, 3, corrupted=0.05)
    assert clustering_error(data.labels, SparseSubspaceClustering(3).fit_predict(data.X)) < 0.04


@pytest.mark.parametrize("affine", [False, True])
def test_the_sparse_spec_is_the_papers_program(affine):
    X = np.random.default_rng(0).standard_t(2, size=(9, 4))
    C, E = cp.Variable((9, 9)), cp.Variable((4, 9))
    cost = cp.sum_squares(X.T - X.T @ C - E) / 2 + 0.1 * cp.sum(cp.abs(C)) + 0.2 * cp.sum(cp.abs(E))
    constraints = [cp.diag(C) == 0] + [cp.sum(C, axis=0) == 1] * affine
    best = cp.Problem(cp.Minimize(cost), constraints).solve(cp.CLARABEL)
    result = solve(sparse_representation_problem(X, 0.1, error_lam=0.2, affine=affine))
    assert result.objective == pytest.approx(best, rel=2e-5)


@pytest.mark.parametrize("method", [*REPRESENTATIONS, GPCA])
def test_affine_subspaces_far_from_the_origin(method):
    data = datasets.make_corrupted_subspaces(60, 12, 2, 2, corrupted=0, affine=True)
    model = method(2, affine=True).fit(data.X + 1e6)
    assert clustering_error(data.labels, model.labels_) == 0
    assert subspace_error(data.bases, model.bases_) < 1e-6


@pytest.mark.parametrize("name", ["sparse_representation", "low_rank_representation"])
def test_independent_subspaces_do_not_represent_each_other(name):
    data = datasets.make_mixed_subspaces((2, 3), n_per_subspace=30, noise=0)
    represent = getattr(self_expression, name)
    weights = np.abs(represent(data.X))
    assert weights[data.labels[:, None] != data.labels].sum() < 0.01 * weights.sum()
    with pytest.raises(ValueError, match="N × N"):
        represent(np.ones((200_000, 2)))


@pytest.mark.parametrize("seed", range(3))
def test_gpca_is_exact_on_planes_without_noise(seed):
    data = datasets.make_planes(3, 40, noise=0, outliers=0, random_state=seed)
    model = GPCA(3, affine=True).fit(data.X)
    assert clustering_error(data.labels, model.labels_) == 0
    assert model.dims_.tolist() == [2, 2, 2]


@pytest.mark.parametrize("max_samples", [70, 5000])
def test_robust_pca_recovers_both_parts_and_the_gaps(max_samples):
    data = datasets.make_corrupted_subspaces(100, 80, 1, 3, missing=0.05)
    model, seen = RobustPCA(max_samples=max_samples).fit(data.X), ~np.isnan(data.X)
    assert model.n_components_ == 3
    np.testing.assert_allclose(model.low_rank_, data.clean, atol=1e-3)
    np.testing.assert_allclose(model.errors_, seen * data.errors, atol=1e-3)
    assert np.mean((model.errors_ != 0) != (seen * data.errors != 0)) < 0.002


def test_robust_pca_cleans_new_noisy_samples_with_an_offset():
    data = datasets.make_corrupted_subspaces(250, 40, 1, 3, noise=0.01, affine=True)
    model = RobustPCA(affine=True).fit(data.X[:200] + 1e6)
    assert model.n_components_ == 3
    assert model.noise_ == pytest.approx(0.01, rel=0.25)
    cleaned = model.inverse_transform(model.transform(data.X[200:] + 1e6)) - 1e6
    assert np.abs(cleaned - data.clean[200:]).max() < 0.04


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


def excess_error(data, labels):
    nearest = np.argmin([KDTree(curve).query(data.X)[0] for curve in data.curves], axis=0)
    truth, inliers = data.labels[data.labels >= 0], data.labels >= 0
    return clustering_error(truth, labels[inliers]) - clustering_error(truth, nearest[inliers])


def test_crossing_circles_among_outliers():
    data = datasets.make_crossing_circles(outliers=0.2, random_state=20)
    model = SurfaceClustering(kind="sphere").fit(100 + 7 * data.X)
    assert model.n_clusters_ == 3
    assert excess_error(data, model.labels_) < 0.03
    assert np.mean(model.labels_[data.labels < 0] < 0) > 0.7
    for curve in data.curves:
        reaches = np.linalg.norm(100 + 7 * curve - model.centres_[:, None], axis=2)
        assert np.abs(reaches - model.radii_[:, None]).max(axis=1).min() < 7 * 0.02


def test_the_first_of_many_circles_may_share_their_samples_with_the_outliers():
    data = datasets.make_crossing_circles(5, outliers=0.2, random_state=1017)
    assert SurfaceClustering(kind="sphere").fit(data.X).n_clusters_ == 5


@pytest.mark.parametrize("noise", [0, 0.02])
def test_crossing_conics_and_their_equations(noise):
    data = datasets.make_crossing_conics(noise=noise, random_state=20)
    model = SurfaceClustering().fit(5 + 3 * data.X)
    assert model.n_clusters_ == 3
    assert excess_error(data, model.labels_) < 0.03
    points = np.column_stack([5 + 3 * data.X, np.ones(len(data.X))])
    slopes = 2 * np.linalg.norm((points @ model.quadrics_)[..., :2], axis=2)
    values = np.einsum("ni,kij,nj->kn", points, model.quadrics_, points)
    np.testing.assert_allclose(np.abs(values / slopes).T, model.transform(points[:, :2]), atol=1e-9)


def test_spheres_in_space_with_unequal_noise_and_one_wild_sample():
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(900, 3))
    X = directions / np.linalg.norm(directions, axis=1)[:, None] + rng.normal(0, 0.01, (900, 3))
    X[::2] = 2 * X[::2] + [1.5, 0, 0]
    X[0] = 1e9
    model = SurfaceClustering(kind="sphere").fit(X)
    np.testing.assert_allclose(sorted(model.radii_), [1, 2], atol=0.01)
    assert model.labels_[0] == -1

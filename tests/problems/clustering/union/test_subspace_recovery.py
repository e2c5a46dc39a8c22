"""SubspaceClustering against planted truth."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.datasets import load_digits

from proxfuse.problems import KSubspaces, SubspaceClustering, clustering_error, datasets
from proxfuse.problems.clustering.subspaces import subspace_distances


def error_of_true_subspaces(data):
    inliers = data.labels >= 0
    nearest = subspace_distances(data.X[inliers], data.bases, data.offsets).argmin(axis=1)
    return clustering_error(data.labels[inliers], nearest)


def with_outliers(X, count, scale):
    return np.vstack([X, np.random.default_rng(99).normal(scale=scale, size=(count, X.shape[1]))])


@pytest.mark.parametrize(
    ("make", "affine"), [(datasets.make_crossing_lines, False), (datasets.make_affine_lines, True)]
)
def test_the_papers_noisy_lines(make, affine):
    data = make()
    model = SubspaceClustering(affine=affine).fit(data.X)
    assert model.n_clusters_ == len(data.bases)
    assert clustering_error(data.labels, model.labels_) < error_of_true_subspaces(data) + 0.03
    assert model.labels_.min() == 0
    assert np.array_equal(model.predict(data.X), model.labels_)


def test_ten_lines():
    data = datasets.make_random_lines(n_features=40, n_per_line=20)
    model = SubspaceClustering().fit(data.X)
    assert model.dims_.tolist() == [1] * 10
    assert clustering_error(data.labels, model.labels_) == 0


def test_planes_among_outliers():
    data = datasets.make_planes(4, 100)
    model, inliers = SubspaceClustering(affine=True).fit(data.X), data.labels >= 0
    assert model.dims_.tolist() == [2] * 4
    error = clustering_error(data.labels[inliers], model.labels_[inliers])
    assert error < error_of_true_subspaces(data) + 0.03
    assert np.mean(model.labels_[~inliers] == -1) > 0.8
    np.testing.assert_allclose(model.noise_, 0.01, rtol=0.3)


@pytest.mark.parametrize(("count", "scale"), [(120, 0.4), (4, 1e6)])
def test_mixed_dimensions_are_not_bent_by_outliers(count, scale):
    data = datasets.make_mixed_subspaces()
    model = SubspaceClustering().fit(with_outliers(data.X, count, scale))
    assert np.flatnonzero(model.labels_ == -1).tolist() == list(range(400, 400 + count))
    found = sorted(model.bases_, key=lambda basis: basis.shape[1])
    assert [basis.shape for basis in found] == [basis.shape for basis in data.bases]
    assert max(subspace_angles(*pair).max() for pair in zip(found, data.bases, strict=True)) < 0.03


def test_outliers_with_more_energy_than_the_weak_directions():
    data = datasets.make_mixed_subspaces((3, 3), 60, noise=1e-4)
    labels = SubspaceClustering().fit_predict(with_outliers(data.X, 20, 0.3))
    assert clustering_error(np.append(data.labels, [-1] * 20), labels) == 0


@pytest.mark.parametrize(
    ("dims", "n_features", "noise"),
    [((2, 2, 2), 3, 0), ((1, 1, 2, 2), 3, 0.01), ((4, 4, 4), 5, 0.01), ((3, 5), 40, 0.01)],
)
def test_counts_and_dimensions(dims, n_features, noise):
    data = datasets.make_mixed_subspaces(dims, n_features, noise=noise)
    model = SubspaceClustering().fit(data.X)
    assert sorted(model.dims_) == list(dims)
    assert clustering_error(data.labels, model.labels_) <= error_of_true_subspaces(data) + 0.02


@pytest.mark.parametrize("noise", [0, 0.01])
def test_one_evenly_filled_plane_is_not_cut_up(noise):
    data = datasets.make_planes(1, 900, noise=noise, outliers=0)
    model = SubspaceClustering(affine=True).fit(data.X)
    assert model.dims_.tolist() == [2]
    assert not model.labels_.any()


def test_two_stretches_of_one_line_are_one_cluster():
    X = datasets.make_single_line(200, noise=0.01).X
    X[:100, 0] += 5
    assert SubspaceClustering(affine=True).fit(X).n_clusters_ == 1


def test_coloured_noise_adds_no_dimensions():
    data = datasets.make_mixed_subspaces()
    assert sorted(SubspaceClustering().fit(data.X * np.geomspace(1, 30, 20)).dims_) == [1, 2, 3, 5]


def test_images():
    X, digits = load_digits(return_X_y=True)
    assert clustering_error(digits, SubspaceClustering(10).fit_predict(X)) < 0.12


def test_the_plain_procedure_on_example_2():
    draws = [datasets.make_crossing_lines(random_state=seed) for seed in range(2)]
    model = SubspaceClustering(refine=False)
    assert np.mean([clustering_error(d.labels, model.fit_predict(d.X)) for d in draws]) < 0.25


@pytest.mark.parametrize("affine", [False, True])
def test_k_subspaces(affine):
    data = datasets.make_mixed_subspaces((2, 2, 2), 4, noise=1e-3)
    X = data.X + affine * data.labels[:, None]
    model = KSubspaces(3, 2, affine).fit(X)
    assert clustering_error(data.labels, model.labels_) < 0.01
    assert model.inertia_ == pytest.approx(np.sum((X - model.project(X)) ** 2))

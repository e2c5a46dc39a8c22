"""Scans and unions whose structures are many, small, close, rounded or unequally noisy."""

import numpy as np
import pytest

from proxfuse.problems import SubspaceClustering, clustering_error, datasets

X_AXIS, Y_AXIS, Z_AXIS = np.eye(3)


def scan(faces, noise):
    """Each face is a count, a corner and two sides."""
    rng = np.random.default_rng(0)
    X = np.vstack([corner + rng.random((n, 2)) @ np.array(sides) for n, corner, *sides in faces])
    return rng.normal(X, noise), np.repeat(range(len(faces)), [face[0] for face in faces])


def assert_found(X, labels, error, **settings):
    model = SubspaceClustering(**settings).fit(X)
    assert model.n_clusters_ == labels.max() + 1
    assert clustering_error(labels, model.labels_) <= error
    return model


def test_rounding_makes_no_layers():
    X, labels = scan([(450, 0, 2 * X_AXIS, 2 * Y_AXIS), (450, 0, 2 * X_AXIS, Z_AXIS)], 0.009)
    assert_found(np.round(X / 0.02) * 0.02, labels, 0.02, affine=True)


def test_planes_that_are_closer_than_a_samples_neighbours():
    faces = [(200, 0.03 * level * Z_AXIS, X_AXIS, Y_AXIS) for level in range(4)]
    assert_found(*scan(faces, 0.002), 0, affine=True)


def test_a_subspace_too_small_for_the_first_sample():
    data = datasets.make_mixed_subspaces((2, 2), 6, 6000, noise=0.01)
    kept = (data.labels == 0) | (np.cumsum(data.labels) <= 18)
    assert_found(data.X[kept], data.labels[kept], 0.001)


def test_the_count_has_no_ceiling():
    data = datasets.make_random_lines(60, 10, 12, noise=0.005)
    assert_found(data.X, data.labels, 0)


def test_many_lines_in_many_dimensions_are_neither_images_nor_planes():
    data = datasets.make_random_lines(55, 30, 12, noise=0.005)
    assert set(assert_found(data.X, data.labels, 0).dims_) == {1}


@pytest.mark.parametrize(("count", "seed"), [(3, 10), (4, 0)])
def test_a_cloud_of_outliers_is_no_subspace(count, seed):
    X = datasets.make_planes(count, random_state=seed).X
    assert SubspaceClustering(affine=True).fit(X).dims_.tolist() == [2] * count


def test_among_many_outliers_a_plane_ends_with_its_samples_but_goes_on_beyond_the_cloud():
    X, _ = scan([(300, 0, 0.2 * X_AXIS, 0.2 * Y_AXIS)], 0.001)
    cloud = np.random.default_rng(1).uniform(-1, 1, (200, 3))
    model = SubspaceClustering(affine=True).fit(np.vstack([X, cloud]))
    assert model.predict([[0.1, 0.1, 0], [-0.9, 0.9, 0], [50, 50, 0]]).tolist() == [0, -1, 0]


def test_exact_levels_are_planes_but_may_be_a_rating():
    X, labels = scan([(100, level * Z_AXIS, X_AXIS, Y_AXIS) for level in (0, 0.3, 0.6)], 0)
    with pytest.warns(UserWarning, match="independent columns"):
        assert_found(X, labels, 0, affine=True)
    assert_found(X, labels, 0, affine=True, n_clusters=3, dim=2)


def test_each_subspace_has_its_own_noise():
    data = datasets.make_mixed_subspaces((2, 2, 2), 10, noise=0)
    noise = np.array([1e-4, 1e-4, 0.05])
    X = np.random.default_rng(0).normal(data.X, noise[data.labels, None])
    np.testing.assert_allclose(np.sort(assert_found(X, data.labels, 0).noise_), noise, rtol=0.1)


@pytest.mark.parametrize(("width", "dim"), [(0.01, 1), (1, 2)])
def test_a_constant_column_adds_no_dimension(width, dim):
    X = np.random.default_rng(0).normal(size=(100, 3)) @ [[1, 2, 0], [0, width, 0], [0, 0, 0]]
    assert SubspaceClustering(affine=True).fit(X + 7).dims_.tolist() == [dim]

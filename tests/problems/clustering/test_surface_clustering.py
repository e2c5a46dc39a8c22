"""SurfaceClustering finds the curves that were planted."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from proxfuse.problems import (
    SurfaceClustering,
    clustering_error,
    datasets,
)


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


@pytest.mark.parametrize("seed", range(3))
def test_conics_among_outliers_are_not_swapped_at_their_crossings(seed):
    data = datasets.make_crossing_conics(outliers=0.2, random_state=seed)
    assert excess_error(data, SurfaceClustering().fit_predict(data.X)) < 0.04


def test_spheres_in_space_with_unequal_noise_and_one_wild_sample():
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(900, 3))
    X = directions / np.linalg.norm(directions, axis=1)[:, None] + rng.normal(0, 0.01, (900, 3))
    X[::2] = 2 * X[::2] + [1.5, 0, 0]
    X[0] = 1e9
    model = SurfaceClustering(kind="sphere").fit(X)
    np.testing.assert_allclose(sorted(model.radii_), [1, 2], atol=0.01)
    assert model.labels_[0] == -1


def test_circles_with_heavy_tails_get_no_layers():
    data = datasets.make_crossing_circles(2, 200, noise=0)
    X = data.X + 0.01 * np.random.default_rng(0).standard_t(4, data.X.shape)
    assert SurfaceClustering(kind="sphere").fit(X).n_clusters_ == 2

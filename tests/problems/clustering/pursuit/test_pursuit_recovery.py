"""SubspacePursuit against planted truth."""

import numpy as np
import pytest
from scipy.linalg import block_diag

from proxfuse.problems import SubspacePursuit, clustering_error
from proxfuse.problems.clustering.distances import projection_distance, subspace_error
from proxfuse.problems.clustering.pursuit.search import Search, _without_idle_axis
from proxfuse.problems.clustering.pursuit.subspace import NoisySubspace
from proxfuse.problems.clustering.pursuit.union import Union
from proxfuse.problems.datasets import make_corrupted_subspaces


def assert_recovered(model, data):
    assert subspace_error(data.bases, model.bases_) < 1e-9
    assert clustering_error(data.labels, model.labels_) == 0
    np.testing.assert_allclose(model.clean_, data.clean, atol=1e-5)


# On seeds 7 to 43, reweighting alone fits one column of a cluster through the wrong entries.
@pytest.mark.parametrize("seed", [0, 7, 17, 43])
@pytest.mark.parametrize("n_clusters", [2, 3])
def test_the_papers_small_case(n_clusters, seed):
    data = make_corrupted_subspaces(24, 12, n_clusters, 2, corrupted=3, random_state=seed)
    model = SubspacePursuit(n_clusters, 2).fit(data.X)
    assert_recovered(model, data)
    np.testing.assert_array_equal(model.errors_ != 0, data.errors != 0)


@pytest.mark.parametrize(("n_clusters", "share"), [(1, 0.2), (5, 0.2), (10, 0.1)])
def test_heavy_corruption(n_clusters, share):
    data = make_corrupted_subspaces(400, 50, n_clusters, 4, corrupted=share)
    assert_recovered(SubspacePursuit(n_clusters, 4).fit(data.X), data)


@pytest.mark.parametrize("affine", [False, True])
def test_mixed_dimensions_with_gaps(affine):
    dims = [3, 1, 5, 2]
    data = make_corrupted_subspaces(300, 40, 4, dims, missing=0.2, affine=affine)
    model = SubspacePursuit(4, dims, affine=affine).fit(data.X)
    assert_recovered(model, data)
    assert [basis.shape[1] for basis in model.bases_] == dims
    assert not model.errors_[np.isnan(data.X)].any()
    for basis, offset, truth in zip(model.bases_, model.offsets_, data.offsets, strict=True):
        np.testing.assert_allclose(basis @ basis.T @ (offset - truth), offset - truth, atol=1e-6)


@pytest.mark.parametrize(("n_features", "dim"), [(2, 1), (3, 2), (6, 4)])
def test_subspaces_that_intersect(n_features, dim):
    data = make_corrupted_subspaces(300, n_features, 3, dim, corrupted=0)
    assert_recovered(SubspacePursuit(3, dim).fit(data.X), data)


@pytest.mark.parametrize("noise", [0.0, 1e-3])
@pytest.mark.parametrize("seed", [1])
def test_subspaces_on_disjoint_columns(seed, noise):
    """A sample of one subspace is then also a sparse error on the origin of every other."""
    parts = [make_corrupted_subspaces(60, 15, 1, 2, random_state=4 * seed + j) for j in range(4)]
    clean = block_diag(*(part.clean for part in parts))
    rest = make_corrupted_subspaces(*clean.shape, corrupted=0.03, noise=noise, random_state=seed)
    model = SubspacePursuit(4, 2).fit(clean + rest.X - rest.clean)
    assert clustering_error(np.arange(240) // 60, model.labels_) == 0
    np.testing.assert_allclose(model.clean_, clean, atol=1e-5 + 10 * noise)


@pytest.mark.parametrize("share", [0.0, 0.1])
def test_errors_stay_sparse_under_dense_noise(share):
    noise = 0.02
    data = make_corrupted_subspaces(600, 30, 3, 3, corrupted=share, noise=noise)
    model = SubspacePursuit(3, 3).fit(data.X)
    assert np.mean(model.errors_[data.errors == 0] != 0) < 1e-3
    assert model.errors_[np.abs(data.errors) > 10 * noise].all()
    np.testing.assert_allclose(model.noise_, noise, rtol=0.1)
    np.testing.assert_allclose(model.clean_ + model.errors_, data.X, atol=1e-14)
    # Nearly as good as PCA that is told the labels and the errors.
    groups = [(data.X - data.errors)[data.labels == label] for label in range(3)]
    oracle = [np.linalg.svd(group, full_matrices=False)[2][:3].T for group in groups]
    assert subspace_error(data.bases, model.bases_) < 1.8 * subspace_error(data.bases, oracle)
    assert np.std(model.project(data.X) - data.clean) < noise / 2


@pytest.mark.parametrize("n_clusters", [1, 3])
def test_spare_dimensions_do_not_absorb_errors(n_clusters):
    data = make_corrupted_subspaces(300, 50, n_clusters, 3, corrupted=0.1)
    model = SubspacePursuit(n_clusters, 5).fit(data.X)
    np.testing.assert_allclose(model.errors_, data.errors, atol=1e-5)
    np.testing.assert_allclose(model.bases_[0].T @ model.bases_[0], np.eye(5), atol=1e-12)


def test_real_axes_are_not_idle_when_most_rows_are_faint():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(200, 4)) * np.exp(2 * rng.normal(size=(200, 1)))
    subspace = NoisySubspace(np.eye(4, 30), np.zeros(30), 0.01, np.zeros(30), affine=False)
    assert _without_idle_axis(subspace, a / a.std()) is None


def test_new_samples_are_labelled_and_cleaned():
    data = make_corrupted_subspaces(500, 40, 3, 3, corrupted=0.1, missing=0.1)
    model = SubspacePursuit(3, 3).fit(data.X[:200])
    assert clustering_error(data.labels, model.predict(data.X)) == 0
    np.testing.assert_array_equal(model.predict(data.X[:200]), model.labels_)
    for size in (1.0, 1e3):
        np.testing.assert_allclose(model.clean(size * data.X), size * data.clean, atol=size * 1e-5)
    distances = [np.linalg.norm(data.clean - data.clean @ B @ B.T, axis=1) for B in model.bases_]
    np.testing.assert_allclose(model.transform(data.X), np.transpose(distances), atol=1e-4)


def test_rows_that_are_outliers_as_a_whole():
    data = make_corrupted_subspaces(300, 30, 2, 3)
    outliers = np.random.default_rng(0).normal(scale=0.3, size=(60, 30))
    model = SubspacePursuit(2, 3).fit(np.vstack([data.X, outliers]))
    assert subspace_error(data.bases, model.bases_) < 1e-9
    assert model.transform(outliers).min() > 0.5
    assert (model.labels_[300:] == -1).all()
    assert clustering_error(data.labels, model.labels_[:300]) == 0
    outliers[:, 0] = np.nan
    np.testing.assert_array_equal(model.clean(outliers), outliers)
    assert model.set_params(outliers=False).predict(outliers).min() == 0
    np.testing.assert_allclose(model.clean(outliers), model.project(outliers), atol=1e-5)


@pytest.mark.parametrize(("planted", "asked", "noise"), [(3, 2, 0.0), (4, 3, 0.01), (3, 1, 0.003)])
def test_subspaces_that_were_not_asked_for_are_left_alone(planted, asked, noise):
    data = make_corrupted_subspaces(80 * planted, 30, planted, 3, noise=noise, random_state=1)
    model = SubspacePursuit(asked, 3).fit(data.X)
    shares = np.sort([np.mean(model.labels_[data.labels == j] < 0) for j in range(planted)])
    np.testing.assert_allclose(shares, np.arange(planted) >= asked, atol=0.08)
    assert not model.errors_[model.labels_ < 0].any()
    assert np.mean(model.errors_[data.errors == 0] != 0) < 0.005


@pytest.mark.parametrize("coarse", [slice(None), slice(0, 3)], ids=["all", "three columns"])
def test_rounding_is_not_an_error(coarse):
    """The constant columns fit exactly, which must not make the subspace thinner than a step."""
    X = np.pad(make_corrupted_subspaces(300, 8, 1, 2, corrupted=0).X, [(0, 0), (0, 12)])
    X[:, coarse] = X[:, coarse].round(1)
    model = SubspacePursuit(1, 2).fit(X)
    assert model.labels_.min() == 0
    assert np.mean(model.errors_ != 0) < 0.005
    assert model.noise_[0, :3].min() > 0.99 * 0.1 / 12**0.5


def test_the_noise_of_planes_in_space():
    data = make_corrupted_subspaces(900, 3, 2, 2, noise=0.01, corrupted=0)
    model = SubspacePursuit(2, 2).fit(data.X)
    np.testing.assert_allclose(model.noise_, 0.01, rtol=0.2)
    assert np.mean(model.labels_ < 0) < 0.005


@pytest.mark.parametrize("fill", [-9999.0, 1e37, 1e300])
def test_errors_of_any_size(fill):
    data = make_corrupted_subspaces(200, 30, 2, 3)
    assert_recovered(SubspacePursuit(2, 3).fit(np.where(data.errors, fill, data.X)), data)


def test_columns_in_different_units():
    data = make_corrupted_subspaces(300, 20, 2, 2, noise=0.005)
    units = np.geomspace(1e-4, 1e4, 20)
    model = SubspacePursuit(2, 2).fit(data.X * units)
    assert subspace_error(data.bases, [basis / units[:, None] for basis in model.bases_]) < 1e-3
    assert np.mean((model.errors_ != 0) != (data.errors != 0)) < 0.01


def test_a_column_of_pure_noise_is_not_taken_for_another_unit():
    X = np.random.default_rng(0).normal(size=(300, 8)) * ([1.0] * 2 + [1e-3] * 6)
    model = SubspacePursuit(1, 2).fit(X)
    assert projection_distance(model.bases_[0], np.eye(8, 2)) < 1e-6
    assert np.mean(model.errors_ != 0) < 0.01


def test_a_cluster_too_rare_for_the_sample_is_found():
    data = make_corrupted_subspaces(30_000, 20, 3, 2, corrupted=0.02)
    keep = (data.labels != 2) | (np.arange(30_000) < 90)
    assert subspace_error(data.bases, SubspacePursuit(3, 2).fit(data.X[keep]).bases_) < 1e-9


def test_an_empty_subspace_is_reseeded():
    data = make_corrupted_subspaces(200, 20, 3, 2)
    blank = NoisySubspace(np.zeros((2, 20)), np.zeros(20), 0.0, np.zeros(20), affine=False)
    known = [blank.through(data.clean[data.labels == j]) for j in (0, 1, 1)]
    stuck = Union.assign(data.X, known)
    assert 2 not in stuck.labels
    freed = Search(data.X, known).reseed(stuck, np.random.default_rng(0))
    assert subspace_error(data.bases, [subspace.axes.T for subspace in freed.subspaces]) < 1e-9

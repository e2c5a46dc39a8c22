"""The classical methods find what was planted."""

import cvxpy as cp
import numpy as np
import pytest

from proxfuse import solve
from proxfuse.problems import (
    GPCA,
    LowRankRepresentation,
    RobustPCA,
    SparseSubspaceClustering,
    clustering_error,
    datasets,
    sparse_representation_problem,
    subspace_error,
)
from proxfuse.problems.clustering import self_expression

REPRESENTATIONS = [SparseSubspaceClustering, LowRankRepresentation]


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

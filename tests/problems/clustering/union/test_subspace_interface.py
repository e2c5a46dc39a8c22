"""What SubspaceClustering promises besides accuracy: invariances, options and attributes."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import ortho_group
from sklearn.utils.estimator_checks import parametrize_with_checks

from proxfuse import ADMM, AngleKernel, fused_groups, knn_graph, solve
from proxfuse.problems import (
    ConvexClustering,
    KSubspaces,
    SubspaceClustering,
    SurfaceClustering,
    chunked,
    clustering_error,
    datasets,
    subspace_problem,
)
from proxfuse.problems.clustering.union.kernels import KERNELS

LINES = datasets.make_affine_lines(noise=0.01)
MIXED = datasets.make_mixed_subspaces((2, 2, 3), 12, 30, noise=0.01)


@pytest.fixture(scope="module")
def lines():
    return SubspaceClustering(affine=True).fit(LINES.X)


@pytest.mark.filterwarnings("ignore:The samples spread nearly")
@parametrize_with_checks([SubspaceClustering(), KSubspaces(n_init=3)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("data", "affine"),
    [
        (datasets.make_crossing_lines(), False),
        (datasets.make_affine_lines(1300), True),
        (datasets.make_mixed_subspaces(noise=0.15), False),
    ],
)
def test_order_rotation_scale_and_shift_change_nothing(data, affine):
    rng, n_features = np.random.default_rng(1), data.X.shape[1]
    order = rng.permutation(len(data.X))
    moved = 1e3 * data.X[order] @ ortho_group.rvs(n_features, random_state=rng)
    moved += affine * 1e4 * rng.normal(size=n_features)
    model = SubspaceClustering(affine=affine)
    assert np.array_equal(model.fit_predict(data.X)[order], model.fit_predict(moved))


@pytest.mark.parametrize("kernel", [*KERNELS, AngleKernel(), lambda a, b: (a @ b.T) ** 2])
def test_kernels(kernel):
    labels = SubspaceClustering(3, kernel=kernel).fit_predict(MIXED.X)
    assert clustering_error(MIXED.labels, labels) < 0.03


def test_a_graph_brings_prior_knowledge():
    data = datasets.make_crossing_lines()
    graph = nx.compose_all(nx.path_graph(np.flatnonzero(data.labels == j).tolist()) for j in (0, 1))
    labels = SubspaceClustering(lam=100, kernel=graph, refine=False).fit_predict(data.X)
    assert clustering_error(data.labels, labels) == 0  # The true lines mislabel about 13%.


def test_the_plain_procedure_returns_the_groups_of_problem_11():
    X = datasets.make_crossing_lines().X
    graph = knn_graph(X, 8, metric="angle")
    model = SubspaceClustering(lam=1.0, kernel=graph, refine=False).fit(X)
    errors = []
    for a in np.linalg.svd(X).Vh:
        problem = subspace_problem(X / np.sqrt(np.mean(np.sum(X**2, axis=1))), graph, 1.0, a)
        errors.append(clustering_error(fused_groups(problem, solve(problem)), model.labels_))
    assert model.path_.lams.tolist() == [model.lam_] == [1.0]
    assert min(errors) < 0.1  # Only the samples of tiny groups differ.


def test_the_path_trades_groups_for_residual(lines):
    path = lines.path_
    assert lines.lam_ in path.lams
    assert path.n_groups[0] > path.n_groups[-1]
    assert path.residuals[0] < path.residuals[-1] <= len(LINES.X) * LINES.X.var(axis=0).sum()


def test_distances_normals_and_projections_agree(lines):
    distances = lines.transform(LINES.X)
    for j, (normal, offset) in enumerate(zip(lines.normals_, lines.offsets_, strict=True)):
        np.testing.assert_allclose(distances[:, j], np.abs((LINES.X - offset) @ normal[:, 0]))
    own = distances[np.arange(len(distances)), lines.labels_]
    np.testing.assert_allclose(np.linalg.norm(LINES.X - lines.project(LINES.X), axis=1), own)


def test_new_samples_far_along_a_subspace_belong_to_it_and_others_do_not(lines):
    far = [
        offset + 100 * basis[:, 0] for basis, offset in zip(LINES.bases, LINES.offsets, strict=True)
    ]
    assert sorted(lines.predict(far)) == [0, 1, 2]
    assert lines.predict([[3.0, 1.0]]) == [-1]


def test_a_new_sample_outside_the_span_of_the_data_is_an_outlier():
    model = SubspaceClustering(affine=True).fit(np.pad(LINES.X, ((0, 0), (0, 1))))
    on_a_line = [0.3, -0.7]
    assert (model.predict([[*on_a_line, 0], [*on_a_line, 1]]) < 0).tolist() == [False, True]


@pytest.mark.parametrize("noise", [0, 0.07])
def test_a_given_count_is_kept_to(noise):
    labels = SubspaceClustering(6).fit_predict(datasets.make_crossing_lines(noise=noise).X)
    assert set(labels) == set(range(6))


def test_float32_and_column_names_are_kept():
    table = pd.DataFrame(LINES.X.astype(np.float32), columns=["u", "v"])
    model = SubspaceClustering(affine=True).fit(table)
    assert model.feature_names_in_.tolist() == ["u", "v"]
    outputs = [model.bases_[0], model.offsets_, model.transform(table), model.project(table)]
    assert {output.dtype for output in outputs} == {np.dtype(np.float32)}


def test_threads_give_the_same_fit(lines):
    model = SubspaceClustering(affine=True, n_jobs=2).fit(LINES.X)
    np.testing.assert_allclose(model.offsets_, lines.offsets_)


@pytest.mark.parametrize("model", [SubspaceClustering(), KSubspaces(2, 2, n_init=3)])
def test_a_dask_fit_gives_the_pca_of_each_cluster_on_all_chunks(model, monkeypatch):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr(chunked, "_SAMPLE_ROWS", (100, 100))
    X = datasets.make_mixed_subspaces((2, 2), 6, 300).X
    labels = model.fit(da.from_array(X, chunks=(250, 6))).labels_.compute()
    for label, basis in enumerate(model.bases_):
        expected = np.linalg.svd(X[labels == label], full_matrices=False).Vh[:2].T
        assert subspace_angles(basis, expected).max() < 1e-3


@pytest.mark.parametrize("make", [SubspaceClustering, SurfaceClustering, ConvexClustering])
def test_the_solver_is_used(make):
    class Refusing(ADMM):
        def states(self, *arguments):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        make(solver=Refusing()).fit(LINES.X)


def test_no_lam_is_reported_where_none_played_a_part():
    model = SubspaceClustering().fit(MIXED.X)
    assert (model.path_, model.lam_) == (None, None)
    assert SubspaceClustering(lam=0.5).fit(MIXED.X).lam_ == 0.5

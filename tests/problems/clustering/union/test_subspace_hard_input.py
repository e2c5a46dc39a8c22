"""Awkward input gets the right answer, or an error that names the cause."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from proxfuse.problems import KSubspaces, SubspaceClustering, clustering_error, datasets

DATA = datasets.make_affine_lines(noise=0.005)
MODELS = [SubspaceClustering(affine=True), KSubspaces(3, affine=True, n_init=40)]


def read_only_and_strided(X):
    view = np.repeat(X, 2, axis=1)[:, ::2]
    view.flags.writeable = False
    return view


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda X: X * 1e100, id="huge"),
        pytest.param(lambda X: X * 1e-100, id="tiny"),
        pytest.param(lambda X: (X * 1e30).astype(np.float32), id="huge float32"),
        pytest.param(lambda X: X + 1e9, id="offset"),
        pytest.param(lambda X: np.round(X * 1e4).astype(int), id="integers"),
        pytest.param(lambda X: np.c_[X, X[:, 0], np.full(len(X), 7)], id="idle columns"),
        pytest.param(lambda X: X @ np.random.default_rng(0).normal(size=(2, 300)), id="wide"),
        pytest.param(lambda X: np.tile(X, (5, 1)), id="repeated rows"),
        read_only_and_strided,
    ],
)
def test_the_lines_are_still_found(model, change):
    X = change(DATA.X)
    before = X.copy()
    assert clustering_error(DATA.labels, model.fit_predict(X)[: len(DATA.X)]) < 0.04
    assert np.isfinite(model.transform(X)).all()
    assert np.array_equal(X, before)


def test_zero_rows():
    data = datasets.make_crossing_lines(noise=0.005)
    labels = SubspaceClustering().fit_predict(np.pad(data.X, ((0, 500), (0, 0))))
    assert clustering_error(data.labels, labels[:120]) < 0.04
    assert labels.min() == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_noise_free_data(dtype):
    data = datasets.make_mixed_subspaces(noise=0)
    model = SubspaceClustering().fit(data.X.astype(dtype))
    assert sorted(model.dims_) == [1, 2, 3, 5]
    assert clustering_error(data.labels, model.labels_) == 0


def test_samples_exactly_on_one_line():
    X = np.outer(np.arange(10), [1, 2, 3])
    model = SubspaceClustering().fit(X)
    assert model.dims_.tolist() == [1]
    np.testing.assert_allclose(model.project(X), X, atol=1e-12)
    with pytest.raises(ValueError, match="exactly in one subspace"):
        SubspaceClustering(2).fit(X)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.filterwarnings("ignore:The samples spread nearly")
def test_a_few_arbitrary_samples_get_usable_labels(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 4, (rng.integers(6, 15), rng.choice([2, 3, 5, 40])))
    model = SubspaceClustering([None, 2][seed % 2], affine=seed % 3 == 0).fit(X)
    assert set(model.labels_) - {-1} == set(range(model.n_clusters_))
    assert np.isfinite(model.transform(X)).all()


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        (np.empty((0, 3)), {}, "0 sample"),
        (np.ones((1, 3)), {}, "n_samples=1 cannot determine"),
        (np.ones((9, 3)), {"affine": True}, "samples are equal"),
        (np.zeros((9, 3)), {}, "samples are zero"),
        ([[1, np.nan]] * 9, {}, "NaN"),
        (pd.DataFrame([[1, pd.NA]] * 9), {}, "NaN"),
        (DATA.X, {"n_clusters": 200}, "cannot determine 200"),
        (datasets.make_random_lines().X, {"n_clusters": 10, "dim": 99}, "at least 100"),
        (np.tile(np.eye(3), (20, 1)), {"n_clusters": 5}, "3 samples are distinct"),
        (DATA.X * 1e200, {}, "Rescale it"),
        (DATA.X * 1e-200, {}, "Rescale it"),
        (DATA.X, {"dim": 2}, "holds every sample"),
        (DATA.X, {"n_clusters": 0}, "n_clusters == 0"),
        (DATA.X, {"lam": -1}, "non-negative"),
        (DATA.X, {"lam": 0, "refine": False}, "Raise lam"),
        (DATA.X, {"kernel": "rbf"}, "kernel is 'rbf'"),
        (DATA.X, {"kernel": nx.path_graph(5)}, "5 nodes"),
    ],
)
def test_refusals(X, options, cause):
    with pytest.raises(ValueError, match=cause):
        SubspaceClustering(**options).fit(X)


@pytest.mark.parametrize("draw", ["normal", "lognormal"])
def test_data_without_subspaces_gets_a_warning(draw):
    with pytest.warns(UserWarning, match="may hold none"):
        SubspaceClustering(affine=True).fit(getattr(np.random.default_rng(0), draw)(size=(400, 4)))

"""SubspacePursuit as a scikit-learn estimator, in parallel, and on hard input."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from proxfuse import ADMM
from proxfuse.problems import SubspacePursuit, clustering_error, load_model, save_model
from proxfuse.problems.clustering.distances import subspace_error
from proxfuse.problems.datasets import make_corrupted_subspaces

DATA = make_corrupted_subspaces(120, 20, 2, 2)
NOISY = make_corrupted_subspaces(120, 20, 2, 2, noise=0.02, missing=0.05)


def fit_noisy(n_jobs=None):
    return SubspacePursuit(2, 2, n_init=3, n_jobs=n_jobs).fit(NOISY.X)


@pytest.fixture(scope="module")
def model():
    return fit_noisy()


@parametrize_with_checks([SubspacePursuit(2, 1, affine=True, n_init=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_search_and_column_names():
    table = pd.DataFrame(DATA.X).add_prefix("x")
    pipeline = make_pipeline(StandardScaler(), SubspacePursuit(1, 2, affine=True, n_init=1))
    grid = {"subspacepursuit__n_clusters": [1, 2]}
    search = GridSearchCV(pipeline, grid, scoring="adjusted_rand_score", cv=2)
    assert search.fit(table, DATA.labels).best_score_ == 1
    named = SubspacePursuit(2, 2).fit(table)
    assert list(named.feature_names_in_) == list(table)
    with pytest.raises(ValueError, match="same order"):
        named.clean(table.iloc[:, ::-1])


def test_pandas_missing_values_are_gaps(model):
    table = pd.DataFrame(np.nan_to_num(NOISY.X, nan=-999)).replace(-999, pd.NA)
    np.testing.assert_array_equal(model.clean(table), model.clean_)


def test_the_solver_takes_the_pursuit_steps():
    class Counting:
        n_states = 0

        def states(self, problem, start):
            for state in ADMM(rho=3.0).states(problem, start):
                Counting.n_states += 1
                yield state

    model = SubspacePursuit(2, 2, solver=Counting(), n_init=1).fit(DATA.X)
    assert Counting.n_states == 20
    assert subspace_error(DATA.bases, model.bases_) < 1e-9


def test_a_saved_model_cleans_identically(model, tmp_path):
    save_model(model, tmp_path / "model.json")
    np.testing.assert_array_equal(load_model(tmp_path / "model.json").clean(NOISY.X), model.clean_)


def test_jobs_change_nothing(model):
    np.testing.assert_array_equal(fit_noisy(n_jobs=2).clean_, model.clean_)


def test_restarts_run_on_a_dask_cluster(model):
    distributed = pytest.importorskip("distributed")
    settings = {"processes": False, "n_workers": 2, "dashboard_address": "127.0.0.1:0"}
    settings |= {"host": "127.0.0.1", "protocol": "tcp"}
    with distributed.Client(**settings), joblib.parallel_config(backend="dask"):
        np.testing.assert_allclose(fit_noisy(n_jobs=2).clean_, model.clean_, atol=1e-10)


@pytest.mark.parametrize("method", ["predict", "clean", "transform", "project"])
def test_dask_arrays_go_chunk_by_chunk(model, method):
    dask_array = pytest.importorskip("dask.array")
    lazy = getattr(model, method)(dask_array.from_array(NOISY.X, chunks=(50, 7)))
    assert lazy.numblocks[0] == 3
    np.testing.assert_allclose(lazy.compute(), getattr(model, method)(NOISY.X), atol=1e-12)


@pytest.mark.parametrize("unit", [1e-100, 1e-4, 1e100])
def test_units_do_not_matter(unit):
    model = SubspacePursuit(2, 2).fit(unit * DATA.X)
    np.testing.assert_allclose(model.errors_ / unit, DATA.errors, atol=1e-6)
    assert np.all(model.transform(unit * DATA.X).min(axis=1) < 1e-6 * unit)


def test_a_large_common_offset():
    model = SubspacePursuit(2, 2, affine=True).fit(DATA.X + 1e9)
    np.testing.assert_allclose(model.errors_, DATA.errors, atol=1e-5)


def test_float32_stays_float32():
    X = DATA.X.astype(np.float32)
    model = SubspacePursuit(2, 2).fit(X)
    outputs = model.errors_, model.clean_, model.bases_[0], model.transform(X), model.project(X)
    assert {output.dtype for output in outputs} == {np.dtype(np.float32)}
    np.testing.assert_array_equal(model.errors_ != 0, DATA.errors != 0)


def test_integers_and_read_only_strided_arrays():
    X = np.asfortranarray(np.rint(1e4 * DATA.X).astype(int).repeat(2, axis=1))[:, ::2]
    X.flags.writeable = False
    assert subspace_error(DATA.bases, SubspacePursuit(2, 2).fit(X).bases_) < 1e-6


@pytest.mark.parametrize("affine", [False, True])
@pytest.mark.parametrize(
    "extend",
    [
        lambda X: np.hstack([X, X[:, :5]]),
        lambda X: np.hstack([X, np.zeros((len(X), 3))]),
        lambda X: np.hstack([X, np.zeros((len(X), 40))]),
        lambda X: np.vstack([X, X]),
        lambda X: np.vstack([X, np.zeros((10, X.shape[1]))]),
        lambda X: np.vstack([X, np.zeros((200, X.shape[1]))]),
    ],
    ids=[
        "twin columns",
        "zero columns",
        "mostly zero columns",
        "twin rows",
        "zero rows",
        "mostly zero rows",
    ],
)
def test_redundant_rows_and_columns(extend, affine):
    model = SubspacePursuit(2, 2, affine=affine, n_init=2).fit(extend(DATA.X))
    assert clustering_error(DATA.labels, model.labels_[:120]) == 0
    np.testing.assert_allclose(model.clean_[:120, :20], DATA.clean, atol=1e-5)


def test_constant_columns():
    X = np.hstack([DATA.X, np.full((120, 30), 7.0)])
    model = SubspacePursuit(2, 2, affine=True).fit(X)
    np.testing.assert_allclose(model.errors_, np.pad(DATA.errors, [(0, 0), (0, 30)]), atol=1e-5)


def test_more_features_than_samples():
    data = make_corrupted_subspaces(30, 400, 2, 2, corrupted=0.02)
    assert subspace_error(data.bases, SubspacePursuit(2, 2).fit(data.X).bases_) < 1e-9


@pytest.mark.parametrize("affine", [False, True])
@pytest.mark.parametrize(
    ("X", "n_clusters"),
    [
        (np.zeros((20, 5)), 2),
        (np.ones((20, 5)), 2),
        (np.tile([1.0, 2, 3], (9, 1)), 3),
        ([[1.0, 2, 3], [2, 4, 6]], 1),
        ([[1.0, 2, 3], [3, -1, 2]] * 2, 2),
    ],
)
def test_degenerate_data_fits_without_errors(X, n_clusters, affine):
    model = SubspacePursuit(n_clusters, 1, affine=affine).fit(X)
    assert not model.errors_.any()
    assert model.transform(X).min(axis=1).max() < 1e-4
    for basis in model.bases_:
        assert np.linalg.norm(basis) == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({}, np.empty((0, 5)), "0 sample"),
        ({}, np.ones((1, 5)), "n_samples=1"),
        ({"n_clusters": 200}, DATA.X, "at least 400 samples"),
        ({"affine": True}, DATA.X[:5], "6 in all"),
        ({"n_clusters": 0}, DATA.X, "n_clusters must be"),
        ({"n_clusters": None}, DATA.X, "n_clusters must be"),
        ({"n_clusters": 700}, np.ones((1400, 3)), "limit"),
        ({"dim": 20}, DATA.X, "holds every sample"),
        ({"dim": [1, 2, 3]}, DATA.X, "dim must be"),
        ({"dim": 1.5}, DATA.X, "dim must be"),
        ({"lam": 0}, DATA.X, "lam must be"),
        ({"lam": np.nan}, DATA.X, "lam must be"),
        ({"n_init": 0}, DATA.X, "n_init"),
        ({}, np.where(DATA.errors, np.inf, DATA.X), "infinity"),
        ({}, np.where(np.arange(20) == 3, np.nan, DATA.X), "column 3"),
        ({}, np.where(np.arange(120)[:, None] == 5, np.nan, DATA.X), "row 5"),
    ],
)
def test_bad_requests_name_the_cause(settings, X, message):
    with pytest.raises(ValueError, match=message):
        SubspacePursuit(**{"n_clusters": 2, "dim": 2, **settings}).fit(X)

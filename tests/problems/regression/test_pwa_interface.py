"""Both regressors within scikit-learn's ecosystem, and on hard input."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from proxfuse.problems import (
    FusedRegression,
    PWARegressor,
    SegmentedRegression,
    load_model,
    save_model,
)
from proxfuse.problems.datasets import make_five_pieces

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

DATA = make_five_pieces(120)
# Sorted, the pieces are segments in time as well as regions in space.
X, Y = np.sort(DATA.X, axis=0), DATA.y[np.argsort(DATA.X[:, 0])]
VARIANTS = {
    "pwa": PWARegressor,
    "robust": partial(PWARegressor, robust=True),
    "continuous": partial(PWARegressor, continuous=True),
    "segmented": SegmentedRegression,
}
every_variant = pytest.mark.parametrize("make", VARIANTS.values(), ids=VARIANTS)
both = pytest.mark.parametrize("make", [PWARegressor, SegmentedRegression])


def fitted_values(model, X):
    if isinstance(model, SegmentedRegression):
        return model.predict(X, model.labels_)
    return model.predict(X)


@parametrize_with_checks([PWARegressor(max_modes=3), SegmentedRegression()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), PWARegressor())
    search = GridSearchCV(pipeline, {"pwaregressor__n_modes": [1, 5]}, cv=2).fit(DATA.X, DATA.y)
    assert search.best_params_ == {"pwaregressor__n_modes": 5}


@every_variant
def test_names_and_predictions_survive_saving(make, tmp_path):
    frame = pd.DataFrame(X, columns=["flow"])
    model = make().fit(frame, pd.Series(Y, name="level"))
    save_model(model, tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert (list(loaded.feature_names_in_), loaded.output_names_) == (["flow"], ["level"])
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))


def test_predictions_map_over_dask_chunks():
    lazy = pytest.importorskip("dask.array").from_array(X, chunks=(50, 1))
    regions, segments = PWARegressor().fit(X, Y), SegmentedRegression().fit(X, np.c_[Y, -Y])
    for method in (regions.predict, regions.predict_mode, segments.predict):
        assert method(lazy).numblocks[0] == 3
        np.testing.assert_array_equal(method(lazy).compute(), method(X))


def test_jobs_give_the_same_model():
    expected = PWARegressor().fit(X, Y).coef_
    np.testing.assert_array_equal(PWARegressor(n_jobs=2).fit(X, Y).coef_, expected)
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.Client(processes=False, n_workers=2, **settings),
        joblib.parallel_config(backend="dask"),
    ):
        np.testing.assert_array_equal(PWARegressor(n_jobs=2).fit(X, Y).coef_, expected)


@both
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fits_at_once_in_threads_and_in_forked_workers(make):
    expected = make().fit(X, Y).coef_
    pools = [ThreadPoolExecutor(2)]
    if "fork" in multiprocessing.get_all_start_methods():
        pools.append(ProcessPoolExecutor(2, multiprocessing.get_context("fork")))
    for pool in pools:
        with pool:
            for future in [pool.submit(make().fit, X, Y) for _ in range(2)]:
                np.testing.assert_array_equal(future.result(60).coef_, expected)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@every_variant
@pytest.mark.parametrize(
    "change",
    [
        lambda X: np.column_stack([X, np.full(len(X), 0.1), 0 * X]),
        lambda X: np.column_stack([X, X, -3 * X]),
        lambda X: read_only(np.repeat(X, 2, axis=0))[::2],
        lambda X: X + 1e8,
        lambda X: X * 1e-100,
    ],
    ids=["constant", "duplicate", "strided", "offset", "tiny"],
)
def test_harmless_changes_to_the_features_keep_the_fit(make, change):
    expected = fitted_values(make().fit(X, Y), X)
    found = fitted_values(make().fit(change(X), read_only(Y)), change(X))
    assert np.sqrt(np.mean((found - expected) ** 2)) < 0.05


@every_variant
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.0, 2.0]], [3.0]),
        ([[1.0], [2.0]], [3.0, 5.0]),
        (np.ones((40, 2)), np.full(40, 7.0)),
        (np.zeros((40, 2)), np.zeros(40)),
        (X, np.full(120, 0.3)),
        (np.random.default_rng(0).normal(size=(6, 150)), np.arange(6.0)),
        (np.arange(60)[:, None], 3 * np.arange(60) - 4),
        (np.arange(60)[:, None] % 2, np.arange(60) % 2 * 5),
    ],
    ids=["one", "two", "equal", "zero", "flat", "wide", "integers", "binary"],
)
def test_degenerate_data_is_fitted_exactly_by_one_law(make, X, y):
    model = make().fit(X, y)
    assert len(model.coef_) == 1
    np.testing.assert_allclose(model.predict(X), y, atol=1e-6)


@both
@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, (X[:0], Y[:0]), "0 sample"),
        ({}, (X, Y[:5]), "inconsistent numbers"),
        ({}, (X, np.where(Y > 1, np.nan, Y)), "NaN"),
        ({}, (X, np.array(["a"] * 120)), "real numbers"),
        ({"lam": -1.0}, (X, Y), "lam must be"),
        ({"lam": np.nan}, (X, Y), "lam must be"),
        ({"reweight": -1}, (X, Y), "reweight"),
        ({}, (np.random.default_rng(0).normal(size=(450, 210)), np.arange(450)), "above the limit"),
    ],
)
def test_bad_input_is_named(make, options, data, message):
    with pytest.raises(ValueError, match=message):
        make(**options).fit(*data)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PWARegressor(0), "n_modes"),
        (PWARegressor(500), "Lower n_modes"),
        (PWARegressor(500, refine=False), "Lower n_modes"),
        (PWARegressor(max_modes=0), "max_modes"),
        (PWARegressor(init="random"), "init must be"),
        (PWARegressor(switch_on=["speed"]), "does not name columns"),
        (PWARegressor(switch_on=[1]), "does not name columns"),
        (PWARegressor(switch_on=[]), "does not name columns"),
        (SegmentedRegression(0), "n_segments"),
        (SegmentedRegression(500), "Lower n_segments"),
        (SegmentedRegression(min_size=0), "min_size"),
    ],
)
def test_impossible_requests_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)


@pytest.mark.parametrize("model", [PWARegressor(), FusedRegression(0)])
@pytest.mark.parametrize("column", ["x", "y"])
def test_a_missing_value_of_pandas_is_refused_as_nan(model, column):
    table = pd.DataFrame({"x": np.arange(20.0), "y": np.arange(20.0)}, dtype=object)
    table.loc[3, column] = pd.NA
    with pytest.raises(ValueError, match="NaN"):
        model.fit(table[["x"]], table.y)

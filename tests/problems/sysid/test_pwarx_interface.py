"""PWARX as users meet it: units, names, export, scikit-learn's tools and hard input."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from proxfuse.problems import PWARX, DivergenceWarning, ExtrapolationWarning, FitWarning
from proxfuse.problems.datasets import make_three_modes

pytestmark = pytest.mark.filterwarnings("error")

U, NOISE = np.random.default_rng(0).normal(size=(2, 200))
LINEAR = lfilter([0, 1], [1, -0.7], U)
Y = np.tanh(LINEAR) + 0.01 * NOISE
SWITCHED = make_three_modes(200)
RECORDS = {"continuous": (U, Y), "discontinuous": (SWITCHED.u, SWITCHED.output)}


@pytest.fixture(scope="module")
def models():
    return {kind: PWARX(1, 1, n_folds=3).fit(*record) for kind, record in RECORDS.items()}


@pytest.mark.parametrize("kind", RECORDS)
@pytest.mark.parametrize(("gain", "offset"), [(1e100, 0), (1.8, 32)])
def test_units_change_no_mode_and_no_prediction(models, kind, gain, offset):
    (u, y), model = RECORDS[kind], models[kind]
    other_u, other_y = u / gain - offset, gain * y + offset
    other = clone(model).fit(other_u, other_y)
    assert model.kind_ == other.kind_ == kind
    assert (other.predict_mode(other_u, other_y) == model.predict_mode(u, y)).all()
    simulated = (other.simulate(other_u, other_y[:1]) - offset) / gain
    np.testing.assert_allclose(simulated, model.simulate(u, y[:1]), atol=1e-9)
    np.testing.assert_allclose(other.summary().modes[0].poles, model.summary().modes[0].poles)


@pytest.mark.parametrize("kind", RECORDS)
def test_coefficients_and_regions_are_the_model(models, kind):
    (u, y), model = RECORDS[kind], models[kind]
    regressors, modes = model.regressors(u, y), model.predict_mode(u, y)[1:]
    by_hand = np.sum(model.coef_[modes] * regressors, axis=1) + model.intercept_[modes]
    np.testing.assert_allclose(model.predict(u, y), [y[0], *by_hand], atol=1e-12)
    assert np.bincount(modes, minlength=model.n_modes_).tolist() == model.mode_counts_.tolist()
    anywhere, regions = (
        20 * np.random.default_rng(1).normal(size=(999, 3)),
        model.to_state_space().regions,
    )
    assert (np.sum([region.contains(anywhere) for region in regions], axis=0) == 1).all()
    assert all(model.regions_[k].contains(row) for k, row in zip(modes, regressors, strict=True))


def test_a_simulation_starts_with_all_of_y0(models):
    model = models["continuous"]
    run = model.simulate(U, Y[:20])
    assert (run[:20] == Y[:20]).all()
    np.testing.assert_allclose(run[19:], model.predict(U[19:], Y[19:], horizon=10**9))


def test_names_carry_through_and_stay_text():
    u, y = pd.DataFrame({"pump": U, "<b>": NOISE}), pd.Series(LINEAR - NOISE + 3, name="level")
    model = PWARX(1, [1, 2], [1, 0]).fit(u, y)
    assert "level[t] = 0.7 level[t-1] + " in str(model.summary())
    assert "<b>" not in model.summary()._repr_html_()
    assert (model.predict(u[["<b>", "pump"]], y) == model.predict(u.to_numpy(), y)).all()
    with pytest.raises(ValueError, match=r"lacks the columns \['pump'\]"):
        model.simulate(u.rename(columns={"pump": "fan"}), y[:1])
    assert pd.DataFrame(model.candidates_).is_chosen.sum() == 1


@pytest.mark.parametrize("length", [80, 20_000])
def test_a_diverging_run_says_so(length):
    model = PWARX(1, 1).fit(U[:40], lfilter([0, 1], [1, -1.1], U[:40]))
    with pytest.warns(DivergenceWarning, match="diverges from sample"):
        model.simulate(np.zeros(length), [1.0])


def test_a_large_stable_response_is_no_divergence():
    model = PWARX(1, 1).fit(U, lfilter([0, 1], [1, -0.999], U))
    with pytest.warns(ExtrapolationWarning, match="y leaves the range"):
        assert model.simulate(np.ones(20_000), [0.0])[-1] == pytest.approx(1000, rel=1e-3)


def test_pickle_pipeline_and_grid_search(models):
    model = models["continuous"]
    assert (pickle.loads(pickle.dumps(model)).predict(U, Y) == model.predict(U, Y)).all()
    pipeline = make_pipeline(StandardScaler(), PWARX(1, 1, n_modes=1))
    search = GridSearchCV(pipeline, {"pwarx__nk": [0, 1, 2]}, cv=TimeSeriesSplit(2))
    with pytest.warns(FitWarning):  # The wrong delays explain little.
        assert search.fit(U[:, None], Y).best_params_ == {"pwarx__nk": 1}
    with pytest.raises(NotFittedError):
        PWARX().simulate(U, Y[:1])


def test_threads_give_the_same_model(models):
    model = models["continuous"]
    with ThreadPoolExecutor(2) as pool:
        fits = pool.map(lambda n: clone(model).set_params(n_jobs=n).fit(U, Y), [None, 2])
    assert all(np.array_equal(fit.coef_, model.coef_) for fit in fits)


def frozen(values):
    view = np.repeat(values, 2)[::2]
    view.flags.writeable = False
    return view


STEPS = np.random.default_rng(2).integers(-3, 4, 200)
AWKWARD = {
    "constant output": (U, np.full(200, 7.0)),
    "all zero": (np.zeros(200), np.zeros(200)),
    "constant input": (np.column_stack([U, np.ones(200)]), LINEAR),
    "duplicate inputs": (np.column_stack([U, U]), LINEAR),
    "duplicate outputs": (U, np.column_stack([LINEAR, LINEAR])),
    "one output constant": (U, np.column_stack([LINEAR, np.ones(200)])),
    "integers": (STEPS, np.cumsum(STEPS) - STEPS),
    "large offset": (U + 1e9, LINEAR + 1e9),
    "read-only and strided": (frozen(U), frozen(LINEAR)),
    "float32": (U.astype(np.float32), LINEAR.astype(np.float32)),
    "lists": (U.tolist(), LINEAR.tolist()),
    "shortest": (U[:7], LINEAR[:7]),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("kind", ["auto", "continuous", "discontinuous"])
def test_awkward_records_are_fitted(name, kind):
    u, y = AWKWARD[name]
    model = PWARX(1, 1, kind=kind, n_folds=2).fit(u, y)
    run = model.simulate(u, y[:1])
    assert run.dtype == (np.float32 if name == "float32" else np.float64)
    np.testing.assert_allclose(run, y, rtol=0, atol=1e-4)
    assert "nan" not in str(model.summary())


@pytest.mark.parametrize(
    ("parameters", "u", "y", "cause"),
    [
        ({}, [], [], "Too few samples"),
        ({}, [1.0], [1.0], "Too few samples"),
        ({"n_modes": 40}, U, Y, "Too few samples"),
        ({"na": 1, "nb": 1, "n_modes": 3}, U, 0 * Y, "more than the data determines"),
        ({}, np.ones((5, 30)), np.ones(5), "Too few samples"),
        ({}, U, Y[1:], "200 samples but y has 199"),
        ({}, U, np.nan * Y, "y has no values"),
        ({}, ["a"] * 200, Y, "real numbers"),
        ({}, [U, U], [Y], "2 experiments"),
        ({}, U, np.ones((200, 0)), "needs an output"),
        ({"max_hinges": 0}, U, Y, "max_hinges"),
        ({}, pd.Series(U, name="a"), pd.Series(Y, name="a"), "distinct names"),
        ({"na": -1}, U, Y, "na"),
        ({"na": 0, "nb": 0}, U, Y, "no regressors"),
        ({"na": 10**9}, U, Y, "above the limit"),
        ({"nb": [1, 2]}, U, Y, "one entry for each"),
        ({"nk": 1.5}, U, Y, "nk"),
        ({"kind": "smooth"}, U, Y, "kind must be"),
        ({"kind": "linear", "n_modes": 2}, U, Y, "one mode"),
        ({"lam": -1}, U, Y, "lam"),
        ({"n_folds": 1}, U, Y, "n_folds"),
        ({"switch_on": "speed"}, U, Y, "not a regressor"),
        ({"switch_on": []}, U, Y, "switch_on"),
        ({"switch_on": [0]}, U, Y, "switch_on"),
        ({"switch_on": {"y[t-1]": 0}}, U, Y, "switch_on"),
    ],
)
def test_bad_requests_name_their_cause(parameters, u, y, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        PWARX(**parameters).fit(u, y)


def test_columns_with_numbered_names_are_matched_by_name():
    u = pd.DataFrame({"u1": U, "u2": NOISE})
    model = PWARX(1, 1, n_modes=1).fit(u, LINEAR)
    assert (model.predict(u[["u2", "u1"]], LINEAR) == model.predict(u, LINEAR)).all()


def test_predictions_on_a_raw_log_keep_its_rows(models):
    model, order = models["continuous"], np.random.default_rng(0).permutation(np.r_[:90, 100:200])
    log = pd.DataFrame({"u": U, "y": Y}, index=np.arange(200.0))
    expected = np.full(200, np.nan)
    expected[:90], expected[100:] = (
        model.simulate(U[:90], Y[:1]),
        model.simulate(U[100:], Y[100:101]),
    )
    log.loc[[7.0, 150.0], "y"] = np.nan
    log = log.iloc[order]
    np.testing.assert_allclose(model.predict(log.u, log.y, None), expected[order])
    assert model.predict(log.u, log.y)[order == 8] == pytest.approx(model.predict(U, Y, 2)[8])
    assert sorted(order[model.predict_mode(log.u, log.y) < 0]) == [0, 7, 8, 100, 150, 151]
    with pytest.raises(ValueError, match="out of order or have gaps"):
        model.simulate(log.u, Y[:1])


def test_bad_runs_name_their_cause(models):
    model = models["continuous"]
    with pytest.raises(ValueError, match="needs at least 1"):
        model.simulate(U, [])
    with pytest.raises(ValueError, match="a column for each"):
        model.simulate(np.ones((9, 2)), [0])
    with pytest.raises(ValueError, match="horizon"):
        model.predict(U, Y, 0)

"""PWARX as users meet it: units, names, export, scikit-learn's tools and hard input."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from proxfuse.problems import PWARX
from proxfuse.problems.datasets import make_three_modes
from proxfuse.problems.sysid.dynamics.identified import DivergenceWarning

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
@pytest.mark.parametrize(("gain", "offset"), [(1.8, 32), (1e100, 0), (1e-100, 0)])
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
    anywhere = 20 * np.random.default_rng(1).normal(size=(1000, 2))
    assert (np.sum([region.contains(anywhere) for region in model.regions_], axis=0) == 1).all()
    assert all(model.regions_[k].contains(row) for k, row in zip(modes, regressors, strict=True))


def test_a_simulation_starts_with_all_of_y0(models):
    model = models["continuous"]
    run = model.simulate(U, Y[:20])
    assert (run[:20] == Y[:20]).all()
    np.testing.assert_allclose(run[19:], model.predict(U[19:], Y[19:], horizon=10**9))


@pytest.mark.parametrize(("na", "nb", "nk"), [(2, [2, 1], [0, 3]), (0, 1, 1), (1, [0, 1], 0)])
def test_the_state_space_form_runs_alike(na, nb, nk):
    u, y = np.column_stack([U, NOISE]), np.column_stack([Y, np.abs(LINEAR)])
    model = PWARX(na, nb, nk, n_modes=2, kind="continuous", n_folds=2).fit(u, y)
    system, start = model.to_state_space(), model.max_lag_
    signals = dict(zip(["y1", "y2", "u1", "u2"], np.hstack([y, u]).T, strict=True))
    x = np.array([signals[name[:2]][start - int(name[5:-1])] for name in system.states])
    for now, expected in zip(u[start:], model.simulate(u, y[:start])[start:], strict=True):
        (k,) = [k for k, region in enumerate(system.regions) if region.contains([*x, *now])]
        np.testing.assert_allclose(system.C[k] @ x + system.D[k] @ now + system.g[k], expected)
        x = system.A[k] @ x + system.B[k] @ now + system.f[k]


def test_a_mode_exports_to_python_control():
    control = pytest.importorskip("control")
    y = lfilter([0, 0, 1, 0.5], [1, -1.2, 0.5], U)
    model = PWARX(2, 2, 2).fit(pd.Series(U, name="valve.1"), y)
    system = model.to_control(dt=0.1)
    assert system.dt == 0.1
    np.testing.assert_allclose(control.forced_response(system, U=U).outputs, y, atol=1e-5)
    poles = model.summary().modes[0].poles
    np.testing.assert_allclose(np.poly(poles), [1, -1.2, 0.5], atol=1e-6)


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
    assert model.simulate(np.ones(20_000), [0.0])[-1] == pytest.approx(1000, rel=1e-3)


def test_pickle_pipeline_and_grid_search(models):
    model = models["continuous"]
    assert (pickle.loads(pickle.dumps(model)).predict(U, Y) == model.predict(U, Y)).all()
    pipeline = make_pipeline(StandardScaler(), PWARX(1, 1, n_modes=1))
    search = GridSearchCV(pipeline, {"pwarx__nk": [0, 1, 2]}, cv=TimeSeriesSplit(2))
    assert search.fit(U[:, None], Y).best_params_ == {"pwarx__nk": 1}
    with pytest.raises(NotFittedError):
        PWARX().simulate(U, Y[:1])


def test_threads_give_the_same_model(models):
    model = models["continuous"]
    with ThreadPoolExecutor(2) as pool:
        fits = pool.map(lambda n: clone(model).set_params(n_jobs=n).fit(U, Y), [None, 2])
    assert all(np.array_equal(fit.coef_, model.coef_) for fit in fits)


def test_a_dask_cluster_gives_the_same_model(models):
    distributed = pytest.importorskip("dask.distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(**options), joblib.parallel_config(backend="dask"):
        fit = clone(models["continuous"]).set_params(n_jobs=2).fit(U, Y)
    assert np.array_equal(fit.coef_, models["continuous"].coef_)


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
        ({}, U, np.where(Y > 0.9, np.nan, Y), "y contains NaN"),
        ({}, [U, U], [Y], "2 experiments"),
        ({}, np.ones((200, 0)), Y, "no columns"),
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


def test_bad_runs_name_their_cause(models):
    model = models["continuous"]
    with pytest.raises(ValueError, match="needs at least 1"):
        model.simulate(U, [])
    with pytest.raises(ValueError, match="a column for each"):
        model.simulate(np.ones((9, 2)), [0])
    with pytest.raises(ValueError, match="horizon"):
        model.predict(U, Y, 0)

"""PWARX finds planted dynamics."""

import numpy as np
import pytest
from scipy.signal import lfilter

from proxfuse.problems import PWARX, clustering_error
from proxfuse.problems.datasets import make_three_modes

pytestmark = pytest.mark.filterwarnings("ignore:.*leaves the range")


def record(step, seed, n=500, hold=1, noise=0.0):
    """Run y[t] = step(y[t−1], y[t−2], u[t−1]), and add noise to the measurements."""
    rng = np.random.default_rng(seed)
    u, y = np.repeat(rng.normal(size=n // hold), hold), np.zeros(n)
    u[0] = 0  # The record starts at rest.
    for t in range(2, n):
        y[t] = step(y[t - 1], y[t - 2], u[t - 1])
    return u, y + noise * rng.normal(size=n)


def friction(y1, y2, u):
    speed = y1 - y2
    return y1 + 0.9 * speed - 0.002 * y1 + 0.01 * u - 0.005 * np.clip(speed / 0.01, -1, 1)


def stiffening(y1, _, u):
    return 0.9 * y1 - 0.5 * max(y1 - 0.3, 0) + 0.4 * u


def free_run_error(model, u, y):
    return np.sqrt(np.mean((model.simulate(u, y[: model.max_lag_]) - y) ** 2))


def test_a_switched_system_gets_its_discontinuous_model():
    data, new = make_three_modes(300, random_state=1), make_three_modes(500, random_state=2)
    model = PWARX(n_folds=3).fit(data.u, data.output)
    assert (model.kind_, model.n_modes_, model.na_, model.nb_) == ("discontinuous", 3, 1, 1)
    assert clustering_error(new.modes, model.predict_mode(new.u, new.output)[1:]) < 0.03
    by_slope = np.argsort(model.coef_[:, 0])
    np.testing.assert_allclose(
        model.coef_[by_slope], [[-0.4, 1], [-0.3, 0.5], [0.5, -1]], atol=0.05
    )


@pytest.mark.parametrize("noise_filter", [[1], [1, -1.2, 0.5]], ids=["output", "equation"])
@pytest.mark.parametrize("seed", range(2))
def test_a_linear_system_gets_one_mode(seed, noise_filter):
    u, noise = np.random.default_rng(seed).normal(size=(2, 400))
    y = lfilter([0, 1, 0.5], [1, -1.2, 0.5], u) + lfilter([0.2], noise_filter, noise)
    model = PWARX(2, 2).fit(u, y)
    assert (model.kind_, model.n_modes_) == ("linear", 1)
    np.testing.assert_allclose(model.coef_[0], [1.2, -0.5, 1, 0.5], atol=0.06)


def test_orders_cover_a_delay_and_noise_free_data_is_fitted_exactly():
    u = np.random.default_rng(0).normal(size=400)
    y = lfilter([0, 0, 0, 0, 1], [1, -1.2, 0.5], u)
    model = PWARX().fit(u, y)
    assert (model.na_, model.nb_, model.nk_, model.n_modes_) == (2, 1, 4, 1)
    np.testing.assert_allclose(model.coef_[0], [1.2, -0.5, 1], atol=1e-6)


def test_switching_on_velocity_is_found_unaided():
    (u, y), test = (record(friction, seed, 1000, hold=10) for seed in (0, 1))
    model = PWARX(2, 1).fit(u, y)
    assert free_run_error(model, *test) < 0.1 * free_run_error(
        PWARX(2, 1, n_modes=1).fit(u, y), *test
    )
    normals = np.vstack([region.H for region in model.regions_[:3]])
    assert np.abs(normals - [1, -1, 0]).max(axis=1).min() < 0.01


@pytest.mark.parametrize("kind", ["continuous", "discontinuous"])
@pytest.mark.parametrize("name", ["y[t-1]-y[t-2]", {"y[t-2]": -3, "y[t-1]": 3}])
def test_named_variables_alone_decide_the_mode(kind, name):
    u, y = record(friction, 2, hold=10, noise=1e-5)
    model = PWARX(2, 1, n_modes=3, kind=kind, switch_on=name).fit(100 * u, y)
    assert (model.kind_, model.n_modes_) == (kind, 3)
    normals = np.vstack([region.H for region in model.regions_])
    np.testing.assert_allclose(normals * normals[:, :1] - [1, -1, 0], 0, atol=1e-9)
    edges = np.concatenate([region.h for region in model.regions_])
    np.testing.assert_allclose(np.abs(edges), 0.01, rtol=0.25)


def test_a_kink_is_recovered_under_output_noise():
    (u, y), test = record(stiffening, 0, noise=0.1), record(stiffening, 1)
    model = PWARX(1, 1).fit(u, y)
    assert (model.kind_, model.n_modes_, model.lam_) == ("continuous", 2, None)
    assert free_run_error(model, *test) < 0.02


def test_experiments_are_pooled_without_joining_their_ends():
    runs = [record(stiffening, seed, n) for seed, n in enumerate([150, 60, 2, 200])]
    model = PWARX(1, 1, n_modes=2).fit(*map(list, zip(*runs, strict=True)))
    assert model.mode_counts_.sum() == 412 - 4
    assert free_run_error(model, *record(stiffening, 9)) < 1e-4


def test_several_inputs_and_outputs_with_their_own_delays():
    def plant(seed):
        u, y = np.random.default_rng(seed).normal(size=(400, 2)), np.zeros((400, 2))
        for t in range(2, 400):
            spill = 0.5 * max(y[t - 1, 0] - 0.2, 0)
            y[t] = 0.8 * y[t - 1] + [0.5 * u[t, 0] - spill, 0.3 * u[t - 2, 1] + spill]
        return u, y

    model = PWARX(1, 1, nk=[0, 2]).fit(*plant(0))
    assert model.regressor_names_ == ["y1[t-1]", "y2[t-1]", "u1[t]", "u2[t-2]"]
    assert model.coef_.shape == (model.n_modes_, 2, 4)
    assert free_run_error(model, *plant(1)) < 1e-3


@pytest.mark.parametrize("noise_filter", [[1], [1, -0.8]], ids=["output", "equation"])
def test_standard_errors_match_the_scatter_between_records(noise_filter):
    laws, errors = [], []
    for seed in range(60):
        u, noise = np.random.default_rng(seed).normal(size=(2, 500))
        y = lfilter([0, 1], [1, -0.8], u) + lfilter([0.5], noise_filter, noise) + 5
        mode = PWARX(1, 1, 1, n_modes=1).fit(u, y).summary().modes[0]
        laws.append(mode.coefficients[0])
        errors.append(mode.standard_errors[0])
    np.testing.assert_allclose(np.mean(errors, axis=0), np.std(laws, axis=0), rtol=0.3)


def test_a_saturation_behind_a_long_dead_time_is_found():
    def plant(seed):
        u = np.repeat(np.random.default_rng(seed).uniform(-2, 2, 100), 6)
        return u, lfilter([0] * 43 + [0.3], [1, -0.7], np.minimum(u, 0.8))

    u, y = plant(0)
    model = PWARX(1, 1, n_folds=3).fit(u, y + 0.01 * np.random.default_rng(2).normal(size=600))
    assert (model.nk_, model.n_modes_) == (43, 2)
    np.testing.assert_allclose(np.abs(model.hinges_.gates), [[0, 1, 0.8]], atol=0.03)
    assert free_run_error(model, *plant(1)) < 0.01


@pytest.mark.parametrize(("pole", "noise"), [(1.02, 0.05), (1.1, 0.05), (1.5, 0.5)])
def test_an_unstable_plant_under_feedback_keeps_its_pole(pole, noise):
    rng = np.random.default_rng(0)
    reference = np.repeat(rng.normal(size=200), 3)
    y = lfilter([0, 1], [1, -0.5], reference) + lfilter([noise], [1, -0.5], rng.normal(size=600))
    model = PWARX(None, 1, n_folds=3).fit(reference - (pole - 0.5) * y, y)
    np.testing.assert_allclose(model.coef_, [[pole, 1]], atol=noise / 6)


@pytest.mark.parametrize("pole", [0.999, 1.0, 1.002])
@pytest.mark.parametrize("seed", range(4))
def test_a_linear_plant_near_an_integrator_gets_one_mode(seed, pole):
    u, noise = np.random.default_rng(seed).normal(size=(2, 500))
    assert PWARX(1, 1).fit(u, lfilter([0, 1], [1, -pole], u + 0.02 * noise)).n_modes_ == 1


def test_a_limit_cycle_without_an_input_keeps_its_amplitude():
    rng, y = np.random.default_rng(0), np.full(600, 0.1)
    for t in range(2, 600):
        speed = y[t - 1] - y[t - 2]
        y[t] = (
            0.9 * y[t - 1] + 0.9 * speed + np.clip(0.4 * speed, -0.05, 0.05) + 0.005 * rng.normal()
        )
    model = PWARX(2, n_folds=3).fit(None, y)
    assert model.horizon_ is not None
    assert model.simulate(2000, y[:2])[500:].std() == pytest.approx(y[100:].std(), rel=0.1)


def test_a_thermostat_keeps_cycling_under_steps_that_some_modes_never_saw():
    def room(seed):
        rng = np.random.default_rng(seed)
        outside, level, is_on = np.repeat(rng.uniform(2, 14, 6), 100), np.full(600, 20.0), False
        for t in range(1, 600):
            level[t] = level[t - 1] + 0.02 * (outside[t - 1] - level[t - 1]) + 0.5 * is_on
            is_on = level[t] < 19 or (is_on and level[t] <= 21)
        return outside, level + rng.normal(0, 0.02, 600)

    model, (u, y) = PWARX(2, 2, n_folds=3).fit(*room(2)), room(3)
    assert model.kind_ == "discontinuous"
    assert model.simulate(u, y[:2]).std() == pytest.approx(y.std(), rel=0.2)


def test_a_river_model_stays_bounded_in_drought_and_flood():
    rng = np.random.default_rng(4)
    rain, store, flow = rng.exponential(size=500) * (rng.random(500) < 0.3), 0.0, np.zeros(500)
    for t in range(1, 500):
        store = 0.97 * store + 0.1 * rain[t - 1]
        flow[t] = 0.7 * flow[t - 1] + store**2 * rain[t - 1] + 0.1 * store
    flow *= np.exp(0.1 * rng.normal(size=500))
    model = PWARX(2, 2, kind="continuous", n_folds=3).fit(rain, flow)
    for weather in (np.zeros(300), 2 * rain[::-1]):
        assert np.abs(model.simulate(weather, flow[:2])).max() < 4 * flow.max()


@pytest.mark.parametrize("seed", range(4))
def test_hinges_do_not_win_a_short_drifting_record_by_chance(seed):
    u, drift = lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=(2, 100)))
    y = lfilter([0, 0.2], [1, -0.8], u) + lfilter([0.03], [1, -0.9], drift)
    assert PWARX(1, 1).fit(u, y).n_modes_ == 1

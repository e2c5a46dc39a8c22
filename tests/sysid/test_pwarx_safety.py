"""PWARX on records where the least simulation error leads to a wrong or runaway model."""

import numpy as np
import pytest
from scipy.signal import lfilter

from proxfuse.problems import PWARX
from proxfuse.problems.datasets import make_three_modes
from proxfuse.problems.models.hinges import Hinges
from proxfuse.problems.sysid.dynamics.replays import step_tests
from proxfuse.problems.sysid.dynamics.simulation import runs_of
from proxfuse.problems.sysid.dynamics.stability import companion, stabilised
from proxfuse.problems.sysid.lags import Lags


@pytest.mark.parametrize(("pole", "noise"), [(1.0, 0.5), (1.1, 0.05), (1.5, 0.05), (1.5, 0.5)])
@pytest.mark.parametrize("orders", [(1, 1), (None, 1)])
def test_an_unstable_plant_under_feedback_keeps_its_pole(pole, noise, orders):
    rng = np.random.default_rng(0)
    reference = np.repeat(rng.normal(size=200), 3)
    y = lfilter([0, 1], [1, -0.5], reference) + lfilter([noise], [1, -0.5], rng.normal(size=600))
    model = PWARX(*orders, n_folds=3).fit(reference - (pole - 0.5) * y, y)
    np.testing.assert_allclose(model.coef_, [[pole, 1]], atol=0.08)


@pytest.mark.parametrize("seed", range(4))
def test_refinement_does_not_fit_an_integrators_drift_with_an_unstable_pole(seed):
    u, drift, noise = np.random.default_rng(seed).normal(size=(3, 200))
    y = lfilter([0, 1], [1, -1], u) + np.cumsum(0.05 * drift) + 2 * noise
    model = PWARX(2, 2, n_modes=1).fit(u, y)
    assert np.abs(model.summary().modes[0].poles).max() <= 1 + 1e-9


@pytest.mark.parametrize("seed", [1, 4, 5])
def test_a_river_model_stays_bounded_in_drought_and_flood(seed):
    rng = np.random.default_rng(seed)
    rain, store, flow = rng.exponential(size=500) * (rng.random(500) < 0.3), 0.0, np.zeros(500)
    for t in range(1, 500):
        store = 0.97 * store + 0.1 * rain[t - 1]
        flow[t] = 0.7 * flow[t - 1] + store**2 * rain[t - 1] + 0.1 * store
    flow *= np.exp(0.1 * rng.normal(size=500))
    model = PWARX(2, 2, kind="continuous", n_folds=3).fit(rain, flow)
    for weather in (np.zeros(300), 2 * rain[::-1]):
        assert np.abs(model.simulate(weather, flow[:2])).max() < 4 * flow.max()


@pytest.mark.parametrize("seed", [53, 57])
def test_a_switched_model_is_kept_when_noise_leads_its_free_run_astray(seed):
    data = make_three_modes(200, random_state=seed)
    model = PWARX(1, 1, random_state=seed).fit(data.u, data.output)
    assert (model.kind_, model.n_modes_) == ("discontinuous", 3)


@pytest.mark.parametrize("scale", [0.1, 1.0])
def test_stabilising_shrinks_the_poles_of_several_outputs_alike(scale):
    law = scale * np.random.default_rng(0).normal(size=(2, 9))
    stable = stabilised(Hinges(law, np.empty((0, 9)), np.empty((0, 2))), 6).law
    before, after = (np.linalg.eigvals(companion(each[:, :6])) for each in (law, stable))
    np.testing.assert_allclose(np.poly(after), np.poly(before / max(np.abs(before).max(), 1)))
    assert (stable[:, 6:] == law[:, 6:]).all()


def test_step_tests_hold_every_lag_of_an_input_at_one_value():
    lags = Lags(1, (3, 2), (1, 0), ("y",), ("u1", "u2"))
    runs = runs_of(lags, [np.random.default_rng(0).normal(size=(100, 3))], 3)
    steps = step_tests(runs, lags.signals, 0)
    by_run = np.array(np.split(steps.regressors, np.flatnonzero(steps.ages == 0)[1:]))
    for columns in (slice(1, 4), slice(4, 6)):
        assert not np.ptp(by_run[..., columns], axis=(1, 2)).any()
    assert (by_run[:, 0, 1] != by_run[:, 0, 4]).all()


@pytest.mark.parametrize("seed", range(6))
def test_hinges_do_not_win_a_short_drifting_record_by_chance(seed):
    u, drift = lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=(2, 100)))
    y = lfilter([0, 0.2], [1, -0.8], u) + lfilter([0.03], [1, -0.9], drift)
    assert PWARX(1, 1).fit(u, y).n_modes_ == 1

"""SwitchedARX against planted modes, and its Markov chain against enumeration."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from proxfuse.problems import SwitchedARX, clustering_error, load_model, save_model
from proxfuse.problems.datasets import make_switched_arx
from proxfuse.problems.pipeline.markov import MarkovChain

DATA = make_switched_arx(500, 0.03)


@pytest.fixture(scope="module")
def model():
    return SwitchedARX(1, 1, 1).fit(DATA.u, DATA.output)


def test_the_posterior_agrees_with_a_sum_over_all_sequences():
    rng = np.random.default_rng(0)
    transition, densities = rng.dirichlet(np.ones(3), 3), rng.random((3, 6))
    rows = np.array([[1], [0], [0], [1], [0], [0]])
    expected = np.zeros((3, 6))
    for modes in map(np.array, product(range(3), repeat=6)):
        moves = np.where(rows[1:, 0], 1 / 3, transition[modes[:-1], modes[1:]])
        expected[modes, range(6)] += moves.prod() * densities[modes, range(6)].prod() / 3
    memberships, likelihoods = MarkovChain(0).posterior(rows, transition, np.log(densities))
    np.testing.assert_allclose(memberships, expected / expected.sum(axis=0))
    assert likelihoods.sum() == pytest.approx(np.log(expected[:, 0].sum()))


@pytest.mark.parametrize(("change", "error"), [(0.03, 0.02), (2 / 3, 0.08)])
def test_finds_the_laws_and_the_transitions_and_filters_a_new_record(change, error):
    data, new = (make_switched_arx(600, change, random_state=seed) for seed in (1, 2))
    model = SwitchedARX(1, 1, 1).fit(data.u, data.output)
    order = [np.abs(model.coef_ - law).sum(axis=1).argmin() for law in data.coef]
    assert model.n_modes_ == 3
    np.testing.assert_allclose(model.coef_[order], data.coef, atol=0.02)
    np.testing.assert_allclose(model.noise_, 0.05, rtol=0.2)
    np.testing.assert_allclose(1 - model.transition_.diagonal().mean(), change, rtol=0.35)
    assert np.mean(model.predict_mode(new.u, new.output)[1:] != np.take(order, new.modes)) < error


def test_finds_the_orders_the_delay_and_a_noise_level_for_each_mode():
    rng = np.random.default_rng(0)
    u, y, modes = rng.normal(size=500), np.zeros(500), np.arange(500) // 50 % 2
    for t in range(7, 500):
        law = [(1.2, -0.6, 1.0, 0.02), (0.2, 0.5, 2.0, 0.2)][modes[t]]
        y[t] = np.dot(law, [y[t - 1], y[t - 2], u[t - 7], rng.normal()])
    model = SwitchedARX().fit(u, y)
    assert (model.n_modes_, model.na_, model.nb_, model.nk_) == (2, 2, 1, 7)
    np.testing.assert_allclose(np.sort(model.noise_), [0.02, 0.2], rtol=0.2)


@pytest.mark.parametrize("dof", [3, 1000])
def test_heavy_tails_and_a_glitch_make_no_mode(dof):
    rng = np.random.default_rng(0)
    errors = rng.standard_t(dof, 500) + 30 * (np.arange(500) == 200)
    assert SwitchedARX(1, despike=False).fit(None, lfilter([1], [1, -0.8], errors)).n_modes_ == 1


def test_the_filter_is_causal_and_runs_sample_by_sample(model):
    u, y = DATA.u[:80], np.where(np.arange(80) == 30, np.nan, DATA.output[:80])
    whole, online = model.predict_proba(u, y), model.mode_filter()
    np.testing.assert_allclose([*map(online.update, u, y)][1:], whole[1:])
    other = np.append(y[:-1], 99)
    np.testing.assert_array_equal(model.predict(u, other), model.predict(u, y))
    assert np.isnan(model.predict(u, y)).nonzero()[0].tolist() == [0, 31]
    assert model.score(DATA.u, DATA.output) > 0.85


def test_a_raw_log_with_names_and_two_outputs_in_any_units(model, tmp_path):
    noise = np.random.default_rng(0).normal(size=501)
    times = pd.date_range("2030-01-01", periods=501, freq="2s")
    log = pd.DataFrame({"valve": DATA.u, "level": 1e6 * DATA.output + 5e7, "hum": noise}, times)
    log.iloc[100, 2] = -999
    log = log.drop(times[300:310])[::-1]
    with pytest.warns(UserWarning, match="left out"):
        other = SwitchedARX(1, 1, 1).fit(log.valve, log[["level", "hum"]])
    assert (other.coef_.shape, other.dt_) == ((3, 2, 3), 2)
    expected = pd.Series(model.labels_, times)[log.index].to_numpy()
    assert clustering_error(expected, other.labels_) < 0.02
    save_model(other, tmp_path / "model.json")
    record = log.valve, log[["hum", "level"]]
    loaded = load_model(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict(*record), other.predict(*record))


def test_given_counts_are_kept_and_bad_ones_are_named():
    assert SwitchedARX(1, 1, 1, 2).fit(DATA.u, DATA.output).n_modes_ == 2
    assert SwitchedARX(1, 1, 1, max_modes=1).fit(DATA.u, DATA.output).n_modes_ == 1
    with pytest.raises(ValueError, match="n_modes"):
        SwitchedARX(n_modes=0).fit(DATA.u, DATA.output)
    with pytest.raises(ValueError, match="Too few samples"):
        SwitchedARX(1, 1).fit(DATA.u[:4], DATA.output[:4])

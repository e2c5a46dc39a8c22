"""Reading raw logs: time, gaps, spikes, drift and dead time, against what was planted."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from proxfuse.problems.sysid.lags import Lags
from proxfuse.problems.sysid.orders import possible_lags
from proxfuse.problems.sysid.records import Records, RecordWarning

pytestmark = pytest.mark.filterwarnings("error")

LAGS = Lags(2, (1,), (5,), ("y",), ("u",))
N = 600
TIMES = {
    "dates": pd.date_range("2025-10-26 02:55", periods=N, freq="500ms", tz="UTC"),
    "text": pd.date_range("2025-01-01", periods=N, freq="500ms").astype(str),
    "durations": pd.to_timedelta(np.arange(N) / 2, "s"),
    "jittered": pd.Index(np.arange(N) / 2 + np.random.default_rng(0).uniform(-0.04, 0.04, N)),
}


def plant(seed=0, delay=1, hold=8):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.normal(size=N // hold), hold)
    y = lfilter([0] * delay + [0.3], [1, -0.7], np.tanh(u)) + 0.01 * rng.normal(size=N)
    return pd.DataFrame({"u": u, "y": y})


def rejected(u, y):
    with pytest.warns(RecordWarning, match="Spikes"):
        table = Records.read(u, y).cleaned().table
    return [np.flatnonzero(column).tolist() for column in np.isnan(table).T]


@pytest.mark.parametrize("times", TIMES)
def test_a_shuffled_log_with_gaps_and_repeats_gives_the_true_regressors(times):
    log, rng = plant().set_index(TIMES[times]), np.random.default_rng(1)
    kept = np.flatnonzero(rng.random(N) > 0.1)
    order = rng.permutation([*kept, *kept[:9]])
    records = Records.read(log.u.iloc[order], log.y.iloc[order])
    samples = records.usable(LAGS)
    expected = [t for t in kept if {t - 1, t - 2, t - 5} <= set(kept)]
    assert order[records.rows[samples]].tolist() == expected
    truth = LAGS.regressors(log[["y", "u"]].to_numpy(), np.array(expected))
    assert (LAGS.regressors(records.table, samples) == truth).all()
    assert records.dt == pytest.approx(0.5, rel=0.01)
    assert "Rows dropped for a repeated time: 9." in records.notes


def test_no_lag_crosses_a_long_gap_or_the_start_of_an_experiment():
    log = plant()[:20].set_index(np.r_[0.0:10, 1e12 : 1e12 + 10])
    records = Records.read([log.u, log.u[:7]], [log.y, log.y[:7]])
    assert len(records.table) == 27
    assert records.usable(LAGS).tolist() == [*range(5, 10), *range(15, 20), 25, 26]


def test_row_numbers_show_dropped_rows_but_give_no_order():
    log = plant()
    assert np.isnan(Records.read(None, log.y.drop([7, 8])).table[7:9]).all()
    records = Records.read(None, log.y[::-1])
    assert (records.table[:, 0] == log.y[::-1]).all()
    assert (records.dt, records.notes) == (None, ())


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (np.cumsum(np.random.default_rng(0).exponential(size=N)), "uneven"),
        (np.arange(N) // 6 * 60.0, "coarser than the sampling"),
    ],
)
def test_times_without_a_sample_time_are_refused(times, cause):
    with pytest.raises(ValueError, match=cause):
        Records.read(None, plant().y.set_axis(times))


def test_spikes_and_sentinels_are_found_in_outputs_and_inputs():
    u, y = plant().to_numpy().T.copy()
    y[[38, 217, 218]] += [0.8, -3, -4]
    y[400:480], y[90:100] = -9999, 12.5
    u[[171, 523]], u[260:300] = 40, 32767
    assert rejected(u, y) == [
        sorted([38, 217, 218, *range(90, 100), *range(400, 480)]),
        [171, *range(260, 300), 523],
    ]


@pytest.mark.parametrize("delay", [1, 40])
@pytest.mark.parametrize("pole", [0.0, 0.4, 0.9])
def test_pulses_and_their_responses_are_not_spikes(delay, pole):
    rng = np.random.default_rng(2)
    u = rng.uniform(1, 2, N) * (rng.random(N) < 0.015) + 1e-3 * rng.normal(size=N)
    y = lfilter([0] * delay + [1], [1, -pole], u) + 1e-3 * rng.normal(size=N)
    assert Records.read(u, y).cleaned().notes == ()


def test_a_spike_is_found_on_a_steep_slope_and_the_edge_of_a_gap_is_none():
    u, y = plant(hold=30).to_numpy().T.copy()
    u[200:230], u[400:430] = 4, 4
    y = lfilter([0, 0.2], [1, -0.8], u) + np.random.default_rng(0).normal(0, 0.01, N)
    y[202] -= 5
    y[404:460] = np.nan
    assert rejected(u, y) == [[202, *range(404, 460)], []]


def test_levels_that_look_like_codes_are_kept_within_the_range():
    u = np.repeat(np.random.default_rng(0).choice([0, 500, 999], N // 10), 10)
    assert Records.read(u, np.rint(lfilter([0, 0.5], [1, -0.5], u))).cleaned().notes == ()


def test_drift_is_told_from_a_slow_input():
    time = np.linspace(-1, 0, N)
    u = plant().u + 3 * time
    y = lfilter([0, 0.2], [1, -0.8], u - u.mean())
    records = Records.read(u, y + 2 * time**2).cleaned(detrend=True)
    np.testing.assert_allclose(records.table[:, 0], y, atol=0.1)


@pytest.mark.parametrize("delays", [(1, 1), (4, 110), (37, 2)])
@pytest.mark.parametrize("hold", [1, 10])
def test_each_input_gets_its_dead_time(delays, hold):
    first, second = (plant(seed, delay, hold) for seed, delay in enumerate(delays))
    y = (first.y - 2 * second.y).mask(np.arange(N) % 53 == 0)
    records = Records.read(np.column_stack([first.u, second.u]), y)
    assert {lags.nk for lags in possible_lags(records, None, None, None)} == {(1, 1), delays}

"""What a PWARX fit says about itself: rivals, residual tests, warnings and intervals."""

import numpy as np
import pytest
from scipy.signal import lfilter

from proxfuse.problems import PWARX
from proxfuse.problems.sysid.dynamics.verdict import FitWarning

pytestmark = pytest.mark.filterwarnings("error")


def linear(seed, n=1500, colour=(1,)):
    u, noise = np.random.default_rng(seed).normal(size=(2, n))
    return u, lfilter([0, 1], [1, -0.8], u) + lfilter([0.2], np.convolve([1, -0.8], colour), noise)


def test_the_residual_tests_tell_noise_from_a_missed_response():
    right = PWARX(1, 1, n_modes=1).fit(*linear(0)).verdict_
    assert min(right.whiteness["y"], right.independence["u"]) > 0.01
    coloured = PWARX(1, 1, n_modes=1).fit(*linear(0, colour=(1, -0.5))).verdict_
    assert coloured.whiteness["y"] < 1e-6
    u, y = linear(0)
    missed = PWARX(1, 1, n_modes=1).fit(u, y + 0.3 * np.roll(u, 9)).verdict_
    assert missed.independence["u"] < 1e-6
    assert "correlate with the inputs (u: p" in str(missed)


@pytest.mark.parametrize("horizon", [1, 3, None])
def test_intervals_cover_their_level_on_new_data(horizon):
    model, (u, y) = PWARX(1, 1, n_modes=1).fit(*linear(1)), linear(2, 4000)
    for level in (0.5, 0.9):
        low, high = model.predict_interval(u, y, horizon, level)
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(level, abs=0.04)


@pytest.mark.parametrize("horizon", [1, 5])
@pytest.mark.parametrize("factor", [0.4, 3])
def test_intervals_follow_noise_that_differs_from_the_training_records(horizon, factor):
    model, (u, y) = PWARX(1, 1, n_modes=1).fit(*linear(1)), linear(2)
    u, y = factor * u, factor * y
    low, high = model.predict_interval(u, y, horizon)
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.03)
    changed = model.predict_interval(u, y + (np.arange(len(y)) >= 700), horizon)[1]
    assert (changed == high)[: 700 + horizon].all()


def test_hinges_are_shown_beside_arx_and_by_their_number():
    u = np.random.default_rng(0).normal(size=400)
    model = PWARX(1, 1, n_folds=3, max_hinges=4).fit(u, lfilter([0, 1], [1, -0.6], np.tanh(2 * u)))
    sizes, fits = zip(*model.sizes_, strict=True)
    assert (sizes, len(model.hinges_.gates)) == ((0, 1, 2, 4), 4)
    assert model.arx_fit_ < 70 < 95 < model.validation_fit_ <= fits[-1]
    assert f"plain ARX has {model.arx_fit_:.1f}%" in str(model.summary())
    assert "h4 = max(0, " in str(model.summary())
    assert model.mode_counts_.all()


def test_a_gain_that_switches_unmeasured_points_to_switched_arx():
    u = np.random.default_rng(0).normal(size=400)
    y = lfilter([0, 1], [1, -0.3], u * np.resize(np.repeat([1, -1], 25), 400))
    with pytest.warns(FitWarning, match="explains little.*SwitchedARX"):
        PWARX(1, 1, n_folds=3).fit(u, y)


def test_an_order_at_its_limit_is_reported():
    u = np.random.default_rng(0).normal(size=600)
    with pytest.warns(FitWarning, match="limit of nb=20"):
        PWARX(0, None, 1, n_modes=1).fit(u, lfilter([0, 1], [1, -0.95], u))

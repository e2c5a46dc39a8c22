"""SegmentedRegression against planted changes and exhaustive search."""

from functools import cache
from itertools import combinations, pairwise
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.signal import lfilter

from proxfuse import ADMM
from proxfuse.problems import SegmentedRegression
from proxfuse.problems.datasets import make_jumping_arx
from proxfuse.problems.models.samples import prepare
from proxfuse.problems.sysid.segments.record import Record
from proxfuse.problems.sysid.segments.search import Search

LEVELS = np.repeat([0.0, 4.0, -1.0, 8.0], [300, 100, 400, 200])
BREAKS = [300, 400, 800]


def noise(seed, size=1000):
    return np.random.default_rng(seed).normal(size=size)


def squared_error(regressors, y):
    return float(np.sum((y - regressors @ np.linalg.lstsq(regressors, y)[0]) ** 2))


@pytest.mark.parametrize("n_jumps", range(6))
def test_finds_the_jumps_of_an_arx_system_and_each_model(n_jumps):
    data = make_jumping_arx(2000, n_jumps, random_state=n_jumps)
    model = SegmentedRegression().fit(data.X, data.y)
    np.testing.assert_allclose(model.breakpoints_, data.breakpoints, atol=2)
    np.testing.assert_allclose(model.coef_, data.coef, atol=0.15)
    assert np.std(model.predict(data.X, model.labels_) - data.y) < 0.11


@pytest.mark.parametrize("own_noise", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_pruned_search_equals_exhaustive_search(seed, own_noise):
    rng = np.random.default_rng(seed)
    samples, _ = prepare(rng.normal(size=(18, 1)), rng.normal(size=(18, 1)), np.arange(0), False)
    record, weight = Record(samples, 3, own_noise), rng.uniform(2, 30)

    @cache
    def segment_cost(start, stop):
        cost = squared_error(samples.regressors[start:stop], samples.outputs[start:stop])
        n = stop - start
        cost = n * np.log(cost / n + 0.1) if own_noise else cost
        return weight * cost + record.penalty if n >= 3 else np.inf

    def total(edges):
        return sum(segment_cost(*pair) for pair in pairwise(edges))

    subsets = (cuts for count in range(6) for cuts in combinations(range(3, 16), count))
    best = min(total((0, *cuts, 18)) for cuts in subsets)
    found = Search(record, None, np.arange(19)).best(np.array([weight]), np.array([0.1]))
    assert total(found) == pytest.approx(best)


@pytest.mark.parametrize("n_segments", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_given_count_reaches_the_least_squares_optimum(seed, n_segments):
    y = np.repeat([0.0, 2.0, 0.0], [20, 10, 15]) + noise(seed, 45)

    def total(cuts):
        parts = np.split(y, cuts)
        return sum(len(p) * p.var() if len(p) >= 3 else np.inf for p in parts)

    best = min(combinations(range(3, 43), n_segments - 1), key=total)
    model = SegmentedRegression(n_segments, robust=False, trend=False).fit(None, y)
    np.testing.assert_array_equal(model.breakpoints_, best)


@pytest.mark.parametrize("y", [LEVELS + noise(0), np.zeros(1000)])
@pytest.mark.parametrize("n_segments", [1, 9, 333])
def test_gives_the_number_of_segments_that_is_asked_for(y, n_segments):
    model = SegmentedRegression(n_segments).fit(None, y)
    assert model.n_segments_ == n_segments
    assert np.bincount(model.labels_).min() >= 3


@pytest.mark.parametrize("size", [20.0, 1e30])
def test_spikes_are_not_segments(size):
    y, spikes = LEVELS + noise(0) / 2, [0, 50, 51, 299, 600, 999]
    y[spikes] -= size
    model = SegmentedRegression().fit(None, y)
    np.testing.assert_allclose(model.breakpoints_, BREAKS, atol=1)
    np.testing.assert_allclose(model.intercept_, [0, 4, -1, 8], atol=0.15)
    assert set(spikes) <= set(model.outliers_)


def test_a_spike_on_a_flat_line_is_not_a_segment():
    model = SegmentedRegression().fit(None, np.arange(100) == 50)
    assert (model.n_segments_, model.outliers_.tolist()) == (1, [50])


def test_a_short_excursion_in_a_long_record_is_a_segment():
    y = noise(0, 50_000)
    y[31_007:31_013] += 8
    assert SegmentedRegression().fit(None, y).breakpoints_.tolist() == [31_007, 31_013]
    assert SegmentedRegression(min_size=10).fit(None, y).n_segments_ == 1


@pytest.mark.parametrize(
    "y",
    [
        noise(0),
        noise(1) * np.repeat([1, 6], [700, 300]),
        np.random.default_rng(2).standard_t(2, 1000),
        np.random.default_rng(3).poisson(0.3, 1000),
    ],
    ids=["gaussian", "uneven", "heavy", "counts"],
)
def test_noise_alone_is_one_segment(y):
    assert SegmentedRegression().fit(None, y).n_segments_ == 1


def test_many_short_segments():
    y = np.tile(np.repeat([0.0, 1.0], 8), 100) + noise(0, 1600) / 20
    model = SegmentedRegression().fit(None, y)
    np.testing.assert_array_equal(model.breakpoints_, np.arange(8, 1600, 8))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_noise_free_levels_are_exact(dtype):
    model = SegmentedRegression().fit(None, LEVELS.astype(dtype))
    assert model.breakpoints_.tolist() == BREAKS
    assert model.predict(None).dtype == (np.float32 if dtype is np.float32 else np.float64)
    np.testing.assert_allclose(model.predict(None), LEVELS, atol=1e-6)
    assert SegmentedRegression().fit(None, [0, 0, 0, 5, 5, 5]).breakpoints_.tolist() == [3]


def test_trends_in_time_with_several_outputs():
    t = np.arange(900.0)
    clean = np.column_stack([np.abs(t - 300) / 30, 1e4 * (t >= 650)])
    y = clean + noise(0, (900, 2)) * [0.05, 1e3]
    model = SegmentedRegression().fit(1.7e9 + t[:, None], y)
    np.testing.assert_allclose(model.breakpoints_, [300, 650], atol=3)
    assert model.coef_.shape == (3, 2, 1)


def test_units_change_no_breakpoint_and_no_prediction():
    data, scale = make_jumping_arx(), np.array([1e100, 1e-100, 3.0, 1e-3])
    model = SegmentedRegression().fit(data.X, data.y)
    X = (data.X + 17) * scale
    other = SegmentedRegression().fit(X, 1e-50 * (data.y - 4))
    np.testing.assert_array_equal(other.breakpoints_, model.breakpoints_)
    np.testing.assert_allclose(1e50 * other.predict(X) + 4, model.predict(data.X), atol=1e-8)


@pytest.mark.parametrize("reweight", [0, 2])
def test_a_given_lam_offers_only_its_own_cuts(reweight):
    y = LEVELS + noise(0) / 2
    assert SegmentedRegression(lam=1e7, reweight=reweight).fit(None, y).n_segments_ == 1
    model = SegmentedRegression(lam=5.0, reweight=reweight).fit(None, y)
    assert (model.breakpoints_.tolist(), model.path_.lams.tolist()) == (BREAKS, [5.0])


def test_predict_continues_the_last_segment_or_takes_the_given_ones():
    data = make_jumping_arx(600, 1)
    model = SegmentedRegression().fit(data.X, data.y)
    laws = data.X @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(model.predict(data.X), laws[:, 1])
    np.testing.assert_allclose(model.predict(data.X, np.zeros(600, int)), laws[:, 0])
    for segments in ([0, 1], np.full(600, 2), np.full(600, 0.5)):
        with pytest.raises(ValueError, match="segments must hold"):
            model.predict(data.X, segments)
    with pytest.raises(ValueError, match="4 features"):
        model.predict(None)


@pytest.mark.parametrize(("memory", "white"), [(0.5, 0), (0.93, 0), (0.95, 3)])
def test_correlated_noise_is_not_cut_up(memory, white):
    swings = lfilter([1], [1, -memory], noise(5, 3000)) + white * noise(6, 3000)
    model = SegmentedRegression().fit(None, swings + 5 * swings.std() * (np.arange(3000) >= 1100))
    assert (model.breakpoints_.tolist(), model.stationary_) == ([1100], True)
    assert not model.trend_.any()


def test_a_small_step_in_white_noise_is_found_beside_a_huge_one():
    y = noise(4, 3000) + np.repeat([0, 0.5, 500], 1000)
    np.testing.assert_allclose(
        SegmentedRegression().fit(None, y).breakpoints_, [1000, 2000], atol=40
    )


def test_slopes_are_found_unaided_and_continued():
    clean = np.interp(np.arange(700), [0, 250, 700], [3, 28, 19])
    model = SegmentedRegression().fit(None, clean[:600] + noise(1, 600) / 5)
    np.testing.assert_allclose(model.breakpoints_, [250], atol=8)
    np.testing.assert_allclose(model.trend_, [0.1, -0.02], atol=0.001)
    np.testing.assert_allclose(model.intercept_, clean[[0, *model.breakpoints_]], atol=0.5)
    np.testing.assert_allclose(model.predict(None), clean[:600], atol=0.5)
    np.testing.assert_allclose(model.predict(None, [1] * 100, start=600), clean[600:], atol=0.1)
    assert not SegmentedRegression(trend=False).fit(None, clean).trend_.any()


@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_is_recognised_and_gets_few_segments(seed):
    model = SegmentedRegression().fit(None, np.cumsum(noise(seed, 400)))
    assert not model.stationary_
    assert model.n_segments_ < 10


def test_a_change_of_variance_is_a_breakpoint_on_request():
    y = noise(2, 1500) * np.repeat([1, 3, 0.5], 500)
    model = SegmentedRegression(variance=True).fit(None, y)
    np.testing.assert_allclose(model.breakpoints_, [500, 1000], atol=10)
    np.testing.assert_allclose(model.noise_, [1, 3, 0.5], rtol=0.1)
    for even in (noise(3), np.random.default_rng(0).poisson(0.5, 400)):
        assert SegmentedRegression(variance=True).fit(None, even).n_segments_ == 1


def test_the_solver_is_used_and_a_huge_problem_is_refused():
    y = LEVELS + noise(0) / 2
    engine = Mock(wraps=ADMM())
    assert SegmentedRegression(lam=5.0, solver=engine).fit(None, y).breakpoints_.tolist() == BREAKS
    assert engine.method_calls
    with pytest.raises(ValueError, match="Leave out lam"):
        SegmentedRegression(lam=5.0, robust=False).fit(noise(0, (500, 60)), noise(1, (500, 60)))

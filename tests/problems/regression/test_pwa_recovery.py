"""PWARegressor against planted systems."""

import numpy as np
import pandas as pd
import pytest

from proxfuse import PrimalDual
from proxfuse.problems import PWARegressor, clustering_error
from proxfuse.problems.datasets import (
    make_five_pieces,
    make_random_pwa,
    make_three_modes,
    make_wedge,
)

THREE = make_three_modes(300)
FRESH = make_three_modes(3000, random_state=99)


def mode_error(model, data=FRESH):
    return clustering_error(data.modes, model.predict_mode(data.X))


@pytest.mark.parametrize(
    ("make", "n_samples", "needed"),
    [(make_three_modes, 200, 8), (make_five_pieces, 100, 8), (make_wedge, 60, 7)],
)
def test_finds_the_modes_of_the_standard_systems(make, n_samples, needed):
    fresh, right = make(2000, random_state=99), 0
    for seed in range(8):
        data = make(n_samples, random_state=seed)
        model = PWARegressor().fit(data.X, data.y)
        right += model.n_modes_ == len(data.coef) and mode_error(model, fresh) < 0.1
    assert right >= needed


def test_large_data_gives_the_laws_and_the_boundaries_in_the_users_units():
    data = make_three_modes(30_000)
    model = PWARegressor().fit(data.X, data.y)
    np.testing.assert_allclose(model.coef_, data.coef, atol=0.005)
    np.testing.assert_allclose(model.intercept_, data.intercept, atol=0.02)
    left = model.regions_[0]  # 4y − u ≤ −10
    faces = np.column_stack([left.H, left.h])
    assert np.abs(faces - [1, -0.25, -2.5]).max(axis=1).min() < 0.005


def test_finds_a_mode_that_the_first_subsample_barely_holds():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (12_000, 2))
    corner = X.sum(axis=1) > 3.7
    model = PWARegressor().fit(X, X[:, 0] + 2 * corner + rng.normal(0, 0.05, len(X)))
    assert model.n_modes_ == 2
    assert np.sum(model.labels_ != corner) <= 2


def test_six_features():
    data = make_random_pwa(3000, 6)
    model = PWARegressor().fit(data.X[:800], data.y[:800])
    assert model.n_modes_ == 4
    assert mode_error(model, data) < 0.03


def test_separate_regions_share_their_dynamics():
    data = make_wedge(400)
    model = PWARegressor().fit(data.X, data.y)
    assert model.n_modes_ == 3
    assert len(np.unique(model.coef_, axis=0)) == 2


@pytest.mark.parametrize("dof", [2, 1000])
def test_a_linear_system_has_one_mode_even_with_heavy_tails(dof):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 3))
        y = X @ [1, 2, 3] + rng.standard_t(dof, 300)
        model = PWARegressor().fit(X, y)
        assert model.n_modes_ == 1
        expected = np.linalg.lstsq(np.column_stack([X, np.ones(300)]), y)[0]
        np.testing.assert_allclose([*model.coef_[0], *model.intercept_], expected, atol=1e-7)


def test_modes_that_the_features_do_not_decide_are_not_reported():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, 1))
    y = rng.choice([-1, 1], 300) * X[:, 0] + rng.normal(0, 0.001, 300)
    assert np.std(PWARegressor().fit(X, y).predict(X) - y) <= y.std()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("robust", [False, True])
def test_noise_free_data_is_fitted_exactly(dtype, robust):
    data = make_three_modes(300, noise=0.0)
    X, y = data.X.astype(dtype), data.y.astype(dtype)
    model = PWARegressor(robust=robust).fit(X, y)
    assert model.n_modes_ == 3
    assert model.predict(X).dtype == model.coef_.dtype == dtype
    np.testing.assert_allclose(model.predict(X), y, atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"continuous": True}])
@pytest.mark.parametrize(
    ("scale", "shift"),
    [([1e3, 1e-4, 7.0], [5.0, 0.0, -273.0]), ([1e100, 1e-100, 1e100], [0, 0, 0])],
)
def test_units_change_no_mode_and_no_prediction(options, scale, shift):
    def convert(X):
        return X * scale[:2] + shift[:2]

    model = PWARegressor(**options).fit(THREE.X, THREE.y)
    other = PWARegressor(**options).fit(convert(THREE.X), THREE.y * scale[2] + shift[2])
    np.testing.assert_array_equal(other.predict_mode(convert(FRESH.X)), model.predict_mode(FRESH.X))
    back = (other.predict(convert(FRESH.X)) - shift[2]) / scale[2]
    np.testing.assert_allclose(back, model.predict(FRESH.X), atol=1e-7)


def test_units_break_no_ties_on_a_grid():
    X = np.indices((15, 15)).reshape(2, -1).T * 1.0
    y = np.sin(X[:, 0] / 3) * X[:, 1]
    model = PWARegressor(max_modes=5).fit(X, y)
    other = PWARegressor(max_modes=5).fit(X * [0.1, 3.7] + 0.3, y / 3)
    np.testing.assert_array_equal(other.labels_, model.labels_)


@pytest.mark.parametrize("options", [{}, {"continuous": True}, {"refine": False}, {"n_modes": 1}])
def test_every_point_lies_in_the_region_of_its_mode_and_no_other(options):
    model = PWARegressor(**options).fit(THREE.X * [1e3, 1e-2] + 40, THREE.y)
    X = np.random.default_rng(0).normal(0, 20, (3000, 2)) * [1e3, 1e-2] + 40
    inside = np.array([region.contains(X) for region in model.regions_]).T
    np.testing.assert_array_equal(inside, np.eye(model.n_modes_)[model.predict_mode(X)])


def test_several_outputs_share_a_partition_that_neither_shows_alone():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (400, 1))
    clean = np.column_stack([X[:, 0] > -0.4, 1e6 * (X[:, 0] > 0.3)])
    model = PWARegressor().fit(X, clean + rng.normal(size=(400, 2)) * [0.05, 5e4])
    assert (model.coef_.shape, model.intercept_.shape) == ((3, 2, 1), (3, 2))
    assert np.abs((model.predict(X) - clean) / [1, 1e6]).max() < 0.05


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("switch_on", [["speed"], [1], "speed", [-2]])
def test_switches_only_on_the_chosen_features(switch_on, continuous):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, 3)), columns=["force", "speed", "load"])
    y = X.force + np.abs(X.speed) + rng.normal(0, 0.05, 150)
    model = PWARegressor(switch_on=switch_on, continuous=continuous).fit(X, y)
    assert model.n_modes_ == 2
    assert not any(region.H[:, [0, 2]].any() for region in model.regions_)


def test_finds_a_switch_on_the_difference_of_collinear_features():
    rng = np.random.default_rng(0)
    position, velocity = rng.normal(size=(2, 400))
    X = np.column_stack([position + 1e-3 * velocity, position])
    y = 2 * X[:, 0] - X[:, 1] - 1e-5 * np.sign(velocity) + rng.normal(0, 1e-6, 400)
    assert clustering_error(velocity > 0, PWARegressor().fit(X, y).labels_) < 0.01


@pytest.mark.parametrize("size", [10.0, 1e30])
def test_robust_fit_ignores_outliers(size):
    rng = np.random.default_rng(0)
    y = THREE.y + size * rng.normal(size=300) * (rng.random(300) < 0.07)
    model = PWARegressor(robust=True).fit(THREE.X, y)
    np.testing.assert_allclose(model.coef_, THREE.coef, atol=0.05)
    assert mode_error(model) < 0.03


@pytest.mark.parametrize("robust", [False, True])
def test_continuous_model_has_no_jumps(robust):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (500, 1))
    clean = np.clip(X[:, 0], -1, 0.5)
    y = clean + rng.normal(0, 0.05, 500) + 20 * robust * (rng.random(500) < 0.1)
    model = PWARegressor(continuous=True, robust=robust).fit(X, y)
    assert model.n_modes_ == 3
    assert np.abs(model.predict(X) - clean).max() < 0.05
    assert np.abs(np.diff(model.predict(np.linspace(-3, 3, 60_001)[:, None]))).max() < 2e-4


@pytest.mark.parametrize("n_modes", [1, 2, 3, 6])
def test_gives_the_number_of_modes_that_is_asked_for(n_modes):
    assert PWARegressor(n_modes).fit(THREE.X, THREE.y).n_modes_ == n_modes
    assert PWARegressor(n_modes).fit(THREE.X, THREE.X[:, 0]).n_modes_ == n_modes


def test_more_than_twenty_modes_are_found_and_a_smooth_function_stops_with_a_warning():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 24, 480, endpoint=False)[:, None]
    assert PWARegressor().fit(x, x[:, 0] // 1 % 2 + rng.normal(0, 0.02, 480)).n_modes_ == 24
    with pytest.warns(UserWarning, match="max_modes"):
        PWARegressor().fit(x[:, :1], np.exp(x[:, 0] / 12))


def test_a_continuous_curve_has_as_many_pieces_as_it_needs():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 26, (1500, 1))
    curve = np.interp(x[:, 0], range(27), np.arange(27) % 2 + rng.uniform(0, 0.4, 27))
    y = curve + rng.normal(0, 0.03, 1500)
    model = PWARegressor(continuous=True).fit(x, y)
    assert model.n_modes_ == 26
    assert np.std(model.predict(x) - curve) < 0.01
    assert PWARegressor(5, continuous=True).fit(x, y).n_modes_ == 5


@pytest.mark.parametrize(
    ("surface", "count"),
    [
        (lambda X: np.column_stack([X, -X.sum(axis=1)]).min(axis=1), 3),
        (lambda X: np.maximum(X.min(axis=1), 0), 4),  # Neither convex nor concave.
    ],
)
def test_creases_may_end_and_the_map_stays_continuous_far_from_the_data(surface, count):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (500, 2))
    y = np.outer(surface(X), [1, -3]) + rng.normal(0, 0.01, (500, 2))
    model = PWARegressor(continuous=True).fit(X, y)
    assert model.n_modes_ == count
    assert np.std(model.predict(X)[:, 0] - surface(X)) < 0.003
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 100_000)).view(float).reshape(-1, 2)
    for radius in (0.1, 1, 30):
        assert np.abs(np.diff(model.predict(radius * circle)[:, 0])).max() < 1e-4 * radius


def test_a_dask_table_refits_the_laws_to_all_its_rows(monkeypatch):
    monkeypatch.setattr("proxfuse.problems.chunked._SAMPLE_ROWS", (300, 300))
    lazy, data = pytest.importorskip("dask.array").from_array, make_wedge(20_000)
    model = PWARegressor().fit(lazy(data.X, (5000, 2)), lazy(data.y, 5000))
    assert len(np.unique(model.coef_, axis=0)) == 2
    inner = model.predict_mode(data.X) == model.predict_mode([[0.0, 0.0]])
    errors = (data.y - model.predict(data.X))[inner]
    assert abs(errors[np.abs(errors) < 0.6].mean()) < 5e-4


def test_the_solver_solves_the_convex_step():
    class Counting(PrimalDual):
        def states(self, problem, start):
            solved.append(problem.shape)
            return super().states(problem, start)

    solved = []
    assert PWARegressor(lam=0.5, solver=Counting()).fit(THREE.X, THREE.y).n_modes_ == 3
    assert solved == [(300, 3, 1)]


def test_lam_and_max_modes_bound_the_number_of_modes():
    assert PWARegressor(lam=1e6).fit(THREE.X, THREE.y).n_modes_ == 1
    assert PWARegressor(max_modes=2).fit(THREE.X, THREE.y).n_modes_ == 2
    model = PWARegressor(lam=0.5).fit(THREE.X, THREE.y)
    assert (model.n_modes_, model.path_.lams.tolist()) == (3, [0.5])


def test_the_path_fuses_groups_and_reweighting_fuses_them_sooner():
    path = PWARegressor().fit(THREE.X, THREE.y).path_
    assert path.n_groups[0] > 10 * path.n_groups[-1]
    assert path.residuals[0] < 0.116 < path.residuals[-1]
    plain, reweighted = (
        PWARegressor(lam=0.3, reweight=rounds, refine=False).fit(THREE.X, THREE.y).path_
        for rounds in (0, 2)
    )
    assert reweighted.n_groups[0] < plain.n_groups[0]


def test_kmeans_start_goes_through_the_same_refinement():
    model = PWARegressor(init="kmeans").fit(THREE.X, THREE.y)
    assert model.path_ is None
    assert mode_error(model) < 0.03


@pytest.mark.parametrize("seed", range(3))
def test_a_slope_that_a_mode_cannot_see_stays_small(seed):
    rng = np.random.default_rng(seed)
    x, first = rng.uniform(-1, 1, (2, 400))
    x += 0.3 * np.sign(x)
    second = first + (x < 0) * rng.normal(0, 0.1, 400)  # The two are equal wherever x > 0.
    y = 3.0 * (x > 0) + first + rng.normal(0, 0.05, 400)
    model = PWARegressor(switch_on=[0], init="kmeans").fit(np.c_[x, first, second], y)
    assert model.n_modes_ == 2
    assert np.abs(model.coef_).max() < 3

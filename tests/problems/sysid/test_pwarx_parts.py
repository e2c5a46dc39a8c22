"""The pieces under PWARX, each against a plain computation."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.signal import lfilter

from proxfuse.problems.models.hinges import Hinges
from proxfuse.problems.sysid.dynamics.folds import split
from proxfuse.problems.sysid.dynamics.model import Dynamics
from proxfuse.problems.sysid.dynamics.objective import Objective, Target
from proxfuse.problems.sysid.dynamics.runs import Runs
from proxfuse.problems.sysid.lags import Lags

LAGS = Lags(2, (2, 1), (0, 3), ("y1", "y2"), ("u1", "u2"))


FIRST_ORDER = Lags(1, (1,), (1,), ("y",), ("u",))


def dynamics(hinges):
    return replace(Dynamics.of(hinges.law[None]), gates=hinges.gates, gains=hinges.gains)


def random_hinges(rng, n_hinges, n_features=LAGS.n_regressors, n_outputs=2):
    gates = rng.normal(size=(n_hinges, n_features + 1))
    gates /= np.linalg.norm(gates[:, :-1], axis=1, keepdims=True)
    law = 0.2 * rng.normal(size=(n_outputs, n_features + 1))
    return Hinges(law, gates, 0.2 * rng.normal(size=(n_hinges, n_outputs)))


def test_regressors_hold_what_their_names_say():
    table = np.arange(10.0)[:, None] + [0, 100, 200, 300]
    at_five = dict(zip(LAGS.names, LAGS.regressors(table, 3)[2], strict=True))
    assert at_five == {
        **{"y1[t-1]": 4, "y2[t-1]": 104, "y1[t-2]": 3, "y2[t-2]": 103},
        **{"u1[t]": 205, "u1[t-1]": 204, "u2[t-3]": 302},
    }
    assert LAGS.longest == 3


@pytest.mark.parametrize("horizon", [1, 2, 7, 100])
def test_predictions_match_a_plain_loop(horizon):
    rng = np.random.default_rng(0)
    table, model = rng.normal(size=(30, 4)), random_hinges(rng, 3)
    expected = []
    for t in range(3, 30):
        signals = table.copy()
        for s in range(max(t - horizon + 1, 3), t + 1):
            signals[s, :2] = model.predict(LAGS.regressors(signals, s)[:1])
        expected.append(signals[t, :2])
    np.testing.assert_allclose(
        Runs.of(table, LAGS, np.arange(3, 30)).ahead(dynamics(model), horizon), expected, atol=1e-12
    )


def test_runs_start_afresh_after_a_gap():
    runs = Runs.of(np.zeros((20, 4)), LAGS, np.r_[3:8, 12:16])
    assert runs.ages.tolist() == [0, 1, 2, 3, 4, 0, 1, 2, 3]
    assert runs.cut(3, 1).ages.tolist() == [0, 0, 1, 2, 0, 0, 0, 1, 2]


def test_derivatives_through_time_match_finite_differences():
    rng = np.random.default_rng(1)
    runs = Runs.of(rng.normal(size=(60, 4)), LAGS, np.arange(3, 60)).cut(20)
    model, objective = dynamics(random_hinges(rng, 3)), Objective((), rng.normal(size=(3, 8)), 0)
    jacobian, errors = runs.linearised(model, objective.directions, model.gates[:0])
    for step in 1e-7 * rng.normal(size=(3, jacobian.shape[2])):
        change = errors - runs.outputs + runs.ahead(objective.moved(model, step), None)
        np.testing.assert_allclose((jacobian @ step).T, change, atol=1e-11)


@pytest.mark.parametrize(("n_hinges", "n_features"), [(4, 1), (5, 2), (4, 5)])
def test_cells_are_exactly_the_feasible_sign_patterns(n_hinges, n_features):
    rng = np.random.default_rng(n_features)
    model = random_hinges(rng, n_hinges, n_features)

    def is_feasible(cell):
        sides = np.where(cell, -1, 1)[:, None] * model.gates
        return linprog(
            np.zeros(n_features), sides[:, :-1], -sides[:, -1], bounds=(None, None)
        ).success

    cells = model.cells()
    assert set(map(tuple, cells)) == set(filter(is_feasible, product([0, 1], repeat=n_hinges)))
    X, same = 3 * rng.normal(size=(500, n_features)), model.to_piecewise_affine(cells)
    np.testing.assert_allclose(same.predict(X), model.predict(X), atol=1e-12)
    inside = np.array([region.contains(X) for region in model.regions(cells)])
    assert (inside == (np.arange(len(cells))[:, None] == same.modes(X))).all()


def test_refinement_removes_the_bias_that_output_noise_gives_least_squares():
    rng = np.random.default_rng(3)
    u = rng.normal(size=2000)
    y = lfilter([0, 0.4], [1, -0.9], u) + 0.3 * rng.normal(size=2000)
    runs = Runs.of(np.column_stack([y, u]), FIRST_ORDER, np.arange(1, 2000))
    arx = np.linalg.lstsq(runs.regressors, runs.outputs)[0].T
    refined = Objective((Target(runs),), np.eye(3), 0.0).refined(Dynamics.of(arx[None]))
    assert arx[0, 0] < 0.85
    np.testing.assert_allclose(refined.laws[0, 0], [0.9, 0.4, 0], atol=0.015)


def test_refinement_recovers_the_laws_of_a_switched_system_under_output_noise():
    rng = np.random.default_rng(4)
    runs = Runs.of(rng.normal(size=(2000, 2)), FIRST_ORDER, np.arange(1, 2000))
    laws = np.array([[[0.8, 0.3, 0.4]], [[0.5, 0.3, -0.4]]])
    truth = Dynamics.of(laws, np.array([[0, 0, 0], [0, 1.0, -0.2]]))
    regressors, outputs = runs.simulate(truth)
    runs = Runs(regressors, outputs + 0.1 * rng.normal(size=outputs.shape), runs.ages, 1)
    start = Dynamics.of(0.7 * laws, truth.scores)
    refined = Objective((Target(runs),), np.eye(3), 0.0).refined(start, 50, 1e-3)
    np.testing.assert_allclose(refined.laws, laws, atol=0.02)


@pytest.mark.parametrize("count", [7, 492, 41_005])
def test_every_searched_sample_is_in_one_fold(count):
    samples, folds = split(2 * np.arange(count), 4, np.random.default_rng(5))
    assert len(samples) == len(set(samples)) == len(folds) >= min(count, 2000)
    assert np.ptp(np.bincount(folds, minlength=4)) <= 1

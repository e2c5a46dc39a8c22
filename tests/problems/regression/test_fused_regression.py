"""FusedRegression against cvxpy and against planted regions."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from proxfuse import L1, Box, Graph, Term, chain_graph
from proxfuse.problems import FusedRegression, load_model, plots, save_model
from proxfuse.problems.datasets import make_regions

RNG = np.random.default_rng(0)
NODES, FEATURES = RNG.integers(0, 6, 90), RNG.normal(size=(90, 2)) * [1, 50] + [0, 200]
X = np.column_stack([NODES, FEATURES])
SIGNAL = np.where(NODES < 3, 1.0, -0.5) * FEATURES[:, 0] + 0.01 * FEATURES[:, 1] - 2
Y = SIGNAL + RNG.normal(0, 0.2, 90)
CHAIN = chain_graph(6).with_weights([1, 2, 0.5, 1, 1])
LOSSES = {
    "squared": (Y, lambda z, y: cp.sum_squares(z - y)),
    "quantile": (Y, lambda z, y: cp.sum(cp.maximum(0.8 * (y - z), 0.2 * (z - y)))),
    "logistic": (1.0 * (Y > 0), lambda z, y: cp.sum(cp.logistic(z)) - y @ z),
    "poisson": (RNG.poisson(np.exp(SIGNAL)), lambda z, y: cp.sum(cp.exp(z)) - y @ z),
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("with_terms", [False, True])
def test_solves_the_stated_problem(loss, with_terms):
    y, misfit = LOSSES[loss]
    terms = [Term(L1(3.0)), Term(Box(-0.3, np.inf))] * with_terms
    model = FusedRegression(
        0, 2.0, loss, CHAIN, quantile=0.8, slope_weight=2, terms=terms, tol=1e-7
    )
    model.fit(X, y)
    coef, intercept = cp.Variable((6, 2)), cp.Variable(6)
    levels = cp.reshape(intercept + coef @ FEATURES.mean(axis=0), (6, 1), order="C")
    laws = cp.hstack([coef @ np.diag(2 * FEATURES.std(axis=0)), levels])
    cost = misfit(cp.sum(cp.multiply(coef[NODES], FEATURES), axis=1) + intercept[NODES], y)
    cost += 2 * CHAIN.weights @ cp.norm(laws[1:] - laws[:-1], axis=1)
    cost += 3 * with_terms * cp.sum(cp.abs(coef))
    best = cp.Problem(cp.Minimize(cost), [coef >= -0.3] * with_terms).solve(cp.CLARABEL)
    coef.value, intercept.value = model.coef_, model.intercept_
    assert cost.value == pytest.approx(best, rel=1e-4, abs=1e-3)


def test_defaults_recover_planted_regions_and_predict_at_new_places():
    data = make_regions(1400, noise=0.1)
    model = FusedRegression([0, 1]).fit(data.X[:400], data.y[:400])
    assert adjusted_rand_score(data.modes[:400], model.labels_[model.nodes_]) > 0.85
    assert np.median(np.abs(model.coef_ - data.coef[data.modes[:400]])) < 0.02
    assert np.median(np.abs(model.predict(data.X[400:]) - data.y[400:])) < 0.1
    assert model.path_.lams[0] <= model.lam_ <= model.path_.lams[-1]
    again = FusedRegression([0, 1], model.lams_, slope_weight=model.slope_weight_)
    np.testing.assert_array_equal(again.fit(data.X[:400], data.y[:400]).coef_, model.coef_)
    own = (model.coef_ * data.X[:400, 2:]).sum(axis=1) + model.intercept_
    np.testing.assert_allclose(model.predict(data.X[:400]), own)


def test_a_refit_gives_each_group_its_least_squares_law():
    model = FusedRegression(0, 12.0, graph=CHAIN, refit=True, tol=1e-8).fit(X, Y)
    assert model.labels_.tolist() in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])
    law = np.linalg.lstsq(np.c_[FEATURES, np.ones(90)][NODES < 3], Y[NODES < 3])[0]
    np.testing.assert_allclose([*model.coef_[0], model.intercept_[0]], law, atol=1e-3)


@pytest.mark.parametrize("loss", ["huber", "logistic", "poisson", "quantile"])
def test_cross_validation_finds_the_change_of_slope(loss):
    y = np.where(np.arange(90) % 15, Y, 1e4) if loss == "huber" else LOSSES[loss][0]
    slopes = FusedRegression(0, loss=loss, graph=CHAIN).fit(X, y).coef_[:, 0]
    assert slopes[:3].min() > 0 > slopes[3:].max()
    assert loss != "huber" or slopes.max() < 1.2


def test_nodes_without_samples_take_their_neighbours_law_or_the_mean():
    graph = Graph(8, [*CHAIN.edges, (0, 6)])
    model = FusedRegression(0, 1.0, graph=graph).fit(X, Y)
    np.testing.assert_allclose(model.coef_[6], model.coef_[0], atol=1e-3)
    np.testing.assert_allclose(model.coef_[7], model.coef_[NODES].mean(axis=0))


def test_names_units_saving_and_the_map(tmp_path):
    frame = pd.DataFrame(X * [1e3, 1e-4, 7] + 3, columns=["km", "$dose$", "age"])
    model = FusedRegression("km", 1e3, n_neighbors=1).fit(frame, 1e3 * Y + 1e6)
    expected = FusedRegression(0, 1.0, n_neighbors=1).fit(X, Y).predict(X)
    np.testing.assert_allclose((model.predict(frame) - 1e6) / 1e3, expected, atol=0.01)
    save_model(model, tmp_path / "model.json")
    loaded, new = load_model(tmp_path / "model.json"), frame + 0.4
    np.testing.assert_array_equal(loaded.predict(new), model.predict(new))
    ax = plots.plot_groups(loaded, "$dose$", ax=Figure().subplots())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("km", r"\$dose\$")
    assert sorted(ax.collections[0].get_array()) == sorted(model.coef_[:, 0])


@parametrize_with_checks([FusedRegression(0, 1.0)])
def test_scikit_learn_checks_of_the_fused_regression(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fuse_on": "km"}, "does not name columns"),
        ({"loss": "absolute"}, "loss must be"),
        ({"loss": "poisson"}, "negative"),
        ({"loss": "logistic"}, "0 and 1"),
        ({"loss": "quantile", "quantile": 2}, "between 0 and 1"),
        ({"graph": chain_graph(4)}, "from 0 to 3"),
        ({"graph": CHAIN, "fuse_on": [0, 1]}, "one column"),
        ({"lam": 0}, "lam must be"),
        ({"slope_weight": 0}, "slope_weight"),
        ({"terms": [Term(L1(), np.eye(3))]}, "acts on coef_"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        FusedRegression(**{"fuse_on": 0, **settings}).fit(X, Y)

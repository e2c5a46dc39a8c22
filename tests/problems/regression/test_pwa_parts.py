"""The pieces of the piecewise-affine regressor, each against an independent computation."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression

from proxfuse.problems import datasets
from proxfuse.problems.models.affine import AffineModel, Laws
from proxfuse.problems.models.grams import group_grams, least_squares
from proxfuse.problems.models.partition import PiecewiseAffine
from proxfuse.problems.pipeline.gate import SoftmaxGate
from proxfuse.problems.pipeline.scaling import Scaling


def random_map(rng, n_modes=6, n_features=2):
    scores = rng.normal(size=(n_modes, n_features))
    return PiecewiseAffine(
        rng.normal(size=(n_modes, 2, n_features)),
        rng.normal(size=(n_modes, 2)),
        scores,
        -(scores**2).sum(axis=1) / 2,  # Voronoi cells, so that none is empty.
    )


@pytest.mark.parametrize(
    "make",
    [
        datasets.make_three_modes,
        datasets.make_wedge,
        datasets.make_five_pieces,
        datasets.make_random_pwa,
        datasets.make_jumping_arx,
        datasets.make_switched_arx,
    ],
)
def test_generators_follow_their_own_laws(make):
    data = make(1000, noise=0.0, random_state=1)
    planted = (data.X * data.coef[data.modes]).sum(axis=1) + data.intercept[data.modes]
    np.testing.assert_allclose(data.y, planted, atol=1e-12)
    if "output" in data:
        np.testing.assert_array_equal(data.output[-1000:], data.y)
        np.testing.assert_array_equal(data.output[-1001:-1], data.X[:, 0])


def test_jumping_arx_keeps_its_segments_long():
    data = datasets.make_jumping_arx(1300, 5)
    assert np.bincount(data.modes).min() >= 200
    with pytest.raises(ValueError, match="do not fit"):
        datasets.make_jumping_arx(1000, 5)


@pytest.mark.parametrize("seed", range(3))
def test_regions_tile_space_with_no_redundant_face(seed):
    rng = np.random.default_rng(seed)
    model, X = random_map(rng), 5 * rng.normal(size=(2000, 2))
    regions = model.regions()
    inside = np.array([region.contains(X) for region in regions]).T
    np.testing.assert_array_equal(inside, np.eye(6, dtype=bool)[model.modes(X)])
    for region in regions:
        for face in range(len(region.h)):
            relaxed = region.h + np.eye(len(region.h))[face]
            reach = -linprog(-region.H[face], region.H, relaxed, bounds=(None, None)).fun
            assert reach > region.h[face] + 1e-9


def test_unscaling_keeps_the_map_and_its_regions():
    rng = np.random.default_rng(0)
    model, X = random_map(rng), rng.normal(size=(500, 2))
    features = Scaling(np.array([1e3, -2.0]), np.array([1e-2, 1e5]))
    outputs = Scaling(np.array([7.0, 0.0]), np.array([3.0, 1e-9]))
    raw = features.undo(X)
    expected = outputs.undo(model.predict(X))
    np.testing.assert_allclose(model.unscaled(features, outputs).predict(raw), expected, rtol=1e-6)
    for mode, region in enumerate(model.regions(features)):
        np.testing.assert_array_equal(region.contains(raw), model.modes(X) == mode)


def test_least_squares_from_grams_agrees_with_lstsq_even_when_collinear():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(90, 5)), np.arange(90) % 3 - 1
    rows[labels == 1, 2] = rows[labels == 1, 0]
    laws, squares = least_squares(group_grams(rows, 3, labels, 2))
    for group in range(2):
        A, Y = rows[labels == group, :3], rows[labels == group, 3:]
        law = np.linalg.lstsq(A, Y)[0]
        np.testing.assert_allclose(laws[group], law, atol=1e-3)
        np.testing.assert_allclose(squares[group], ((Y - A @ law) ** 2).sum(axis=0))


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("variance", [[2.0, 3.0], [[2.0, 3.0], [0.5, 1.0], [4.0, 0.1]]])
def test_the_laws_densities_agree_with_scipy(robust, variance):
    rng = np.random.default_rng(0)
    rows, laws = rng.normal(size=(20, 6)), Laws(rng.normal(size=(3, 3, 2)), np.array(variance))
    found = AffineModel(3, np.zeros(2), robust).log_likelihood(rows, laws)
    for own, law, scale in zip(found, laws.coef, np.broadcast_to(variance, (3, 2)), strict=True):
        noise = stats.multivariate_t(shape=np.diag(scale), df=3 if robust else np.inf)
        np.testing.assert_allclose(own, noise.logpdf(rows[:, 3:5] - rows[:, :3] @ law))


def test_the_gates_steps_reach_multinomial_logistic_regression():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 3))
    labels = (rows[:, 1:] @ rng.normal(size=(2, 3)) + rng.gumbel(size=(200, 3))).argmax(axis=1)
    prior, memberships = SoftmaxGate([1, 2]), np.eye(3)[labels].T
    gate = prior.fit(rows, memberships, None)
    for _ in range(10):
        gate = prior.step(rows, memberships, gate)
    peer = LogisticRegression(C=1e9, tol=1e-8).fit(rows[:, 1:], labels)
    found = np.exp(prior.log_probabilities(rows, gate)).T
    np.testing.assert_allclose(found, peer.predict_proba(rows[:, 1:]), atol=1e-4)

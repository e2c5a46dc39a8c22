"""The pieces of the piecewise-affine regressor, each against an independent computation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linprog
from scipy.special import log_softmax, logsumexp

from proxfuse.problems import datasets
from proxfuse.problems.models.grams import group_grams, least_squares
from proxfuse.problems.models.noise import student_deviance
from proxfuse.problems.models.partition import PiecewiseAffine
from proxfuse.problems.models.samples import prepare
from proxfuse.problems.pipeline.scaling import Scaling
from proxfuse.problems.regression.mixture import Mixture, expectations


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


def test_student_deviance_is_on_the_gaussian_scale():
    errors, variance = np.random.default_rng(0).normal(size=(20, 2)), np.array([0.5, 3.0])
    density = stats.multivariate_t(shape=np.diag(variance), df=3).logpdf(errors).sum()
    expected = -2 * density - errors.size * np.log(2 * np.pi)
    assert student_deviance(errors, variance) == pytest.approx(expected)


@pytest.mark.parametrize("robust", [False, True])
def test_mixture_likelihood_and_its_derivatives(robust):
    rng = np.random.default_rng(0)
    samples, _ = prepare(rng.normal(size=(50, 2)), rng.normal(size=(50, 2)), np.arange(2), robust)
    variance = np.array([2.0, 3.0])
    mixture = Mixture(rng.normal(size=(3, 3, 2)), rng.normal(size=(3, 3)), variance, np.arange(3))

    def log_joint(gate):
        errors = samples.outputs - samples.regressors @ mixture.laws
        distances = (errors**2 / variance).sum(axis=2).T
        misfits = 5 * np.log1p(distances / 3) if robust else distances
        prior = log_softmax(samples.switches @ gate.T, axis=1)
        return prior - (misfits + np.log(variance).sum()) / 2

    def likelihood(gate):
        return logsumexp(log_joint(gate), axis=1).sum()

    found = expectations(samples, mixture)
    assert found.likelihood == pytest.approx(likelihood(mixture.gate))
    steps = 1e-5 * np.eye(9).reshape(9, 3, 3)
    slopes = [(likelihood(mixture.gate + s) - likelihood(mixture.gate - s)) / 2e-5 for s in steps]
    np.testing.assert_allclose(found.gradient, slopes, atol=1e-4)

    prior = np.exp(log_softmax(samples.switches @ mixture.gate.T, axis=1))
    covariance = prior[:, :, None] * (np.eye(3) - prior[:, None])
    curvature = np.einsum("nkl,na,nb->kalb", covariance, samples.switches, samples.switches)
    upper = np.triu(curvature.reshape(9, 9))
    np.testing.assert_allclose(np.triu(found.curvature), upper, atol=1e-4)

    sharp = expectations(samples, replace(mixture, gate=1e6 * mixture.gate))
    assert expectations(samples, mixture, 1e3).likelihood == pytest.approx(sharp.likelihood)

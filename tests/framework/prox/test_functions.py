"""Each function's value, prox, conjugate and gauge agree with one another."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import proxfuse as pf

RNG, SHAPE, SIZE = np.random.default_rng(0), (4, 3), 12
Y, WEIGHTS = RNG.normal(size=SHAPE), RNG.uniform(0.5, 2, SHAPE) * (np.arange(4) > 0)[:, None]
LABELS, COUNTS = Y > 0, RNG.poisson(2, SHAPE)


class LogCosh(pf.Smooth):
    def __call__(self, z):
        return np.sum(np.logaddexp(z, -z))

    def grad(self, z):
        return np.tanh(z)

    def curvature(self, z):
        return 1 - np.tanh(z) ** 2


class RowNorms:
    """A sum of norms, without a base class."""

    weights = np.array([0.0, 1.0, 2.0, 0.5])

    def __call__(self, x):
        return self.weights @ np.linalg.norm(x.reshape(SHAPE), axis=1)

    def prox(self, x, tau):
        lengths = np.maximum(np.linalg.norm(x.reshape(SHAPE), axis=1), 1e-300)
        return x * np.repeat(np.maximum(1 - tau * self.weights / lengths, 0), 3)


class ElasticNet:
    def __call__(self, x):
        return np.abs(x).sum() + 0.5 * x @ x

    def prox(self, x, tau):
        return np.sign(x) * np.maximum(np.abs(x) - tau, 0) / (1 + tau)


class OwnSquares:
    def __call__(self, z):
        return np.sum((1 + WEIGHTS.ravel()) * (z - Y.ravel()) ** 2) + 7

    def grad(self, z):
        return 2 * (1 + WEIGHTS.ravel()) * (z - Y.ravel())


class OwnPoisson:
    def __call__(self, z):
        return np.sum(np.exp(z) - COUNTS.ravel() * z)

    def grad(self, z):
        return np.exp(z) - COUNTS.ravel()


CONVEX = {
    "squares": pf.LeastSquares(None, Y, WEIGHTS),
    "huber": pf.Huber(None, Y, 0.4, WEIGHTS),
    "logistic": pf.Logistic(None, LABELS, WEIGHTS),
    "poisson": pf.Poisson(None, COUNTS, WEIGHTS),
    "multinomial": pf.Multinomial(None, [0, 2, 1, 2], WEIGHTS[:, 0]),
    "quantile": pf.Quantile(None, Y, 0.8, WEIGHTS),
    "hinge": pf.Hinge(None, LABELS, WEIGHTS[:, 0]),
    "linear": pf.Linear(Y),
    "l1": pf.L1(WEIGHTS),
    "l2 by rows": pf.GroupL2(WEIGHTS[:, 0]),
    "l2 by columns": pf.GroupL2([1.0, 0.0, 2.0], axis=0),
    "linf, ragged": pf.GroupLinf([1.0, 2.0], groups=[[3], np.eye(4, 3, k=1, dtype=bool)]),
    "box": pf.Box([-1, 0, -np.inf], [np.inf, 0.5, 1]),
    "equals": pf.Equals(Y[0]),
    "affine set": pf.AffineSet([1.0, 2.0, 3.0], 1.0),
    "fantope": pf.Fantope(2, 1.5),
    "log det": pf.NegLogDet(2),
    "a smooth subclass": LogCosh(),
    "a stranger's norms": RowNorms(),
    "a stranger's elastic net": ElasticNet(),
    "a stranger's squares": OwnSquares(),
    "a stranger's poisson": OwnPoisson(),
}


def fitted(function, offset=None):
    shape = (3, 2, 2) if isinstance(function, pf.Fantope | pf.NegLogDet) else SHAPE
    return pf.Problem(shape, terms=[pf.Term(function, offset=offset)]).terms[0].function


@pytest.mark.parametrize("name", CONVEX)
@pytest.mark.parametrize("offset", [None, 0.25])
def test_the_prox_gives_a_subgradient_under_the_functions_own_steps(name, offset):
    function, rng = fitted(CONVEX[name], offset), np.random.default_rng(1)
    for scale in (0.1, 3.0):
        v = scale * rng.normal(size=SIZE)
        stiffness = function.stiffness(function.minimise(v, np.ones(1)), 2.0)
        steps = 1 / np.where(stiffness > 0, stiffness, 1)
        z = function.minimise(v, steps)
        y = (v - z) / np.repeat(steps, SIZE // len(steps))
        np.testing.assert_allclose(function.prox(z + y, 1.0), z, atol=1e-7)
        if isinstance(function, pf.Smooth):
            np.testing.assert_allclose(function.grad(z), y, atol=1e-7)
            y = function.grad(z)
        if (conjugate := function.conjugate(y)) is not None:  # Fenchel's inequality is tight.
            assert function(z) + conjugate == pytest.approx(y @ z, abs=1e-7)
            assert function.gauge(y) <= 1 + 1e-9


@pytest.mark.parametrize("name", [name for name in CONVEX if "stranger" not in name])
def test_the_public_checks_pass(name):
    function = fitted(CONVEX[name])
    with np.errstate(over="ignore"):
        pf.check_prox(function, SIZE)
    if isinstance(function, pf.Smooth):
        pf.check_loss(function, SIZE)


@pytest.mark.parametrize(
    "name", ["huber", "logistic", "quantile", "hinge", "l1", "linf, ragged", "a stranger's norms"]
)
def test_the_gauge_scales_a_dual_to_the_edge_of_the_domain(name):
    function, v = fitted(CONVEX[name]), 3 * np.random.default_rng(2).normal(size=SIZE)
    y = 40 * (v - function.prox(v, 1.0)) * np.random.default_rng(3).random(SIZE)
    gauge = function.gauge(y)
    assert function.conjugate(y / gauge) < np.inf == function.conjugate(1.001 * y / gauge)


@pytest.mark.parametrize(
    "name", ["squares", "huber", "logistic", "poisson", "a stranger's poisson"]
)
def test_the_curvature_is_the_slope_of_the_gradient(name):
    function, z = fitted(CONVEX[name]), np.random.default_rng(4).normal(size=SIZE)
    expected = (function.grad(z + 1e-6) - function.grad(z - 1e-6)) / 2e-6
    np.testing.assert_allclose(function.curvature(z), expected, atol=1e-6)


def test_probing_finds_the_structure_of_strangers():
    z = np.repeat([0.0, 0.0, 1.0, 0.0], 3)
    ours = fitted(pf.GroupL2(RowNorms.weights)).stiffness(z, 5.0)
    np.testing.assert_allclose(fitted(RowNorms()).stiffness(z, 5.0), ours, rtol=1e-6, atol=1e-9)
    assert np.ptp(fitted(ElasticNet()).stiffness(z, 5.0)) > 0
    assert fitted(OwnSquares()).is_quadratic
    assert not fitted(OwnPoisson()).is_quadratic


def test_a_function_that_couples_its_rows_gets_one_step():
    class OnePair(ElasticNet):
        def __call__(self, x):
            return np.abs(x[1:-1]).sum() + np.hypot(x[0], x[-1])

        def prox(self, x, tau):
            z = np.sign(x) * np.maximum(np.abs(x) - tau, 0)
            z[[0, -1]] = x[[0, -1]] * (1 - tau / max(np.hypot(x[0], x[-1]), tau))
            return z

    class Coupled(OwnSquares):
        def __call__(self, z):
            return super().__call__(z) + z[2] * z[10]

        def grad(self, z):
            return super().grad(z) + np.bincount([2, 10], z[[10, 2]], SIZE)

    for shape in [SHAPE, (SIZE,), (2, 6)]:
        (term,) = pf.Problem(shape, terms=[pf.Term(OnePair())]).terms
        assert len(term.function.stiffness(np.zeros(SIZE), 1.0)) == 1
    assert pf.Problem(SHAPE, Coupled()).loss.terms[0].function.curvature(Y.ravel()) is None


@pytest.mark.parametrize("width", [1e-9, 5.0, 1e9, 1e20])
def test_a_penalty_that_is_flat_near_zero_is_no_constraint(width):
    class DeadZone:
        def __call__(self, x):
            return np.maximum(np.abs(x) - width, 0).sum()

        def prox(self, x, tau):
            return x - np.sign(x) * np.clip(np.abs(x) - width, 0, tau)

    assert not fitted(DeadZone()).is_constraint


def test_strangers_that_are_not_convex_are_found_out():
    class Count:
        def __call__(self, x):
            return np.count_nonzero(x)

        def prox(self, x, tau):
            return x * (x**2 > 2 * tau)

    class Cauchy:
        def __call__(self, z):
            return np.log1p(z**2).sum()

        def grad(self, z):
            return 2 * z / (1 + z**2)

    assert not pf.Problem(SIZE, terms=[pf.Term(Count())]).convex
    assert not pf.Problem(SIZE, Cauchy()).convex


@pytest.mark.parametrize("kind", [pf.MCP, pf.SCAD, pf.LogPenalty, pf.L0])
def test_the_prox_of_a_concave_penalty_is_the_global_minimiser(kind):
    pf.check_prox(kind(0.7), SIZE)
    sizes = np.linspace(0, 6, 6001)
    for step in (0.3, 2.0, 9.0):
        z = kind(pf.GroupL2(0.7)).prox(Y, step)
        for row, shrunk in zip(Y, z, strict=True):
            costs = step * kind().values(sizes, 0.7) + (sizes - np.linalg.norm(row)) ** 2 / 2
            np.testing.assert_allclose(
                shrunk, sizes[costs.argmin()] * row / np.linalg.norm(row), atol=1e-3
            )


@pytest.mark.parametrize("kind", [pf.MCP, pf.SCAD, pf.LogPenalty])
def test_a_tangent_lies_above_and_touches(kind):
    penalty = kind(0.7)
    for point in (0.0, 0.5, 1.5, 4.0):
        tangent = penalty.tangent([point])
        found = minimize_scalar(lambda t: tangent([t]) - penalty([t]), bounds=(0, 9))  # noqa: B023
        assert found.fun == pytest.approx(tangent([point]) - penalty([point]), abs=1e-6)


def test_probing_is_not_misled_by_units():
    weights, A = np.r_[0, np.geomspace(1e-7, 1e9, SIZE - 1)], 1e13 * RNG.normal(size=(20, SIZE))

    class Lasso:
        def __call__(self, x):
            return weights @ np.abs(x)

        def prox(self, x, tau):
            return x - x.clip(-tau * weights, tau * weights)

    class Saturated:
        def __call__(self, x):
            return np.logaddexp(A @ x, -A @ x).sum()

        def grad(self, x):
            return A.T @ np.tanh(A @ x)

    problem = pf.Problem(SIZE, Saturated(), [pf.Term(Lasso())])
    stiffness = problem.terms[0].function.stiffness(np.zeros(SIZE), 1.0)
    np.testing.assert_allclose(stiffness, weights, rtol=1e-6)
    assert problem.loss.terms[0].function.curvature(np.zeros(SIZE)) is None

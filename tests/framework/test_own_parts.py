"""Losses, proxes and engines that users write."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from oracle import ENGINES, Case, make_case
from scipy.linalg import subspace_angles
from scipy.special import logsumexp, softmax

import proxfuse as pf

RNG = np.random.default_rng(0)
A, Y = RNG.normal(size=(30, 8)), RNG.normal(size=30)


class NegativeVariance:
    def __init__(self, covariance):
        self.covariance = covariance

    def __call__(self, x):
        return 0.5 * x @ self.grad(x)

    def grad(self, x):
        return -2 * (self.covariance @ x.reshape(len(self.covariance), -1)).ravel()


class SoftMaximum:
    def __call__(self, x):
        return logsumexp(A @ x - Y)

    def grad(self, x):
        return A.T @ softmax(A @ x - Y)


class NonNegativeSum:
    """A penalty with a domain, whose prox writes into its input."""

    def __call__(self, x):
        return x.sum() if (x >= 0).all() else np.inf

    def prox(self, x, tau):
        x -= tau
        return np.maximum(x, 0, out=x)


@dataclass(frozen=True)
class Ista:
    step: float

    def states(self, problem, start):
        (term,), x = problem.terms, start.x
        while True:
            v = x - self.step * problem.loss.grad(x)
            x = term.function.prox(v, self.step * term.weight)
            yield pf.State(x, splits=[x], duals=[(v - x) / self.step])


@pytest.mark.parametrize("engine", [None, pf.ProximalGradient(), pf.ADMM()])
@pytest.mark.parametrize("rotated", [True, False])
@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
def test_pca_reaches_the_leading_eigenvectors(engine, rotated, scale):
    axes = np.linalg.qr(A[:8])[0] if rotated else np.eye(8)
    covariance = scale * (axes * np.arange(1, 9)) @ axes.T
    problem = pf.Problem((8, 3), NegativeVariance(covariance), [pf.Term(pf.Stiefel((8, 3)))])
    result = pf.solve(problem, engine)
    assert subspace_angles(result.x, axes[:, -3:]).max() < 1e-3
    np.testing.assert_allclose(result.x.T @ result.x, np.eye(3), atol=1e-12)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("fused", [False, True])
def test_a_loss_needs_only_a_value_and_a_gradient(engine, fused):
    x, operator = cp.Variable(8), pf.Differences(pf.chain_graph(8)) if fused else None
    problem = pf.Problem(8, SoftMaximum(), [pf.Term(pf.L1(0.05), operator)])
    objective = cp.log_sum_exp(A @ x - Y) + 0.05 * cp.norm1(cp.diff(x) if fused else x)
    Case(problem, x, objective).assert_solved_by(pf.solve(problem, engine))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_prox_needs_only_a_value_and_a_prox(engine):
    x, problem = cp.Variable(8), pf.Problem(8, pf.LeastSquares(A, Y), [pf.Term(NonNegativeSum())])
    case = Case(problem, x, cp.sum_squares(A @ x - Y) + cp.sum(x), [x >= 0])
    case.assert_solved_by(pf.solve(problem, engine))


def test_an_engine_from_outside_runs_under_solve():
    case = make_case("lasso")
    step = 0.5 / np.linalg.norm(case.problem.loss.terms[0].operator.todense(), 2) ** 2
    case.assert_solved_by(pf.solve(case.problem, Ista(step)))


def test_an_unstable_engine_is_reported_as_diverged():
    with pytest.warns(pf.ConvergenceWarning, match="diverged"):
        result = pf.solve(make_case("lasso").problem, Ista(step=10.0))
    assert result.status is pf.Status.DIVERGED


@pytest.mark.parametrize("engine", [Ista(step=1e-14), pf.ADMM(rho=1e14)])
def test_an_engine_that_stands_still_is_not_converged(engine):
    with pytest.warns(pf.ConvergenceWarning, match="max_iter"):
        pf.solve(make_case("lasso").problem, engine, max_iter=200)


def test_a_wrong_gradient_is_refused():
    class Wrong(SoftMaximum):
        def grad(self, x):
            return 2 * super().grad(x)

    with pytest.raises(ValueError, match="not the gradient"):
        pf.Problem(8, Wrong())


def test_a_wrong_prox_is_refused_with_the_term_named():
    class Wrong(NonNegativeSum):
        def prox(self, x, tau):
            return super().prox(x, 2 * tau)

    with pytest.raises(ValueError, match=r"terms\[1\].*does not minimise"):
        pf.Problem(8, terms=[pf.Term(pf.L1()), pf.Term(Wrong())])


@pytest.mark.parametrize("engine", [pf.PrimalDual(), pf.ProximalGradient()])
def test_a_mismatch_names_the_term_and_an_engine_that_works(engine):
    terms = [pf.Term(pf.L1(0.1)), pf.Term(pf.Stiefel((8, 2)))]
    problem = pf.Problem((8, 2), NegativeVariance(A.T @ A), terms)
    with pytest.raises(pf.EngineMismatchError, match=r"terms\[1\], Stiefel.*ADMM"):
        pf.solve(problem, engine, callback=lambda *_: pytest.fail("An iteration ran."))
    assert pf.solve(problem, pf.ADMM()).converged

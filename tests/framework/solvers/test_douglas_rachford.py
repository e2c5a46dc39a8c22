"""Douglas–Rachford splitting against Clarabel and planted optima."""

import cvxpy as cp
import numpy as np
import pytest

import proxfuse as pf
from proxfuse.solvers.douglas_rachford import DouglasRachford

Y = np.random.default_rng(0).normal(size=(7, 4))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("bounded", [False, True])
def test_two_terms_in_any_order_and_units(unit, order, bounded):
    x = cp.Variable(Y.shape)
    objective = cp.normNuc(x - Y) + (0 if bounded else 0.4 * cp.sum(cp.abs(x)))
    best = cp.Problem(cp.Minimize(objective), [cp.abs(x) <= 0.3] * bounded).solve(cp.CLARABEL)
    other = pf.Box(-0.3 * unit, 0.3 * unit) if bounded else pf.L1(0.4)
    terms = [pf.Term(pf.Nuclear(Y.shape), offset=unit * Y), pf.Term(other)][::order]
    result = pf.solve(pf.Problem(Y.shape, terms=terms), DouglasRachford())
    assert result.converged
    assert result.objective == pytest.approx(unit * best, rel=2e-5)


def test_exact_recovery_is_proved_in_few_iterations():
    rng = np.random.default_rng(0)
    errors = (rng.random((120, 80)) < 0.05) * rng.uniform(-20, 20, (120, 80))
    X = rng.normal(size=(120, 2)) @ rng.normal(size=(2, 80)) + errors
    terms = [pf.Term(pf.Nuclear(X.shape, centre=X)), pf.Term(pf.L1(120**-0.5))]
    result = pf.solve(pf.Problem(X.shape, terms=terms), DouglasRachford(), max_iter=40)
    assert result.proved
    np.testing.assert_allclose(result.x, errors, atol=1e-2)


def test_disjoint_sets_are_infeasible():
    problem = pf.Problem(3, terms=[pf.Term(pf.Box(0, 1)), pf.Term(pf.Box(2, 3))])
    with pytest.warns(pf.ConvergenceWarning, match="infeasible"):
        pf.solve(problem, DouglasRachford(), max_iter=2000)


def test_a_loss_is_refused():
    problem = pf.Problem(2, pf.LeastSquares(None, [1.0, 2.0]), [pf.Term(pf.L1())] * 2)
    with pytest.raises(pf.EngineMismatchError, match="Use ADMM"):
        pf.solve(problem, DouglasRachford())

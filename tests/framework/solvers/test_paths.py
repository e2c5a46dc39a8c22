"""Paths, and the factor at which they end."""

import cvxpy as cp
import numpy as np
import pytest
from hard_cases import SubclassL1, UserGroups, UserL1

import proxfuse as pf
from proxfuse.problems import fusion_path

rng = np.random.default_rng
A, Y = rng(0).normal(size=(30, 6)), 3 + rng(1).normal(size=30)
POINTS = rng(2).normal(size=(25, 2))
GRAPH = pf.knn_graph(POINTS, 5)


def least_flow(gradient, operator, width):
    """The least gauge of a y with Kᵀy = −gradient."""
    y = cp.Variable((operator.shape[0], width))
    largest = cp.Minimize(cp.max(cp.norm(y, 2, axis=1)))
    return cp.Problem(largest, [operator.T @ y == -gradient]).solve(cp.CLARABEL)


@pytest.mark.parametrize("norm", [pf.L1, UserL1, SubclassL1])
def test_lam_max_of_a_lasso_with_a_free_intercept(norm):
    problem = pf.Problem(
        7, pf.LeastSquares(np.c_[np.ones(30), A], Y), [pf.Term(norm(2.0 * (np.arange(7) > 0)))]
    )
    assert pf.lam_max(problem) == pytest.approx(np.abs(A.T @ (Y - Y.mean())).max(), rel=1e-3)


@pytest.mark.parametrize("norm", [pf.GroupL2, UserGroups])
def test_lam_max_on_a_graph_is_the_least_flow(norm):
    fusion = pf.Term(norm(GRAPH.weights), pf.Differences(GRAPH))
    problem = pf.Problem(POINTS.shape, pf.LeastSquares(None, POINTS), [fusion])
    incidence = pf.Differences(GRAPH).todense()
    expected = least_flow(2 * (POINTS.mean(axis=0) - POINTS), incidence, 2)
    assert pf.lam_max(problem) == pytest.approx(expected, rel=1e-3)
    groupings = fusion_path(problem)[1]
    assert groupings[0].max() > 10 > groupings[-1].max()


def test_a_nonsmooth_loss_has_a_path_that_ends_at_lam_max():
    problem = pf.Problem(6, pf.Quantile(A, Y - 3, 0.7), [pf.Term(pf.L1())])
    end = pf.lam_max(problem)
    assert end == pytest.approx(np.abs(A.T @ np.where(Y > 3, 0.7, -0.3)).max(), rel=1e-3)
    inside, beyond = pf.solve_path(problem, [0.9 * end, 1.01 * end])
    assert inside.x.any()
    assert not beyond.x.any()


def test_the_default_grid_falls_from_the_empty_model():
    path = pf.solve_path(pf.Problem(6, pf.LeastSquares(A, Y), [pf.Term(pf.L1())]))
    assert path[0].lam == pytest.approx(2 * np.abs(A.T @ Y).max())
    assert path[-1].lam == pytest.approx(path[0].lam / 1000)
    assert [np.abs(path[n].x).max() > 1e-6 for n in (0, 1)] == [False, True]


@pytest.mark.parametrize(
    ("loss", "terms", "message"),
    [
        (None, [pf.Term(pf.L1(), A, offset=Y), pf.Term(pf.L1())], "scale every term.*loss"),
        (pf.LeastSquares(A, Y), [pf.Term(pf.Box(0, 1))], "no penalty"),
        (pf.LeastSquares(A, Y), [pf.Term(pf.L1(), offset=1.0)], r"norms.*terms\[0\]"),
        (pf.LeastSquares(A, Y), [pf.Term(pf.MCP(1.0))], "norms"),
    ],
)
def test_a_path_without_an_end_or_a_change_is_refused(loss, terms, message):
    with pytest.raises(ValueError, match=message):
        pf.solve_path(pf.Problem(6, loss, terms))

import pickle

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from oracle import Case

import proxfuse as pf
from proxfuse.solvers.structured.working_sets import WorkingSets

N, P = 40, 120


def data(rng, order="C"):
    A = np.asarray(rng.normal(size=(N, P)), order=order)
    return A, A[:, :4] @ [2.0, -1, 1, 3] + rng.normal(size=N)


def lasso(rng, share=0.05, order="C"):
    (A, y), x = data(rng, order), cp.Variable(P)
    lam = share * np.abs(2 * A.T @ y).max()
    problem = pf.Problem(P, pf.LeastSquares(A, y), [pf.Term(pf.L1(lam))])
    return Case(problem, x, cp.sum_squares(A @ x - y) + lam * cp.norm1(x))


def raw_columns(rng):
    """Nearly equal columns, far from zero and in units from 0.01 to 100, with an intercept."""
    (A, y), x = data(rng), cp.Variable(P)
    A = (A + 5 * rng.normal(size=(N, 1)) + 100) * 10 ** rng.uniform(-2, 2, P)
    A[:, 0], weights = 1, np.r_[0, np.full(P - 1, 100.0)]
    problem = pf.Problem(P, pf.LeastSquares(A, y), [pf.Term(pf.L1(weights))])
    return Case(problem, x, cp.sum_squares(A @ x - y) + weights @ cp.abs(x))


def elastic_net(rng):
    (A, y), x = data(rng, "F"), cp.Variable(P)
    loss = [pf.LeastSquares(None, np.zeros(P), weight=3.0), pf.LeastSquares(A, y)]
    objective = cp.sum_squares(A @ x - y) + 3 * cp.sum_squares(x) + 30 * cp.norm1(x)
    return Case(pf.Problem(P, loss, [pf.Term(pf.L1(), weight=30.0)]), x, objective)


def sparse_logistic(rng):
    (A, y), x = data(rng), cp.Variable(P)
    A, y = sp.csr_array(A * (np.abs(A) > 1.5)), np.sign(y)
    objective = cp.sum(cp.logistic(-cp.multiply(y, A @ x))) + 0.7 * cp.norm1(x)
    return Case(pf.Problem(P, pf.Logistic(A, y), [pf.Term(pf.L1(0.7))]), x, objective)


def huber_far_from_its_targets(rng):
    (A, y), x = data(rng), cp.Variable(P)
    problem = pf.Problem(P, pf.Huber(A, 100 * y, delta=0.5), [pf.Term(pf.L1(10.0))])
    return Case(problem, x, cp.sum(cp.huber(A @ x - 100 * y, 0.5)) + 10 * cp.norm1(x))


def scattered_groups(rng):
    (A, y), x = data(rng), cp.Variable(P)
    groups = np.split(rng.permutation(P)[2:], [1, 4, 9, 14, 30, 35, 70])
    problem = pf.Problem(P, pf.LeastSquares(A, y), [pf.Term(pf.GroupL2(90.0, groups=groups))])
    penalty = 90 * sum(cp.norm(x[group]) for group in groups)
    return Case(problem, x, cp.sum_squares(A @ x - y) + penalty)


def several_outputs(rng, norm=pf.GroupL2, p=2):
    (A, y), x = data(rng), cp.Variable((P, 2))
    Y = np.column_stack([y, y + rng.normal(size=N)])
    problem = pf.Problem((P, 2), pf.LeastSquares(A, Y), [pf.Term(norm(50.0))])
    return Case(problem, x, cp.sum_squares(A @ x - Y) + 50 * cp.sum(cp.norm(x, p, axis=1)))


FAMILIES = {
    "lasso": lasso,
    "nothing is active": lambda rng: lasso(rng, share=1.1),
    "as many are active as there are rows": lambda rng: lasso(rng, share=1e-3, order="F"),
    "raw columns": raw_columns,
    "elastic net": elastic_net,
    "sparse logistic": sparse_logistic,
    "Huber": huber_far_from_its_targets,
    "scattered groups": scattered_groups,
    "rows": several_outputs,
    "entries of rows": lambda rng: several_outputs(rng, pf.L1, 1),
    "a norm that has no coordinate step": lambda rng: several_outputs(rng, pf.GroupLinf, np.inf),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_it_agrees_with_clarabel(name):
    case = FAMILIES[name](np.random.default_rng(0))
    assert WorkingSets.takes(case.problem)
    case.assert_solved_by(pf.solve(case.problem, max_iter=2000))


def test_a_named_intercept_is_free():
    A, y = data(np.random.default_rng(1))
    counts, w, b = np.round(np.exp(y / 6 + 1)), cp.Variable(P), cp.Variable()
    loss, terms = pf.Poisson({"w": A, "b": 1}, counts), [pf.Term(pf.L1(15.0), "w")]
    result = pf.solve(pf.Problem({"b": (), "w": P}, loss, terms))
    objective = cp.sum(cp.exp(A @ w + b)) - counts @ (A @ w + b) + 15 * cp.norm1(w)
    optimum = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    assert result.objective == pytest.approx(optimum, rel=1e-5)
    assert 0 < np.count_nonzero(result.x["w"]) < N


def test_a_path_takes_about_one_pass_over_the_matrix_for_each_value(monkeypatch):
    case, passes = lasso(np.random.default_rng(2)), []
    operator = case.problem.loss.terms[0].operator
    product = operator.transpose_times
    monkeypatch.setattr(operator, "transpose_times", lambda y: passes.append(1) or product(y))
    results = list(pf.follow_path(case.problem, np.geomspace(20, 1, 30)))
    case.assert_solved_by(results[-1])
    assert len(passes) < 45
    assert len(pickle.dumps(results[-1])) < 8 * N * P


def test_the_memory_of_other_data_is_ignored():
    first, second = (lasso(np.random.default_rng(seed)) for seed in (3, 4))
    earlier = pf.solve(first.problem)
    second.assert_solved_by(pf.solve(second.problem, warm_start=earlier))

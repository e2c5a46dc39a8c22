"""``converged`` is true whatever the units, offsets and conditioning, and failures say why."""

import pickle

import numpy as np
import pyproximal
import pytest
from hard_cases import (
    HARD_FAMILIES,
    SubclassL1,
    UserLoss,
    offset_trend,
    raw_design,
    user_logistic,
    user_squares,
)
from oracle import ENGINES as FIRST_ORDER
from oracle import make_case

import proxfuse as pf
from proxfuse.problems import pwa_problem
from proxfuse.solvers.curvature import hessian
from proxfuse.solvers.stopping import optimality

rng = np.random.default_rng
ENGINES = [*FIRST_ORDER, pf.InteriorPoint()]


def run(problem, engine, n_iter, **options):
    return pf.solve(problem, engine, callback=lambda n, _: n >= n_iter, **options)


def assert_true_if_converged(case, result, tol=1e-5):
    if result.converged:
        assert case.status == "CONVERGED"
        assert case.value(result.x) <= case.optimum + tol * abs(case.optimum) + case.rounding


@pytest.mark.filterwarnings("ignore::proxfuse.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("family", HARD_FAMILIES)
def test_the_default_finishes_and_no_engine_is_falsely_converged(family, seed):
    case = HARD_FAMILIES[family](rng(seed), 30, 10.0 ** (-seed))
    result = run(case.problem, None, 3000)
    assert result.status.name == case.status
    for outcome in [result, *(run(case.problem, engine, 40) for engine in FIRST_ORDER)]:
        assert_true_if_converged(case, outcome)


@pytest.mark.parametrize("family", ["subspace", "affine subspace", "pwa p=2", "wide lasso"])
def test_a_proof_is_a_true_bound(family):
    case = make_case(family, seed=8)
    result = pf.solve(case.problem)
    assert result.proved
    assert result.objective - case.optimum <= result.error * result.objective + 1e-9
    early = run(case.problem, pf.ADMM(), 12, prove=True)
    assert early.proved
    assert 1e-5 < early.objective / case.optimum - 1 <= early.error


@pytest.mark.parametrize("family", ["subspace", "pwa p=1", "logistic network lasso", "fused lasso"])
def test_the_estimate_for_large_problems_keeps_tol(family, monkeypatch):
    monkeypatch.setattr(optimality, "_SMALL", 0)
    case = make_case(family, seed=9, n=60)
    for engine in FIRST_ORDER:
        case.assert_solved_by(pf.solve(case.problem, engine, tol=1e-4), 1e-4)


@pytest.mark.parametrize("family", ["raw bounds", "user's ℓ1", "user's logistic"])
@pytest.mark.parametrize("seed", range(4))
def test_raw_columns_do_not_fool_the_estimate(family, seed, monkeypatch):
    monkeypatch.setattr(optimality, "_SMALL", 0)
    case = HARD_FAMILIES[family](rng(seed), 30, 3.0)
    for engine in FIRST_ORDER:
        assert_true_if_converged(case, run(case.problem, engine, 60, tol=1e-7), 1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_a_large_offset_excuses_only_the_last_digits(seed):
    case = offset_trend(rng(seed), 30, 10.0, SubclassL1)
    assert_true_if_converged(case, run(case.problem, None, 1500, tol=1e-8), 1e-8)
    X = np.sort(rng(seed).uniform(-1, 1, (200, 1)), axis=0)
    y, graph = np.abs(X[:, 0]) + rng(seed).normal(0, 0.05, 200), pf.chain_graph(200)
    plain, moved = (pf.solve(pwa_problem(X, y + c, graph, 1.0), max_iter=500) for c in (0, 3e7))
    assert moved.objective == pytest.approx(plain.objective, rel=1e-5)


def test_a_large_problem_is_proved_on_request():
    problem = make_case("pwa p=2", seed=1, n=400).problem
    result = pf.solve(problem, prove=True, tol=1e-4)
    assert result.proved
    assert result.error <= 1e-4


def test_a_black_box_loss_is_estimated_and_says_so():
    A, y = rng(0).normal(size=(30, 4)), rng(1).normal(size=30)
    result = pf.solve(pf.Problem(4, user_squares(A, y), [pf.Term(pf.L1(1.0))]))
    assert result.converged
    assert not result.proved


@pytest.mark.parametrize("seed", range(8))
def test_a_probed_hessian_is_right_along_every_direction_of_raw_columns(seed):
    Z, A, T = raw_design(rng(seed), 100, 8)
    u, labels = rng(seed).normal(size=8) / 2, np.sign(rng(seed).normal(size=100))
    loss = pf.Problem(8, user_logistic(A, labels)).loss
    ((root, _),) = hessian(loss, np.linalg.solve(T, u))
    true_root = np.linalg.qr(Z / (2 * np.cosh(Z @ u / 2))[:, None])[1] @ T
    ratios = np.linalg.svd(np.linalg.solve(true_root.T, root.matrix.T))[1]
    np.testing.assert_allclose(ratios, 1, rtol=0.2)


def test_a_large_black_box_loss_with_columns_in_many_units():
    Z, units = rng(0).normal(size=(500, 220)), 10 ** rng(1).uniform(-3, 5, 220)
    y = Z[:, :5].sum(axis=1) + rng(2).normal(size=500)
    best = pf.solve(pf.Problem(220, pf.LeastSquares(Z, y), [pf.Term(pf.L1(20.0))])).objective
    result = pf.solve(pf.Problem(220, user_squares(Z * units, y), [pf.Term(pf.L1(20 * units))]))
    assert result.objective == pytest.approx(best, rel=2e-5)


@pytest.mark.parametrize("engine", [None, *ENGINES])
def test_the_terms_that_contradict_each_other_are_named(engine):
    terms = [
        pf.Term(pf.L1(0.1)),
        pf.Term(pf.Box(0, 1)),
        pf.Term(pf.Box(-50, 50), np.eye(3)[:1]),
        pf.Term(pf.Equals([4.0]), np.ones((1, 3))),
    ]
    with pytest.warns(pf.ConvergenceWarning, match=r"infeasible.*terms\[1\].*terms\[3\], Equals"):
        result = pf.solve(pf.Problem(3, pf.LeastSquares(None, np.ones(3)), terms), engine)
    assert (result.status, result.involved) == (pf.Status.INFEASIBLE, (1, 3))
    assert result.n_iter < 500


@pytest.mark.parametrize("engine", [None, *ENGINES])
@pytest.mark.parametrize("slope", [1.0, 1e-9])
def test_a_ray_is_found_however_slowly_it_falls(engine, slope):
    problem = pf.Problem(3, pf.Linear([2, 1, -slope]), [pf.Term(pf.Box(1, np.inf))])
    with pytest.warns(pf.ConvergenceWarning, match="unbounded"):
        assert pf.solve(problem, engine, max_iter=500).status is pf.Status.UNBOUNDED


@pytest.mark.parametrize("engine", [None, *ENGINES])
@pytest.mark.parametrize("tol", [1e-2, 1e-3])
def test_a_cost_that_barely_outweighs_its_penalty_is_unbounded_at_any_tol(engine, tol):
    terms = [pf.Term(pf.L1(1.0)), pf.Term(pf.Box(2.0))]
    with pytest.warns(pf.ConvergenceWarning, match="unbounded"):
        pf.solve(pf.Problem(3, pf.Linear([1.5, -1.0002, 0.3]), terms), engine, tol=tol)


def test_a_small_dual_of_the_wrong_sign_proves_nothing():
    assert pf.Box(0.0).conjugate(np.array([-1e9, 1e-9])) == np.inf


def test_a_distant_bound_is_not_taken_for_none():
    result = pf.solve(pf.Problem(2, pf.Linear([-1.0, 1.0]), [pf.Term(pf.Box(0, [1e13, 1]))]))
    assert result.objective == pytest.approx(-1e13, rel=1e-5)


def test_a_loss_that_is_infinite_at_the_origin():
    A, counts = rng(0).uniform(0.1, 1, (40, 3)), rng(1).poisson(5, 40) + 1.0

    def value(rates):
        return rates - counts * np.log(rates) if rates.min() > 0 else np.inf

    result = pf.solve(
        pf.Problem(3, UserLoss(A, value, lambda rates: 1 - counts / rates)), tol=1e-10
    )
    np.testing.assert_allclose(A.T @ (counts / (A @ result.x)), A.sum(axis=0), rtol=1e-4)


@pytest.mark.parametrize("constraint", [pf.Fantope(8, 1), pyproximal.EuclideanBall(0.0, 1.0)])
def test_the_zeros_of_a_split_reach_x(constraint):
    X = rng(0).normal(size=(50, 8)) + 2 * rng(1).normal(size=(50, 1)) * (np.arange(8) < 3)
    terms = [pf.Term(pf.L1(0.5)), pf.Term(constraint)]
    result = pf.solve(pf.Problem((8, 8), pf.Linear(-X.T @ X / 50), terms))
    zeros = result.splits[0] == 0
    assert zeros.sum() > 30
    assert not result.x.ravel()[zeros].any()


def test_a_re_solve_reuses_the_factorisation_and_a_result_pickles():
    A, (y, other) = rng(0).normal(size=(40, 10)), rng(1).normal(size=(2, 40))
    terms = [pf.Term(pf.L1(2.0), np.diff(np.eye(10), axis=0))]
    first = pf.solve(pf.Problem(10, pf.LeastSquares(A, y), terms), pf.ADMM())
    problem = pf.Problem(10, pf.LeastSquares(A, y + 0.01 * other), terms)
    again = run(problem, pf.ADMM(), 10, warm_start=first)
    assert again.memory.metric.inverse is first.memory.metric.inverse
    resumed = pf.solve(problem, pf.ADMM(), warm_start=pickle.loads(pickle.dumps(again)))
    assert resumed.objective == pytest.approx(pf.solve(problem).objective, rel=1e-5)


@pytest.mark.parametrize("engine", ENGINES)
def test_our_engines_pass_their_check(engine):
    pf.check_engine(engine)


@pytest.mark.parametrize(("flaw", "message"), [("dual", "no subgradient"), ("size", "sizes")])
def test_a_faulty_engine_fails_its_check(flaw, message):
    class Faulty:
        def states(self, problem, start):
            for state in pf.ADMM().states(problem, start):
                duals = [state.duals[0] / 2] if flaw == "dual" else []
                yield pf.State(state.x, state.splits, duals)

    with pytest.raises(ValueError, match=message):
        pf.check_engine(Faulty(), max_iter=50)


def test_a_loss_that_overflows_at_one_iterate_has_not_diverged():
    problem = pf.Problem(2, pf.Poisson(None, [1.0, 3.0]))

    class Overshoots:
        def states(self, problem, start):
            yield pf.State(np.full(2, 1e3), due=True)
            yield from pf.ADMM().states(problem, start)

    np.testing.assert_allclose(pf.solve(problem, Overshoots()).x, np.log([1, 3]), atol=0.01)


def test_wild_iterates_leave_no_trace_in_the_test():
    case = make_case("huber lasso", seed=3)

    class Wild:
        def states(self, problem, start):
            for size in 10.0 ** np.arange(0, 60, 6):
                x = size * rng(0).normal(size=problem.size)
                yield pf.State(x, [x], [problem.terms[0].function.weights * np.sign(x)], due=True)
            yield from pf.PrimalDual().states(problem, start)

    case.assert_solved_by(pf.solve(case.problem, Wild()))

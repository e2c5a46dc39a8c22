"""`Sharded` keeps the promise of ``tol``, on a local cluster that is bound to the loopback."""

import dask
import numpy as np
import pytest
from dask.distributed import Client
from oracle import make_case

import proxfuse as pf

SETTINGS = {
    "processes": False,
    "host": "127.0.0.1",
    "protocol": "tcp",
    "dashboard_address": "127.0.0.1:0",
}
rng = np.random.default_rng


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, set_as_default=False, **SETTINGS) as client:
        yield client


class InProcess:
    """Runs each task at once, which spares most tests the scheduler's delays."""

    def nthreads(self):
        return {}

    def submit(self, function, *args, **options):
        return function(*args)

    def gather(self, values):
        return values


@pytest.mark.parametrize(
    ("family", "flaw"),
    [
        ("pwa p=2", None),
        ("pwa, two outputs", "zero weights"),
        ("subspace", "disconnected"),
        ("convex clustering", "isolated"),
    ],
)
def test_it_agrees_with_clarabel(family, flaw):
    case = make_case(family, seed=1, n=80, flaw=flaw)
    result = pf.solve(case.problem, pf.Sharded(InProcess(), n_parts=3), tol=1e-4)
    case.assert_solved_by(result, 1e-4)
    whole = pf.solve(case.problem, warm_start=result, tol=1e-4)
    assert whole.objective == pytest.approx(result.objective, rel=1e-4)


def test_a_large_offset_changes_no_objective():
    y = np.repeat(rng(0).normal(size=4), 20) + rng(1).normal(0, 0.3, 80)
    jumps = [pf.Term(pf.L1(20.0), pf.Differences(pf.chain_graph(80)))]
    plain, moved = (pf.Problem(80, pf.LeastSquares(None, y + c), jumps) for c in (0, 1e7))
    result = pf.solve(moved, pf.Sharded(InProcess(), n_parts=2), tol=1e-7, max_iter=1000)
    assert result.objective == pytest.approx(pf.solve(plain).objective, rel=2e-7)


def test_a_start_is_used():
    case, engine = make_case("pwa p=2", seed=1, n=80), pf.Sharded(InProcess(), n_parts=3)
    exact = pf.solve(case.problem, tol=1e-8)
    cold, warm = (pf.solve(case.problem, engine, tol=1e-4, warm_start=w) for w in (None, exact))
    case.assert_solved_by(warm, 1e-4)
    assert warm.n_iter == 1 < cold.n_iter
    case.assert_solved_by(pf.solve(case.problem, engine, tol=1e-4, x0=exact.x + 1), 1e-4)


def test_constraints_that_conflict_end_the_solve():
    terms = [pf.Term(pf.L1(), pf.Differences(pf.chain_graph(6)))]
    terms += [pf.Term(pf.Box(0, 1)), pf.Term(pf.Box(2, 3))]
    problem = pf.Problem(6, pf.LeastSquares(None, np.arange(6.0)), terms)
    with pytest.warns(pf.ConvergenceWarning, match="infeasible"):
        pf.solve(problem, pf.Sharded(InProcess(), n_parts=2), max_iter=2000)


def test_several_samples_to_a_node_with_a_nonsmooth_loss_and_bounds():
    nodes, Phi = rng(0).integers(0, 30, 200), np.c_[np.ones(200), rng(1).normal(size=200)]
    y = Phi.sum(axis=1) * (nodes > 15) + rng(2).normal(size=200)
    terms = [pf.Term(pf.GroupL2(2.0), pf.Differences(pf.chain_graph(30))), pf.Term(pf.Box(0, 0.9))]
    problem = pf.Problem((30, 2), pf.Quantile(pf.Rowwise(Phi, nodes=nodes), y, 0.5), terms)
    result = pf.solve(problem, pf.Sharded(InProcess(), n_parts=2), tol=1e-3)
    assert problem.objective(result.x) == pytest.approx(pf.solve(problem).objective, rel=1e-3)


def test_parts_declared_from_chunks_give_the_whole_problems_answer(client):
    y = np.repeat([0.0, 3, 1], 20) + rng(0).normal(0, 0.3, 60)

    def smoothing(y):
        fusion = pf.Term(pf.L1(2.0), pf.Differences(pf.chain_graph(len(y))))
        return pf.Problem(len(y), pf.LeastSquares(None, y), [fusion])

    parts = [dask.delayed(smoothing)(chunk) for chunk in np.split(y, 2)]
    result = pf.Sharded(client).solve_parts(parts, [[29, 30]], pf.L1([2.0]))
    assert result.proved
    value = smoothing(y).objective(client.compute(result.x).result())
    assert value == pytest.approx(result.objective)
    assert value == pytest.approx(pf.solve(smoothing(y)).objective, rel=1e-5)
    with pytest.warns(pf.ConvergenceWarning, match="1 rounds"):
        pf.Sharded(client).solve_parts(parts, [[29, 30]], pf.L1([2.0]), tol=1e-9, max_iter=1)


def test_a_lost_worker_costs_time_but_not_the_answer():
    case = make_case("convex clustering", seed=2, n=60)
    with Client(n_workers=2, threads_per_worker=1, set_as_default=False, **SETTINGS) as client:

        def lose_one(n_iter, state):
            if n_iter == 3:
                client.sync(client.cluster.workers[0].close)

        result = pf.solve(case.problem, pf.Sharded(client), tol=1e-4, callback=lose_one)
        assert len(client.nthreads()) == 1
    case.assert_solved_by(result, 1e-4)


@pytest.mark.parametrize(
    ("family", "extra", "message"),
    [
        ("lasso", [], "one term on Differences"),
        ("pwa p=2", [pf.Term(pf.Nuclear((40, 3)))], "Nuclear is not known to be a sum over rows"),
        ("pwa p=2", [pf.Term(pf.L1(), np.ones((1, 120)))], "joins rows"),
        ("pwa p=2", [pf.Term(pf.GroupL2([1.0]))], "each row by itself"),
    ],
)
def test_a_problem_that_does_not_split_is_refused(family, extra, message):
    with pytest.raises(pf.EngineMismatchError, match=message):
        pf.solve(make_case(family).problem.with_terms(*extra), pf.Sharded(InProcess()))

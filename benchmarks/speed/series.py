"""Problems along a chain: steps, trends, fused coefficients, smoothing and control."""

from functools import partial

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

import proxfuse as pf

from .case import Case, solved, specialist


def differenced(y, lam, order):
    x = cp.Variable(len(y))
    return x, cp.Problem(cp.Minimize(cp.sum_squares(x - y) + lam * cp.norm1(cp.diff(x, order))))


def steps(seed):
    from TVDCondat2013 import tvd_2013

    rng = np.random.default_rng(seed)
    y = np.repeat(rng.normal(size=100), 1000) + rng.normal(size=100_000)

    def declare():
        jumps = pf.Term(pf.L1(60.0), pf.Differences(pf.chain_graph(len(y))))
        return pf.Problem(len(y), pf.LeastSquares(None, y), [jumps])

    peers = {"TVDCondat2013": specialist(lambda: tvd_2013(y, 30.0))}
    return Case(declare, partial(differenced, y, 60.0, 1), peers)


def trend(seed, lam, n=10_000):
    rng = np.random.default_rng(seed)
    y = np.interp(np.linspace(0, 10, n), np.arange(11), rng.normal(0, 5, 11)) + rng.normal(size=n)

    def declare():
        bends = sp.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(n - 2, n))
        return pf.Problem(n, pf.LeastSquares(None, y), [pf.Term(pf.L1(lam), bends)])

    return Case(declare, partial(differenced, y, lam, 2))


def fused_quantile(seed, n=1000, p=100):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(n, p))
    y = A @ np.repeat(rng.normal(size=5), p // 5) + rng.standard_t(2, n)

    def declare():
        fusion = pf.Term(pf.L1(10.0), pf.Differences(pf.chain_graph(p)))
        return pf.Problem(p, pf.Quantile(A, y, 0.8), [fusion])

    def model():
        x = cp.Variable(p)
        fit = cp.sum(0.5 * cp.abs(y - A @ x) + 0.3 * (y - A @ x))
        return x, cp.Problem(cp.Minimize(fit + 10 * cp.norm1(cp.diff(x))))

    return Case(declare, model)


def dynamics(A, B, n_steps):
    """The operators of x[1:] − x[:-1]·Aᵀ − u·Bᵀ, for x and u with a row for each step."""
    later, earlier = (sp.eye_array(n_steps, n_steps + 1, k=k) for k in (1, 0))
    states = sp.kron(later, sp.eye_array(len(A))) - sp.kron(earlier, A)
    return {"x": states, "u": -sp.kron(sp.eye_array(n_steps), B)}


def state_smoothing(seed, n=3600):
    rng = np.random.default_rng(seed)
    A, B = np.array([[0.7047, 0], [0.08437, 1]]), np.array([[11.81], [0.625]])
    states = [np.zeros(2)]
    for push in rng.normal(size=(n, 1)) * (rng.random((n, 1)) < 0.015):
        states.append(A @ states[-1] + B @ push)
    y = np.array(states)[:, 1] + rng.normal(size=n + 1)

    def declare():
        loss = pf.LeastSquares({"x": sp.kron(sp.eye_array(n + 1), [[0.0, 1.0]])}, y)
        terms = [pf.Term(pf.L1(50.0), "u"), pf.Term(pf.Equals(0.0), dynamics(A, B, n))]
        return pf.Problem({"x": (n + 1, 2), "u": (n, 1)}, loss, terms)

    def model():
        x, u, K = cp.Variable(2 * n + 2), cp.Variable(n), dynamics(A, B, n)
        objective = cp.Minimize(cp.sum_squares(x[1::2] - y) + 50 * cp.norm1(u))
        return {"x": x, "u": u}, cp.Problem(objective, [K["x"] @ x + K["u"] @ u == 0])

    return Case(declare, model)


def mpc(seed, horizon=20):
    """Every solver meets the same 100 states, those of the closed loop under Clarabel."""
    import osqp
    from pyproximal import Box

    rng = np.random.default_rng(seed)
    A, B = rng.normal(size=(6, 6)), rng.normal(size=(6, 2))
    A /= np.abs(np.linalg.eigvals(A)).max()

    def parametrised():
        x, u, first = cp.Variable((horizon + 1, 6)), cp.Variable((horizon, 2)), cp.Parameter(6)
        rules = [x[0] == first, x[1:] == x[:-1] @ A.T + u @ B.T]
        rules += [u <= 0.5, u >= -0.5, x <= 30, x >= -30]
        objective = cp.Minimize(cp.sum_squares(x) + 0.09 * cp.sum_squares(u))
        return {"x": x, "u": u}, cp.Problem(objective, rules), first

    variables, problem, first = parametrised()
    visited = [rng.normal(0, 3, 6)]
    for noise in rng.normal(0, 0.3, (99, 6)):
        first.value = visited[-1]
        visited.append(
            A @ visited[-1] + B @ solved(variables, problem, cp.CLARABEL)["u"][0] + noise
        )
    first.value = visited[-1]

    def with_proxfuse():
        shape, result = {"x": (horizon + 1, 6), "u": (horizon, 2)}, None
        loss = [
            pf.LeastSquares("x", np.zeros(shape["x"])),
            pf.LeastSquares("u", np.zeros(shape["u"]), weight=0.09),
        ]
        rules = [
            pf.Term(pf.Equals(0.0), dynamics(A, B, horizon)),
            pf.Term(Box(-0.5, 0.5), "u"),
            pf.Term(Box(-30.0, 30.0), "x"),
        ]
        common, initial = pf.Problem(shape, loss, rules), {"x": np.eye(1, horizon + 1)}
        for state in visited:
            now = common.with_terms(pf.Term(pf.Equals(state[None]), initial))
            result = pf.solve(now, warm_start=result)
        return result.x

    def with_cvxpy():
        variables, problem, first = parametrised()
        for first.value in visited:
            answer = solved(variables, problem, None)
        return answer

    def with_osqp():
        sizes, blocks = (6 * (horizon + 1), 2 * horizon), dynamics(A, B, horizon).values()
        rows = [sp.eye_array(6, sum(sizes)), sp.hstack(list(blocks)), sp.eye_array(sum(sizes))]
        upper = np.concatenate([np.zeros(sizes[0]), np.repeat([30, 0.5], sizes)])
        lower, solver = -upper, osqp.OSQP()
        cost, rules = sp.diags(np.repeat([2, 0.18], sizes)), sp.vstack(rows)
        cost, rules = sp.csc_matrix(cost), sp.csc_matrix(rules)
        solver.setup(cost, 0 * upper[sizes[0] :], rules, lower, upper, verbose=False, **ACCURATE)
        for state in visited:
            lower[:6] = upper[:6] = state
            solver.update(l=lower, u=upper)
            answer = solver.solve(raise_error=True).x
        return {"x": answer[: sizes[0]], "u": answer[sizes[0] :]}

    peers = {"cvxpy with parameters": specialist(with_cvxpy), "OSQP": specialist(with_osqp)}
    return Case(None, lambda: (variables, problem), peers, run=with_proxfuse)


ACCURATE = {"eps_abs": 1e-6, "eps_rel": 1e-6}
CASES = {
    "steps": ("Steps, N = 100,000", steps),
    "trend-1e3": ("Trend, N = 10,000, lam = 1e3", partial(trend, lam=1e3)),
    "trend-1e5": ("Trend, lam = 1e5", partial(trend, lam=1e5)),
    "fused-quantile": ("Fused quantile, 1,000 × 100", fused_quantile),
    "state-smoothing": ("State smoothing, 3,600 steps", state_smoothing),
    "mpc": ("MPC, 6 states and 20 steps, 100 re-solves", mpc),
}

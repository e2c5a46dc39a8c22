"""pyproximal's functions are solved rightly or refused, and ours run in its solvers."""

import cvxpy as cp
import numpy as np
import pylops
import pyproximal as pp
import pytest
from oracle import Case, make_case
from pyproximal.optimization.primal import ADMM, ProximalGradient
from pyproximal.optimization.primaldual import PrimalDual

import proxfuse as pf

N = 12
RNG = np.random.default_rng(0)
A, Y, B = RNG.normal(size=(20, N)), 3 * RNG.normal(size=20), RNG.normal(size=N)
Q, C = np.linalg.qr(A[:N])[0], A[:3]


def matrix(x):
    return cp.reshape(x, (3, 4), order="C")


# Each entry: the function, then its value and its constraints in cvxpy.
RIGHT = {
    "L1": (pp.L1(2.0), lambda x: (2 * cp.norm1(x), [])),
    "L1, weighted": (pp.L1(B**2), lambda x: (B**2 @ cp.abs(x), [])),
    "L1, shifted": (pp.L1(2.0, g=B), lambda x: (2 * cp.norm1(x - B), [])),
    "L2": (pp.L2(b=B, sigma=3.0), lambda x: (1.5 * cp.sum_squares(x - B), [])),
    "L2, linear part": (pp.L2(q=B), lambda x: (0.5 * cp.sum_squares(x) + B @ x, [])),
    "L2 with an operator": (
        pp.L2(pylops.Diagonal(B), B),
        lambda x: (cp.sum_squares(cp.multiply(B, x) - B) / 2, []),
    ),
    "HuberCircular": (pp.HuberCircular(9.0), lambda x: (cp.sum_squares(x) / 18, [])),
    "SingularValuePenalty": (
        pp.SingularValuePenalty((3, 4), pp.L1(4.0)),
        lambda x: (4 * cp.normNuc(matrix(x)), []),
    ),
    "NuclearBall": (pp.NuclearBall((3, 4), 1.0), lambda x: (0, [cp.normNuc(matrix(x)) <= 1])),
    "Simplex by columns": (
        pp.Simplex(N, 1.0, (3, 4), axis=0),
        lambda x: (0, [x >= 0, cp.sum(matrix(x), axis=0) == 1]),
    ),
    "Hankel": (pp.Hankel((3, 4)), lambda x: (0, [matrix(x)[1:, :-1] == matrix(x)[:-1, 1:]])),
    "Euclidean": (pp.Euclidean(5.0), lambda x: (5 * cp.norm(x), [])),
    "L21": (pp.L21(3, 4.0), lambda x: (4 * cp.sum(cp.norm(matrix(x), axis=0)), [])),
    "L21, zero": (pp.L21(3, 0.0), lambda x: (0, [])),
    "L21 + L1": (pp.L21_plus_L1(4.0, 0.5), lambda x: (2 * cp.norm1(x) + 2 * cp.norm(x), [])),
    "Huber": (pp.Huber(0.3), lambda x: (cp.sum(cp.huber(x, 0.3)) / 0.6, [])),
    "Nuclear": (
        pp.Nuclear((4, 3), 4.0),
        lambda x: (4 * cp.normNuc(cp.reshape(x, (4, 3), "C")), []),
    ),
    "Quadratic": (
        pp.Quadratic(pylops.MatrixMult(C.T @ C), B),
        lambda x: (cp.sum_squares(C @ x) / 2 + B @ x, []),
    ),
    "Orthogonal": (
        pp.Orthogonal(pp.L1(2.0), pylops.MatrixMult(Q)),
        lambda x: (2 * cp.norm1(Q @ x), []),
    ),
    "VStack": (
        pp.VStack([pp.L1(2.0), pp.L2()], nn=[4, 8]),
        lambda x: (2 * cp.norm1(x[:4]) + cp.sum_squares(x[4:]) / 2, []),
    ),
    "scaled": (2.0 * pp.Euclidean(), lambda x: (2 * cp.norm(x), [])),
    "precomposed": (pp.L1().precomposition(2.0, B), lambda x: (cp.norm1(2 * x + B), [])),
    "Box": (pp.Box(-0.2, 0.3), lambda x: (0, [x >= -0.2, x <= 0.3])),
    "Box, scaled": (2.0 * pp.Box(0, np.inf), lambda x: (0, [x >= 0])),
    "EuclideanBall": (pp.EuclideanBall(B, 1.0), lambda x: (0, [cp.norm(x - B) <= 1])),
    "HalfSpace": (pp.HalfSpace(B, -3.0), lambda x: (0, [B @ x <= -3])),
    "Simplex": (pp.Simplex(N, 1.0), lambda x: (0, [x >= 0, cp.sum(x) == 1])),
    "L1Ball": (pp.L1Ball(N, 1.0), lambda x: (0, [cp.norm1(x) <= 1])),
    "AffineSet": (pp.AffineSet(pylops.MatrixMult(C), B[:3], 1), lambda x: (0, [C @ x == B[:3]])),
}
REFUSED = {
    "callable sigma": (pp.L1(lambda count: 1 / (1 + count)), "callable sigma"),
    "L2 without b": (pp.L2(pylops.MatrixMult(C)), "ignores its operator"),
    "TV": (pp.TV((N,)), "inexact"),
    "VStack with a bool": (pp.VStack([pp.Box(0, 1), pp.L1()], nn=[2, 10]), "separate terms"),
    "Box plus a linear part": (pp.Box(0, 1) + B, "separate terms"),
    "conjugate, whose value is not its own": (pp.L2(sigma=3.0).H, "or the value is"),
    "chain": (pp.L1().chain(pp.Box(0, 1)), "separate terms"),
    "inexact Quadratic": (
        pp.Quadratic(pylops.LinearOperator(pylops.Diagonal(B**2), explicit=False), niter=2),
        "exact",
    ),
    "L0": (pp.L0(), "proxfuse.L0"),
    "Log1": (pp.Log1(1.0), "LogPenalty"),
    "callable radius": (pp.L0Ball(lambda count: 3), "callable radius"),
    "L10Ball": (pp.L10Ball(3, 2), "no projection"),
    "RED": (pp.RED(lambda x, sigma: x / 2, (N,)), "Denoiser"),
    "Sum": (pp.Sum([pp.L1(), pp.L2()]), "separate terms"),
    "Intersection": (pp.Intersection(3, 4, 1.0), "inexact"),
    "GenericIntersectionProx": (pp.GenericIntersectionProx([np.abs, np.negative]), "inexact"),
    "L2Convolve": (pp.L2Convolve(B[:3], B), "LeastSquares"),
    "RelaxedMumfordShah": (pp.RelaxedMumfordShah(), "value"),
    "QuadraticEnvelopeCardIndicator": (pp.QuadraticEnvelopeCardIndicator(2), "wrong"),
    "QuadraticEnvelopeRankL2": (pp.QuadraticEnvelopeRankL2((3, 4), 1, C[:, :4]), "value"),
    "Nuclear with falling weights": (pp.Nuclear((4, 3), np.array([3.0, 2, 1])), "inexact"),
    "a ball within a wrapper": (pp.L1Ball(N, 1.0).precomposition(2.0, B), "inexact"),
    "a centre of another shape": (pp.EuclideanBall(C, 1.0), "36 entries for 12"),
    "no prox": (pp.ProxOperator(), "neither prox nor proxdual"),
}


@pytest.mark.parametrize("name", RIGHT)
def test_their_function_gives_the_right_answer(name):
    (function, model), x = RIGHT[name], cp.Variable(N)
    value, constraints = model(x)
    problem = pf.Problem(N, pf.LeastSquares(A, Y), [pf.Term(function)])
    case = Case(problem, x, cp.sum_squares(A @ x - Y) + value, constraints)
    case.assert_solved_by(pf.solve(problem))


@pytest.mark.parametrize("name", REFUSED)
def test_their_trap_is_refused(name):
    function, message = REFUSED[name]
    with pytest.raises((ValueError, TypeError), match=message):
        pf.Problem(N, pf.LeastSquares(A, Y), [pf.Term(function)])


def test_l21_on_rows_of_edges_is_refused():
    with pytest.raises(ValueError, match="GroupL2"):
        pf.Problem((6, 2), terms=[pf.Term(pp.L21(2), pf.Differences(pf.chain_graph(6)))])


ON_A_MATRIX = [
    pp.L1(B[:3] ** 2),
    pp.L1(B[:3, None] ** 2, g=C[0, :3]),
    pp.L2(b=B[:3]),
    pp.Box(B[:3], B[:3] + 1),
    pp.Box(B[:3, None]),
]


@pytest.mark.parametrize("function", ON_A_MATRIX)
def test_their_arrays_broadcast_as_they_do_there(function):
    (term,), x = pf.Problem((3, 3), terms=[pf.Term(function)]).terms, C[:, :3]
    np.testing.assert_allclose(term.function.prox(x.ravel(), 0.7), function.prox(x, 0.7).ravel())


def test_a_function_whose_groups_depend_on_the_shape_is_refused_on_a_matrix():
    with pytest.raises(ValueError, match="L21_plus_L1"):
        pf.Problem((3, 4), terms=[pf.Term(pp.L21_plus_L1())])


NOT_CONVEX = [
    pp.SCAD(0.5),
    pp.Log(0.5),
    pp.ETP(0.5),
    pp.Geman(0.5),
    pp.QuadraticEnvelopeCard(0.5),
    3.0 * pp.SCAD(0.5),
    pp.Nuclear((4, 3), np.array([0.1, 5, 5])),
    pp.SingularValuePenalty((4, 3), pp.ETP(0.5)),
    pp.VStack([pp.L1(), pp.ETP(1.0)], nn=[4, 8]),
]


@pytest.mark.parametrize("function", NOT_CONVEX)
def test_their_penalty_that_is_not_convex_keeps_its_value_and_prox(function):
    problem = pf.Problem(N, terms=[pf.Term(function)])
    (term,) = problem.terms
    assert not problem.convex
    assert problem.objective(B) == pytest.approx(function(B))
    np.testing.assert_allclose(term.function.prox(B, 0.3 * term.weight), function.prox(B, 0.3))


@pytest.mark.parametrize(("sign", "convex"), [(1, True), (-1, False)])
def test_their_quadratic_is_convex_if_its_matrix_is_positive(sign, convex):
    assert pf.Problem(N, pp.Quadratic(pylops.MatrixMult(sign * C.T @ C))).convex == convex


NOT_SMOOTH = [
    pp.L1(),
    pp.Euclidean(),
    pp.Box(0, 1),
    2.0 * pp.L1(g=B),
    pp.L1() + B,
    pp.L1().precomposition(2.0, B),
    pp.VStack([pp.L2(), pp.Euclidean()], nn=[4, 8]),
]


@pytest.mark.parametrize("function", NOT_SMOOTH)
def test_a_function_that_is_not_smooth_is_no_loss(function):
    with pytest.raises(ValueError, match="no smooth loss"):
        pf.Problem(N, function)


@pytest.mark.parametrize("q", [None, B])
def test_their_l2_is_a_loss(q):
    x, problem = (
        cp.Variable(N),
        pf.Problem(N, pp.L2(pylops.MatrixMult(A), Y, q), [pf.Term(pp.L1())]),
    )
    objective = cp.sum_squares(A @ x - Y) / 2 + cp.norm1(x) + (0 if q is None else q @ x)
    Case(problem, x, objective).assert_solved_by(pf.solve(problem))


@pytest.mark.parametrize("engine", [None, pf.ADMM()])
def test_their_sparsity_constraint_is_known_not_to_be_convex(engine):
    truth = np.eye(N)[3] - 2 * np.eye(N)[7]
    problem = pf.Problem(
        N,
        pf.LeastSquares(np.vstack([A, 3 * Q]), np.vstack([A, 3 * Q]) @ truth),
        [pf.Term(pp.L0Ball(2))],
    )
    assert not problem.convex
    np.testing.assert_allclose(pf.solve(problem, engine).x, truth, atol=1e-4)


def test_our_parts_run_in_their_primal_dual():
    case = make_case("pwa p=2", n=12)
    loss, (term,) = case.problem.loss, case.problem.terms
    x = PrimalDual(loss, term.function, term.operator, np.zeros(36), 1.0, 0.07, niter=400)
    assert case.value(x) == pytest.approx(case.optimum, rel=1e-4)


def test_our_parts_run_in_their_proximal_gradient_and_admm():
    case = make_case("lasso")
    loss = case.problem.loss
    for x in (
        ProximalGradient(loss, pf.L1(1.0), np.zeros(20), tau=0.01, niter=500, acceleration="fista"),
        ADMM(loss, pf.L1(1.0), np.zeros(20), 0.1, niter=100)[1],
    ):
        assert case.value(x) == pytest.approx(case.optimum, rel=1e-5)

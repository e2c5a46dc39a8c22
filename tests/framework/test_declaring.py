"""A declaration means what NumPy would compute, or is refused with its part and its cause."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pylops
import pytest
import scipy.sparse as sp
from numpy.linalg import norm
from scipy.sparse.linalg import aslinearoperator

import proxfuse as pf
from proxfuse import L1, GroupL2, LeastSquares, Problem, Term

RNG = np.random.default_rng(0)
A, B, X, Y = (RNG.normal(size=shape) for shape in [(5, 4), (5, 2), (4, 3), (5, 3)])
CA, CX, CY = (a + 1j * RNG.normal(size=a.shape) for a in (A, X, Y))
CUBE, CHAIN = RNG.normal(size=(2, 4, 3)), pf.Differences(pf.chain_graph(4))
FFT, DCT = pylops.signalprocessing.FFT((100, 3), axis=0), pylops.signalprocessing.DCT((100, 3))
TALL = RNG.normal(size=(100, 3)) + 1j * RNG.normal(size=(100, 3))
GROUPS, NODES = [[0, 1], [1, 2], [3]], [3, 0, 0, 1, 3]
NAMED = {"x": X, "b": Y[0], "c": np.array(0.7), "w": Y[:2]}


class Modulus:
    def __call__(self, z):
        return np.abs(z).sum()

    def prox(self, z, tau):
        return z * (1 - tau / np.maximum(np.abs(z), tau))


def groups(x):
    return np.array([norm(x[group]) for group in GROUPS])


# A term, a point, and the term's value there.
MEANINGS = {
    "offset": (Term(L1(), A, offset=Y[0]), X, np.abs(A @ X - Y[0]).sum()),
    "number": (Term(GroupL2(), -2), X, 2 * norm(X, axis=1).sum()),
    "columns": (Term(GroupL2([1, 2, 3], axis=0), A), X, norm(A @ X, axis=0) @ [1, 2, 3]),
    "middle axis": (Term(pf.GroupLinf(axis=1)), CUBE, np.abs(CUBE).max(axis=1).sum()),
    "two axes": (Term(GroupL2(axis=(0, 2))), CUBE, norm(CUBE, axis=(0, 2)).sum()),
    "weights by column": (Term(L1([[1, 2, 3]])), X[:3], np.abs(X[:3]).sum(axis=0) @ [1, 2, 3]),
    "overlaps": (Term(GroupL2([1, 2, 3], groups=GROUPS), offset=1), X, groups(X - 1) @ [1, 2, 3]),
    "masks": (Term(GroupL2(groups=[X > 0, X < 0])), X, norm(X[X > 0]) + norm(X[X < 0])),
    "overlaps, no matrix": (
        Term(GroupL2(groups=GROUPS), DCT),
        TALL.real,
        groups(DCT @ TALL.real).sum(),
    ),
    "a loss as a term": (Term(LeastSquares(A, Y), weight=2), X, 2 * norm(A @ X - Y) ** 2),
    "sample weights": (
        Term(LeastSquares(A, Y, B[:, 0] ** 2)),
        X,
        norm(B[:, :1] * (A @ X - Y)) ** 2,
    ),
    "masked": (
        Term(LeastSquares(A, np.ma.masked_invalid(np.where(Y > 0, Y, np.nan)))),
        X,
        norm((A @ X - Y)[Y > 0]) ** 2,
    ),
    "nodes": (Term(L1(), pf.Rowwise(Y, nodes=NODES)), X, np.abs((Y * X[NODES]).sum(1)).sum()),
    "count of jumps": (Term(pf.L0(GroupL2(2.0)), CHAIN), X[[0, 0, 1, 2]], 4),
    "a name": (Term(GroupL2(), "w"), NAMED, norm(Y[:2], axis=1).sum()),
    "a graph on one": (Term(GroupL2(), {"x": CHAIN}), NAMED, norm(X[1:] - X[:-1], axis=1).sum()),
    "a sum": (
        Term(GroupL2(), {"w": sp.csr_array(B), "x": A, "b": 1, "c": -2}),
        NAMED,
        norm(A @ X + B @ Y[:2] + Y[0] - 1.4, axis=1).sum(),
    ),
    "a sum with no matrix": (
        Term(L1(), {"u": DCT, "v": -1}),
        {"u": TALL.real, "v": TALL.imag},
        np.abs(DCT @ TALL.real - TALL.imag).sum(),
    ),
    "complex fit": (Term(LeastSquares(CA, CY)), CX, norm(CA @ CX - CY) ** 2),
    "complex fit of a real x": (
        Term(LeastSquares(CA, CY[:, 0])),
        X[:, 0],
        norm(CA @ X[:, 0] - CY[:, 0]) ** 2,
    ),
    "complex sparse": (Term(L1(), sp.csr_array(CA), offset=CY), CX, np.abs(CA @ CX - CY).sum()),
    "complex graph": (Term(GroupL2(), CHAIN), CX, norm(CX[1:] - CX[:-1], axis=1).sum()),
    "complex overlaps": (Term(GroupL2(groups=GROUPS)), CX, groups(CX).sum()),
    "complex columns": (Term(L1([1, 2, 3], axis=0)), CX, np.abs(CX).sum(axis=0) @ [1, 2, 3]),
    "complex nuclear": (Term(pf.Nuclear((4, 3))), CX, norm(CX, "nuc")),
    "complex log": (Term(pf.LogPenalty()), CX, np.log1p(np.abs(CX)).sum()),
    "complex stranger": (Term(Modulus(), 1j), CX, np.abs(CX).sum()),
    "fourier": (Term(GroupL2(), FFT), TALL, norm(FFT @ TALL, axis=1).sum()),
    "fourier of a real x": (Term(L1(), FFT), TALL.real, np.abs(FFT @ TALL.real).sum()),
    "complex and real": (
        Term(L1(), {"z": CA, "w": B}),
        {"z": CX, "w": Y[:2]},
        np.abs(CA @ CX + B @ Y[:2]).sum(),
    ),
}


@pytest.mark.parametrize("name", MEANINGS)
def test_a_term_means_what_numpy_computes(name):
    term, x, value = MEANINGS[name]
    if isinstance(x, dict):
        shape, dtype = (
            {k: getattr(v, field) for k, v in x.items()} for field in ("shape", "dtype")
        )
    else:
        shape, dtype = x.shape, x.dtype
    problem = Problem(shape, terms=[term], dtype=dtype)
    assert problem.objective(x) == pytest.approx(value)
    assert replace(problem).objective(x) == pytest.approx(value)
    np.testing.assert_equal(problem.unflatten(problem.flatten(x)), x)

    operator, vector = problem.terms[0].operator, problem.flatten(x)
    pf.check_operator(operator)
    if operator.block_size < np.inf:
        matrix, rows = (
            operator.tosparse(),
            max(n for n in (1, operator.dimsd[0]) if operator.weighs(n)),
        )
        weights = np.arange(1.0, rows + 1)
        expected = matrix.T @ (np.repeat(weights, matrix.shape[0] // rows) * (matrix @ vector))
        np.testing.assert_allclose(matrix @ vector, operator.times(vector), atol=1e-12)
        gram = operator.gram(weights).to_sparse(len(vector))
        np.testing.assert_allclose(gram @ vector, expected, atol=1e-10)


TWO = {"x": (4, 3), "w": (2, 3)}
FAULTS = [
    (TWO, None, Term(L1(), "z"), r"terms\[1\]: There is no unknown 'z'.*'x', 'w'"),
    (TWO, LeastSquares(A, Y), Term(L1(), "x"), "loss: Say which of the unknowns"),
    (TWO, None, Term(L1(), {"x": A, "w": A}), r"terms\[1\]: on 'w': The operator takes shape"),
    (TWO, None, Term(L1(), {"x": A, "w": 1}), r"terms\[1\].*'w' has shape \(2, 3\).*\(5, 3\)"),
    (TWO, [None, LeastSquares("w", Y)], Term(L1(), "x"), r"loss\[1\].*y has shape \(5, 3\)"),
    (12, None, Term(L1(), "x"), "shape as a dict"),
    (12, None, Term(GroupL2(1.0)), r"terms\[1\].*groups=.*axis="),
    (CUBE.shape, None, Term(GroupL2(1.0)), "groups are unclear"),
    ((4, 3), None, Term(GroupL2(1.0), sp.eye_array(12)), "groups are unclear"),
    (4, None, Term(GroupL2(1.0), aslinearoperator(A)), "groups are unclear"),
    (3, None, Term(GroupL2(groups=GROUPS)), r"terms\[1\].*index 3.*out of range"),
    (12, None, Term(GroupL2([1, 2], groups=GROUPS)), "weights, for 3 groups"),
    (12, None, Term(GroupL2(axis=1)), r"terms\[1\]: axis 1 is out of bounds"),
    ((3, 3, 3), None, Term(L1(np.ones((3, 3)))), "both ends"),
    ((3, 3), None, Term(L1(), pf.Rowwise(Y, nodes=NODES)), r"terms\[1\]: nodes has the index 3"),
    ((4, 3), None, Term(L1(), offset=Y), r"terms\[1\]: offset has shape"),
    ((4, 3), None, Term(pf.Equals(Y[:, 0]), A), r"terms\[1\]: b has shape"),
    ((4, 3), LeastSquares(None, X.T), Term(L1()), "loss: .*same number of samples"),
    ((4, 3), LeastSquares(None, CX), Term(pf.Box(0, 1)), "Box takes real numbers.*dtype=float"),
    ((4, 3), pf.Multinomial(A, [0, 1, 2, 3, 0]), Term(L1()), "loss: .*column for each class"),
    (12, L1(), Term(L1()), r"loss: L1 .*no smooth loss.*Term"),
]


@pytest.mark.parametrize(("shape", "loss", "term", "message"), FAULTS)
def test_a_bad_declaration_names_the_part_and_the_cause(shape, loss, term, message):
    with pytest.raises(ValueError, match=message):
        Problem(shape, loss, [Term(L1(), "x" if shape is TWO else None), term])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pf.Poisson(None, [1, -2]), "Poisson.*negative"),
        (lambda: pf.Quantile(None, Y, 1.0), "between 0 and 1"),
        (lambda: pf.Hinge(None, [1, 2]), "−1 and 1"),
        (lambda: pf.Multinomial(None, [0.5, 1]), "classes' numbers"),
        (lambda: pf.Box([0, 2], 1), "Box is empty"),
        (lambda: pf.Box(np.nan), "Box is empty"),
        (lambda: pf.Rowwise(np.ma.masked_less(Y, 0)), "masked"),
        (lambda: Problem((4, 3), LeastSquares(np.ma.masked_less(A, 0), Y)), "masked"),
        (lambda: Problem((4, 3), LeastSquares(A, CY), dtype=float), "dtype=complex"),
        (lambda: pf.GroupL2(groups=[0, 0, 1]), "indices for each group"),
        (lambda: pf.L1()(CX), "real numbers"),
        (lambda: pf.MCP(1.0, gamma=0), "gamma"),
    ],
)
def test_a_bad_part_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_scaling_leaves_the_loss_alone():
    loss = [pf.Quantile(A, Y), Term(L1(0.1)), LeastSquares(None, 0 * X)]
    problem = Problem(X.shape, loss, [Term(L1())]).with_terms(Term(GroupL2()))
    fit = np.abs(A @ X - Y).sum() / 2 + 0.1 * np.abs(X).sum() + norm(X) ** 2
    penalties = np.abs(X).sum() + norm(X, axis=1).sum()
    assert problem.scaled(3.0).objective(X) == pytest.approx(fit + 3 * penalties)
    assert [term.fixed for term in problem.terms] == [False, False, True, True]


@pytest.mark.parametrize("wrap", [np.asarray, sp.csr_array, aslinearoperator, pylops.MatrixMult])
def test_an_operator_is_adapted_again_only_if_it_has_changed(wrap):
    matrix = A.copy()
    given = wrap(matrix)
    first, again = (Problem(4, LeastSquares(given, y)) for y in Y.T[:2])
    assert first.loss.terms[0].operator is again.loss.terms[0].operator
    (given.data if sp.issparse(given) else matrix)[...] *= 2
    changed = Problem(4, LeastSquares(given, Y[:, 0]))
    assert changed.loss.terms[0].operator.key != first.loss.terms[0].operator.key
    for problem, factor in [(first, 1), (changed, 2)]:
        assert problem.objective(X[:, 0]) == pytest.approx(
            norm(factor * A @ X[:, 0] - Y[:, 0]) ** 2
        )


@pytest.mark.parametrize("unit", [1e-4, 1.0, 1e4])
def test_a_count_finds_the_best_subset(unit):
    rng = np.random.default_rng(1)
    design = rng.normal(size=(30, 6)) + 0.5 * rng.normal(size=(30, 1))
    y = unit * (design[:, :3] @ [2, -1, 0.4] + 0.5 * rng.normal(size=30))
    subsets = [list(subset) for k in range(1, 7) for subset in combinations(range(6), k)]
    best = min(np.linalg.lstsq(design[:, s], y)[1][0] + unit**2 * len(s) for s in subsets)
    result = pf.solve(Problem(6, LeastSquares(design, y), [Term(pf.L0(unit**2))]))
    assert result.objective == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("kind", [pf.MCP, pf.SCAD, pf.L0])
def test_concave_fusion_gives_each_segment_its_mean(kind):
    y = np.repeat([[0, 0], [5, 1], [-1, 6.0]], 10, axis=0) + 0.1 * RNG.normal(size=(30, 2))
    fusion = Term(kind(GroupL2(1.0)), pf.Differences(pf.chain_graph(30)))
    x = pf.solve(Problem(y.shape, LeastSquares(None, y), [fusion]), tol=1e-8).x
    np.testing.assert_allclose(x, y.reshape(3, 10, 2).mean(axis=1).repeat(10, axis=0), atol=1e-3)


def test_exact_zeros_and_ties_reach_x_through_a_sparse_operator():
    y = np.array([0.1, -0.1, 0.05, 5, 5.1, 5.05])
    overlapping = Term(GroupL2(1.0, groups=[[0, 1], [1, 2], [2, 3, 4, 5]]))
    assert not pf.solve(Problem(6, LeastSquares(None, y), [overlapping])).x[:2].any()
    jumps = Term(pf.L0(1.0), pylops.FirstDerivative(6, kind="forward"))
    assert len(set(pf.solve(Problem(6, LeastSquares(None, y), [jumps])).x)) == 2


def test_complex_total_variation_is_that_of_two_real_channels():
    gradient = pylops.Gradient((4, 3), kind="forward")
    complex_problem = Problem((4, 3), LeastSquares(None, CX), [Term(GroupL2(axis=0), gradient)])
    both = pylops.BlockDiag([gradient, gradient])
    both.dims, both.dimsd = (2, 4, 3), (4, 4, 3)
    channels = np.array([CX.real, CX.imag])
    real_problem = Problem((2, 4, 3), LeastSquares(None, channels), [Term(GroupL2(axis=0), both)])
    expected = pf.solve(real_problem).objective
    assert pf.solve(complex_problem).objective == pytest.approx(expected, rel=2e-5)

import cvxpy as cp
import networkx as nx
import numpy as np
import pylops
import pyproximal
import pytest
from oracle import ENGINES, Case, make_case

import proxfuse as pf
from proxfuse.problems import (
    affine_subspace_problem,
    convex_clustering_problem,
    datasets,
    hyperplane_problem,
    pwa_problem,
    subspace_problem,
)
from proxfuse.problems.pipeline.fusion import fusion_path

X = np.random.default_rng(0).normal(size=(30, 2))
Y, GRAPH, A = np.abs(X[:, 0]), pf.knn_graph(X, 4), [1.0, 0.3]
SPECS = [
    lambda X=X, graph=GRAPH, lam=0.1: subspace_problem(X, graph, lam, A),
    lambda X=X, graph=GRAPH, lam=0.1: affine_subspace_problem(X, graph, lam, A),
    lambda X=X, graph=GRAPH, lam=0.1: pwa_problem(X, X[:, 0] ** 2, graph, lam),
    lambda X=X, graph=GRAPH, lam=0.1: convex_clustering_problem(X, graph, lam),
]


@pytest.mark.parametrize("family", ["subspace", "pwa p=2"])
def test_a_user_can_add_terms_and_constraints(family):
    base = make_case(family, seed=8, n=25)
    x, totals = base.x, pylops.Sum((25, 3), axis=1)
    problem = base.problem.with_terms(
        pf.Term(pyproximal.L1(0.01), pylops.FirstDerivative((25, 3), axis=0, kind="forward")),
        pf.Term(pyproximal.Box(-1, 1)),
        pf.Term(pyproximal.Box(upper=0.5), totals),
    )
    constraints = [*base.constraints, cp.abs(x) <= 1, cp.sum(x, axis=1) <= 0.5]
    case = Case(problem, x, base.objective + 0.01 * cp.sum(cp.abs(cp.diff(x))), constraints)
    assert case.optimum > 1.01 * base.optimum
    for engine in ENGINES:
        case.assert_solved_by(pf.solve(problem, engine))


@pytest.mark.parametrize("spec", SPECS)
def test_any_form_of_graph_gives_the_same_problem(spec):
    shuffled = nx.Graph(list(GRAPH.to_networkx().edges)[::-1])
    expected = pf.solve(spec()).objective
    for graph in (shuffled, GRAPH.to_sparse()):
        assert pf.solve(spec(graph=graph)).objective == pytest.approx(expected, rel=2e-5)


@pytest.mark.parametrize("spec", SPECS)
def test_float32_stays_float32_and_read_only_strided_input_works(spec):
    narrow = np.asfortranarray(X, np.float32)
    narrow.flags.writeable = False
    result = pf.solve(spec(narrow))
    assert result.x.dtype == np.float32
    assert result.objective == pytest.approx(pf.solve(spec()).objective, rel=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("samples", [X[:1], np.ones((5, 2)), np.zeros((5, 2))])
def test_degenerate_samples_have_a_zero_optimum(spec, samples, engine):
    for graph in (pf.chain_graph(len(samples)), pf.Graph(len(samples), [])):
        assert pf.solve(spec(samples, graph), engine).objective < 1e-15


@pytest.mark.parametrize("engine", ENGINES)
def test_noise_free_data_reaches_a_zero_optimum(engine):
    result = pf.solve(pwa_problem(X, X @ [1, 2] + 3, pf.chain_graph(30), 1.0), engine)
    np.testing.assert_allclose(result.x, np.tile([1, 2, 3], (30, 1)), rtol=1e-7)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e6)])
def test_convex_clustering_follows_its_data(engine, scale, offset):
    expected = pf.solve(convex_clustering_problem(X, GRAPH, 0.3), tol=1e-9).objective
    result = pf.solve(convex_clustering_problem(scale * X + offset, GRAPH, 0.3 * scale), engine)
    assert result.objective / scale**2 == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("engine", ENGINES)
def test_fused_groups_are_those_of_the_exact_solution(engine):
    case = make_case("convex clustering", seed=9)
    assert case.optimum > 0
    graph = case.problem.terms[0].operator.graph
    gaps = np.linalg.norm(np.subtract(*case.x.value[graph.edges.T]), axis=1)
    groups = pf.fused_groups(case.problem, pf.solve(case.problem, engine, tol=1e-9))
    np.testing.assert_array_equal(groups, graph.components(gaps < 1e-6))
    assert 1 < groups.max() < 30


@pytest.mark.parametrize("noise", [0, 1e-6, 1e-4])
@pytest.mark.parametrize("lam", [1e-6, 1.0])
def test_an_optimum_that_rounding_hides_does_not_stall_the_solve(noise, lam):
    lines = datasets.make_mixed_subspaces((1, 2, 3), 8, 60, noise=noise).X
    problem = subspace_problem(lines, pf.knn_graph(lines, 8, metric="angle"), lam, np.ones(8))
    assert pf.solve(problem, max_iter=5000).converged


def test_groups_are_found_where_rounding_keeps_the_gap_open():
    lines = datasets.make_mixed_subspaces((1, 2, 3), 8, 20, noise=1e-8).X
    graph = pf.knn_graph(lines, 4, metric="angle")
    (groups,) = fusion_path(subspace_problem(lines, graph, 1.0, np.ones(8)), [1e-6], tol=1e-5)[1]
    assert graph.components().max() <= groups.max() < len(lines) / 2


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_the_automatic_path_runs_from_many_groups_to_few(scale):
    lams, groupings = fusion_path(pwa_problem(X, scale * Y, GRAPH, 1.0))
    assert (np.diff(lams) > 0).all()
    assert groupings[0].max() >= 5
    assert groupings[-1].max() <= GRAPH.components().max() + 1


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.where(X > 1.5, np.nan, X)}, "X contains NaN at index"),
        ({"X": np.where(X > 1.5, np.inf, X)}, "infinite"),
        ({"X": X[:, :, None]}, "2-D"),
        ({"lam": -1.0}, "lam must not be negative"),
        ({"lam": np.nan}, "lam contains NaN"),
        ({"graph": pf.chain_graph(29)}, "29 nodes, but there are 30 samples"),
        ({"graph": -GRAPH.to_sparse()}, "negative"),
    ],
)
def test_bad_input_names_its_cause(spec, change, message):
    with pytest.raises(ValueError, match=message):
        spec(**change)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hyperplane_problem(X, [0, 0]), "a is zero"),
        (lambda: subspace_problem(X, GRAPH, 1, [1, 2, 3]), "3 entries"),
        (lambda: pwa_problem(X, Y[1:], GRAPH, 1), "y has 29"),
        (lambda: pwa_problem(X, Y, GRAPH, 1, p=3), "p must be"),
    ],
)
def test_bad_parameters_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()

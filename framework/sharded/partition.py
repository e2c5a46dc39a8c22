"""Cutting a problem on a graph into a problem for each part of the graph."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices
from ..graphs.graph import Graph
from ..losses.linear import Linear
from ..operators.differences import Differences
from ..operators.identity import Identity
from ..operators.rowwise import Rowwise
from ..problem import Problem
from ..prox.affine_set import AffineSet
from ..prox.base import Prox
from ..prox.box import Box
from ..prox.group_norm import GroupNorm
from ..prox.misfits import Misfit
from ..prox.piecewise_linear import PiecewiseLinear
from ..solvers.state import EngineMismatchError, State
from ..term import Term

# The functions that are sums over rows, and the arrays in which they keep each row's data.
_ROW_DATA = {
    Misfit: ("targets", "weights"),
    GroupNorm: ("weights", "given"),
    PiecewiseLinear: ("lower", "upper", "centre"),
    Box: ("lower", "upper"),
    Linear: ("costs",),
    AffineSet: (),
}


@dataclass(frozen=True)
class Partition:
    """A problem with the part that each node of its graph belongs to."""

    problem: Problem
    fusion: int
    """The number of the term on the graph."""
    labels: Indices

    @classmethod
    def of(cls, problem: Problem, n_parts: int) -> "Partition":
        """Cut few edges, by METIS, or say why the problem does not split."""
        import pymetis

        on_graph = [n for n, t in enumerate(problem.terms) if isinstance(t.operator, Differences)]
        if len(on_graph) != 1 or not problem.convex:
            raise _refusal("it must be convex, with one unknown and one term on Differences(graph)")
        graph = problem.terms[on_graph[0]].operator.graph
        for term in (*problem.loss.terms, *problem.terms):
            _check(term, graph)
        half = sp.coo_array((np.ones(graph.n_edges), graph.edges.T), shape=(graph.n_nodes,) * 2)
        links = (half + half.T).tocsr()
        adjacency = pymetis.CSRAdjacency(links.indptr, links.indices)
        labels = pymetis.part_graph(min(n_parts, graph.n_nodes), adjacency).vertex_part
        return cls(problem, on_graph[0], np.unique(labels, return_inverse=True)[1])

    @property
    def edges(self) -> Indices:
        """The graph's edges."""
        return np.asarray(self.problem.terms[self.fusion].operator.graph.edges)

    @cached_property
    def cut(self) -> Indices:
        """The numbers of the edges between parts."""
        return np.flatnonzero(np.ptp(self.labels[self.edges], axis=1))

    @property
    def positions(self) -> Indices:
        """Each node's number when the parts' nodes are listed one part after another."""
        return np.argsort(np.argsort(self.labels, kind="stable"))

    def n_rows(self, term: Term) -> int:
        """Return the number of rows of a term's Kx: nodes, samples or edges."""
        return len(self.labels) if isinstance(term.operator, Identity) else term.operator.dimsd[0]

    def rows(self, term: Term, part: int) -> Indices:
        """Return the rows of a term's Kx that depend on this part alone."""
        inside = self.labels == part
        if isinstance(term.operator, Differences):
            return np.flatnonzero(inside[self.edges].all(axis=1))
        nodes = getattr(term.operator, "nodes", None)
        return np.flatnonzero(inside if nodes is None else inside[nodes])

    def part(self, part: int) -> Problem:
        """Return the problem on this part's nodes, in their order, without the cut edges."""
        inside = self.labels == part
        renumbered, n_nodes = np.cumsum(inside) - 1, int(inside.sum())
        shape = (n_nodes, self.problem.size // len(inside))

        def restricted(term: Term) -> Term:
            rows, operator, count = self.rows(term, part), term.operator, self.n_rows(term)
            if isinstance(operator, Differences):
                operator = Differences(Graph(n_nodes, renumbered[self.edges[rows]]), shape[1])
            elif isinstance(operator, Rowwise):
                nodes = None if operator.nodes is None else renumbered[operator.nodes[rows]]
                regressors, n_outputs = operator.regressors[rows], operator.n_outputs
                operator = Rowwise(regressors, n_outputs, nodes=nodes, n_nodes=n_nodes)
            else:
                operator = Identity(shape)
            return Term(
                on_rows(term.function, rows, count), operator, term.weight, fixed=term.fixed
            )

        smooth, terms = (map(restricted, t) for t in (self.problem.loss.terms, self.problem.terms))
        return self.problem.with_parts(smooth, terms, shape)

    def state(self, whole: State, part: int) -> State:
        """Return this part's rows of a state of the whole problem."""

        def restricted(values: Array, term: Term) -> Array:
            return values.reshape(self.n_rows(term), -1)[self.rows(term, part)].ravel()

        x = whole.x.reshape(len(self.labels), -1)[self.labels == part].ravel()
        terms = self.problem.terms
        return State(
            x, list(map(restricted, whole.splits, terms)), list(map(restricted, whole.duals, terms))
        )


def on_rows(function: Prox, rows: Indices, n_rows: int) -> Prox:
    """Return the summands of these rows, out of a function's ``n_rows``."""
    restricted = copy(function)
    for name in next(names for kind, names in _ROW_DATA.items() if isinstance(function, kind)):
        values: Array = getattr(function, name)
        if values.size >= n_rows:
            setattr(restricted, name, values.reshape(n_rows, -1)[rows].ravel())
    if function.n_rows >= n_rows:
        restricted.n_rows = function.n_rows // n_rows * len(rows)
    return restricted


def _check(term: Term, graph: Graph) -> None:
    function, operator = term.function, term.operator
    name, n_rows = type(function).__name__, operator.dimsd[0]
    if not isinstance(operator, Differences | Rowwise | Identity):
        raise _refusal(f"the operator under {name} joins rows that the graph does not")
    if isinstance(operator, Identity):
        n_rows = graph.n_nodes
    is_ours = type(function).__module__.startswith("proxfuse.")
    if not (is_ours and isinstance(function, tuple(_ROW_DATA))):
        raise _refusal(f"{name} is not known to be a sum over rows")
    if isinstance(function, AffineSet):
        spans_rows = len(function.anchor) * n_rows > operator.shape[0]
    else:
        spans_rows = isinstance(function, GroupNorm) and n_rows > 0 and function.n_rows % n_rows > 0
    if spans_rows or (isinstance(operator, Differences) and not isinstance(function, GroupNorm)):
        raise _refusal(f"{name} must act on each row by itself, and be a norm on the graph")


def _refusal(reason: str) -> EngineMismatchError:
    return EngineMismatchError(f"Sharded cannot split this problem: {reason}. Use another engine.")

"""The convex problem of `FusedRegression`, and its reweighting and refit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pylops

from proxfuse import (
    Array,
    Differences,
    Engine,
    Graph,
    GroupL2,
    Indices,
    Problem,
    Result,
    Rowwise,
    Term,
    fused_groups,
    solve,
)

from ...specs.sum_of_norms import with_constant

# In a refit, edges within a group weigh this much more than any other, so that it stays whole.
_RIGID = 100.0
# A group with this many samples for each coefficient is refitted without its neighbours.
_SAMPLES_PER_COEFFICIENT = 3


class Solution(NamedTuple):
    """The row θ of each node, the nodes' fused groups, and the solve that gave them."""

    laws: Array
    groups: Indices
    result: Result


@dataclass(frozen=True)
class NetworkLasso:
    """Minimise Σ loss(φᵢᵀθ[nodes[i]], yᵢ) + Σ wₖₗ‖θₖ − θₗ‖ + terms, for φ = [x / slope_weight, 1].

    Attributes
    ----------
    features : ndarray of shape (n_samples, n_features)
        The standardised x. ``scale`` has the user's units of its columns.
    targets, nodes : ndarray of shape (n_samples,)
    graph : Graph
    loss : callable
        Makes the loss from an operator and the targets.
    terms : sequence of Term
        Functions of the matrix of slopes in the user's units.
    solver : Engine or None
    slope_weight : float
    """

    features: Array
    scale: Array
    targets: Array
    nodes: Indices
    graph: Graph
    loss: Callable[[Any, Array], Any]
    terms: Sequence[Term]
    solver: Engine | None
    slope_weight: float = 1.0

    @property
    def regressors(self) -> Array:
        """The rows φ."""
        return with_constant(self.features / self.slope_weight, 1)

    def on(self, samples: Indices) -> Self:
        """Keep some of the samples, and all the nodes."""
        parts = {name: getattr(self, name)[samples] for name in ("features", "targets", "nodes")}
        return replace(self, **parts)

    def solve(self, weights: Array, tol: float, start: Solution | None = None) -> Solution:
        """Solve with these weights on the edges, which include λ."""
        fit, differences, terms = self._parts
        problem = Problem(differences.dims, fit, [Term(GroupL2(weights), differences), *terms])
        result = solve(problem, self.solver, tol=tol, warm_start=start and start.result)
        return Solution(result.x, fused_groups(problem, result), result)

    def reweighted(self, solution: Solution) -> Array:
        """Return the graph's weights divided by 1 + (jump / mean jump)².

        This is the tangent of an arctangent penalty. It shrinks large jumps less than the log
        penalty does, so λ can rise until each region is one group.
        """
        jumps = np.linalg.norm(np.subtract(*solution.laws[self.graph.edges.T]), axis=1)
        typical = jumps.sum() / max(len(jumps), 1) or 1.0
        return np.asarray(self.graph.weights / (1 + (jumps / typical) ** 2))

    def refitted(self, weights: Array, solution: Solution, tol: float) -> Solution:
        """Hold each group together, and drop the penalty between those that can stand alone."""
        sizes = np.bincount(solution.groups[self.nodes], minlength=solution.groups.max() + 1)
        ends = solution.groups[self.graph.edges.T]
        is_free = (sizes[ends] >= _SAMPLES_PER_COEFFICIENT * solution.laws.shape[1]).all(axis=0)
        relaxed = np.where(ends[0] == ends[1], _RIGID * weights.max(initial=0), weights * ~is_free)
        return self.solve(relaxed, tol, solution)

    @cached_property
    def _parts(self) -> tuple[Any, Differences, list[Term]]:
        """The loss, the differences and the user's terms as functions of θ."""
        n_nodes, n_features = self.graph.n_nodes, len(self.scale)
        predictions = Rowwise(self.regressors, nodes=self.nodes, n_nodes=n_nodes)
        terms = [replace(t, operator=self._after_slopes(t.operator)) for t in self.terms]
        return self.loss(predictions, self.targets), Differences(self.graph, n_features + 1), terms

    def _after_slopes(self, operator: Any) -> Any:
        """Compose an operator on the user's slopes with the map from θ to those."""
        shape, factors = (self.graph.n_nodes, len(self.scale)), 1 / (self.slope_weight * self.scale)
        chosen = pylops.Restriction((shape[0], shape[1] + 1), np.arange(shape[1]), axis=1)
        slopes = pylops.Diagonal(factors, shape, axis=1) * chosen
        if operator is None:
            return slopes
        if not isinstance(operator, pylops.LinearOperator) or operator.shape[1] != np.prod(shape):
            raise ValueError(
                f"A term acts on coef_, of shape {shape}. Its operator must be None, or a pylops "
                f"or proxfuse operator on {np.prod(shape)} entries, not {operator!r}."
            )
        return operator * slopes

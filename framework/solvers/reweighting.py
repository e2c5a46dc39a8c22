"""Minimising concave penalties by a sequence of convex problems (majorisation-minimisation).

A concave φ lies below its tangents, so replacing φ(‖zᵢ‖) by φ'(tᵢ)·‖zᵢ‖ at the last sizes tᵢ gives
a weighted sum of norms whose minimiser lowers the objective. The first problem has tᵢ = 0.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..problem import Problem
from ..prox.base import Prox
from ..prox.concave import L0, Concave
from ..prox.shifted import Shifted
from ..term import Term
from .result import Result, Status

_MAX_ROUNDS = 200
# The logarithm has become a count once ε is below this share of every size that is not zero.
_SHARP = 0.01


def reweighted(
    problem: Problem, solve_convex: Callable[[Problem, Result | None], Result], tol: float = 1e-5
) -> Result | None:
    """Reweight until the objective falls by less than ``tol``. Return None if nothing is concave.

    ``solve_convex(problem, warm_start)`` is called with None at first.
    """
    terms = {n: _Majorant(term) for n, term in enumerate(problem.terms) if _concave(term.function)}
    if not terms:
        return None
    others = [term for number, term in enumerate(problem.terms) if number not in terms]
    result, last, n_iter = None, np.inf, 0
    for _ in range(_MAX_ROUNDS):
        convex = [terms[n].term() if n in terms else term for n, term in enumerate(problem.terms)]
        result = solve_convex(problem.with_parts(terms=convex), result)
        # The splits have the exact zeros that a count needs.
        objective = problem.with_parts(terms=others).objective(result.x) + sum(
            problem.terms[n].weight * problem.terms[n].function(result.splits[n]) for n in terms
        )
        n_iter += result.n_iter
        if not result.converged:
            break
        ready = [majorant.update(result.splits[number]) for number, majorant in terms.items()]
        if all(ready) and abs(last - objective) <= tol * abs(objective):
            break
        last = objective
    else:
        assert result is not None
        result = replace(result, status=Status.MAX_ITER)
    return replace(result, objective=objective, n_iter=n_iter)


def _concave(function: Prox) -> Concave | None:
    inner = function.function if isinstance(function, Shifted) else function
    return inner if isinstance(inner, Concave) else None


class _Majorant:
    """The weighted norm that stands for one concave term.

    A count has no useful tangent. It is approached by λ/2·log(t + ε) with a falling ε, which on a
    quadratic loss keeps the same entries as the hard threshold. Those are then freed of any weight.
    """

    def __init__(self, term: Term) -> None:
        penalty = _concave(term.function)
        assert penalty is not None
        self.declared, self.penalty, self.lams = term, penalty, penalty.norm.weights
        self.offset = term.function.offset if isinstance(term.function, Shifted) else None
        self.counts, self.epsilon, self.has_scale = isinstance(penalty, L0), 0.5, False
        self.weights = self.lams if self.counts else penalty.slopes(0 * self.lams, self.lams)

    def term(self) -> Term:
        """Return the convex term."""
        norm = self.penalty.norm.with_weights(self.weights)
        return replace(
            self.declared, function=norm if self.offset is None else Shifted(norm, self.offset)
        )

    def update(self, split: Array) -> bool:
        """Take the weights at a new point, and say whether the solve may end there."""
        sizes = self.penalty.norm.magnitudes(split if self.offset is None else split - self.offset)
        if not self.counts:
            self.weights = self.penalty.slopes(sizes, self.lams)
            return True
        kept = sizes[(sizes > 0) & (self.lams > 0)]
        if not (self.has_scale or kept.size) and self.epsilon < 1e12:
            self.epsilon *= 100  # The weights clear everything, so the data's scale is not known.
        elif self.epsilon <= _SHARP * kept.min(initial=np.inf) and self.has_scale:
            unbiased = not self.weights[sizes > 0].any()
            self.weights = np.where(sizes > 0, 0.0, self.lams / (2 * self.epsilon))
            return unbiased
        else:
            halved = self.epsilon / 2 if self.has_scale or not kept.size else np.inf
            self.epsilon, self.has_scale = min(halved, kept.mean() if kept.size else np.inf), True
        self.weights = self.lams / (2 * (sizes + self.epsilon))
        return False

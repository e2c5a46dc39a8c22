"""Immutable descriptions of what to minimise."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .arrays import Array, flat, non_negative
from .losses.base import Loss
from .losses.foreign import as_loss
from .operators.foreign import OperatorLike, as_operator
from .prox.foreign import as_prox


@dataclass(frozen=True)
class Term:
    """One summand weight·g(Kx): a penalty or a constraint.

    Parameters
    ----------
    function : object with ``__call__(x)`` and ``prox(x, tau)``
        g: one of ours, one of pyproximal's, or your own, on flat arrays.
    operator : pylops or SciPy operator, or matrix, optional
        K. Without it the term is g(x).
    weight : float, default 1
        Has no effect on a constraint.

    Examples
    --------
    >>> from proxfuse import L1, Differences, chain_graph
    >>> total_variation = Term(L1(0.5), Differences(chain_graph(3)))
    >>> Problem((3,), terms=[total_variation]).objective([0.0, 4.0, 4.0])
    2.0
    """

    function: Any
    operator: OperatorLike = None
    weight: float = 1.0

    def __post_init__(self) -> None:
        non_negative(self.weight, "A term's weight")

    def for_shape(self, shape: tuple[int, ...]) -> "Term":
        """Adapt the function and the operator to an unknown of this shape."""
        operator = as_operator(self.operator, shape)
        function = as_prox(self.function, tuple(operator.dimsd))
        return Term(function, operator, 1.0 if function.is_constraint else float(self.weight))


@dataclass(frozen=True, init=False)
class Problem:
    """Minimise loss(x) + Σ gᵢ(Kᵢx).

    Every part is checked against the shape here, and stored adapted to it.

    Parameters
    ----------
    shape : int or tuple of int
        Of the unknown x.
    loss : object with ``__call__(x)`` and ``grad(x)``, optional
        A smooth function of the flattened unknown.
    terms : iterable of Term
    dtype : dtype, optional
        Of the solution; by default that of the loss's targets. The engines work in float64.

    Examples
    --------
    >>> from proxfuse import L1, LeastSquares, solve
    >>> lasso = Problem((2,), LeastSquares(np.eye(2), [3.0, 0.2]), [Term(L1(1.0))])
    >>> solve(lasso).x.round(2)
    array([2.5, 0. ])
    """

    shape: tuple[int, ...]
    loss: Loss
    terms: tuple[Term, ...]
    dtype: np.dtype[Any]

    def __init__(
        self,
        shape: int | Sequence[int],
        loss: Any = None,
        terms: Iterable[Term] = (),
        dtype: DTypeLike | None = None,
    ) -> None:
        sizes = tuple(np.atleast_1d(shape).tolist())
        if not sizes or not all(isinstance(size, int) and size > 0 for size in sizes):
            raise ValueError(f"shape must hold positive integers, not {shape}. Is the data empty?")
        adapted = as_loss(loss, sizes)
        vars(self).update(
            shape=sizes,
            loss=adapted,
            terms=tuple(_adapt(term, number, sizes) for number, term in enumerate(terms)),
            dtype=np.dtype(dtype or getattr(adapted, "y", np.empty(0)).dtype),
        )

    @property
    def convex(self) -> bool:
        """Whether every part is convex."""
        return self.loss.convex and all(term.function.convex for term in self.terms)

    def with_terms(self, *terms: Term) -> Self:
        """Return the problem with more terms."""
        return replace(self, terms=(*self.terms, *terms))

    def scaled(self, lam: float) -> Self:
        """Return the problem with every penalty multiplied by ``lam``."""
        return replace(self, terms=tuple(replace(t, weight=lam * t.weight) for t in self.terms))

    def objective(self, x: ArrayLike) -> float:
        """Return the loss plus the penalties. Constraints are not included."""
        point = flat(x)
        penalties = (term for term in self.terms if term.weight and not term.function.is_constraint)
        return self.loss(point) + float(
            sum(term.weight * term.function(term.operator.times(point)) for term in penalties)
        )


def _adapt(term: Term, number: int, shape: tuple[int, ...]) -> Term:
    if not isinstance(term, Term):
        raise TypeError(f"terms[{number}] is a {type(term).__name__}. Wrap it: Term(function).")
    try:
        return term.for_shape(shape)
    except ValueError as error:
        raise ValueError(f"terms[{number}]: {error}") from error


@dataclass(frozen=True)
class Block:
    """One variable of a `BlockProblem`, and how ADMM updates it.

    Parameters
    ----------
    name : str
    initial : ndarray
        The starting value. A solve copies it, so ``step`` may write into the block.
    step : callable
        ``step(blocks, scaled_dual, penalty)`` returns the value that minimises
        objective + penalty/2·‖residual + scaled_dual‖², the other blocks held fixed.

    Examples
    --------
    >>> Block("x", np.zeros(2), lambda blocks, dual, penalty: blocks["z"] - dual).name
    'x'
    """

    name: str
    initial: Any
    step: Callable[[dict[str, Any], Array, Any], Any]


@dataclass(frozen=True)
class BlockProblem:
    """Minimise objective(blocks) subject to residual(blocks) = 0: ADMM's own form.

    Parameters
    ----------
    blocks : sequence of Block
        Updated in this order.
    residual, objective : callable
        Functions of the mapping from each block's name to its value.
    scale : float, optional
        The norm that the residual is judged against, such as that of the data. By default, the
        largest norm that the residual has had.
    solver : ADMM, optional
        What `solve` uses when it is given no engine: a penalty and growth that suit the data.

    Examples
    --------
    The nearest non-negative point to y, split as x = z:

    >>> from proxfuse import solve
    >>> y = np.array([2.0, -1.0])
    >>> problem = BlockProblem(
    ...     blocks=[
    ...         Block("x", 0 * y, lambda b, u, rho: (y + rho * (b["z"] - u)) / (1 + rho)),
    ...         Block("z", 0 * y, lambda b, u, rho: np.maximum(b["x"] + u, 0)),
    ...     ],
    ...     residual=lambda b: b["x"] - b["z"],
    ...     objective=lambda b: 0.5 * np.sum((b["z"] - y) ** 2),
    ... )
    >>> solve(problem).x["z"].round(3)
    array([2., 0.])
    """

    blocks: Sequence[Block]
    residual: Callable[[dict[str, Any]], Array]
    objective: Callable[[dict[str, Any]], float]
    scale: float | None = None
    solver: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocks", tuple(self.blocks))
        names = [block.name for block in self.blocks]
        if not names or len(set(names)) < len(names):
            raise ValueError(f"A BlockProblem needs blocks with distinct names, not {names}.")

    def start(self, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Return each block's starting value: the one given, or else its own."""
        values = {block.name: block.initial for block in self.blocks}
        if unknown := set(given or ()) - set(values):
            raise ValueError(f"There is no block {unknown.pop()!r}; the blocks are {list(values)}.")
        return values | dict(given or {})

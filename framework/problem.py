"""Immutable descriptions of what to minimise."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import DTypeLike

from .arrays import Array, flat
from .declaration import adapted, default_dtype, loss_terms, penalty_terms
from .losses.base import Loss
from .prox.smooth import Smooth
from .term import Term
from .unknowns import Unknowns


@dataclass(frozen=True, init=False)
class Problem:
    """Minimise loss(x) + Σ gᵢ(Kᵢx − bᵢ).

    Every part is checked against the shape here, and stored as a function of one real vector.

    Parameters
    ----------
    shape : int, tuple of int, or dict
        Of the unknown x. A dict gives the shapes of several unknowns by name.
    loss : loss, Term or list, optional
        One of ours, an object with ``__call__(x)`` and ``grad(x)``, a term, or a list of those to
        sum. It is what a path never scales.
    terms : iterable of Term
    dtype : dtype or dict, optional
        Of the solution: by default complex if any targets or offsets are, and in the precision of
        the loss's targets. The engines work in float64.

    Attributes
    ----------
    loss : Loss
        The smooth part of the loss, with its ``terms``, value and ``grad``.
    terms : tuple of Term
        The given terms, followed by the nonsmooth parts of the loss, which are ``fixed``.

    Examples
    --------
    >>> from proxfuse import L1, LeastSquares, solve
    >>> lasso = Problem((2,), LeastSquares(np.eye(2), [3.0, 0.2]), [Term(L1(1.0))])
    >>> solve(lasso).x.round(2)
    array([2.5, 0. ])
    """

    shape: Any
    loss: Loss
    terms: tuple[Term, ...]
    dtype: Any

    def __init__(
        self,
        shape: int | Sequence[int] | Mapping[str, int | Sequence[int]],
        loss: Any = None,
        terms: Iterable[Term] = (),
        dtype: DTypeLike | Mapping[str, DTypeLike] | None = None,
    ) -> None:
        fits, penalties = loss_terms(loss), penalty_terms(terms)
        unknowns = Unknowns.of(shape, default_dtype(fits, penalties) if dtype is None else dtype)
        parts = adapted(fits, unknowns, in_loss=True)
        smooth = [term for term in parts if isinstance(term.function, Smooth)]
        nonsmooth = [term for term in parts if not isinstance(term.function, Smooth)]
        self._store(unknowns, Loss(smooth), adapted(penalties, unknowns) + nonsmooth)

    def _store(self, unknowns: Unknowns, loss: Loss, terms: Iterable[Term]) -> None:
        shapes = {part.name: part.shape for part in unknowns.parts}
        dtypes = {part.name: part.dtype for part in unknowns.parts}
        vars(self).update(_unknowns=unknowns, loss=loss, terms=tuple(terms))
        vars(self).update(shape=shapes.get(None, shapes), dtype=dtypes.get(None, dtypes))

    @property
    def unknowns(self) -> Unknowns:
        """Where each unknown lies in the engines' vector."""
        return cast(Unknowns, vars(self)["_unknowns"])

    def with_parts(
        self,
        loss: Iterable[Term] | None = None,
        terms: Iterable[Term] | None = None,
        shape: int | Sequence[int] | None = None,
    ) -> Self:
        """Replace parts by others that are adapted already, without any check.

        ``loss`` lists smooth terms, and ``shape`` makes the unknown one real array.
        """
        problem = object.__new__(type(self))
        problem._store(
            self.unknowns if shape is None else Unknowns.of(shape, float),
            self.loss if loss is None else Loss(loss),
            self.terms if terms is None else terms,
        )
        return problem

    @property
    def size(self) -> int:
        """The length of the real vector that the engines see."""
        return self.unknowns.size

    @property
    def convex(self) -> bool:
        """Whether every part is convex."""
        return self.loss.convex and all(term.function.convex for term in self.terms)

    def flatten(self, x: Any) -> Array:
        """Check an array, or a dict of arrays by name, and return it as the engines' vector."""
        return self.unknowns.flatten(x)

    def unflatten(self, vector: Array) -> Any:
        """Return the engines' vector as an array, or as a dict of arrays by name."""
        return self.unknowns.unflatten(vector)

    def with_terms(self, *terms: Term) -> Self:
        """Return the problem with more terms, which come before the fixed ones at its end."""
        count = max((n + 1 for n, term in enumerate(self.terms) if not term.fixed), default=0)
        added = adapted(penalty_terms(terms, count), self.unknowns)
        return self.with_parts(terms=(*self.terms[:count], *added, *self.terms[count:]))

    def scaled(self, lam: float) -> Self:
        """Return the problem with every penalty multiplied by ``lam``. The loss stays as it is."""
        return self.with_parts(
            terms=[
                term
                if term.fixed or term.function.is_constraint
                else Term(term.function, term.operator, lam * term.weight)
                for term in self.terms
            ]
        )

    def objective(self, x: Any) -> float:
        """Return the loss plus the penalties, without the constraints.

        x is given as `solve` returns it, or as the engines' vector.
        """
        is_vector = not isinstance(x, Mapping) and np.size(x) == self.size and np.isrealobj(x)
        point = flat(x) if is_vector else self.flatten(x)
        penalties = (term for term in self.terms if term.weight and not term.function.is_constraint)
        return self.loss(point) + float(
            sum(term.weight * term.function(term.operator.times(point)) for term in penalties)
        )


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

"""From an operator as it is declared, perhaps by the names of unknowns, to one on the vector."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from math import prod
from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, digest
from ..unknowns import Unknowns
from .base import Operator
from .blocks import Part, summed
from .foreign import LARGE, Adapted, OperatorLike, as_operator
from .matrix import Sparse, sparse_arrays

# The small operators that were adapted last, as matrices of our own, by their contents.
_RECENT: dict[Hashable, Adapted] = {}
_N_RECENT = 32


def on_unknowns(operator: OperatorLike, unknowns: Unknowns) -> Adapted:
    """Adapt an operator. One that was adapted lately, and has not changed, is not checked again."""
    (first, *others), ours = unknowns.parts, isinstance(operator, Operator)
    if ours and (others or first.is_complex) and operator.shape[1] == unknowns.size:
        return Adapted(operator)  # It comes from another problem on the same unknowns.
    contents = None if ours else _contents(operator)
    adapted = _RECENT.pop((contents, unknowns), None) or _adapted(operator, unknowns)
    parts = [part for part, _ in adapted.operator.pieces] or [adapted.operator]
    if contents and all(part.block_size * part.shape[0] <= LARGE for part in parts):
        _RECENT[contents, unknowns] = adapted
        for old in list(_RECENT)[:-_N_RECENT]:
            _RECENT.pop(old, None)
    return adapted


def _contents(operator: OperatorLike) -> Hashable:
    """Return a value that changes whenever the operator does, or None if it is too large."""
    if operator is None or isinstance(operator, str | Number):
        return (operator,)
    if isinstance(operator, dict):
        parts = tuple((name, _contents(part)) for name, part in operator.items())
        return parts if all(contents for _, contents in parts) else None
    if type(operator) is np.ndarray:
        return digest(operator) if operator.size <= LARGE and operator.dtype != object else None
    if sp.issparse(operator) and operator.nnz <= LARGE:
        stored = operator if operator.format in ("csr", "csc") else operator.tocsr()
        return stored.shape, stored.format, digest(*sparse_arrays(stored))
    if hasattr(operator, "matvec") and sum(operator.shape) <= LARGE:
        if isinstance(operator, Operator):
            return operator.key, operator.dimsd
        try:
            return id(operator), digest(
                np.asarray(operator.matvec(_probe(operator.shape[1]).copy()))
            )
        except (AttributeError, NotImplementedError):  # The check will say what it lacks.
            return None
    return None


@lru_cache(maxsize=8)
def _probe(size: int) -> Array:
    return np.random.default_rng(0).standard_normal(size)


def _adapted(operator: OperatorLike, unknowns: Unknowns) -> Adapted:
    if isinstance(operator, str):
        operator = {operator: None}
    elif not isinstance(operator, Mapping):
        if len(unknowns.parts) > 1:
            names = list(unknowns.places)
            raise ValueError(
                f"Say which of the unknowns {names} it acts on: give {names[0]!r} as the operator, "
                f"or {{{names[0]!r}: operator}}."
            )
        operator = {unknowns.parts[0].name: operator}
    if not operator:
        raise ValueError("The operator is an empty dict. Name at least one unknown.")

    parts = {}
    for name, given in operator.items():
        unknown, _ = unknowns.find(name)
        try:
            parts[name] = as_operator(given, unknown.shape or (1,), unknown.is_complex)
        except ValueError as error:
            raise ValueError(f"on {name!r}: {error}" if name else error) from None
    if len(unknowns.parts) == 1:
        return parts[name]

    # Of equal sizes the one with the most axes is taken, since it says how entries are grouped.
    shape = max(
        (part.shape for part in parts.values()), key=lambda shape: (prod(shape), len(shape))
    )
    is_complex, placed = any(part.is_complex for part in parts.values()), []
    for name, part in parts.items():
        fitted = _summand(name, operator[name], part, shape, is_complex)
        placed.append(Part(fitted, unknowns.places[name][1], unknowns.size))
    total = placed[0] if len(placed) == 1 else summed(placed, shape + (2,) * is_complex)
    return Adapted(total, is_complex)


def _summand(
    name: str, given: Any, part: Adapted, shape: tuple[int, ...], is_complex: bool
) -> Operator:
    """Make one product fit the sum's shape: a multiple of an unknown broadcasts as in NumPy."""
    operator, size = part.operator, prod(part.shape)
    own, whole = (tuple(n for n in sizes if n > 1) for sizes in (part.shape, shape))
    if size == prod(shape) and (own == whole or len(own) != len(whole)):
        if part.is_complex == is_complex:
            return operator
        sources = np.arange(size)
    elif (given is None or isinstance(given, Number)) and _broadcasts(part.shape, shape):
        sources = np.broadcast_to(np.arange(size).reshape(part.shape), shape).ravel()
    else:
        raise ValueError(
            f"The product with {name!r} has shape {part.shape}, and cannot be added to one of "
            f"shape {shape}."
        )
    if operator.block_size == np.inf:
        raise ValueError(f"The product with {name!r} is real and others are not. Make it complex.")
    pair = np.eye(2)[: 1 + is_complex, : 1 + part.is_complex]
    return Sparse(sp.kron(sp.eye_array(size, format="csr")[sources], pair) @ operator.tosparse())


def _broadcasts(small: tuple[int, ...], large: tuple[int, ...]) -> bool:
    ends = zip(reversed(small), reversed(large), strict=False)
    return len(small) <= len(large) and all(size in (1, other) for size, other in ends)

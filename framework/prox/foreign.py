"""Adapting pyproximal's functions and users' own."""

import re
from math import prod
from typing import Any

import numpy as np
import pyproximal
from numpy.typing import ArrayLike

from ..arrays import Array, flat
from .base import Prox
from .check import check_prox, is_projection
from .column_l2 import ColumnL2
from .l1 import L1
from .misfits import HuberMisfit

_NOT_CONVEX = re.compile(r"ETP|Geman|L0|L10Ball|Log1?$|QuadraticEnvelope|RelaxedMumfordShah|SCAD")


class Foreign(Prox):
    """A function that is known only by its value and its prox, which are checked first.

    It is taken to be convex unless it says ``convex = False`` or is one of pyproximal's that are
    not.
    """

    non_negative = False

    def __init__(self, function: Any, size: int) -> None:
        super().__init__()
        check_prox(function, size)
        self.function = function
        self.is_constraint = self.non_negative = is_projection(function, size)
        self.convex = _is_convex(function)

    def __repr__(self) -> str:
        return type(self.function).__name__

    def __call__(self, x: ArrayLike) -> float:
        """Return the function's value. For a constraint it has no meaning."""
        return float(self.function(flat(x).copy()))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Call the prox on a copy, since some write into their input."""
        return flat(self.function.prox(x.copy(), float(steps[0])))


def as_prox(function: Any, shape: tuple[int, ...]) -> Prox:
    """Convert to a `Prox` on arrays of this shape, or say why the answer would be wrong."""
    if isinstance(function, Prox):
        return function.for_shape(shape)
    _refuse_traps(function, shape)
    kind = type(function)
    if kind is pyproximal.L1 and function.g is None:
        return L1(function.sigma).for_shape(shape)
    if kind is pyproximal.L21 and np.ndim(function.sigma) == 0:
        return ColumnL2(function.ndim, prod(shape), function.sigma)
    if kind is pyproximal.Huber:  # Its prox is wrong where α < |x| < α + τ.
        return HuberMisfit(np.zeros(shape), 0.5 / function.alpha, function.alpha)
    return Foreign(function, prod(shape))


def _refuse_traps(function: Any, shape: tuple[int, ...]) -> None:
    name = type(function).__name__
    if isinstance(function, pyproximal.ProxOperator) and callable(getattr(function, "sigma", 0)):
        raise ValueError(
            f"{name} has a callable sigma, which changes the problem at every iteration. "
            "Give a number, and use solve_path for several."
        )
    if isinstance(function, pyproximal.L21) and prod(shape[1:]) > 1 and function.ndim != shape[0]:
        raise ValueError(
            f"L21 groups the columns of a ({function.ndim}, n) array, but this one has shape "
            f"{shape}. Use proxfuse.GroupL2, whose groups are the rows."
        )
    if isinstance(function, pyproximal.L2) and function.Op is not None:
        raise ValueError(
            "L2 with an operator has a slow or inexact prox, and without b it ignores its "
            "operator. Declare Term(L2(b=b), operator) instead."
        )
    if isinstance(function, pyproximal.TV):
        raise ValueError(
            "The prox of TV is an inexact inner solver. Declare "
            'Term(pyproximal.L21(ndim), pylops.Gradient(shape, kind="forward")) instead.'
        )


def _is_convex(function: Any) -> bool:
    if not isinstance(function, pyproximal.ProxOperator) or hasattr(function, "convex"):
        return bool(getattr(function, "convex", True))
    wrapped = [getattr(function, name, None) for name in ("f", "g", "penalty")]
    parts = [*wrapped, *getattr(function, "ops", ())]
    return not _NOT_CONVEX.match(type(function).__name__) and all(map(_is_convex, parts))

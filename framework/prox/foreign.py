"""What pyproximal's functions mean, and which of them would give a wrong answer.

Those whose prox is inexact or slow are replaced by ours where we have one, and refused otherwise.
"""

from collections.abc import Iterator
from math import log, prod
from typing import Any

import numpy as np
import pyproximal as pp
from scipy.sparse.linalg import LinearOperator, eigsh

from ..arrays import Array, broadcast, finite_numbers
from .base import Prox
from .box import Box
from .concave import SCAD, LogPenalty
from .group_l2 import GroupL2
from .l1 import L1
from .misfits import HuberMisfit, SquareMisfit
from .nuclear import Nuclear
from .simplex import L1Ball, Simplex

_SEPARATE = "Declare its parts as separate terms."
_OWN_TERM = "Declare it as a term of its own, as separate terms get an exact one."
_SMOOTH = "Make it the loss."
_FAULTS = {
    "TV": (
        "The prox of TV is an inexact inner solver. Declare "
        'Term(GroupL2(sigma, axis=0), pylops.Gradient(shape, kind="forward")) instead.'
    ),
    "L0": "The value and the prox of pyproximal's L0 disagree on sigma. Use proxfuse.L0.",
    "Log1": "The value and the prox of Log1 disagree on sigma. Use proxfuse.LogPenalty.",
    "RED": "The prox of RED is an inexact inner solver. Use proxfuse.Denoiser.",
    "RelaxedMumfordShah": "The value of RelaxedMumfordShah is not the one that its prox minimises.",
    "L10Ball": "The prox of L10Ball ranks columns by their ℓ1 norm, so it is no projection.",
    "L2Convolve": "L2Convolve pads its input and returns complex numbers. Use LeastSquares.",
    "QuadraticEnvelopeCardIndicator": "The prox of the quadratic envelopes is wrong for tau ≥ 1.",
    "QuadraticEnvelopeRankL2": "The value of QuadraticEnvelopeRankL2 is not that of its prox.",
    "Sum": f"The prox of Sum is an inexact inner solver. {_SEPARATE}",
    "Intersection": f"The prox of Intersection is an inexact inner solver. {_SEPARATE}",
    "GenericIntersectionProx": f"The prox of GenericIntersectionProx is inexact. {_SEPARATE}",
    "_ChainOperator": f"A chain of proxes is not the prox of any sum. {_SEPARATE}",
}
_REPLACED = {"AffineSet", "Huber", "L1Ball", "NuclearBall", "SCAD", "_Simplex"}
_NOT_CONVEX = {"ETP", "Geman", "L0Ball", "Log", "QuadraticEnvelopeCard", "SCAD"}
_KEEP_SMOOTHNESS = {"VStack", "_PostcompositionOperator", "_PrecompositionOperator", "_SumOperator"}


def translated(function: Any, shape: tuple[int, ...]) -> tuple[Any, Array | None]:
    """Return our equivalent of a function of z − centre, with that centre, or else the function."""
    kind = type(function)
    if not isinstance(function, pp.ProxOperator) or isinstance(function, Prox):
        return function, None
    for part in _parts(function):
        _refuse_traps(part, shape if part is function else (prod(shape),))

    def spread(name: str) -> Any:
        values = getattr(function, name)
        label = f"{kind.__name__}'s {name}"
        return values if values is None else broadcast(finite_numbers(values, label), shape, label)

    if kind is pp.L1:
        return L1(spread("sigma") if np.ndim(function.sigma) else function.sigma), spread("g")
    if kind is pp.L2 and function.Op is None and function.q is None:
        return SquareMisfit(np.zeros(shape), function.sigma / 2), spread("b")
    return _equivalent(function, shape), None


def _equivalent(f: Any, shape: tuple[int, ...]) -> Any:
    kind, size = type(f), prod(shape)
    if kind is pp.Box:
        return Box(f.lower, f.upper)
    if kind is pp.Euclidean and np.ndim(f.sigma) == 0:
        return GroupL2([f.sigma])
    if kind is pp.L21 and np.ndim(f.sigma) == 0:
        return GroupL2(f.sigma, axis=0).for_shape((f.ndim, size // f.ndim))
    if kind is pp.Huber:  # Its prox is wrong where α < |x| < α + τ.
        return HuberMisfit(np.zeros(shape), 0.5 / f.alpha, f.alpha)
    if kind is pp.Nuclear and np.ndim(f.sigma) == 0:
        return Nuclear(f.dim, f.sigma)
    if kind is pp.SCAD:  # Its prox is wrong for τ > a − 1.
        return SCAD(f.sigma, f.a)
    if kind is pp.Log:
        return LogPenalty(f.sigma * f.gamma / log(1 + f.gamma), 1 / f.gamma)
    # The next three project by bisection, to an absolute tolerance.
    if kind is pp.NuclearBall:
        return pp.SingularValuePenalty(f.dims, L1Ball(f.radius))
    if kind is pp.L1Ball and f.n == size:
        return L1Ball(f.radius)
    if "_Simplex" in _names(f) and prod(f.dims or [f.n]) == size:
        return Simplex(f.dims or (1, size), f.axis % 2 if f.dims else 1, f.radius)
    return f


def _names(function: Any) -> set[str]:
    """Return the names of pyproximal's classes that the function is an instance of."""
    classes = type(function).__mro__
    return {kind.__name__ for kind in classes if kind.__module__.startswith("pyproximal")}


def _wrapped(function: Any) -> list[Any]:
    if _names(function) <= {"ProxOperator"}:
        return []
    parts = [getattr(function, name, None) for name in ("f", "g", "penalty")]
    return [part for part in (*parts, *getattr(function, "ops", ())) if hasattr(part, "prox")]


def _parts(function: Any) -> Iterator[Any]:
    yield function
    for part in _wrapped(function):
        yield from _parts(part)


def _refuse_traps(function: Any, shape: tuple[int, ...]) -> None:
    name, names = type(function).__name__, _names(function)
    if faults := names & _FAULTS.keys():
        raise ValueError(_FAULTS[faults.pop()])
    for setting in ("sigma", "radius"):
        if names - {"ProxOperator"} and callable(getattr(function, setting, None)):
            raise ValueError(
                f"{name} has a callable {setting}, which changes the problem at every iteration. "
                "Give a number, and use solve_path for several."
            )
    is_matrix = prod(shape) not in shape
    if "L21" in names and (
        prod(shape) % function.ndim or (is_matrix and function.ndim != shape[0])
    ):
        raise ValueError(
            f"L21 groups the columns of a ({function.ndim}, n) array, but this one has shape "
            f"{shape}. Use proxfuse.GroupL2 with axis."
        )
    if "L21_plus_L1" in names and is_matrix:
        raise ValueError(
            "L21_plus_L1 groups the columns of a matrix, but takes a flattened one as one group. "
            "Declare Term(L1(a)) and Term(GroupL2(b, axis=0))."
        )
    if "L2" in names and function.Op is not None and function.b is None:
        raise ValueError("L2 ignores its operator unless it has b. Pass b, if only as zeros.")


def refuse_inexact(function: Any) -> None:
    """Refuse a function that was not replaced, if its prox or that of a part is inexact."""
    for part in _parts(function):
        name, names = type(part).__name__.strip("_"), _names(part)
        if names & _REPLACED:
            raise ValueError(f"Here the prox of {name} is inexact, or its size wrong. {_OWN_TERM}")
        iterates = names & {"L2", "Quadratic"} and part.Op is not None and not part.Op.explicit
        if iterates or "Nonlinear" in names:
            raise ValueError(f"The prox of {name} is an inexact inner solver. {_SMOOTH}")
        if "Nuclear" in names and (np.diff(np.ravel(part.sigma)) < 0).any():
            raise ValueError("The prox of Nuclear is inexact unless its weights rise.")


def is_smooth(function: Any) -> bool:
    """Whether the function has a true gradient. pyproximal's default is the Moreau envelope's."""
    names = _names(function)
    if names & _KEEP_SMOOTHNESS:
        return all(map(is_smooth, _wrapped(function)))
    grad = getattr(type(function), "grad", getattr(function, "grad", None))
    return grad not in (None, pp.ProxOperator.grad) and "Euclidean" not in names


def is_convex(function: Any) -> bool:
    """Whether the function and its parts are convex, as far as they say or are known to be."""
    return all(bool(getattr(part, "convex", _is_known_convex(part))) for part in _parts(function))


def _is_known_convex(function: Any) -> bool:
    names = _names(function)
    if "Quadratic" in names and function.Op is not None:
        return _is_positive(function.Op)
    if "Nuclear" in names:
        return bool(np.ptp(function.sigma) == 0)
    if names & {"L2", "_PostcompositionOperator"}:
        return bool(np.all(function.sigma >= 0))
    return not names & _NOT_CONVEX


def _is_positive(operator: Any) -> bool:
    if operator.shape[0] <= 1000:
        values = np.linalg.eigvalsh(operator.todense())
    else:
        start = np.random.default_rng(0).standard_normal(operator.shape[0])
        products = LinearOperator(operator.shape, operator.matvec, dtype=float)
        values = eigsh(products, 2, which="BE", v0=start, tol=1e-2, return_eigenvectors=False)
    return bool(values.min() >= -1e-10 * np.abs(values).max())

"""One summand of a problem, and how a declared one becomes what the engines take."""

from copy import copy
from dataclasses import KW_ONLY, dataclass
from math import inf, prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, as_pairs, broadcast, finite_numbers, flat, non_negative
from .operators.base import Operator
from .operators.blocks import Part, selected
from .operators.declared import on_unknowns
from .operators.foreign import Adapted, OperatorLike
from .operators.matrix import Matrix
from .prox.base import Prox
from .prox.black_box import Foreign, black_box
from .prox.black_box_smooth import ForeignSmooth
from .prox.complex import on_pairs, with_complex_input
from .prox.concave import Concave
from .prox.equals import Equals
from .prox.foreign import is_convex, is_smooth, refuse_inexact, translated
from .prox.group_norm import Grouped
from .prox.l1 import L1
from .prox.misfits import SquareMisfit
from .prox.shifted import shifted
from .unknowns import Unknowns


@dataclass(frozen=True)
class Term:
    """One summand weight·g(Kx − offset): a penalty, a constraint or a part of the loss.

    Parameters
    ----------
    function : object with ``__call__(x)`` and ``prox(x, tau)``
        g: one of ours, one of pyproximal's, or your own, on flat arrays. In the loss it may have
        ``grad(x)`` instead of a prox.
    operator : pylops or SciPy operator, matrix or number, optional
        K. Without it the term is g(x). With named unknowns it is a name, or a dict from names to
        operators whose products are summed.
    weight : float, default 1
        Has no effect on a constraint.
    offset : float or array_like, optional
        It broadcasts against Kx.
    fixed : bool, default False
        Whether a path leaves the weight alone. A `Problem` sets it on the nonsmooth parts of its
        loss.

    Examples
    --------
    >>> from proxfuse import Differences, Problem, chain_graph
    >>> total_variation = Term(L1(0.5), Differences(chain_graph(3)))
    >>> Problem((3,), terms=[total_variation]).objective([0.0, 4.0, 4.0])
    2.0
    """

    function: Any
    operator: OperatorLike = None
    weight: float = 1.0
    _: KW_ONLY
    offset: ArrayLike | None = None
    fixed: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.weight, float) and 0 <= self.weight < inf):
            if non_negative(self.weight, "A term's weight").ndim:
                raise ValueError("A term's weight is one number. Give more to its function.")
            object.__setattr__(self, "weight", float(self.weight))


def adapt(term: Term, unknowns: Unknowns, prefer_smooth: bool = False) -> Term:
    """Return the term as a `Prox` of an `Operator` on the real vector, with no offset left.

    A stranger's function that has both a gradient and a prox is used by the one that is preferred.
    """
    image = on_unknowns(term.operator, unknowns)
    function, centre = translated(term.function, image.shape)
    offsets = [] if centre is None else [centre]
    if term.offset is not None:
        offsets.append(broadcast(finite_numbers(term.offset, "offset"), image.shape, "offset"))
    data = [*offsets, function.b] if isinstance(function, Equals) else offsets
    if not image.is_complex and any(map(np.iscomplexobj, data)):
        raise ValueError("The data is complex, but Kx is real. Give the problem dtype=complex.")
    offset = (as_pairs if image.is_complex else flat)(np.sum(offsets, axis=0)) if offsets else None

    # A user's own class may be written for complex numbers, and is then checked on them.
    own = isinstance(function, Prox) and not type(function).__module__.startswith(__package__)
    if isinstance(function, Prox) and not (own and image.is_complex):
        function, operator, offset = _fitted(function, image, offset)
        function = _probed(function, operator) if own else function
    else:
        function, operator = _checked(function, image, prefer_smooth), image.operator

    if offset is not None and type(function) is SquareMisfit:
        function = copy(function)
        function.targets = function.targets + offset
    elif offset is not None:
        function = shifted(function, offset)
    weight = 1.0 if function.is_constraint else term.weight
    return Term(function, operator, weight, fixed=term.fixed)


def _fitted(function: Prox, image: Adapted, offset: Array | None) -> tuple[Prox, Operator, Any]:
    """Fit one of our functions to Kx. Entries in several groups are repeated by the operator."""
    if isinstance(function, Concave):
        norm, operator, offset = _fitted(function.norm, image, offset)
        return function.on(norm, operator.shape[0]), operator, offset
    function, operator = function.for_shape(image.shape), image.operator
    if image.is_complex:
        function = on_pairs(function, image.shape)
    if isinstance(function, Grouped) and function.overlaps:
        entries = function.entries
        offset = None if offset is None else offset[entries]
        function, operator = function.separated(), selected(operator, entries)
    if isinstance(function, Grouped):  # A mean over rows would give one group several steps.
        function, n_entries = copy(function), function.size // (1 + image.is_complex)
        function.n_steps = n_entries if operator.weighs(n_entries) else 1
    if isinstance(function, L1) and _weighs_entries(operator):
        function = function.by_entries(operator.shape[0])
    return function, operator, offset


def _probed(function: Prox, operator: Operator) -> Prox:
    """Find the structure of a subclass that states none, to be no slower than a stranger."""
    stated = {name for kind in type(function).__mro__ if kind is not Prox for name in vars(kind)}
    if stated & {"stiffness", "conjugate"} or function.is_constraint or not function.convex:
        return function
    with np.errstate(all="ignore"):
        probed = Foreign(function, tuple(operator.dimsd), True, _weighs_entries(operator))
    return probed if probed.homogeneous or probed.slopes is not None else function


def _checked(function: Any, image: Adapted, prefer_smooth: bool) -> Prox:
    shape, convex = tuple(image.operator.dimsd), is_convex(function)
    smooth = is_smooth(function) and (prefer_smooth or not hasattr(function, "prox"))
    if not smooth:
        refuse_inexact(function)
    if image.is_complex:
        function = with_complex_input(function)
    if not smooth:
        return black_box(function, shape, convex, _weighs_entries(image.operator))
    wrapped = ForeignSmooth(function, prod(shape), convex)
    if not (prefer_smooth or wrapped.entrywise):
        raise TypeError(f"{wrapped} has no prox(x, tau), which a term needs. Add it to the loss.")
    return wrapped


def _weighs_entries(operator: Operator) -> bool:
    """Whether a penalty for each entry of Kx costs no more than one for each row."""
    inner = operator.operator if isinstance(operator, Part) else operator
    return isinstance(inner, Matrix) and inner.width == 1

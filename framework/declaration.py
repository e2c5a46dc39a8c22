"""Reading a problem's loss and terms as they are declared, with errors that name the part."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyproximal

from .losses.base import DataFit, Loss
from .prox.equals import Equals
from .prox.foreign import is_smooth
from .prox.misfits import Misfit
from .prox.piecewise_linear import PiecewiseLinear
from .prox.smooth import Smooth
from .term import Term, adapt
from .unknowns import Unknowns

Labelled = list[tuple[str, Term]]


def loss_terms(loss: Any) -> Labelled:
    """List the summands of a loss: None, a loss, a smooth function, a term, or a list of those."""
    if isinstance(loss, list | tuple):
        parts = enumerate(map(loss_terms, loss))
        return [(f"loss[{number}]", term) for number, part in parts for _, term in part]
    if loss is None or isinstance(loss, Loss):
        return [("loss", term) for term in getattr(loss, "terms", ())]
    term = _unwrapped(loss if isinstance(loss, Term) else Term(loss))
    smooth = is_smooth(term.function) or type(term.function) is pyproximal.Huber
    if not (smooth or isinstance(loss, Term | DataFit)):
        name = type(loss).__name__
        if hasattr(loss, "prox"):
            raise ValueError(
                f"loss: {name} has no gradient of its own, so is no smooth loss. Declare a "
                "nonsmooth loss as loss=Term(function)."
            )
        raise TypeError(f"loss: {name} needs __call__(x) and grad(x) to be a loss. Or use a Term.")
    return [("loss", term)]


def penalty_terms(terms: Iterable[Term], first: int = 0) -> Labelled:
    """Label the terms, numbering them from ``first``."""
    if isinstance(terms, Term):
        raise TypeError("terms must be a list. Write terms=[Term(...)].")
    labelled = []
    for number, term in enumerate(terms, first):
        if not isinstance(term, Term):
            raise TypeError(f"terms[{number}] is a {type(term).__name__}. Wrap it: Term(function).")
        labelled.append((f"terms[{number}]", _unwrapped(term)))
    return labelled


def _unwrapped(term: Term) -> Term:
    """Move a factor or an operator that the function holds into the term."""
    function, kind = term.function, type(term.function)
    if isinstance(function, type):
        raise TypeError(f"{function.__name__} is a class. Call it: {function.__name__}(...).")
    if isinstance(function, Loss) and len(function.terms) == 1:
        own = function.terms[0]
    elif isinstance(function, DataFit):
        own = function.term
    elif kind.__name__ == "_PostcompositionOperator" and function.sigma >= 0:
        own = Term(function.f, None, function.sigma)
    elif kind is pyproximal.AffineSet:
        own = Term(Equals(function.b), function.Op)
    elif (
        kind is pyproximal.L2
        and function.q is None
        and not (function.Op is None or function.b is None)
    ):
        own = Term(pyproximal.L2(b=function.b, sigma=function.sigma), function.Op)
    else:
        return term

    if own.operator is None and (own.offset is None or term.offset is None):
        operator, offset = term.operator, own.offset if term.offset is None else term.offset
    elif term.offset is None and isinstance(term.operator, str | None):
        operator, offset = own.operator, own.offset
        operator = operator if term.operator is None else {term.operator: operator}
    else:
        return term
    weight = term.weight * own.weight
    return _unwrapped(Term(own.function, operator, weight, offset=offset, fixed=term.fixed))


def default_dtype(loss: Labelled, terms: Labelled) -> np.dtype[Any]:
    """Return a complex type if any data is complex, in the precision of the loss's targets."""
    precisions = [
        t.function.dtype for _, t in loss if isinstance(t.function, Misfit | PiecewiseLinear)
    ]
    dtype = np.result_type(*precisions) if precisions else np.dtype(float)
    for _, term in loss + terms:
        targets = term.function.b if isinstance(term.function, Equals | pyproximal.L2) else None
        if any(data is not None and np.iscomplexobj(data) for data in (term.offset, targets)):
            return np.result_type(dtype, np.complex64)
    return dtype


def adapted(labelled: Labelled, unknowns: Unknowns, in_loss: bool = False) -> list[Term]:
    """Adapt each term. The nonsmooth parts of a loss are marked as fixed."""
    terms = []
    for label, given in labelled:
        try:
            term = adapt(given, unknowns, prefer_smooth=in_loss)
        except (ValueError, TypeError) as error:
            kind = ValueError if isinstance(error, ValueError) else TypeError
            raise kind(f"{label}: {error}") from error
        nonsmooth = in_loss and not isinstance(term.function, Smooth)
        terms.append(replace(term, fixed=True) if nonsmooth else term)
    return terms

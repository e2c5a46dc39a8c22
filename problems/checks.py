"""Checks of the parameters that several estimators share."""

from numbers import Real

import numpy as np


def check_lam(lam: object, *, allow_zero: bool = False) -> None:
    """Refuse a penalty weight that is neither None nor a finite, positive number."""
    if lam is None:
        return
    if not (isinstance(lam, Real) and (0 < float(lam) < np.inf or (allow_zero and lam == 0))):
        kind = "non-negative" if allow_zero else "positive"
        raise ValueError(f"lam must be a {kind} number or None, not {lam!r}.")

"""Numbering groups of samples."""

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import Indices


def largest_first(groups: ArrayLike) -> Indices:
    """Label the groups 0, 1, ... from the largest; of two equals, the lower name comes first."""
    _, labels, sizes = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
    return np.asarray(np.argsort(np.argsort(-sizes, kind="stable"))[labels])

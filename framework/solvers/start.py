"""The state that a solve begins from."""

from copy import deepcopy
from math import prod
from typing import Any

import numpy as np

from ..arrays import finite_array, flat
from ..problem import BlockProblem, Problem
from .result import Result
from .state import State


def first_state(problem: Problem | BlockProblem, x0: Any, warm_start: Result | None) -> State:
    """Begin from a point, from an earlier result, or by default from the origin."""
    if x0 is not None and warm_start is not None:
        raise ValueError("Give x0 or warm_start, not both.")
    if isinstance(problem, BlockProblem):  # The copies let steps work in place.
        if warm_start is None:
            return State(deepcopy(problem.start(x0)))
        return State(deepcopy(problem.start(warm_start.x)), (), warm_start.duals, warm_start.memory)

    size, given = prod(problem.shape), x0 if warm_start is None else warm_start.x
    if given is None:
        # The origin is a saddle of many problems that are not convex.
        x = np.zeros(size) if problem.convex else np.random.default_rng(0).standard_normal(size)
    elif np.shape(given) in {problem.shape, (size,)}:
        x = flat(finite_array(given, "The starting point"))
    else:
        raise ValueError(f"The start has shape {np.shape(given)}, but x has shape {problem.shape}.")
    splits = [term.operator.times(x) for term in problem.terms]
    duals = [np.zeros_like(split) for split in splits]
    if warm_start is None:
        return State(x, splits, duals)
    # Terms that were added since the earlier solve start cold.
    for number, (split, dual) in enumerate(zip(warm_start.splits, warm_start.duals, strict=True)):
        if number < len(splits) and split.size == splits[number].size:
            splits[number], duals[number] = flat(split), flat(dual)
    return State(x, splits, duals, warm_start.memory)

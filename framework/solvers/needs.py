"""Refusing a problem that an engine cannot take, before its first iteration."""

from typing import Any

from ..problem import BlockProblem, Problem
from .state import EngineMismatchError


def require_terms(problem: Problem | BlockProblem, engine: object) -> Problem:
    """Refuse a `BlockProblem`."""
    if isinstance(problem, BlockProblem):
        raise EngineMismatchError(
            f"{type(engine).__name__} needs terms, which a BlockProblem lacks. Use ADMM()."
        )
    return problem


def require_convex(problem: Problem, engine: object, remedy: str = "Use ADMM().") -> Problem:
    """Refuse a problem with a term that is not convex."""
    for number, term in enumerate(problem.terms):
        if not term.function.convex:
            raise EngineMismatchError(
                f"{type(engine).__name__} cannot take {term_name(problem, number)}, which is not "
                f"convex. {remedy}"
            )
    return problem


def term_name(problem: Any, number: int) -> str:
    """Name a term as its user knows it."""
    function = problem.terms[number].function
    while hasattr(function, "function"):
        function = function.function
    return f"terms[{number}], {type(function).__name__}"

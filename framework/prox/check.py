"""Tests that a prox or a gradient belongs to its function."""

from itertools import permutations, product
from typing import Any

import numpy as np

from ..arrays import Array, finite_array, flat, norm, ratio

# The data's units are unknown, so points and steps are tried over many magnitudes.
SCALES = (1e-4, 1e-2, 1.0, 1e2, 1e4)
_RELATIVE_STEPS = (0.1, 1.0, 10.0)


def check_prox(
    function: Any,
    shape: int | tuple[int, ...] | None = None,
    *,
    rtol: float = 1e-6,
    random_state: int = 0,
) -> None:
    """Test on random points that ``prox(x, τ)`` minimises g(z) + ‖z − x‖² / 2τ.

    The result must be finite, of the right size and repeatable, and no worse than x itself,
    than the results for other steps and points, or than points near it. A constraint may give
    its value as zero and infinity, or as true and false.

    Parameters
    ----------
    function : object with ``__call__(x)`` and ``prox(x, tau)``
    shape : int or tuple of int, default 12
        Of the arrays that the function takes. They are passed flat.
    rtol : float
        The relative error allowed.
    random_state : int

    Raises
    ------
    ValueError
        Naming the property that fails.

    Examples
    --------
    >>> class Ridge:
    ...     def __call__(self, x):
    ...         return x @ x
    ...
    ...     def prox(self, x, tau):
    ...         return x / (1 + tau)  # Should be 1 + 2 * tau.
    >>> check_prox(Ridge(), 5)
    Traceback (most recent call last):
    ValueError: Ridge.prox(x, ...) does not minimise g(z) + ‖z − x‖² / 2τ: ...
    """
    size = int(np.prod(12 if shape is None else shape))
    rng = np.random.default_rng(random_state)
    is_constraint = is_projection(function, size)
    for scale in SCALES:
        x = scale * rng.standard_normal(size)
        steps = [scale * step for step in _RELATIVE_STEPS[: 1 if is_constraint else None]]
        answers = [apply_prox(function, x, step) for step in steps]
        if not np.array_equal(answers[0], apply_prox(function, x, steps[0])):
            raise ValueError(
                f"{type(function).__name__}.prox gives another answer each time it is called. "
                "It must be exact and keep no state."
            )
        if is_constraint:
            others = (answers[0], (x + answers[0]) / 2, x + scale * rng.standard_normal(size) / 8)
            rivals = [apply_prox(function, other, scale) for other in others]
            values = [0.0] * (len(rivals) + 1)
        else:
            rivals = [x, *(z + share * (x - z) for z, share in product(answers, (-0.1, 0.1)))]
            rivals += [0.9 * z + 0.1 * other for z, other in permutations(answers, 2)]
            with np.errstate(all="ignore"):
                values = [float(function(z.copy())) for z in answers + rivals]
        distances = np.array([norm(z - x) ** 2 for z in answers + rivals])
        # Iterative projections stop at an absolute tolerance, which excuses that much.
        slack = 20 * rtol * np.sqrt(size * distances.max()) * max(scale, 1) * is_constraint
        for index, step in enumerate(steps):
            costs = np.array(values) + distances / (2 * step)
            best = np.nanmin(costs)
            if costs[index] - best > rtol * abs(best) + slack / step + 1e-14 * size * scale:
                raise ValueError(
                    f"{type(function).__name__}.prox(x, {step:g}) does not minimise "
                    f"g(z) + ‖z − x‖² / 2τ: it gives {costs[index]:.8g}, where another point gives "
                    f"{best:.8g}. The prox is wrong or inexact, or the value is. A sum or stack "
                    "of functions should be declared as separate terms."
                )


def apply_prox(function: Any, x: Array, step: float) -> Array:
    """Call a stranger's prox, which may write into its input, and check what comes back."""
    name = type(function).__name__
    if not callable(function) or not hasattr(function, "prox"):
        raise TypeError(f"{name} needs the methods __call__(x) and prox(x, tau) to be a term.")
    try:
        with np.errstate(all="ignore"):
            answer = function.prox(x.copy(), step)
    except RecursionError:
        raise TypeError(f"{name} defines neither prox nor proxdual.") from None
    except (ValueError, IndexError) as error:
        raise ValueError(
            f"{name}.prox fails on a flat array of {x.size} entries: {error}"
        ) from error
    if np.size(answer) != x.size:
        raise ValueError(f"{name}.prox returns {np.size(answer)} entries for {x.size}.")
    return finite_array(answer, f"The output of {name}.prox").astype(np.float64).ravel()


def is_projection(function: Any, size: int) -> bool:
    """Whether the prox ignores its step at every scale, as that of a constraint does and no other.

    If it moves no point at all, the function may still be a penalty that rises further out.
    """
    x, moves = np.random.default_rng(0).standard_normal(size), False
    for scale in SCALES:
        short, long = (apply_prox(function, scale * x, step * scale) for step in (1e-15, 1e9))
        if not np.array_equal(short, long):
            return False
        moves |= not np.array_equal(short, scale * x)
    far = 0.0 if moves else function(1e30 * x)
    return isinstance(far, bool | np.bool_) or not 0 < far < np.inf


def check_loss(
    function: Any,
    shape: int | tuple[int, ...] | None = None,
    *,
    rtol: float = 1e-3,
    random_state: int = 0,
) -> None:
    """Test on random points that ``grad(x)`` is the gradient of the value, by central differences.

    Since the units are unknown, it must agree at one of several scales.

    Parameters
    ----------
    function : object with ``__call__(x)`` and ``grad(x)``
    shape : int or tuple of int, default 12
        Of the arrays that the function takes. They are passed flat.
    rtol : float
        The relative error allowed.
    random_state : int

    Raises
    ------
    ValueError
        Naming the property that fails.

    Examples
    --------
    >>> class Squares:
    ...     def __call__(self, x):
    ...         return x @ x
    ...
    ...     def grad(self, x):
    ...         return x  # Should be 2 * x.
    >>> check_loss(Squares(), 5)
    Traceback (most recent call last):
    ValueError: Squares.grad is not the gradient of its value, or that is not smooth.
    """
    name, size = type(function).__name__, int(np.prod(12 if shape is None else shape))
    if not callable(function) or not hasattr(function, "grad"):
        raise TypeError(f"{name} needs the methods __call__(x) and grad(x) to be a loss.")
    point, direction = np.random.default_rng(random_state).uniform(0.1, 1, (2, size))
    errors = []
    for scale in (1.0, 1e-3, 1e3, 1e-6, 1e6):
        with np.errstate(all="ignore"):
            given, step = function.grad(scale * point), 1e-5 * scale * direction
            if np.size(given) != size or np.iscomplexobj(given):
                raise ValueError(
                    f"{name}.grad must return {size} real entries, not {np.size(given)}."
                )
            gradient = flat(given).copy()
            rise = float(function(scale * point + step)) - float(function(scale * point - step))
            miss = abs(rise / 2 - gradient @ step)
            errors.append(ratio(miss, np.abs(gradient) @ step / size**0.5))
        if errors[-1] < rtol:
            return
    if not np.isnan(errors).all():
        raise ValueError(f"{name}.grad is not the gradient of its value, or that is not smooth.")

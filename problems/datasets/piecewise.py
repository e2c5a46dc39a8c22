"""Piecewise-affine maps and switched dynamic systems with known modes.

Each generator returns a :class:`~sklearn.utils.Bunch` of regressors ``X``, responses ``y`` and the
true ``modes``. A dynamic system adds its record, ``u`` and ``output``, which is longer than ``y``
by the longest lag.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from sklearn.utils import Bunch

from proxfuse import Array

__all__ = [
    "make_five_pieces",
    "make_jumping_arx",
    "make_random_pwa",
    "make_regions",
    "make_switched_arx",
    "make_three_modes",
    "make_wedge",
]

Seed: TypeAlias = int | np.random.Generator | None


def make_three_modes(n_samples: int = 200, *, noise: float = 0.2, random_state: Seed = 0) -> Bunch:
    """Simulate the three-mode system of Bemporad, Garulli, Paoletti and Vicino (2005).

    With y and u at the previous step, and u uniform in (−4, 4), the output is
    −0.4y + u + 1.5 if 4y − u + 10 < 0; −0.3y + 0.5u − 1.7 if 5y + u − 6 > 0; else 0.5y − u − 0.5.

    Parameters
    ----------
    n_samples : int
        Rows of ``X``.
    noise : float
        Bound of the uniform equation error.
    random_state : int, Generator or None

    Returns
    -------
    Bunch
        ``X`` (previous output, previous input), ``y``, ``modes``, ``u``, ``output``, and each
        mode's ``coef`` and ``intercept``.

    Examples
    --------
    >>> data = make_three_modes(200)
    >>> data.X.shape, data.output.shape
    ((200, 2), (201,))
    """
    rng = np.random.default_rng(random_state)
    return _first_order_system(
        laws=[(-0.4, 1.0, 1.5), (0.5, -1.0, -0.5), (-0.3, 0.5, -1.7)],
        mode_of=lambda y, u: 0 if 4 * y - u + 10 < 0 else 2 if 5 * y + u - 6 > 0 else 1,
        inputs=rng.uniform(-4, 4, n_samples + 1),
        errors=rng.uniform(-noise, noise, n_samples),
    )


def make_wedge(n_samples: int = 60, *, noise: float = 0.1, random_state: Seed = 0) -> Bunch:
    """Simulate the HIT toolbox's wedge, whose two outer regions share their dynamics.

    With s = 0.6y + 0.3u at the previous step, and u uniform in (−2, 2), the output is s if
    0.2y + u ≤ −0.8; s again if 0.2y − u ≤ −0.8; else −s.

    Parameters
    ----------
    n_samples : int
        Rows of ``X``.
    noise : float
        Standard deviation of the Gaussian equation error.
    random_state : int, Generator or None

    Returns
    -------
    Bunch
        As :func:`make_three_modes`.

    Examples
    --------
    >>> make_wedge().coef[:, 0]
    array([ 0.6, -0.6,  0.6])
    """
    rng = np.random.default_rng(random_state)
    return _first_order_system(
        laws=[(0.6, 0.3, 0.0), (-0.6, -0.3, 0.0), (0.6, 0.3, 0.0)],
        mode_of=lambda y, u: 0 if 0.2 * y + u <= -0.8 else 2 if 0.2 * y - u <= -0.8 else 1,
        inputs=rng.uniform(-2, 2, n_samples + 1),
        errors=rng.normal(0, noise, n_samples),
    )


def make_five_pieces(n_samples: int = 100, *, noise: float = 0.1, random_state: Seed = 0) -> Bunch:
    """Sample the HIT toolbox's function of five pieces.

    x is uniform in (−4, 8). The pieces x + 0.2, 2 − x, x − 1, 2 and 2x − 10 meet at −1, 2, 4 and 6.

    Parameters
    ----------
    n_samples : int
        Rows of ``X``.
    noise : float
        Standard deviation of the Gaussian noise.
    random_state : int, Generator or None

    Returns
    -------
    Bunch
        ``X``, ``y``, ``modes``, and each mode's ``coef`` and ``intercept``.

    Examples
    --------
    >>> make_five_pieces(100).X.shape
    (100, 1)
    """
    rng = np.random.default_rng(random_state)
    X = rng.uniform(-4, 8, (n_samples, 1))
    laws = np.array([(1, 0.2), (-1, 2), (1, -1), (0, 2), (2, -10)])
    modes = np.searchsorted([-1, 2, 4, 6], X[:, 0])
    return _static_map(X, modes, laws, rng.normal(0, noise, n_samples))


def make_random_pwa(
    n_samples: int = 1000,
    n_features: int = 2,
    *,
    n_modes: int = 4,
    noise: float = 0.1,
    random_state: Seed = 0,
) -> Bunch:
    """Sample a random piecewise-affine map.

    x is uniform in (−1.7, 1.7)ᵈ. Its mode is the largest of ``n_modes`` Gaussian linear scores,
    and each mode has Gaussian parameters.

    Parameters
    ----------
    n_samples, n_features : int
        Shape of ``X``.
    n_modes : int
        Number of scores. In few dimensions, a score may be the largest nowhere.
    noise : float
        Standard deviation of the Gaussian noise.
    random_state : int, Generator or None
        One seed gives one map, whatever ``n_samples`` is.

    Returns
    -------
    Bunch
        As :func:`make_five_pieces`.

    Examples
    --------
    >>> make_random_pwa(500, 4).coef.shape
    (4, 4)
    """
    rng = np.random.default_rng(random_state)
    scores = rng.normal(size=(n_features, n_modes))
    laws = rng.normal(size=(n_modes, n_features + 1))
    X = rng.uniform(-1.7, 1.7, (n_samples, n_features))
    return _static_map(X, (X @ scores).argmax(axis=1), laws, rng.normal(0, noise, n_samples))


def make_regions(n_samples: int = 1000, *, noise: float = 0.3, random_state: Seed = 0) -> Bunch:
    """Sample a regression whose law is constant on three regions of the unit square.

    The regions are a disc of radius 1/4 in the middle, and the left and right of what remains. The
    two features and each region's parameters are standard Gaussian.

    Parameters
    ----------
    n_samples : int
        Rows of ``X``.
    noise : float
        Standard deviation of the Gaussian noise.
    random_state : int, Generator or None

    Returns
    -------
    Bunch
        As :func:`make_five_pieces`, but ``X`` has the two coordinates before the two features.

    Examples
    --------
    >>> make_regions(500).X.shape
    (500, 4)
    """
    rng = np.random.default_rng(random_state)
    laws, places = rng.normal(size=(3, 3)), rng.random((n_samples, 2))
    modes = np.where(np.hypot(*(places - 0.5).T) < 0.25, 2, places[:, 0] > 0.5)
    data = _static_map(
        rng.normal(size=(n_samples, 2)), modes, laws, rng.normal(0, noise, n_samples)
    )
    data.X = np.column_stack([places, data.X])
    return data


def make_jumping_arx(
    n_samples: int = 2000,
    n_jumps: int = 3,
    *,
    min_length: int = 200,
    noise: float = 0.1,
    random_state: Seed = 0,
) -> Bunch:
    """Simulate a second-order ARX system whose parameters jump at random times.

    Each segment has a fresh pair of complex poles, of radius uniform in (0.3, 0.9), and two
    standard Gaussian input gains. The input is standard Gaussian.

    Parameters
    ----------
    n_samples : int
        Rows of ``X``.
    n_jumps : int
        One less than the number of segments.
    min_length : int
        Fewest rows in a segment.
    noise : float
        Standard deviation of the Gaussian equation error.
    random_state : int, Generator or None

    Returns
    -------
    Bunch
        As :func:`make_three_modes`, with columns yₜ₋₁, yₜ₋₂, uₜ₋₁, uₜ₋₂ in ``X``, and
        ``breakpoints``, the first row of each new segment.

    Examples
    --------
    >>> make_jumping_arx(2000, n_jumps=3).breakpoints.shape
    (3,)
    """
    slack = n_samples - (n_jumps + 1) * min_length
    if slack < 0:
        raise ValueError(
            f"{n_jumps + 1} segments of {min_length} samples do not fit in {n_samples}. "
            "Raise n_samples, or lower n_jumps or min_length."
        )
    rng = np.random.default_rng(random_state)
    breakpoints = np.sort(rng.integers(0, slack + 1, n_jumps))
    breakpoints += min_length * np.arange(1, n_jumps + 1)
    modes = np.searchsorted(breakpoints, np.arange(n_samples), side="right")
    radius, angle = rng.uniform(0.3, 0.9, n_jumps + 1), rng.uniform(0, np.pi, n_jumps + 1)
    gains = rng.normal(size=(n_jumps + 1, 2))
    coef = np.column_stack([2 * radius * np.cos(angle), -(radius**2), gains])
    u = rng.normal(size=n_samples + 2)
    forcing = gains[modes, 0] * u[1:-1] + gains[modes, 1] * u[:-2] + rng.normal(0, noise, n_samples)
    history = [0.0, 0.0]
    for (first, second), force in zip(coef[modes, :2].tolist(), forcing.tolist(), strict=True):
        history.append(first * history[-1] + second * history[-2] + force)
    output = np.array(history)
    return Bunch(
        X=np.column_stack([output[1:-1], output[:-2], u[1:-1], u[:-2]]),
        y=output[2:].copy(),
        modes=modes,
        u=u,
        output=output,
        coef=coef,
        intercept=np.zeros(n_jumps + 1),
        breakpoints=breakpoints,
    )


def make_switched_arx(
    n_samples: int = 1500, change: float = 0.02, *, noise: float = 0.05, random_state: Seed = 0
) -> Bunch:
    """Simulate a first-order ARX system whose three modes follow a Markov chain.

    With y and u at the previous step, and u standard Gaussian, the output is 0.8y + u,
    −0.5y + 0.5u or 0.3y − u.

    Parameters
    ----------
    n_samples : int
        Rows of ``X``.
    change : float
        The probability of a move to another mode. At 2/3 the modes are drawn independently.
    noise : float
        Standard deviation of the Gaussian equation error.
    random_state : int, Generator or None

    Returns
    -------
    Bunch
        As :func:`make_three_modes`.

    Examples
    --------
    >>> np.unique(make_switched_arx().modes)
    array([0, 1, 2])
    """
    rng = np.random.default_rng(random_state)
    moves = rng.integers(1, 3, n_samples) * (rng.random(n_samples) < change)
    modes = iter((np.cumsum(moves) % 3).tolist())
    return _first_order_system(
        laws=[(0.8, 1.0, 0.0), (-0.5, 0.5, 0.0), (0.3, -1.0, 0.0)],
        mode_of=lambda y, u: next(modes),
        inputs=rng.normal(size=n_samples + 1),
        errors=rng.normal(0, noise, n_samples),
    )


def _static_map(X: Array, modes: Array, laws: Array, errors: Array) -> Bunch:
    coef, intercept = laws[:, :-1], laws[:, -1]
    y = np.einsum("nd,nd->n", X, coef[modes]) + intercept[modes] + errors
    return Bunch(X=X, y=y, modes=modes, coef=coef, intercept=intercept)


def _first_order_system(
    laws: list[tuple[float, float, float]],
    mode_of: Callable[[float, float], int],
    inputs: Array,
    errors: Array,
) -> Bunch:
    history, modes = [0.0], []
    for u, error in zip(inputs[:-1].tolist(), errors.tolist(), strict=True):
        modes.append(mode_of(history[-1], u))
        pole, gain, offset = laws[modes[-1]]
        history.append(pole * history[-1] + gain * u + offset + error)
    output, table = np.array(history), np.array(laws)
    return Bunch(
        X=np.column_stack([output[:-1], inputs[:-1]]),
        y=output[1:].copy(),
        modes=np.array(modes, dtype=np.intp),
        u=inputs,
        output=output,
        coef=table[:, :2],
        intercept=table[:, 2],
    )

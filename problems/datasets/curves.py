"""Samples near curves that cross in the plane.

Each generator returns a :class:`~sklearn.utils.Bunch` with ``X`` (samples in rows, in random
order), ``labels`` (-1 for an outlier) and ``curves`` (for each, 1,000 points along it).
"""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.utils import Bunch

from proxfuse import Array

__all__ = ["make_crossing_circles", "make_crossing_conics"]

# Each shape at positions from −1 to 1.
_SHAPES: dict[str, Callable[[Array], tuple[Array, Array]]] = {
    "circle": lambda t: (np.cos(np.pi * t), np.sin(np.pi * t)),
    "ellipse": lambda t: (1.3 * np.cos(np.pi * t), 0.6 * np.sin(np.pi * t)),
    "parabola": lambda t: (1.2 * t, 1.6 * t**2 - 0.7),
    "hyperbola": lambda t: (0.7 * np.sinh(1.4 * t), 0.7 * np.cosh(1.4 * t) - 1),
}
_CENTRE_DISTANCE = 0.55  # From the origin. Curves of size about one then cross their neighbours.


def make_crossing_circles(
    n_circles: int = 3,
    n_per_circle: int = 100,
    *,
    noise: float = 0.02,
    outliers: float = 0.0,
    random_state: int | None = 0,
) -> Bunch:
    """Draw circles of radius U(0.8, 1.2), with centres spaced evenly around the origin.

    The share ``outliers`` of all samples is uniform in (−2, 2)².

    Examples
    --------
    >>> make_crossing_circles().X.shape
    (300, 2)
    """
    return make_crossing_conics(
        ["circle"] * n_circles,
        n_per_circle,
        noise=noise,
        outliers=outliers,
        random_state=random_state,
    )


def make_crossing_conics(
    shapes: Sequence[str] = ("ellipse", "ellipse", "parabola"),
    n_per_curve: int = 100,
    *,
    noise: float = 0.02,
    outliers: float = 0.0,
    random_state: int | None = 0,
) -> Bunch:
    """Draw conics, placed as in `make_crossing_circles` and turned at random.

    Each of ``shapes`` is "circle", "ellipse", "parabola" or "hyperbola" (one branch).

    Examples
    --------
    >>> len(make_crossing_conics(["hyperbola", "circle"]).curves)
    2
    """
    if not shapes or not set(shapes) <= set(_SHAPES):
        raise ValueError(f"shapes must be one or more of {list(_SHAPES)}, not {shapes!r}.")
    if not 0 <= outliers < 1:
        raise ValueError(f"outliers is a share of all samples, in [0, 1), but is {outliers}.")
    rng = np.random.default_rng(random_state)
    n_outliers = round(len(shapes) * n_per_curve * outliers / (1 - outliers))
    sizes = [n_outliers] + [n_per_curve] * len(shapes)
    labels = rng.permutation(np.arange(-1, len(shapes)).repeat(sizes))
    X, curves, bearing = rng.uniform(-2, 2, (len(labels), 2)), [], rng.random()
    for label, shape in enumerate(shapes):
        centre = _CENTRE_DISTANCE * np.exp(2j * np.pi * (bearing + label / len(shapes)))
        turn = rng.uniform(0.8, 1.2) * np.exp(2j * np.pi * rng.random())
        x, y = _SHAPES[shape](np.append(rng.uniform(-1, 1, n_per_curve), np.linspace(-1, 1, 1000)))
        placed = centre + turn * (x + 1j * y)
        points = np.column_stack([placed.real, placed.imag])
        X[labels == label] = rng.normal(points[:n_per_curve], noise)
        curves.append(points[n_per_curve:])
    return Bunch(X=X, labels=labels, curves=curves)

"""Generated scenes for subspace clustering: each takes a seed and returns X, labels and affine.

They vary the count, the sizes, the dimensions, the noise, the rounding and the outliers.
"""

from functools import partial

import numpy as np

from proxfuse.problems import datasets


def library(make, affine, *arguments, **options):
    def scene(seed):
        data = make(*arguments, **options, random_state=seed)
        return data.X, data.labels, affine

    return scene


def union(dims, sizes, ambient, noise, seed, *, outliers=0, affine=False, dof=None):
    """Random subspaces with Gaussian coefficients. ``dof`` gives the noise Student's tails."""
    rng = np.random.default_rng(seed)
    parts = []
    for dim, size, level in np.broadcast(dims, sizes, noise):
        basis = np.linalg.qr(rng.normal(size=(ambient, dim))).Q
        errors = rng.normal(size=(size, ambient))
        if dof:
            errors /= np.sqrt(rng.chisquare(dof, (size, 1)) / dof)
        offset = affine * rng.normal(size=ambient) / ambient**0.5
        parts.append(rng.normal(size=(size, dim)) @ basis.T + offset + level * errors)
    labels = np.repeat([*range(len(parts)), -1], [*map(len, parts), outliers])
    return np.vstack([*parts, rng.normal(0, 0.4, (outliers, ambient))]), labels, affine


def scan(faces, noise, seed, *, step=None, clutter=0.0):
    """Parallelograms, each a count, a corner and two sides, perhaps rounded to ``step``."""
    rng = np.random.default_rng(seed)
    X = np.vstack([corner + rng.random((n, 2)) @ np.array(sides) for n, corner, *sides in faces])
    labels = np.repeat(range(len(faces)), [face[0] for face in faces])
    strays = rng.uniform(X.min(axis=0), X.max(axis=0), (int(clutter * len(X)), 3))
    X = np.vstack([X + rng.normal(0, noise, X.shape), strays]) + rng.random(3)
    X = X if step is None else np.round(X / step) * step
    return X, np.append(labels, [-1] * len(strays)).astype(int), True


def room(size, *extras):
    """A floor, four walls and a desk, with ``size`` samples for each square metre."""
    x, y, z = np.diag([6, 3.5, 2.7])
    faces = [(0 * x, x, y), (0 * x, x, z), (y, x, z), (0 * x, y, z), (x, y, z)]
    faces += [([1, 1, 0.7], [1.6, 0, 0], [0, 0.9, 0]), *extras]
    return [(int(size * np.linalg.norm(np.cross(a, b))), at, a, b) for at, a, b in faces]


def stairs(steps, size):
    corners = [np.array([0, 0.25, 0.19]) * step for step in range(steps)]
    treads = [(size, at + np.array([0, 0, 0.19]), [1.2, 0, 0], [0, 0.25, 0]) for at in corners]
    return treads + [(size * 2 // 3, at, [1.2, 0, 0], [0, 0, 0.19]) for at in corners]


def stack(count, gap, size):
    return [(size, [0, 0, gap * level], [1, 0, 0], [0, 1, 0]) for level in range(count)]


def l_shaped_floor(seed):
    faces = [(2000, [0, 0, 0], [4, 0, 0], [0, 1, 0]), (2000, [0, 1, 0], [1, 0, 0], [0, 4, 0])]
    X, labels, _ = scan([*faces, (1500, [0, 0, 0], [4, 0, 0], [0, 0, 2])], 0.005, seed)
    return X, labels // 2, True


def coloured_noise(seed):
    data = datasets.make_mixed_subspaces(random_state=seed)
    return data.X * np.geomspace(1, 30, 20), data.labels, False


SEAT = ([4.5, 2, 0.4], [0.5, 0, 0], [0, 0.45, 0])
SCENES = {
    "Example 4, N = 120": library(datasets.make_affine_lines, True),
    "Four planes, 30% outliers": library(datasets.make_planes, True),
    "Three planes, 60% outliers": library(datasets.make_planes, True, 3, outliers=0.6),
    "Four planes, N = 11,000": library(datasets.make_planes, True, 4, 2000),
    "One filled plane": library(datasets.make_planes, True, 1, 3000, outliers=0),
    "Mixed dimensions, outliers": partial(union, [1, 2, 3, 5], 100, 20, 0.02, outliers=60),
    "Faint noise, strong outliers": partial(union, [3, 3], 100, 60, 1e-4, outliers=20),
    "One subspace of dimension 5": partial(union, [5], 100, 20, 0.02),
    "Three exact planes in R³": partial(union, [2, 2, 2], 100, 3, 0),
    "Lines and planes in R³": partial(union, [1, 1, 2, 2], 100, 3, 0.01),
    "Hyperplanes in R⁵": partial(union, [4, 4, 4], 100, 5, 0.01),
    "Dimensions 3 and 5 in R³⁰⁰": partial(union, [3, 5], 100, 300, 0.01),
    "Dimension 6 in R¹², five": partial(union, [6] * 5, 120, 12, 0.02),
    "Twenty affine planes in R¹⁰": partial(union, [2] * 20, 60, 10, 0.01, affine=True),
    "Eighty lines in R¹⁵": partial(union, [1] * 80, 40, 15, 0.004),
    "Sixty lines in R⁵": partial(union, [1] * 60, 50, 5, 0.003),
    "Unequal noise": partial(union, [1, 3, 2, 3], 200, 15, [0.002, 0.002, 0.02, 0.1]),
    "Unequal sizes": partial(union, [3, 2, 2], [8000, 2000, 30], 12, 0.01),
    "Heavy-tailed noise": partial(union, [2, 3, 4], 200, 15, 0.01, dof=3),
    "Coloured noise": coloured_noise,
    "L-shaped floor and a wall": l_shaped_floor,
    "Room, rounded": partial(scan, room(150), 0.006, step=0.02),
    "Room with a seat (0.3%)": partial(scan, room(600, SEAT), 0.004),
    "Room with a seat, 10% outliers": partial(scan, room(600, SEAT), 0.004, clutter=0.1),
    "Ten stairs": partial(scan, stairs(10, 900), 0.003),
    "Five planes 0.025 apart": partial(scan, stack(5, 0.025, 400), 0.002),
    "Fifteen planes 0.06 apart": partial(scan, stack(15, 0.06, 400), 0.003),
}
#: Columns that are independent, and so hold no subspaces.
SHAPELESS = {
    "Gaussian": lambda rng: rng.normal(size=(500, 4)),
    "Uniform": lambda rng: rng.random((3000, 3)),
    "Lognormal": lambda rng: rng.lognormal(size=(1500, 4)),
    "Exponential": lambda rng: rng.exponential(size=(1500, 8)),
    "Counts": lambda rng: rng.poisson(2.0, (1500, 3)).astype(float),
    "Unequal scales": lambda rng: rng.gamma(2, size=(1500, 4)) * [1, 2, 3, 5],
}

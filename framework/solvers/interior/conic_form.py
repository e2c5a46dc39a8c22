"""A problem as the interior-point method sees it: a smooth loss, and cones on the rows r = Gx − c.

G selects and combines the entries of the terms' Kx. Each maximum norm adds an unknown t, with
−t ≤ z ≤ t on its group, to the end of x.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ...arrays import Array, Indices, digest, flat, inner
from ...linalg.costs import DENSE_SPEEDUP
from ...losses.base import Loss
from ...operators.blocks import Part
from ...operators.matrix import Dense, Matrix, Sparse
from ...problem import Problem
from ...prox.affine_set import AffineSet
from ...prox.base import Prox
from ...prox.box import Box
from ...prox.equals import Equals
from ...prox.group_l2 import GroupL2
from ...prox.group_linf import GroupLinf
from ...prox.group_norm import Grouped
from ...prox.l1 import L1
from ...prox.piecewise_linear import PiecewiseLinear
from ...prox.shifted import Shifted
from ...prox.smooth import Smooth

_CONIC = (L1, GroupL2, GroupLinf, PiecewiseLinear, Box, Equals, AffineSet)


def is_conic(function: Prox) -> bool:
    """Whether the function is smooth, piecewise linear, a polyhedron or a sum of lengths."""
    if type(function) is Shifted:
        return is_conic(function.function)
    if type(function) is Grouped:
        return all(is_conic(norm) for _, norm in function.blocks)
    return type(function) in _CONIC or isinstance(function, Smooth)


def smooth_part(problem: Problem) -> Loss:
    """Return the loss together with the terms that are smooth."""
    terms = [t for t in problem.terms if isinstance(t.function, Smooth) and t.weight]
    return Loss([*problem.loss.terms, *terms]) if terms else problem.loss


def as_matrix(matrix: Any) -> Matrix:
    """Store a CSR matrix in the form in which its Gram matrix is faster."""
    counts = np.diff(matrix.indptr).astype(float)
    is_dense = DENSE_SPEEDUP * inner(counts, counts) > len(counts) * matrix.shape[1] ** 2
    return Dense(matrix.toarray()) if is_dense else Sparse(matrix)


class _Rows(NamedTuple):
    """max(lower·r, upper·r), for each r = Σ coefficients·image[entries] − centre along a row."""

    entries: Indices
    centre: Any
    lower: Any
    upper: Any
    coefficients: Any = 1.0


class Matrices(NamedTuple):
    """G = SK, where K stacks the terms' operators and the bounds t."""

    key: object
    selection: Sparse
    operator: Matrix
    orthant: Matrix
    second_order: Any
    """The last rows of G, in CSR format."""


class ConicForm:
    """The rows of G: first the orthant's, and then the groups of the second-order cones.

    Attributes
    ----------
    lower, upper : ndarray
        The slopes of the orthant's rows.
    groups, radii : ndarray
        The group of each further row, and the weight of each group.
    """

    def __init__(self, problem: Problem, earlier: Matrices | None = None) -> None:
        self.terms, self.n_unknowns = problem.terms, problem.size
        ends = list(accumulate((term.operator.shape[0] for term in self.terms), initial=0))
        self.slices, self.image_size = [slice(*pair) for pair in pairwise(ends)], ends[-1]
        self.offsets, self._balls = np.zeros(ends[-1]), list[tuple[Indices, Array]]()
        self.rows = [_Rows(np.empty((0, 1), np.intp), 0.0, 0.0, 0.0)]
        for term, part in zip(self.terms, self.slices, strict=True):
            if term.weight and part.stop > part.start:
                self.rows += self._rows(
                    term.function, term.weight, np.arange(part.start, part.stop)
                )
        self.size = problem.size + self.image_size - ends[-1]
        self.lower, self.upper = (self._stacked(name) for name in ("lower", "upper"))
        self.radii, self.groups = np.empty(0), np.empty(0, np.intp)
        for members, radii in self._balls:
            numbers = len(self.radii) + np.arange(len(radii)).repeat(members.shape[1])
            self.radii, self.groups = np.append(self.radii, radii), np.append(self.groups, numbers)
            self.rows.append(_Rows(members.reshape(-1, 1), 0.0, 0.0, 0.0))
        self.offsets = np.append(self.offsets, np.zeros(self.size - problem.size))

        arrays = [array for rows in self.rows for array in (rows.entries, flat(rows.coefficients))]
        key = [t.operator.key for t in self.terms], self.size, len(self.lower), digest(*arrays)
        self.matrices = earlier if earlier and earlier.key == key else self._matrices(key)
        self.operator = self.matrices.operator
        self.centre = self._stacked("centre") + self.matrices.selection.times(self.offsets)

        self.loss = smooth_part(problem)
        if self.size > problem.size:
            columns = slice(0, problem.size)
            self.loss = Loss(
                replace(t, operator=Part(t.operator, columns, self.size)) for t in self.loss.terms
            )

    def _rows(self, function: Prox, weight: float, entries: Indices) -> Iterator[_Rows]:
        """Describe a function of these entries of the image. Leave out rows that cost nothing."""
        column = entries[:, None]
        match function:
            case Smooth():
                pass
            case Shifted():
                self.offsets[entries] += function.offset
                yield from self._rows(function.function, weight, entries)
            case Grouped():
                for members, norm in function.blocks:
                    yield from self._rows(norm, weight, entries[members.ravel()])
            case Equals():
                yield _Rows(column, flat(function.b), -np.inf, np.inf)
            case AffineSet():
                members = entries.reshape(-1, len(function.anchor))
                for normal in function.normals:
                    yield _Rows(members, normal @ function.anchor, -np.inf, np.inf, normal)
            case Box():
                lower, upper = flat(function.lower), flat(function.upper)
                fixed = lower == upper
                below, above = (np.isfinite(bound) & ~fixed for bound in (lower, upper))
                yield _Rows(column[fixed], lower[fixed], -np.inf, np.inf)
                yield _Rows(column[below], lower[below], -np.inf, 0.0)
                yield _Rows(column[above], upper[above], 0.0, np.inf)
            case PiecewiseLinear():
                lower, upper = weight * function.lower, weight * function.upper
                used = (lower != 0) | (upper != 0)
                yield _Rows(column[used], function.centre[used], lower[used], upper[used])
            case L1() | GroupL2() | GroupLinf():
                used = function.weights > 0
                members = entries.reshape(len(used), -1)[used]
                yield from self._norm_rows(function, members, weight * function.weights[used])

    def _norm_rows(self, norm: Prox, members: Indices, weights: Array) -> Iterator[_Rows]:
        width = members.shape[1]
        if isinstance(norm, L1) or width == 1:
            slopes = np.repeat(weights, width)
            yield _Rows(members.reshape(-1, 1), 0.0, -slopes, slopes)
        elif isinstance(norm, GroupL2):
            self._balls.append((members, weights))
        else:
            bounds = self.image_size + np.arange(len(members))
            self.image_size += len(members)
            pairs = np.column_stack([members.ravel(), np.repeat(bounds, width)])
            yield _Rows(bounds[:, None], 0.0, -np.inf, weights)
            yield _Rows(pairs, 0.0, 0.0, np.inf, (1.0, -1.0))
            yield _Rows(pairs, 0.0, -np.inf, 0.0, (1.0, 1.0))

    def _stacked(self, name: str) -> Array:
        return np.concatenate([np.full(len(r.entries), getattr(r, name)) for r in self.rows])

    def _matrices(self, key: object) -> Matrices:
        widths = np.concatenate([np.full(len(r.entries), r.entries.shape[1]) for r in self.rows])
        layout = (
            np.concatenate([np.full(r.entries.shape, r.coefficients).ravel() for r in self.rows]),
            np.concatenate([r.entries.ravel() for r in self.rows]).astype(np.int32),
            np.concatenate([[0], np.cumsum(widths)]).astype(np.int32),
        )
        selection = sp.csr_array(layout, shape=(len(widths), self.image_size))
        blocks = [sp.csr_array(term.operator.tosparse()) for term in self.terms]
        stack = sp.vstack(blocks, "csr") if blocks else sp.csr_array((0, self.n_unknowns))
        if self.size > self.n_unknowns:
            stack = sp.block_diag([stack, sp.eye_array(self.size - self.n_unknowns)], "csr")
        matrix, count = selection @ stack, len(self.lower)
        whole = as_matrix(matrix)
        parts = (as_matrix(matrix[:count]), matrix[count:]) if len(self.radii) else (whole, None)
        return Matrices(key, Sparse(selection), whole, *parts)

    def by_term(self, x: Array, y: Array, kinks: Array) -> tuple[list[Array], list[Array]]:
        """Return each term's split, with the rows at their kinks made exact, and its dual."""
        images = [term.operator.times(x[: self.n_unknowns]) for term in self.terms]
        image, start = np.concatenate([*images, x[self.n_unknowns :]]), 0
        for rows in self.rows:
            at = start + np.flatnonzero(kinks[start : start + len(rows.entries)])
            entries, start = rows.entries[at - start], start + len(rows.entries)
            if isinstance(rows.coefficients, float):
                image[entries[:, 0]] = self.centre[at]
            elif isinstance(rows.coefficients, tuple):  # An entry of a group is at ±t.
                image[entries[:, 0]] = self.centre[at] - rows.coefficients[1] * image[entries[:, 1]]
        forces, splits, duals = self.matrices.selection.transpose_times(y), [], []
        for term, part in zip(self.terms, self.slices, strict=True):
            function, z = term.function, image[part]
            splits.append(function.minimise(z, np.ones(1)) if function.is_constraint else z)
            is_smooth = isinstance(function, Smooth)
            duals.append(term.weight * function.grad(z) if is_smooth else forces[part])
        return splits, duals

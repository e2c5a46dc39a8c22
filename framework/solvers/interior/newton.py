"""The linear system of an interior-point step:  H·dx + Gᵀdy = −g  and  G·dx − Θ·dy = −e.

Θ is zero for equations and tends to zero at kinks, so the system is solved with Θ + δ through
M = H + Gᵀ(Θ + δ)⁻¹G, and then refined. A large δ leaves an error in the second equation, and a
small one drowns H in the rounding of M. After each step δ moves to balance the two errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, gmres

from ...arrays import Array, inner, per_entry, ratio
from ...linalg.costs import Budget
from ...linalg.systems import Inverse, Part, Systems
from ...losses.base import Loss
from ...operators.gram import entry_rows
from ..curvature import by_rows, energy, hessian, is_known, is_quadratic
from ..splitting import stack
from ..state import EngineMismatchError
from ..stopping.repair import Metric
from .cones import Cone, SecondOrder
from .conic_form import ConicForm, as_matrix

_EQUILIBRATION_PASSES = 4
# The first and the largest δ, over a typical Θ, and how fast it may change.
_FIRST_DELTA, _MAX_DELTA, _MAX_DELTA_FACTOR = 1e-9, 1e-5, 100.0
# A ridge just above rounding, since the refinement has to undo it.
_RIDGE = 1e-15
_KRYLOV_STEPS = 12
_NO_FACTOR = (
    "InteriorPoint cannot factorise this problem: the loss's Hessian has no matrix, or the factor "
    "would not fit in memory. Use ADMM() or PrimalDual()."
)


@dataclass(frozen=True)
class Scaling:
    """What the system of a similar problem can reuse."""

    rows: Array
    """For each row of G, a weight that makes it comparable with the other rows and with H."""
    is_curved: bool
    analysis: Any = None


class Newton:
    """Solves the system for one problem, whose ``hessian`` H may be replaced between steps."""

    def __init__(self, form: ConicForm, hessian: list[Part], known: Scaling | None = None) -> None:
        self.form, self.hessian = form, hessian
        self.systems = Systems(form.size, budget=Budget(least_sweeps=np.inf), ridge=_RIDGE)
        if known is None:
            if not all(self.systems.budget.allows(operator) for operator, _ in hessian):
                raise EngineMismatchError(_NO_FACTOR)
            gram = self.systems.gram(hessian) if hessian else None
            curvatures = gram.diagonal(form.size) if gram else np.zeros(form.size)
            known = Scaling(_equilibrate(form.operator.matrix, curvatures), bool(curvatures.any()))
        self.known, self.systems.memory = known, known.analysis
        self.regularise(1.0)

    @property
    def scaling(self) -> Scaling:
        """The scales, with the latest analysis."""
        return Scaling(self.known.rows, self.known.is_curved, self.systems.memory)

    def regularise(self, theta: float) -> None:
        """Choose the first δ from a typical Θ."""
        theta = min(theta, 1) if self.known.is_curved else theta
        self.delta, self.max_delta, self.error = _FIRST_DELTA * theta, _MAX_DELTA * theta, 0.0

    def invert(self, parts: Sequence[Part]) -> Inverse:
        """Factorise Σ KᵀWK. If that has overflowed, the inverse returns NaN."""
        self.parts = [part for part in parts if len(part[1])]
        try:
            inverse = self.systems.factorised(self.parts) if self.parts else np.copy
        except np.linalg.LinAlgError:
            return lambda right: right * np.nan
        if inverse is None:
            raise EngineMismatchError(_NO_FACTOR)
        return inverse

    def factorise(self, cones: Sequence[Cone]) -> None:
        """Linearise the cones at their present point, and factorise M."""
        self.cones, self.deltas, parts = cones, self.delta / self.known.rows, list(self.hessian)
        for cone in cones:
            cone.linearise(self.deltas[cone.place])
            if isinstance(cone, SecondOrder):
                root = cone.root_times(self.form.matrices.second_order)
                parts.append((as_matrix(root), np.ones(1)))
            else:
                parts.append((self.form.matrices.orthant, cone.weights))
        vars(self).pop("inverse", None)  # Free the old factor before making the new one.
        self.inverse = self.invert(parts)

    def solve(self, g: Array, e: Array) -> tuple[Array, Array]:
        """Return dx and dy for the regularised system."""
        operator = self.form.operator
        dx = -self.inverse(g + operator.transpose_times(self.weigh(e)))
        return dx, self.weigh(operator.times(dx) + e)

    def refined(self, g: Array, e: Array, allowed: float) -> tuple[Array, Array]:
        """Solve until the error, in the units of the objective, is within ``allowed``."""
        dx, dy = self.solve(g, e)
        left = g + self.form.operator.transpose_times(dy) + self._curved(dx)
        errors = abs(inner(left, dx)), inner(self.deltas * dy, dy)
        factor = ratio(inner(np.abs(left), np.abs(dx)), errors[1]) ** 0.5
        self.delta *= min(max(1 / _MAX_DELTA_FACTOR, factor), _MAX_DELTA_FACTOR)
        self.delta, self.error = min(self.delta, self.max_delta), sum(errors)
        if not self.error > allowed:
            return dx, dy
        more_x, more_y = self._correction(left, self.deltas * dy, (allowed / self.error) ** 0.5)
        return dx + more_x, dy + more_y

    def _correction(self, g: Array, e: Array, tolerance: float) -> list[Array]:
        """Solve the true system by GMRES, in the norm of the two regularisations."""
        ridges = self.systems.ridge * self.systems.gram(self.parts).diagonal(len(g))
        roots = np.sqrt(np.concatenate([np.where(ridges > 0, ridges, 1), self.deltas]))

        def times(v: Array) -> Array:
            dx, dy = np.split(v / roots, [len(g)])
            back = self.solve(self._curved(dx), self.form.operator.times(dx) + self.deltas * dy)
            return np.asarray(roots * np.concatenate([-back[0], dy - back[1]]))

        matrix = LinearOperator((len(roots),) * 2, times, dtype=float)
        right = roots * np.concatenate(self.solve(g, e))
        tolerance = np.clip(tolerance, 1e-3, 0.3)
        found, _ = gmres(matrix, right, rtol=tolerance, restart=_KRYLOV_STEPS, maxiter=1)
        return np.split(found / roots, [len(g)])

    def _curved(self, dx: Array) -> Array:
        return sum((op.gram_times(weights, dx) for op, weights in self.hessian), np.zeros(len(dx)))

    def weigh(self, v: Array) -> Array:
        """Return (Θ + δ)⁻¹v."""
        return stack([cone.weigh(v[cone.place]) for cone in self.cones])

    def metric(self) -> Metric | None:
        """Return the W of each term with M⁻¹, if that W is diagonal."""
        form, selection = self.form, self.form.matrices.selection.matrix
        if len(form.radii) or selection.nnz > selection.shape[0]:
            return None
        weights = form.matrices.selection.transpose_times(self.weigh(np.ones(selection.shape[0])))
        return Metric([weights[part] for part in form.slices], self.inverse)

    def energy(self, dx: Array) -> float:
        """Return dxᵀM·dx."""
        return energy(self.parts, dx)


def damped_hessian(loss: Loss, x: Array, damping: float) -> list[Part]:
    """Add a share of each function's secant curvature, as Levenberg and Marquardt do."""
    parts = hessian(loss, x)
    if is_quadratic(loss) or not is_known(loss):
        return parts
    for number, (term, (operator, weights)) in enumerate(zip(loss.terms, parts, strict=True)):
        if not term.function.is_quadratic:
            secants = damping * term.weight * term.function.stiffness(operator.times(x), 1.0)
            count = max(len(weights), len(secants))
            parts[number] = by_rows(operator, per_entry(weights, count) + per_entry(secants, count))
    return parts


def backtrack(
    loss: Loss, x: Array, gradient: Array, dx: Array, length: float, allowed: float
) -> float:
    """Shorten a step until the loss's slope along it grows by little more than was foreseen."""
    for _ in range(100):
        moved = x + length * dx
        if inner(loss.grad(moved) - gradient, dx) <= 1.5 * allowed and np.isfinite(loss(moved)):
            break
        length /= 2
    return length


def _equilibrate(matrix: Any, curvatures: Array) -> Array:
    """Return weights that give the rows unit length, once the columns are scaled.

    H's diagonal scales the columns where it can. The others are scaled by Curtis and Reid's
    method, which fits log|Gᵢⱼ| by a term for the row plus one for the column.
    """
    columns, curved, n_rows = curvatures, curvatures > 0, matrix.shape[0]
    matrix = matrix if sp.issparse(matrix) else sp.csr_array(matrix)
    used = matrix.data != 0
    i, j, squares = entry_rows(matrix)[used], matrix.indices[used], matrix.data[used] ** 2
    if not curved.all():
        logs, fitted = np.log(squares), np.zeros(len(curved))
        in_row, in_column = (np.maximum(np.bincount(k, minlength=len(curved)), 1) for k in (i, j))
        for _ in range(_EQUILIBRATION_PASSES):
            rows = np.bincount(i, logs - fitted[j], len(in_row)) / in_row
            fitted = np.bincount(j, logs - rows[i], len(curved)) / in_column
        shift = np.mean(np.log(curvatures[curved]) - fitted[curved]) if curved.any() else 0.0
        columns = np.where(curved, curvatures, np.exp(fitted + shift))
    lengths = np.bincount(i, squares / columns[j], n_rows)
    return np.asarray(1 / np.where(lengths > 0, lengths, 1))

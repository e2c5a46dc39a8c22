"""Where the interior-point method begins."""

import numpy as np

from ...arrays import Array, inner
from ..curvature import is_quadratic
from .cones import Cone, Orthant, SecondOrder
from .newton import Newton, backtrack

# A start far outside the solution costs an iteration or two, and one within it can cost dozens. The
# duals of inequalities have no bound, so they get more room.
_CONSTRAINED_MARGIN = 10.0


def active_set(
    newton: Newton, x: Array, y: Array, kinks: Array, max_steps: int
) -> tuple[Array, Array, Array] | None:
    """Solve a quadratic problem from an earlier solution, by the primal-dual active-set method.

    Rows at a kink are held there, and the others keep the slope of their side. A row changes
    kind if its dual leaves its interval or if it crosses its kink. Return x, y and the kinks once
    none changes, or None.
    """
    form, lower, upper = newton.form, newton.form.lower, newton.form.upper
    if len(form.radii) or not (newton.scaling.is_curved and is_quadratic(form.loss)):
        return None
    above = np.abs(upper - y) < np.abs(y - lower)
    kinks = kinks | ~np.isfinite(np.where(above, upper, lower))
    r, gradient = form.operator.times(x) - form.centre, form.loss.grad(x)
    for _ in range(max_steps):
        y = np.where(kinks, y, np.where(above, upper, lower))
        newton.factorise([Orthant.held(kinks)])
        dx, dy = newton.solve(gradient + form.operator.transpose_times(y), r)
        y, moved = y + dy, r + form.operator.times(dx)
        stays = np.where(kinks, (lower <= y) & (y <= upper), (moved > 0) == above)
        if stays.all():
            return x + dx, y, kinks
        above, kinks = np.where(kinks, y > upper, above), kinks == stays
    return None


def centred_start(newton: Newton, x: Array, margin: float) -> tuple[Array, Array, list[Cone]]:
    """Fit the rows by least squares, and centre the cones at a multiple of what is left."""
    form, scales, count = newton.form, newton.scaling.rows, len(newton.form.lower)
    operator, loss, n_rows = form.operator, form.loss, max(len(scales), 1)
    inverse = newton.invert([*newton.hessian, (operator, scales)])
    is_curved = newton.scaling.is_curved

    def violations(r: Array) -> Array:
        met = np.where(r[:count] > 0, form.upper, form.lower) == 0
        return np.concatenate([np.where(met, 0, r[:count]), r[count:]])

    pull = operator.transpose_times(scales * violations(operator.times(x) - form.centre))
    gradient = loss.grad(x)
    dx = -inverse(pull + gradient * is_curved)
    if not is_quadratic(loss):
        dx *= backtrack(loss, x, gradient, dx, 1.0, newton.energy(dx))
    x = x + dx
    r, gradient, roots = operator.times(x) - form.centre, loss.grad(x), np.sqrt(scales)

    # A length and a force, in the units that the scales give every row.
    force = abs(inner(gradient, inverse(gradient)) / n_rows) ** 0.5
    length = max((roots * np.abs(violations(r))).max(initial=0), force * is_curved)
    if not (length and is_curved) and len(r):
        length = max(length, float(np.median(roots * np.abs(r))))
    ends = np.nan_to_num(np.abs([form.lower, form.upper]), posinf=0).max(axis=0)
    slopes = np.concatenate([ends, form.radii[form.groups]])
    force = max(force, (slopes / roots).max(initial=0))
    if (np.isinf(form.upper) != np.isinf(form.lower)).any():
        margin *= _CONSTRAINED_MARGIN
    length, force = margin * (length or force or 1.0), margin * (force or length or 1.0)
    mu = length * force

    newton.regularise(length / force)
    orthant, y = Orthant.centred(form.lower, form.upper, r[:count], length / roots[:count], mu)
    cones: list[Cone] = [orthant]
    if len(form.radii):
        cones.append(SecondOrder.centred(count, form.groups, form.radii, r[count:], mu))
    return x, np.concatenate([y, np.zeros(len(form.groups))]), cones

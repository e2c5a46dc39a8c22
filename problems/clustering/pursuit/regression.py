"""Robust regression of each row on one subspace, as a compiled kernel.

A row is offset + Σₚ aₚ·axesₚ + r. Its residuals r are Cauchy with a scale s of the row's own,
estimated with the coefficients by reweighted least squares. When fewer than half of the row's
spare entries are corrupted, s falls to the noise level and the errors lose all influence.
"""

import numpy as np

from proxfuse import Array, compiled

# The coefficients are Student's t, so that a row far out along its subspace still belongs to it.
_PRIOR_DEGREES = 4.0
# A row has settled when a step gains this little per entry and s² shrinks by under a tenth.
_SETTLED_GAIN = 1e-3
_SETTLED_RATIO = 0.9
# Enough updates for s to grow to a row of any size.
_MAX_SCALE_UPDATES = 500
_RIDGE = 1e-12
_LARGE_PRODUCT = 1e80


@compiled
def regress_rows(
    start: int,
    stop: int,
    X: Array,
    axes: Array,
    offset: Array,
    varying: Array,
    least_scale: float,
    max_steps: int,
    coefficients: Array,
    scales: Array,
    costs: Array,
) -> None:
    """Improve ``coefficients`` and ``scales`` in place, and write the negative log-likelihoods.

    NaN in ``X`` is a missing entry, and a scale of zero marks a row that starts afresh. Columns
    that are not ``varying`` fit any coefficients, so they may not narrow the weights.
    """
    dim, n_features = axes.shape
    residual, seen, work = np.empty(n_features), np.empty(n_features), np.empty((2, n_features))
    gram, step = np.empty((dim, dim)), np.empty(dim)
    least, every = least_scale**2, np.ones(n_features, np.bool_)
    for row in range(start, stop):
        a, n_seen, n_varying = coefficients[row], 0.0, 0.0
        for f in range(n_features):
            value = X[row, f] - offset[f]
            seen[f] = 1.0 if value == value else 0.0
            residual[f] = value if value == value else 0.0
            n_seen += seen[f]
            n_varying += seen[f] * varying[f]
        fresh, spare = scales[row] == 0, max(n_seen - dim, 1.0)
        if fresh:
            variance = _update_scale(residual, varying, 1.0, max(n_varying, 1.0), least)
        else:
            variance = max(scales[row] ** 2, least)
            _subtract(residual, seen, a, axes)
        for _ in range(max_steps):
            prior = (_PRIOR_DEGREES + dim) / (_PRIOR_DEGREES + _squared_length(a))
            if fresh and n_seen > dim:
                # The scale is still that of the signal, which the prior would shrink away.
                prior, fresh = min(prior, least / variance), False
            _normal_equations(axes, residual, seen, variance, work, gram, step)
            for p in range(dim):
                gram[p, p] += prior + _RIDGE * gram[p, p]
                step[p] -= prior * a[p]
            log_volume, gain = _solve_in_place(gram, step)
            for p in range(dim):
                a[p] += step[p]
            _subtract(residual, seen, step, axes)
            used, variance = variance, _update_scale(residual, every, variance, spare, least)
            overall = variance
            if n_varying < n_seen:
                free = max(n_varying - dim, 1.0)
                variance = _update_scale(residual, varying, used, free, overall)
            if gain < _SETTLED_GAIN * spare and variance > _SETTLED_RATIO * used:
                break
        # The prior, Laplace's approximation of the integral over it, and the residuals.
        cost = (_PRIOR_DEGREES + dim) / 2 * np.log(1 + _squared_length(a) / _PRIOR_DEGREES)
        cost += log_volume + dim / 2 * np.log(used / overall)
        cost += n_seen / 2 * np.log(np.pi**2 * overall)
        cost += _sum_of_logs(residual, overall)
        scales[row], costs[row] = np.sqrt(variance), cost


@compiled
def _sum_of_logs(residual: Array, variance: float) -> float:
    """Σ log(1 + r² / s²). Logarithms are slow, so one is taken only when a product grows large."""
    total, product, precision = 0.0, 1.0, 1 / variance
    for f in range(len(residual)):
        product *= 1 + residual[f] * residual[f] * precision
        if product > _LARGE_PRODUCT:
            total, product = total + np.log(product), 1.0
    return float(total + np.log(product))


@compiled
def _squared_length(a: Array) -> float:
    total = 0.0
    for p in range(len(a)):
        total += a[p] * a[p]
    return total


@compiled
def _subtract(residual: Array, seen: Array, a: Array, axes: Array) -> None:
    for p in range(len(a)):
        for f in range(len(residual)):
            residual[f] -= seen[f] * a[p] * axes[p, f]


@compiled
def _normal_equations(
    axes: Array, residual: Array, seen: Array, variance: float, work: Array, gram: Array, rhs: Array
) -> None:
    """Write the lower triangle of A·W·Aᵀ, and A·W·r, for the Cauchy weights 2 / (s² + r²)."""
    dim, n_features = axes.shape
    for f in range(n_features):
        work[0, f] = 2 * seen[f] / (variance + residual[f] * residual[f])
    for p in range(dim):
        total = 0.0
        for f in range(n_features):
            work[1, f] = work[0, f] * axes[p, f]
            total += work[1, f] * residual[f]
        rhs[p] = total
        for q in range(p + 1):
            total = 0.0
            for f in range(n_features):
                total += work[1, f] * axes[q, f]
            gram[p, q] = total


@compiled
def _update_scale(
    residual: Array, counted: Array, variance: float, spare: float, least: float
) -> float:
    """Solve Σ 2r² / (s² + r²) = spare for s², roughly, but keep it above ``least``."""
    variance = max(variance, least)
    for _ in range(_MAX_SCALE_UPDATES):
        total = 0.0
        for f in range(len(residual)):
            square = counted[f] * residual[f] * residual[f]
            total += square / (variance + square)
        previous, variance = variance, max(variance * (2 * total / spare) ** 2, least)
        if min(variance / previous, previous / variance) > _SETTLED_RATIO**3:
            break
    return variance


@compiled
def _solve_in_place(gram: Array, rhs: Array) -> tuple[float, float]:
    """Overwrite b with G⁻¹b by Cholesky; return ½ log det G and bᵀG⁻¹b.

    A call to LAPACK would cost more than the whole row at these sizes.
    """
    log_volume, gain = 0.0, 0.0
    for p in range(len(rhs)):
        for q in range(p + 1):
            total = gram[p, q]
            for r in range(q):
                total -= gram[p, r] * gram[q, r]
            gram[p, q] = np.sqrt(total) if p == q else total / gram[q, q]
        for q in range(p):
            rhs[p] -= gram[p, q] * rhs[q]
        rhs[p] /= gram[p, p]
        log_volume += np.log(gram[p, p])
        gain += rhs[p] * rhs[p]
    for p in range(len(rhs) - 1, -1, -1):
        for q in range(p + 1, len(rhs)):
            rhs[p] -= gram[q, p] * rhs[q]
        rhs[p] /= gram[p, p]
    return log_volume, gain

"""Newton's method within the orthant of x, where ℓ1 is linear. Conditioning does not slow it."""

import numpy as np

from ...arrays import Array
from ...linalg.dense import whitening
from ...losses.base import Loss

# With more nonzeros than rows the Hessian is singular. The step then runs along its null space.
_RIDGE = 1e-11


def orthant_minimiser(loss: Loss, weights: Array, x: Array) -> Array:
    """Minimise the loss's quadratic model plus Σ weights·|x|, with no entry changing its sign.

    Each entry that reaches zero on the way stays there, which is one more linear constraint on the
    step, in a basis where the Hessian is the identity. The loss's operators must be matrices
    that act on a vector.
    """
    support = np.flatnonzero((x != 0) | (weights == 0))
    hessian = np.zeros((len(support), len(support)))
    for term in loss.terms:
        curvature = term.weight * term.function.curvature(term.operator.times(x))
        root = term.operator.matrix[:, support] * np.sqrt(curvature)[:, None]
        hessian += root.T @ root
    lengths = np.sqrt(np.diagonal(hessian))
    if not lengths.all():
        return x
    scaled = hessian / lengths / lengths[:, None] + _RIDGE * np.eye(len(support))
    basis = whitening(scaled) / lengths[:, None]

    point, signs = x[support], np.sign(x * weights)[support]
    force = -(loss.grad(x)[support] + weights[support] * signs) @ basis
    normals, is_left = np.empty_like(basis), np.ones(len(support), bool)
    for count in range(len(support) + 1):
        step = basis @ force * is_left
        crossing = np.flatnonzero(signs * (point + step) < 0)
        if not len(crossing):
            break
        j = crossing[np.argmin(-point[crossing] / step[crossing])]
        share, normal, is_left[j] = -point[j] / step[j], basis[j], False
        for _ in range(2):  # Gram–Schmidt is accurate when it is done twice.
            normal = normal - normals[:count] @ normal @ normals[:count]
        normals[count] = normal = normal / np.linalg.norm(normal)
        point = (point + share * step) * is_left
        force = (1 - share) * (force - normal * (normal @ force))
    moved = np.zeros(len(x))
    moved[support] = point + step
    return moved

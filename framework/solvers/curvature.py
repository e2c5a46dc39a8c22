"""The Hessian of the loss as Σ KᵀWK: from the loss's own word, or from differences of gradients."""

from typing import TypeAlias

import numpy as np

from ..arrays import Array, inner, norm, per_entry
from ..losses.base import Loss
from ..operators.base import Operator
from ..operators.matrix import Dense
from ..term import Term

Weighted: TypeAlias = tuple[Operator, Array]
"""An operator K with the diagonal of W, by rows. It stands for KᵀWK."""

# A dense Hessian takes a few gradients for each unknown.
_MAX_DENSE = 200
# At best, differences resolve eigenvalues down to this share of the largest, in each round.
_RESOLUTION, _ROUNDS = 1e-8, 4
# A step is sized so that the curvature changes the loss by this share of its value.
_STEP_SHARE = 1e-6


def hessian(loss: Loss, x: Array) -> list[Weighted]:
    """Return the Hessian at x: a part for each of the loss's terms, unless it had to be probed."""
    if not is_known(loss):
        secant = Secant(loss, x)
        return [(Dense(_root(secant)) if x.size <= _MAX_DENSE else secant, np.ones(1))]
    parts = []
    for term in loss.terms:
        z = (
            np.zeros(term.operator.shape[0])
            if term.function.is_quadratic
            else term.operator.times(x)
        )
        parts.append(by_rows(term.operator, term.weight * term.function.curvature(z)))
    return parts


def is_known(loss: Loss) -> bool:
    """Whether every term of the loss gives its own curvature."""
    return all(map(has_curvature, loss.terms))


def has_curvature(term: Term) -> bool:
    """Whether a smooth term gives its own curvature, and so has a prox."""
    function = term.function
    return function.is_quadratic or function.curvature(np.ones(term.operator.shape[0])) is not None


def is_quadratic(loss: Loss) -> bool:
    """Whether the Hessian is the same everywhere."""
    return all(term.function.is_quadratic for term in loss.terms)


def by_rows(operator: Operator, weights: Array) -> Weighted:
    """Replace weights by their means over rows, or over all, as the operator needs."""
    for count in (len(weights), operator.dimsd[0]):
        if count and len(weights) % count == 0 and operator.weighs(count):
            return operator, weights if count == len(weights) else _means(weights, count)
    return operator, _means(weights, 1)


def _means(weights: Array, count: int) -> Array:
    return np.asarray(weights.reshape(count, -1).mean(axis=1))


def weigh(weights: Array, image: Array) -> Array:
    """Return W times a flat array."""
    return np.asarray(per_entry(weights, len(image)) * image)


def energy(parts: list[Weighted], x: Array) -> float:
    """Return xᵀ(Σ KᵀWK)x."""
    total = 0.0
    for operator, weights in parts:
        image = operator.times(x)
        total += inner(x if isinstance(operator, Secant) else image, weigh(weights, image))
    return total


class Secant(Operator):
    """Products with a Hessian, by differences of gradients.

    The whole product is in `times`, and `transpose_times` does nothing, so that KᵀK is the Hessian.
    """

    def __init__(self, loss: Loss, x: Array) -> None:
        super().__init__(x.shape, x.shape)
        self.x, self.grad, self.gradient = x, loss.grad, loss.grad(x)
        self.target = _STEP_SHARE * (abs(loss(x)) or 1.0)

    def times(self, x: Array) -> Array:
        """Differentiate along x, over a step that no choice of units makes too long or short."""
        if not x.any():
            return x
        step, least = 1.0, 1e-11 * inner(np.abs(x), np.abs(self.x)) / inner(x, x)
        for _ in range(8):
            step = max(step, least)
            with np.errstate(all="ignore"):
                product = (self.grad(self.x + step * x) - self.gradient) / step
            excess = abs(inner(product, x)) * step**2 / self.target
            if 0.01 < excess < 100 or (step == least and 1 < excess < np.inf):
                break
            step /= np.clip(np.nan_to_num(excess, nan=np.inf), 1e-8, 1e8) ** 0.5
        return np.asarray(np.nan_to_num(product, posinf=0, neginf=0))

    def transpose_times(self, y: Array) -> Array:
        """Return y."""
        return y

    def weighs(self, n_weights: int) -> bool:
        """Take one weight."""
        return n_weights == 1

    def gram_diagonal(self, weights: Array) -> Array:
        """Estimate the diagonal by Bradley and Murray's stochastic equilibration."""
        rng, diagonal = np.random.default_rng(0), np.ones(len(self.x))
        for _ in range(_ROUNDS):
            probes = rng.standard_normal((4, len(diagonal))) / np.sqrt(diagonal)
            rows = np.sqrt(np.mean([self.times(probe) ** 2 for probe in probes], axis=0) / diagonal)
            diagonal *= np.where(rows > 0, rows, 1)
        return diagonal


def _root(secant: Secant) -> Array:
    """Return R with RᵀR = |Hessian|, probing in a basis that each round whitens further."""
    basis = inverse = np.eye(len(secant.x))
    for _ in range(_ROUNDS):
        matrix = np.array([secant.times(column) for column in basis.T]) @ basis
        lengths = np.sqrt(np.abs(np.diagonal(matrix)))
        lengths[lengths == 0] = 1
        matrix /= lengths * lengths[:, None]
        values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
        roots, turned = np.sqrt(np.abs(values)), vectors.T * lengths @ inverse
        # A Hessian is symmetric, so the asymmetry measures the error of the differences.
        if np.abs(values).min() > max(_RESOLUTION, 10 * norm(matrix - matrix.T)):
            break
        floored = np.maximum(roots, _RESOLUTION**0.5)
        basis, inverse = basis / lengths @ vectors / floored, floored[:, None] * turned
    return np.asarray(roots[:, None] * turned)

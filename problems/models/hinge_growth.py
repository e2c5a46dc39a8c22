"""Fitting an affine law plus hinges to samples: add a hinge, remove one, refine them all.

The law and the gains are linear in the data, so they are solved for exactly, and only the gates
move by Gauss–Newton steps. This is variable projection, with Kaufman's Jacobian.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Self

import numpy as np

from proxfuse import Array, unit_rows

from .grams import ROBUST_ROUNDS
from .hinges import pair_gains
from .levenberg_marquardt import levenberg_marquardt
from .noise import Noise
from .samples import Samples

# Added to Gram matrices, relative to their diagonal, since hinges may coincide or miss all samples.
_JITTER = 1e-11
# A new hinge starts from one of about this many gates: some normals, and quantiles along each.
_TRIAL_GATES = 64
_LEAST_QUANTILES = 7


@dataclass(frozen=True)
class HingeFit:
    """The best law and gains for fixed gates: y = [φ, max(0, gates·z)]·coef.

    Attributes
    ----------
    samples : Samples
        Its regressors are φ, and its switches z.
    gates : ndarray of shape (n_hinges, n_switches)
        Each is a unit normal followed by an offset.
    coef : ndarray of shape (n_regressors + n_hinges, n_outputs)
    errors : ndarray of shape (n_samples, n_outputs)
    noise : Noise
    """

    samples: Samples
    gates: Array
    coef: Array
    errors: Array
    noise: Noise

    @classmethod
    def of(cls, samples: Samples, gates: Array, weights: Array) -> Self:
        """Fit the law and the gains by weighted least squares."""
        gates = gates / np.linalg.norm(gates[:, :-1], axis=1, keepdims=True)
        basis = _basis(samples, gates)
        weighted = basis * weights if samples.robust else basis
        coef = _solve(weighted @ basis.T, weighted @ samples.outputs)
        errors = samples.outputs - basis.T @ coef
        return cls(samples, gates, coef, errors, samples.noise(errors, weights))

    @classmethod
    def converged(cls, samples: Samples, gates: Array) -> Self:
        """Fit the law and the gains, and weigh the samples in turn if the noise is robust."""
        fit = cls.of(samples, gates, np.ones(len(samples)))
        for _ in range(ROBUST_ROUNDS if samples.robust else 0):
            fit = fit.with_gates(gates)
        return fit

    @cached_property
    def n_modes(self) -> int:
        """The number of cells that hold samples."""
        sides = np.packbits(self.samples.switches @ self.gates.T > 0, axis=1)
        return len(set(map(bytes, sides)))

    @property
    def gains(self) -> Array:
        """The change of slope across each gate."""
        return self.coef[self.samples.n_regressors :]

    @property
    def n_parameters(self) -> int:
        """The number of parameters beyond those of one affine law."""
        return self.gains.size + self.gates.size - len(self.gates)

    def with_gates(self, gates: Array) -> Self:
        """Refit with other gates."""
        return self.of(self.samples, gates, self.noise.weights)

    def refined(self, tol: float) -> "HingeFit":
        """Move the gates until the deviance falls by less than ``tol``."""
        return levenberg_marquardt(self, attrgetter("noise.deviance"), HingeFit._linearised, tol)

    def grown(self, least_gain: float, rng: np.random.RandomState) -> Self:
        """Add the hinge that promises most, or two if the second adds ``least_gain``."""
        gates = self._trial_gates(rng)
        root = np.sqrt(self.noise.weights)
        heights = np.maximum(gates @ self.samples.switches.T, 0) * root
        gram, scores = self._projected(heights, self._tangents)
        lengths = np.sqrt(np.abs(gram.diagonal()) + _JITTER * len(root))
        alone, together = pair_gains(scores, gram, lengths)
        is_pair = together.max() > alone.max() + least_gain
        chosen = (
            np.unravel_index(together.argmax(), together.shape) if is_pair else [alone.argmax()]
        )
        return self.with_gates(np.vstack([self.gates, gates[list(chosen)]]))

    def pruned(self) -> Self:
        """Remove the hinge whose gain is least significant, by Wald's test."""
        basis = self._tangents[: len(self.coef)]
        variances = _solve(basis @ basis.T, np.eye(len(basis))).diagonal()[-len(self.gates) :]
        wald = self.gains**2 @ (1 / self.noise.variance) / variances
        return self.with_gates(np.delete(self.gates, wald.argmin(), axis=0))

    @cached_property
    def _tangents(self) -> Array:
        """A row for each function of the basis, then its derivative by each entry of the gates."""
        switches = self.samples.switches.T
        turns = (self.gates @ switches > 0)[:, None] * switches
        rows = np.vstack([_basis(self.samples, self.gates), *turns])
        return np.asarray(rows * np.sqrt(self.noise.weights) if self.samples.robust else rows)

    def _projected(self, new: Array, old: Array) -> tuple[Array, Array]:
        """Project ``old`` out of the rows ``new``. Return their Gram matrix and their scores."""
        errors = self.errors * np.sqrt(self.noise.weights[:, None] / self.noise.variance)
        cross = old @ new.T
        explained = _solve(old @ old.T, cross).T
        return new @ new.T - explained @ cross, new @ errors - explained @ (old @ errors)

    def _linearised(self) -> tuple[Array, Array, Callable[[Array], "HingeFit"]]:
        basis, turns = np.split(self._tangents, [len(self.coef)])
        gram, scores = self._projected(turns, basis)
        gains = np.repeat(self.gains / np.sqrt(self.noise.variance), self.gates.shape[1], axis=0)

        def moved(step: Array) -> HingeFit:
            return self.with_gates(self.gates + step.reshape(self.gates.shape))

        return gram * (gains @ gains.T), (gains * scores).sum(axis=1), moved

    def _trial_gates(self, rng: np.random.RandomState) -> Array:
        """Try the normals of `Samples.directions`, the latest hinges' and some at random."""
        switches = self.samples.switches
        normals = self.samples.directions(switches, self.errors * self.noise.weights[:, None])
        if switches.shape[1] > 2:
            drawn = rng.normal(size=(4, switches.shape[1]))
            normals = np.vstack([normals, self.gates[-2:], drawn])
        normals = unit_rows(normals[:, :-1])
        count = max((_TRIAL_GATES + 2 * len(self.gates)) // len(normals), _LEAST_QUANTILES)
        ranks = self.samples.cut_ranks(len(switches), count)
        knots = np.sort(normals @ switches[:, :-1].T, axis=1)[:, ranks]
        return np.column_stack([np.repeat(normals, count, axis=0), -knots.ravel()])


def _basis(samples: Samples, gates: Array) -> Array:
    """Return a row for each regressor, and one for each hinge."""
    return np.vstack([samples.regressors.T, np.maximum(gates @ samples.switches.T, 0)])


def _solve(gram: Array, right: Array) -> Array:
    return np.linalg.solve(gram + _JITTER * np.diag(1 + gram.diagonal()), right)

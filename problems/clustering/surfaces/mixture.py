"""A mixture of curved surfaces and uniform outliers, fitted by EM."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from proxfuse import Array, Indices

from ..polynomials import Lifted, vanishing

#: Of the data's spread. The fit works on squares, so it resolves no less.
LEAST_NOISE = 1e-5
_MIN_OUTLIERS = 0.1  # Expected even in clean data, so that later gross outliers are still flagged.
_PROBE_WIDTH = 0.1  # Wide enough to catch many probes, and narrow enough to follow a surface.
_TOLERANCE = 1e-3  # Gain in log-likelihood per sample at which EM stops.
_MAX_STEPS = 30


@dataclass(frozen=True)
class SurfaceMixture:
    """Surfaces bᵀφ(x) = 0 with one noise level, among outliers.

    Attributes
    ----------
    coefficients : ndarray of shape (k, M)
    densities : ndarray of shape (k + 1,)
        Share of the samples on each surface, over its area; last, the share of outliers.
    noise : float
    """

    coefficients: Array
    densities: Array
    noise: float

    def log_joint(self, lifted: Lifted) -> Array:
        """Return the log density of each sample (columns) on each surface, and as an outlier."""
        logs = log_gaussian(lifted.distances(self.coefficients), self.noise)
        return np.asarray(
            np.vstack([logs, np.zeros(logs.shape[1])]) + np.log(self.densities)[:, None]
        )

    def assign(self, lifted: Lifted) -> Indices:
        """Return the likeliest surface of each sample, or -1 for an outlier."""
        labels = self.log_joint(lifted).argmax(axis=0)
        return np.where(labels < len(self.coefficients), labels, -1)


class Scored(NamedTuple):
    """A mixture, what it says of the samples, and their log-likelihood less the penalty of BIC."""

    score: float
    mixture: SurfaceMixture
    memberships: Array
    log_likelihoods: Array


@dataclass(frozen=True)
class SurfaceEM:
    """Fits mixtures to ``samples``. ``probes`` fill their bounding box, and measure areas in it."""

    samples: Lifted
    probes: Lifted

    def refine(self, surfaces: Array, noise: float) -> Scored:
        """Share out the samples and refit the surfaces in turn, from these coefficients."""
        n_samples, n_features = self.samples.values.shape
        fit = self.expect(surfaces, np.ones(len(surfaces) + 1), noise)
        for _ in range(_MAX_STEPS):
            sizes, previous = fit.memberships.sum(axis=1), fit.score
            surfaces = vanishing(self.samples.moments(fit.memberships))[1]
            squares = np.sum(fit.memberships * self.samples.distances(surfaces) ** 2)
            spare = max(sizes.sum() - len(surfaces) * (n_features - 1), 1)
            noise = max(float(np.sqrt(squares / spare)), LEAST_NOISE)
            fit = self.expect(surfaces, np.append(sizes, n_samples - sizes.sum()), noise)
            if fit.score < previous + _TOLERANCE * n_samples:
                break
        return fit

    def expect(self, surfaces: Array, sizes: Array, noise: float) -> Scored:
        """Share out the samples among surfaces, and outliers, of these sizes."""
        sizes = np.maximum(sizes, _MIN_OUTLIERS)
        densities = sizes / sizes.sum() / np.append(self.areas(surfaces), 1)
        mixture = SurfaceMixture(surfaces, densities, noise)
        log_joint = mixture.log_joint(self.samples)
        peaks = log_joint.max(axis=0)
        joint = np.exp(log_joint - peaks)
        logs = peaks + np.log(joint.sum(axis=0))
        score = logs.sum() - surfaces.size * np.log(len(logs)) / 2
        return Scored(float(score), mixture, joint[:-1] / joint.sum(axis=0), logs)

    def areas(self, surfaces: Array) -> Array:
        """Return each surface's area over the box's volume: a long curve spreads its share thin."""
        near = np.exp(log_gaussian(self.probes.distances(surfaces), _PROBE_WIDTH))
        return np.asarray((near.sum(axis=1) + 1) / near.shape[1])


def log_gaussian(distances: Array, width: float) -> Array:
    """Return the log density of N(0, width²)."""
    return np.asarray(-0.5 * (distances / width) ** 2 - np.log(width * np.sqrt(2 * np.pi)))

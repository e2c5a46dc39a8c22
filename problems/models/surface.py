"""The local model of surface clustering: the zeros of a polynomial, in Gaussian noise."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from proxfuse import Array, Graph, Indices, Problem

from ..pipeline.local_model import LocalModel
from ..pipeline.noise import pooled_variances
from ..specs.subspace import subspace_problem
from .polynomials import Lifted, vanishing

_LEAST_VARIANCE = 1e-10  # The fit works on squares, so it resolves no less.
_PROBE_VARIANCE = 0.01  # Wide enough to catch many probes, and narrow enough to follow a surface.
_LAYERED = 2.0  # Two bell curves that are closer than this many deviations make one peak.


@dataclass(frozen=True)
class Surfaces:
    """Surfaces bᵀφ(x) = 0, each with its samples spread evenly over it, among uniform outliers.

    Attributes
    ----------
    coefficients : ndarray of shape (k, M)
    areas : ndarray of shape (k,)
        Over the volume of the data's bounding box: a long curve spreads its samples thin.
    noise : ndarray of shape (k,)
        Variances of the distances to the surfaces.
    """

    coefficients: Array
    areas: Array
    noise: Array

    def log_densities(self, lifted: Lifted) -> Array:
        """Return a row for each surface and a last one for the outliers, in units of the box."""
        logs = _log_gaussian(lifted.distances(self.coefficients), self.noise[:, None])
        return np.vstack([logs - np.log(self.areas)[:, None], np.zeros(logs.shape[1])])

    def take(self, numbers: Indices) -> Self:
        """Return only these surfaces, in this order."""
        return type(self)(self.coefficients[numbers], self.areas[numbers], self.noise[numbers])


@dataclass(frozen=True)
class SurfaceModel(LocalModel[Surfaces]):
    """Fits `Surfaces` to rows that hold `Lifted.rows`, by Taubin's method.

    Attributes
    ----------
    trace : ndarray of shape (M,)
        The vector a of the convex problem.
    probes : Lifted
        Points that fill the data's bounding box, and so measure areas in it.
    rounding : float
        Variance of the data's rounding errors, below which no noise falls.
    """

    trace: Array
    probes: Lifted
    rounding: float
    has_outliers = True

    @property
    def min_size(self) -> int:
        """One more than the samples that always lie on some surface."""
        return len(self.trace)

    def spec(self, rows: Array, graph: Graph) -> Problem:
        """Return `surface_problem`, which is (11) on the features."""
        return subspace_problem(Lifted(rows).values, graph, 1.0, self.trace)

    def fit(self, rows: Array, weights: Array, previous: Surfaces | None) -> Surfaces:
        """Fit each surface, and draw its noise towards the typical one."""
        found, sizes = self.propose(rows, weights), weights.sum(axis=1) + np.finfo(float).tiny
        typical = np.exp(np.average(np.log(found.noise), weights=sizes))
        return replace(found, noise=pooled_variances(found.noise, self._spare(sizes), typical))

    def propose(self, rows: Array, weights: Array) -> Surfaces:
        """Fit each surface alone."""
        return self.estimate(Lifted(rows).moments(weights))

    def estimate(self, moments: Array) -> Surfaces:
        """Return the surfaces of `Lifted.moments`, which add over samples."""
        misfits, coefficients = vanishing(moments)
        sizes = moments[:, 0, -1, -1]  # The last feature is the constant one.
        noise = misfits[:, 0] * sizes / self._spare(sizes)
        near = np.exp(_log_gaussian(self.probes.distances(coefficients), _PROBE_VARIANCE))
        areas = (near.sum(axis=1) + 1) / near.shape[1]
        return Surfaces(coefficients, areas, noise + max(self.rounding, _LEAST_VARIANCE))

    def log_likelihood(self, rows: Array, parameters: Surfaces) -> Array:
        """Return the log-densities of the surfaces, and last of the outliers."""
        logs = parameters.log_densities(Lifted(rows))
        logs[:-1] -= self.rounding / (2 * parameters.noise[:, None])
        return logs

    def n_parameters(self, parameters: Surfaces) -> float:
        """Count each surface's coefficients, less their scale, and its noise."""
        return parameters.coefficients.size

    def duplicates(self, parameters: Surfaces) -> Indices:
        """Return the pairs that coincide to within their noise, as uneven noise rewards layers."""
        distances = self.probes.distances(parameters.coefficients)
        near = np.exp(_log_gaussian(distances, _PROBE_VARIANCE)) + np.finfo(float).tiny
        gaps = np.einsum("ip,ijp->ij", near, np.square(distances[:, None] - distances))
        gaps /= near.sum(axis=1, keepdims=True) * np.add.outer(parameters.noise, parameters.noise)
        return np.argwhere(np.triu(np.maximum(gaps, gaps.T) < _LAYERED**2, 1))

    def _spare(self, sizes: Array) -> Array:
        return np.asarray(np.maximum(sizes - len(self.trace) + 1, 1))


def _log_gaussian(distances: Array, variance: Array | float) -> Array:
    return np.asarray(-(np.square(distances) / variance + np.log(2 * np.pi * variance)) / 2)

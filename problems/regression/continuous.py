"""The continuous map of `PWARegressor`: the better of hinges and a partition with tied laws."""

import warnings
from bisect import bisect
from dataclasses import replace
from functools import partial
from math import comb

import numpy as np

from ..models.hinge_growth import HingeFit
from ..models.hinges import Hinges
from ..models.partition import PiecewiseAffine, Region
from ..models.samples import Coordinates, Samples
from ..models.tied_laws import TiedLaws, tied_laws
from .discontinuous import Procedure
from .partition_search import BOUNDARY_COMPLEXITY

# In d dimensions, h hinges cut Σᵢ≤d C(h, i) cells, and each becomes a mode with a region.
MAX_CELLS = 4096
# Growth ends after this many additions in a row that do not lower the criterion.
_PATIENCE = 2


def continuous_map(
    samples: Samples,
    coordinates: Coordinates,
    procedure: Procedure,
    rng: np.random.RandomState,
) -> tuple[PiecewiseAffine, list[Region]]:
    """Return the continuous map of scaled data that the criterion prefers, and its regions.

    At most ``max_modes`` regions hold samples, and as near ``n_modes`` as may be if that is given.
    """
    n_modes, most = procedure.n_modes, procedure.n_modes or procedure.max_modes or np.inf
    gates = np.empty((0, samples.switches.shape[1]))
    for stage in samples.stages(rng):
        hinges = _stepwise(HingeFit.converged(stage, gates), n_modes or 1, most, rng)
        gates = hinges.refined(0.1).gates

    # On a line every crease is a hinge. Elsewhere it takes several to mimic one that ends.
    if samples.switches.shape[1] > 2 and (len(gates) or n_modes) and most > 2:
        limited = replace(procedure, max_modes=int(min(len(gates) + 2, most)), refine=True)
        search = limited.search(stage, coordinates.output_units, rng)[0]
        near = (fit for count, fit in search.fits.items() if -2 <= count - search.best.count <= 1)
        fits = (tied_laws(stage, fit.laws.coef, fit.gate, fit.laws.variance) for fit in near)
        rank = partial(_rank, stage, fewest=n_modes or 1, most=most)
        best = min([hinges, *filter(None, fits)], key=rank)
        if isinstance(best, TiedLaws):
            best = tied_laws(samples, best.laws, best.gate, best.noise.variance) or best
            scaled = coordinates.scaled_map(best.laws, best.gate)
            return scaled, scaled.regions()

    if len(gates) >= max(_most_hinges(gates.shape[1] - 1) - 1, 1):
        warnings.warn(
            f"The search stopped at {len(gates)} hinges, as more could cut over {MAX_CELLS} "
            "regions. Name the columns on which the map bends in switch_on.",
            stacklevel=4,
        )
    model = _scaled_hinges(HingeFit.converged(samples, gates), coordinates)
    cells = model.cells()
    return model.to_piecewise_affine(cells), model.regions(cells)


def _rank(
    samples: Samples, fit: HingeFit | TiedLaws, fewest: int, most: float
) -> tuple[float, float, float]:
    """Return the modes too many, the modes too few, and the Bayesian information criterion."""
    count = fit.n_modes if most < np.inf else 1
    criterion = fit.noise.deviance + _penalty(samples) * fit.n_parameters
    return max(count - most, 0), max(fewest - count, 0), criterion


def _stepwise(best: HingeFit, fewest: int, most: float, rng: np.random.RandomState) -> HingeFit:
    """Grow forward and prune backward, as MARS does, until that no longer lowers the criterion."""
    samples, dimension = best.samples, best.gates.shape[1] - 1
    penalty = _penalty(samples) * (len(samples.floor) + dimension)
    room = min(
        (len(samples) - samples.n_regressors) // (dimension + 3), _most_hinges(dimension) - 1
    )
    rank = partial(_rank, samples, fewest=fewest, most=most)
    best = best.refined(penalty / 4)
    while True:
        fit, top, misses = best, best, 0
        while misses < _PATIENCE and len(fit.gates) < room:
            fit = fit.grown(penalty, rng).refined(penalty / 4)
            # Growth may pass the limit, so that pruning can choose which hinges to keep.
            is_better = rank(fit, most=2 * most) < rank(top, most=2 * most)
            top, misses = (fit, 0) if is_better else (top, misses + 1)
        while len(top.gates) and rank(smaller := top.pruned().refined(penalty / 4)) < rank(top):
            top = smaller
        *misfit, criterion = rank(best)
        if rank(top) >= (*misfit, criterion - penalty):
            return min(best, top, key=rank)
        best = top


def _most_hinges(dimension: int) -> int:
    """Return the number of hinges that can cut no more than `MAX_CELLS` cells."""
    sizes = range(MAX_CELLS if dimension else 0)
    return bisect(sizes, MAX_CELLS, key=lambda h: sum(comb(h, i) for i in range(dimension + 1))) - 1


def _penalty(samples: Samples) -> float:
    return float(BOUNDARY_COMPLEXITY * np.log(len(samples)))


def _scaled_hinges(fit: HingeFit, coordinates: Coordinates) -> Hinges:
    coef, intercept = coordinates.scaled_laws(fit.coef[None, : fit.samples.n_regressors])
    normals = fit.gates[:, :-1] @ coordinates.to_switches.T
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    return Hinges(
        np.column_stack([coef[0], intercept[0]]),
        np.column_stack([normals, fit.gates[:, -1]]) / lengths,
        fit.gains * coordinates.error_scale * lengths,
    )

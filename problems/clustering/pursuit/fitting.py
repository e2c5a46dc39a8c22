"""From a table in the user's units to its subspaces: scaling, sampling and the search."""

from typing import NamedTuple

import numpy as np

from proxfuse import Array, Engine

from ...pipeline.noise import medians, rounding_variances
from ...pipeline.scaling import Scaling
from .admm import default_lam
from .search import Search
from .subspace import RESOLUTION, NoisySubspace
from .union import Union

# The search sees a sample: so many rows for each dimension of the union, within these bounds.
_ROWS_PER_RANK, _SEARCH_ROWS = 15, (1000, 6000)
# Past this many rows, the error of a basis is far below the noise on any row.
_REFINED_ROWS = 50_000
# By default there are up to four starts, which spend about this many operations on each pass.
_BUDGET = 3e8
# Columns whose sizes differ by over this factor are in different units, if that saves so many nats
# for each entry.
_UNIT_RATIO, _UNIT_EVIDENCE = 20.0, 0.1


class Fit(NamedTuple):
    """Subspaces of the scaled rows, and the λ that led to them."""

    scaling: Scaling
    union: Union
    lam: float

    @property
    def objective(self) -> float:
        """The union's objective in the user's units, where scalings can be compared."""
        return float(self.union.objective + np.log(self.scaling.scale).mean())


def scaled(X: Array, scaling: Scaling) -> Array:
    """Map rows to what the kernels take, with squares that stay finite."""
    return np.ascontiguousarray(scaling.apply(X).clip(-1e100, 1e100), np.float64)


def fit_union(
    X: Array,
    dims: list[int],
    affine: bool,
    lam: float | None,
    solver: Engine | None,
    n_init: int | None,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Fit:
    """Search on a sample, and refine on the rest."""
    X = X[rng.choice(len(X), min(len(X), _REFINED_ROWS), replace=False)]
    sample = X[: np.clip(_ROWS_PER_RANK * (sum(dims) + len(dims)), *_SEARCH_ROWS)]
    n_init = n_init or int(np.clip(_BUDGET / sample.size / np.square(np.add(dims, 3)).sum(), 1, 4))
    fits, rounding, origin = [], np.sqrt(rounding_variances(sample)), np.zeros(X.shape[1])
    for scaling in _scalings(sample, affine):
        common = origin, RESOLUTION, rounding / scaling.scale, affine
        blanks = [NoisySubspace(np.zeros((dim, len(origin))), *common) for dim in dims]
        search = Search(scaled(sample, scaling), blanks)
        weight = lam or default_lam(search.cleaned, affine)
        fits.append(Fit(scaling, search.run(weight, solver, n_init, rng, n_jobs), weight))
        if fits[-1].union.is_exact():
            fits = fits[-1:]
            break
    best = fits[0] if fits[0].objective < fits[-1].objective - _UNIT_EVIDENCE else fits[-1]
    if len(sample) == len(X):
        return best
    return best._replace(union=_extended(best.union, scaled(X, best.scaling), rng))


def _extended(found: Union, X: Array, rng: np.random.Generator) -> Union:
    """Refine on all of ``X`` what was found on its first rows."""
    union, n_rows = Union.assign(X, found.subspaces), len(found.X)
    # A cluster too rare for the sample shows among the rows that fit worst.
    worst = n_rows + np.argsort(union.costs.min(axis=1)[n_rows:])[-(n_rows // 10) :]
    before = Union.assign(np.vstack([found.X, X[worst]]), found.subspaces)
    after = Search(before.X, found.subspaces).reseed(before, rng)
    if after is not before:
        union = min(union, Union.assign(X, after.subspaces), key=lambda union: union.objective)
    return union if after.is_exact() else union.refine(2)


def _scalings(X: Array, affine: bool) -> list[Scaling]:
    """Scale by medians, which errors do not move: as a whole, and perhaps column by column."""
    entries = X.astype(np.float64)
    centre = medians(entries.T) * affine
    sizes = np.abs(entries - centre)
    sizes[sizes == 0] = np.nan
    common = float(medians(sizes.ravel())) or 1.0
    columns = medians(sizes.T)
    columns[columns == 0] = common
    whole = Scaling(centre, np.full(len(centre), common))
    mixed_units = columns.max() > _UNIT_RATIO * columns.min()
    return [Scaling(centre, columns), whole] if mixed_units else [whole]

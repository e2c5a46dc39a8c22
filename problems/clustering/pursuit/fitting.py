"""From a table in the user's units to its subspaces: scaling, sampling and the search."""

from dataclasses import dataclass

import numpy as np

from proxfuse import Array

from ...pipeline.scaling import Scaling
from .search import Search
from .starts import medians
from .subspace import NoisySubspace
from .table1 import default_lam
from .union import Union

# The search sees a sample: so many rows for each dimension of the union, within these bounds.
_ROWS_PER_RANK = 15
_SEARCH_ROWS = (1000, 6000)
# Its neighbour graph is cut by a dense eigensolver, and needs a few rows for each dimension.
MAX_RANK = 2000
# Past this many rows, the error of a basis is far below the noise on any row.
_REFINED_ROWS = 50_000
_LARGE_ROUNDS = 2
# The default number of starts spends about this many operations on each pass, within the bounds.
_BUDGET = 3e8
_N_INIT = (1, 10)
# Columns whose sizes differ by more than this factor may be in different units.
_UNIT_RATIO = 20.0
# They are taken to be if that saves this many nats for each entry.
_UNIT_EVIDENCE = 0.1
# Squares of scaled entries must stay finite. Anything larger is an error in any case.
_LARGEST = 1e100


@dataclass(frozen=True)
class Fit:
    """Subspaces of the scaled rows, the λ that led to them, and their objective."""

    scaling: Scaling
    subspaces: list[NoisySubspace]
    lam: float
    objective: float


def scaled(X: Array, scaling: Scaling) -> Array:
    """Map rows from the user's units to what the kernels take."""
    return np.ascontiguousarray(scaling.apply(X).clip(-_LARGEST, _LARGEST), np.float64)


def fit_union(
    X: Array,
    dims: list[int],
    affine: bool,
    lam: float | None,
    n_init: int | None,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Fit:
    """Search on a sample, and refine on the rest."""
    X = X[rng.choice(len(X), min(len(X), _REFINED_ROWS), replace=False)]
    n_rows = min(len(X), int(np.clip(_ROWS_PER_RANK * (sum(dims) + len(dims)), *_SEARCH_ROWS)))
    if n_init is None:
        work = n_rows * X.shape[1] * sum((dim + 3) ** 2 for dim in dims)
        n_init = int(np.clip(_BUDGET / work, *_N_INIT))
    fits = []
    for scaling in _scalings(X[:n_rows], affine):
        search = Search(scaled(X[:n_rows], scaling), dims, affine)
        weight = default_lam(search.cleaned, affine) if lam is None else lam
        union = search.run(weight, n_init, rng, n_jobs)
        # With the Jacobian, objectives under different scalings can be compared.
        objective = union.objective + np.log(scaling.scale).mean()
        fits.append(Fit(scaling, list(union.subspaces), weight, float(objective)))
        if union.is_exact(search.X):
            fits = fits[-1:]
            break
    best = fits[0] if fits[0].objective < fits[-1].objective - _UNIT_EVIDENCE else fits[-1]
    return best if n_rows == len(X) else _extend(best, X, n_rows, affine, rng)


def _extend(fit: Fit, X: Array, n_rows: int, affine: bool, rng: np.random.Generator) -> Fit:
    """Refine on all of ``X`` what was found on its first ``n_rows`` rows."""
    rows, dims = scaled(X, fit.scaling), [len(subspace.axes) for subspace in fit.subspaces]
    union = Union.assign(rows, fit.subspaces)
    # A cluster too rare for the sample shows among the rows that fit worst.
    worst = n_rows + np.argsort(union.costs.min(axis=1)[n_rows:])[-(n_rows // 10) :]
    search = Search(np.vstack([rows[:n_rows], rows[worst]]), dims, affine)
    before = Union.assign(search.X, fit.subspaces)
    after = search.reseed(before, rng)
    if after is not before:
        rival = Union.assign(rows, after.subspaces)
        union = rival if rival.objective < union.objective else union
    if not after.is_exact(search.X):
        union = union.refine(rows, affine, _LARGE_ROUNDS)
    objective = union.objective + np.log(fit.scaling.scale).mean()
    return Fit(fit.scaling, list(union.subspaces), fit.lam, float(objective))


def _scalings(X: Array, affine: bool) -> list[Scaling]:
    """Scale by medians, which errors do not move: as a whole, and perhaps column by column."""
    entries = X.astype(np.float64)
    centre = medians(entries.T) * affine
    sizes = np.abs(entries - centre)
    sizes[sizes == 0] = np.nan
    common = medians(sizes.reshape(1, -1))[0] or 1.0
    columns = medians(sizes.T)
    columns[columns == 0] = common
    whole = Scaling(centre, np.full(len(centre), common))
    mixed_units = columns.max() > _UNIT_RATIO * columns.min()
    return [Scaling(centre, columns), whole] if mixed_units else [whole]

"""What a PWARX fit leaves: the model with its modes listed, and the scores of its rivals."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proxfuse import Array, Indices

from ...models.partition import PiecewiseAffine, Region
from ...pipeline.scaling import Scaling
from ..lags import Lags
from .refinement import Objective
from .simulation import runs_of
from .stability import companion
from .uncertainty import standard_errors
from .validation import Dynamics, Validated

# A run diverges if it strays the first multiple of its signals' size in an unstable mode, or the
# second in any way.
_FAR, _RUNAWAY = 10.0, 1e4


class DivergenceWarning(RuntimeWarning):
    """A simulation ran away."""


@dataclass(frozen=True)
class CandidateScore:
    """A structure that cross-validation compared.

    Attributes
    ----------
    kind : {"linear", "continuous", "discontinuous"}
    na, nb : int
    size : int
        The number of hinges, or of modes after the first.
    on_inputs : bool
        Whether the boundaries may depend on the inputs.
    is_refined : bool
        Whether it minimises simulation error, rather than one-step error.
    fit : float
        100·(1 − RMSE / std(y)) in free runs on the held-out parts.
    is_chosen : bool
    lam : float or None
        The λ whose fused groups a discontinuous model started from.
    """

    kind: str
    na: int
    nb: int | tuple[int, ...]
    size: int
    on_inputs: bool
    is_refined: bool
    fit: float
    is_chosen: bool
    lam: float | None = None


@dataclass(frozen=True)
class Identified:
    """A model of scaled signals, and its modes in the user's units.

    Attributes
    ----------
    lags : Lags
    scaling : Scaling
        Of the outputs, then the inputs.
    dynamics : Hinges or Switches
        The map between scaled signals, in the form that simulates fastest.
    laws : PiecewiseAffine
        The same map in the user's units.
    regions : list of Region
    counts : ndarray of shape (n_modes,)
    standard_errors : ndarray of shape (n_modes, n_outputs, n_regressors + 1)
        Of the coefficients, then the intercept.
    """

    lags: Lags
    scaling: Scaling
    dynamics: Dynamics
    laws: PiecewiseAffine
    regions: list[Region]
    counts: Indices
    standard_errors: Array

    def poles(self, mode: int) -> Array:
        """Return the poles of one mode, the largest first."""
        features, outputs = self.lags.scalings(self.scaling)
        # The units cancel in the poles, but could overflow on the way.
        feedback = self.laws.coef[mode] * features.scale / outputs.scale[:, None]
        poles = np.linalg.eigvals(companion(feedback[:, : self.lags.n_fed])).astype(complex)
        return np.asarray(poles[np.argsort(-np.abs(poles), kind="stable")])

    @np.errstate(all="ignore")
    def run(self, table: Array, first: int, horizon: int | None) -> Array:
        """Return the table's outputs, predicted from sample ``first`` on; None runs freely."""
        signals, outputs = self.scaling.apply(table), table[:, : len(self.lags.outputs)].copy()
        if horizon is None:
            signals[first:, : outputs.shape[1]] = 0
        runs = runs_of(self.lags, [signals], first)
        ahead = runs.ahead(self.dynamics, horizon or len(runs))
        outputs[first:] = self.lags.scalings(self.scaling)[1].undo(ahead)
        strays = np.abs(ahead).max(axis=1) / np.abs(signals).max(initial=1)
        if len(far := first + np.flatnonzero(~(strays <= _FAR))):
            run = np.hstack([outputs, table[:, outputs.shape[1] :]])[: far[-1] + 1]
            mode = self.laws.modes(self.lags.regressors(run, far[-1]))[0]
            if not strays.max() <= _RUNAWAY or (np.abs(self.poles(mode)) > 1).any():
                warnings.warn(
                    f"The simulation diverges from sample {far[0]} on: the model is unstable under "
                    "these inputs. Fit it to data that covers them, or predict fewer steps ahead.",
                    DivergenceWarning,
                    stacklevel=4,
                )
        return outputs


def identified(
    dynamics: Dynamics, objective: Objective, lags: Lags, scaling: Scaling
) -> Identified:
    """List the modes, the most visited first, of a model that minimises ``objective``."""
    cells, (features, outputs) = dynamics.cells(), lags.scalings(scaling)
    modes = dynamics.to_piecewise_affine(cells).modes(objective.targets[0].runs.regressors[:, :-1])
    counts = np.bincount(modes, minlength=len(cells))
    order = np.argsort(-counts, kind="stable")

    def laws_of(model: Dynamics) -> PiecewiseAffine:
        return model.to_piecewise_affine(cells[order]).unscaled(features, outputs)

    errors = standard_errors(dynamics, objective, lambda model: coefficients(laws_of(model)))
    regions = [region.unscaled(features) for region in dynamics.regions(cells[order])]
    return Identified(lags, scaling, dynamics, laws_of(dynamics), regions, counts[order], errors)


def coefficients(laws: PiecewiseAffine) -> Array:
    """Return each mode's coefficients, followed by its intercept."""
    return np.concatenate([laws.coef, laws.intercept[..., None]], axis=2)


def scores(ranked: Sequence[Validated], winner: Validated) -> tuple[CandidateScore, ...]:
    """Keep what a user may want to know of the candidates."""
    return tuple(
        CandidateScore(
            *(c.family.kind, c.family.lags.na, brief(c.family.lags.nb), c.size),
            *(c.family.on_inputs, c.is_refined, c.fit, c is winner),
            lam=c.family.lam,
        )
        for c in ranked
    )


def brief(orders: tuple[int, ...]) -> int | tuple[int, ...]:
    """Return one number if all the inputs share it."""
    return orders[0] if len(set(orders)) == 1 else orders

"""What a PWARX fit leaves: the model with its visited modes, and the ways to run it."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from proxfuse import Array, Indices

from ...models.partition import Region
from ...pipeline.scaling import Scaling
from ..lags import Lags
from ..records import Records
from .model import Dynamics, poles
from .runs import Runs, ages_of

# A run diverges if it strays the first multiple of its signals' size in an unstable mode, or the
# second in any way.
_FAR, _RUNAWAY = 10.0, 1e4
# A model is trusted this share of each signal's recorded range beyond that range.
_MARGIN = 0.25


class DivergenceWarning(RuntimeWarning):
    """A simulation ran away."""


class ExtrapolationWarning(UserWarning):
    """A simulation left the range of the record that its model was fitted to."""


@dataclass(frozen=True)
class Identified:
    """A model of scaled signals, and its modes.

    Attributes
    ----------
    lags : Lags
    scaling : Scaling
        Of the outputs, then the inputs.
    dynamics : Dynamics
        The map between scaled signals.
    cells : ndarray of shape (n_modes,)
        The cell of each visited mode, the most visited first.
    ranges : ndarray of shape (2, n_signals) or None
        The least and the greatest recorded value of each signal.
    """

    lags: Lags
    scaling: Scaling
    dynamics: Dynamics
    cells: Indices
    ranges: Array | None

    @cached_property
    def all_cells(self) -> Indices:
        """The cells of the visited modes, and then all the others."""
        return np.append(self.cells, np.setdiff1d(self.dynamics.cells(), self.cells))

    @cached_property
    def unscaled(self) -> Dynamics:
        """The map between signals in the user's units."""
        features, outputs = self.lags.scalings(self.scaling)
        inner = np.diag(np.append(1 / features.scale, 1))
        inner[:-1, -1] = -features.centre / features.scale
        model = self.dynamics.composed(inner)
        laws = model.laws * outputs.scale[:, None]
        laws[..., -1] += outputs.centre
        return replace(model, laws=laws, gains=model.gains * outputs.scale)

    @cached_property
    def laws(self) -> Array:
        """Each visited mode's coefficients and then its intercept, in the user's units."""
        return self.unscaled.laws_in(self.cells)

    @cached_property
    def regions(self) -> list[Region]:
        """The visited modes' regions, in the user's units."""
        return self.regions_of(self.cells)

    @property
    def trusted(self) -> Array:
        """The bounds of each signal within which the model may be trusted."""
        if self.ranges is None:
            return np.outer([-np.inf, np.inf], np.ones(len(self.scaling.scale)))
        return np.asarray(self.ranges + np.outer([-_MARGIN, _MARGIN], np.ptp(self.ranges, axis=0)))

    def regions_of(self, cells: Indices) -> list[Region]:
        """Return the regions of any cells, in the user's units."""
        features = self.lags.scalings(self.scaling)[0]
        return [region.unscaled(features) for region in self.dynamics.regions(cells)]

    def poles(self, cell: int) -> Array:
        """Return the poles of one cell, the largest first."""
        return poles(self.dynamics.laws_in(np.array([cell]))[0], self.lags.n_fed)

    def modes(self, regressors: Array) -> Indices:
        """Return the mode of each row of regressors."""
        found = self.dynamics.cell_of(self.lags.scalings(self.scaling)[0].apply(regressors))
        cells = self.cells if np.isin(found, self.cells).all() else self.all_cells
        order = np.argsort(cells)
        return np.asarray(order[np.searchsorted(cells[order], found).clip(max=len(cells) - 1)])

    def predictable(self, records: Records) -> Indices:
        """Return the samples that a run reaches. It bridges missing outputs, but not inputs."""
        table = records.table.copy()
        table[:, : len(records.outputs)] = 0
        samples = replace(records, table=table).usable(self.lags)
        known = np.asarray(~np.isnan(self.lags.regressors(records.table, samples)).any(axis=1))
        breaks = np.diff(samples, prepend=-2) > 1
        return np.asarray(samples[known[np.arange(len(samples)) - ages_of(known | breaks)]])

    @np.errstate(all="ignore")
    def run(self, table: Array, samples: Indices, horizon: int | None) -> Array:
        """Return the table's outputs, with predictions at ``samples``. None is a free run."""
        signals, n_outputs = self.scaling.apply(table), len(self.lags.outputs)
        ahead = Runs.of(signals, self.lags, samples).ahead(self.dynamics, horizon)
        result = table.copy()
        result[samples, :n_outputs] = self.lags.scalings(self.scaling)[1].undo(ahead)
        strays = np.abs(ahead).max(axis=1) / np.nanmax(np.abs(signals), initial=1)
        far = samples[~(strays <= _FAR)]
        if len(far) and (not strays.max() <= _RUNAWAY or self._is_unstable(result, far[-1:])):
            warnings.warn(
                f"The simulation diverges from sample {far[0]} on: the model is unstable under "
                "these inputs. Fit it to data that covers them, or predict fewer steps ahead.",
                DivergenceWarning,
                stacklevel=4,
            )
        elif horizon is None:
            self._warn_if_outside(result)
        return result[:, :n_outputs]

    def _is_unstable(self, table: Array, sample: Indices) -> bool:
        cell = self.unscaled.cell_of(self.lags.regressors(table, sample))[0]
        return bool((np.abs(self.poles(cell)) > 1).any())

    def _warn_if_outside(self, table: Array) -> None:
        low, high = self.trusted
        outside = ((table < low) | (table > high)) & (high > low)
        if self.ranges is not None and outside.any():
            sample, signal = np.argwhere(outside)[0]
            warnings.warn(
                f"From sample {sample} on, {(self.lags.outputs + self.lags.inputs)[signal]} leaves "
                f"the range of the record, {self.ranges[0, signal]:.4g} to "
                f"{self.ranges[1, signal]:.4g}, so the model extrapolates. Fit it to data that "
                "covers these conditions.",
                ExtrapolationWarning,
                stacklevel=5,
            )

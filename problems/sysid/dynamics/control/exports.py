"""The methods of `PWARX` that hand its model to a controller."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from proxfuse import finite_array

from ...records import Records
from ..identified import Identified
from .c_code import c_source
from .mixed_integer import MixedIntegerForm, mixed_integer_form
from .realisation import Realisation, Stepper
from .state_space import Equilibrium, StateSpacePWA, equilibria, state_space


class Exports:
    """What a fitted model offers for control design and for use online."""

    model_: Identified
    dt_: float | None

    def to_state_space(self) -> StateSpacePWA:
        """Return the whole model in piecewise-affine state-space form, the visited modes first."""
        return state_space(self._model, self._model.all_cells, self.dt_)

    def to_control(self, mode: int = 0, dt: float | bool | None = None) -> Any:
        """Return one mode, without its intercept, as a ``control.StateSpace``.

        The period ``dt`` is by default the record's sample time, or unspecified without one.
        """
        return self.linearise(mode).to_control(0, dt)

    def linearise(self, at: Equilibrium | int) -> StateSpacePWA:
        """Return the state-space form of one mode alone, by number or by an equilibrium in it."""
        mode, cells = at.mode if isinstance(at, Equilibrium) else at, self._model.all_cells
        check_scalar(mode, "mode", Integral, min_val=0, max_val=len(cells) - 1)
        return state_space(self._model, cells[[mode]], self.dt_)

    def equilibria(
        self, u: ArrayLike | None = None, y: ArrayLike | None = None
    ) -> list[Equilibrium]:
        """Return the equilibria under constant inputs ``u``, or those with the outputs ``y``.

        Those nearest to the record come first. An integrator's continuum of equilibria is left
        out: ask for the input that holds a given ``y``.
        """
        lags = self._model.lags
        pairs = [(y, "y", len(lags.outputs)), (u, "u", len(lags.inputs))]
        parts = [
            np.full(n, np.nan) if v is None else finite_array(v, w).ravel() for v, w, n in pairs
        ]
        point = np.concatenate(parts, dtype=float)
        if [len(part) for part in parts] != [n for *_, n in pairs] or np.isnan(point).sum() != len(
            lags.outputs
        ):
            raise ValueError(
                f"Give u, with a value for each of {list(lags.inputs)}; or, if there are as many "
                f"inputs as outputs, y with a value for each of {list(lags.outputs)}."
            )
        return equilibria(self._model, point)

    def stepper(self, u: ArrayLike | None, y: ArrayLike) -> Stepper:
        """Return a `Stepper` that goes on from a record of at least ``max_lag_`` samples."""
        lags = self._model.lags
        records = Records.read(u, y, lags)
        if len(records.table) and records.ages[-1] + 1 >= lags.longest:
            stepper = Stepper(Realisation.of(self._model), records.table)
            if np.isfinite(stepper.state).all():
                return stepper
        raise ValueError(f"u and y must end with {max(lags.longest, 1)} complete samples in a row.")

    def to_c(self, name: str = "plant") -> str:
        """Return C99 source that needs no library: ``name``_init, _output and _advance."""
        return c_source(Realisation.of(self._model), name, self.dt_)

    def to_mat(self) -> bytes:
        """Return the contents of a MATLAB file that holds `to_state_space`."""
        return self.to_state_space().mat_bytes()

    def to_mixed_integer(
        self, horizon: int = 1, bounds: Mapping[str, tuple[float, float]] | None = None
    ) -> MixedIntegerForm:
        """Return constraints that hold for the model's runs of ``horizon`` steps.

        ``bounds`` gives the least and the greatest value of signals by name. The others keep to
        their recorded range, widened by a quarter on each side.
        """
        check_scalar(horizon, "horizon", Integral, min_val=1)
        limits, names = self._model.trusted, self._model.lags.outputs + self._model.lags.inputs
        for name, pair in (bounds or {}).items():
            if name not in names:
                raise ValueError(f"bounds names {name!r}, but the signals are {list(names)}.")
            limits[:, names.index(name)] = pair
        if not (np.isfinite(limits).all() and (limits[0] <= limits[1]).all()):
            raise ValueError(f"bounds needs a finite pair (low, high) for each of {list(names)}.")
        return mixed_integer_form(Realisation.of(self._model), horizon, limits)

    @property
    def _model(self) -> Identified:
        check_is_fitted(self)
        return self.model_

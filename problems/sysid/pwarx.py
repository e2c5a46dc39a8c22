"""Piecewise-affine ARX models, from recorded inputs and outputs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from proxfuse import Array, Indices

from .export import StateSpacePWA, state_space
from .identification import scaled, stretches_and_folds
from .lags import Variable
from .orders import possible_lags
from .records import Records, columns, experiments, table_of
from .selection import candidates, refitted
from .summary import Summary, summarise_mode
from .uncertainty import standard_errors
from .validation import Folds, Kind

# A run that strays this many standard deviations beyond its inputs and initial outputs diverges.
_RUNAWAY = 1e3


class DivergenceWarning(RuntimeWarning):
    """A simulation ran away."""


@dataclass(frozen=True)
class CandidateScore:
    """One model that cross-validation compared."""

    kind: str
    na: int
    nb: int | tuple[int, ...]
    size: int
    is_refined: bool
    fit: float


class PWARX(BaseEstimator):
    """Piecewise-affine ARX model."""

    def __init__(
        self,
        na: int | None = None,
        nb: int | Sequence[int] | None = None,
        nk: int | Sequence[int] = 1,
        n_modes: int | None = None,
        *,
        kind: Literal["auto"] | Kind = "auto",
        switch_on: Variable | Sequence[Variable] | None = None,
        lam: float | None = None,
        n_folds: int = 5,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.na = na
        self.nb = nb
        self.nk = nk
        self.n_modes = n_modes
        self.kind = kind
        self.switch_on = switch_on
        self.lam = lam
        self.n_folds = n_folds
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, u: ArrayLike, y: ArrayLike) -> Self:
        """Identify a model from one experiment, or from lists with an array for each."""
        records = Records.read(u, y)
        switch_on = self.switch_on
        grid = possible_lags(records, self.na, self.nb, self.nk, switch_on)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        tables, scaling = scaled(records)
        first = max(lags.longest for lags in grid)
        stretches, labels = stretches_and_folds(tables, first, self.n_folds, seed)
        folds = Folds(stretches, first, labels, scaling, switch_on, seed, self.n_jobs)
        kinds = get_args(Kind) if self.kind == "auto" else (self.kind,)
        if self.n_modes is not None:
            kinds = [kind for kind in kinds if (kind == "linear") == (self.n_modes == 1)]
        with threadpool_limits(1):
            ranked = candidates(folds, grid, kinds, self.n_modes, self.lam)
            lags = ranked[0].family.lags
            runs = lags.runs(tables, lags.longest)
            model, objective = refitted(folds, ranked, runs, self.lam)
        cells = model.cells()
        modes = model.to_piecewise_affine(cells).modes(runs.regressors[:, :-1])
        counts = np.bincount(modes, minlength=len(cells))
        order = np.argsort(-counts, kind="stable")
        cells, features, outputs = cells[order], *lags.scalings(scaling)

        def laws(model: Any) -> Array:
            found = model.to_piecewise_affine(cells).unscaled(features, outputs)
            return np.concatenate([found.coef, found.intercept[..., None]], axis=2)

        measured = tuple(t for t in objective.targets if not np.any(t.floor))
        self.standard_errors_ = standard_errors(
            model, replace(objective, targets=measured[:3]), laws
        )
        self.lags_, self.scaling_, self.dynamics_ = lags, scaling, model
        self.model_ = model.to_piecewise_affine(cells).unscaled(features, outputs)
        self.regions_ = [region.unscaled(features) for region in model.regions(cells)]
        shape = np.shape(experiments(y)[0])[1:]
        self.coef_ = self.model_.coef.reshape(len(cells), *shape, -1)
        self.intercept_ = self.model_.intercept.reshape(len(cells), *shape)
        self.n_modes_, self.mode_counts_ = len(cells), counts[order]
        self.kind_ = ranked[0].family.kind
        self.na_, self.nb_, self.max_lag_ = lags.na, _short(lags.nb), lags.longest
        self.input_names_, self.output_names_ = list(lags.inputs), list(lags.outputs)
        self.regressor_names_ = lags.names
        self.candidates_ = tuple(
            CandidateScore(
                c.family.kind,
                c.family.lags.na,
                _short(c.family.lags.nb),
                c.size,
                c.is_refined,
                float(100 * (1 - np.sqrt(np.mean(c.errors[:, -1] ** 2)))),
            )
            for c in ranked
        )
        self.validation_fit_ = self.candidates_[0].fit
        return self

    def simulate(self, u: ArrayLike, y0: ArrayLike) -> Array:
        """Run the model freely from the outputs ``y0``; the result is as long as ``u``."""
        check_is_fitted(self)
        inputs, start = columns(u, "u", self.lags_.inputs), columns(y0, "y0", self.lags_.outputs)
        if not self.max_lag_ <= len(start) <= len(inputs):
            raise ValueError(
                f"y0 has {len(start)} samples. It needs at least {self.max_lag_}, the longest lag, "
                f"and no more than the {len(inputs)} of u."
            )
        outputs = np.pad(
            start, [(0, len(inputs) - len(start)), (0, 0)], "edge" if len(start) else "constant"
        )
        return self._run(np.hstack([outputs, inputs]), len(start), len(inputs))

    def predict(self, u: ArrayLike, y: ArrayLike, horizon: int = 1) -> Array:
        """Predict each y[t] from the inputs, and the outputs measured up to t − ``horizon``."""
        check_scalar(horizon, "horizon", Integral, min_val=1)
        return self._run(self._table(u, y), self.max_lag_, horizon)

    def predict_mode(self, u: ArrayLike, y: ArrayLike) -> Indices:
        """Return the mode of each sample, and -1 for the first ``max_lag_``."""
        regressors = self.regressors(u, y)
        return np.pad(self.model_.modes(regressors), (self.max_lag_, 0), constant_values=-1)

    def regressors(self, u: ArrayLike, y: ArrayLike) -> Array:
        """Return φ[t] for each t from ``max_lag_`` on, in the order of ``regressor_names_``."""
        table = self._table(u, y)
        return self.lags_.regressors(table, self.max_lag_)

    def score(self, u: ArrayLike, y: ArrayLike) -> float:
        """Return the R² of a free run from the first outputs."""
        simulated = self.predict(u, y, max(len(np.asarray(u)), 1))[self.max_lag_ :]
        measured = columns(y, "y", self.lags_.outputs)[self.max_lag_ :]
        return float(r2_score(measured, simulated)) if np.isfinite(simulated).all() else -np.inf

    def summary(self) -> Summary:
        """Describe each mode: its difference equation, region, standard errors and poles."""
        check_is_fitted(self)
        laws = np.concatenate([self.model_.coef, self.model_.intercept[..., None]], axis=2)
        parts = zip(
            self.mode_counts_.tolist(), laws, self.standard_errors_, self.regions_, strict=True
        )
        headline = (
            f"{self.kind_.capitalize()} model with na={self.na_}, nb={self.nb_}, "
            f"nk={_short(self.lags_.nk)} and {self.n_modes_} mode{'s' * (self.n_modes_ > 1)}; "
            f"held-out free-run fit {self.validation_fit_:.1f}%"
        )
        return Summary(
            headline, tuple(summarise_mode(k, *p, self.lags_) for k, p in enumerate(parts))
        )

    def to_state_space(self) -> StateSpacePWA:
        """Return the whole model in piecewise-affine state-space form."""
        check_is_fitted(self)
        return state_space(self.model_.coef, self.model_.intercept, self.regions_, self.lags_)

    def to_control(self, mode: int = 0, dt: float | bool = True) -> Any:
        """Return one mode, without its offset, as a ``control.StateSpace`` sampled every ``dt``."""
        check_is_fitted(self)
        check_scalar(mode, "mode", Integral, min_val=0, max_val=self.n_modes_ - 1)
        return self.to_state_space().to_control(mode, dt)

    def _table(self, u: ArrayLike, y: ArrayLike) -> Array:
        check_is_fitted(self)
        table = table_of(u, y, self.lags_.inputs, self.lags_.outputs)
        if len(table) < self.max_lag_:
            raise ValueError(
                f"The record has {len(table)} samples, fewer than the longest lag, {self.max_lag_}."
            )
        return table

    def _run(self, table: Array, first: int, horizon: int) -> Array:
        signals = self.scaling_.apply(table)
        ahead = self.lags_.runs([signals], first).ahead(self.dynamics_, horizon)
        runaway = ~(np.abs(ahead) <= _RUNAWAY * max(np.abs(signals).max(initial=0), 1)).all(axis=1)
        if runaway.any():
            warnings.warn(
                f"The simulation diverges at sample {first + runaway.argmax()}: it reached a mode "
                "that is unstable. Fit to data that covers these inputs, or predict fewer steps.",
                DivergenceWarning,
                stacklevel=3,
            )
        outputs = table[:, : ahead.shape[1]].copy()
        with np.errstate(all="ignore"):
            outputs[first:] = self.lags_.scalings(self.scaling_)[1].undo(ahead)
        return outputs.reshape(len(table), *self.intercept_.shape[1:])


def _short(orders: tuple[int, ...]) -> int | tuple[int, ...]:
    return orders[0] if len(set(orders)) == 1 else orders

"""Piecewise-affine ARX models, from recorded inputs and outputs."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from proxfuse import Array, Indices, non_negative

from ...parallel import one_blas_thread
from ..lags import Variable
from .export import StateSpacePWA, state_space
from .identified import Identified, brief, identified, scores
from .orders import possible_lags
from .records import Records, columns, experiments, table_of
from .refitting import refitted
from .selection import Search
from .summary import Summary, summarise
from .validation import Folds, Kind

_MAX_MODES, _MAX_FOLDS = 50, 50


class PWARX(BaseEstimator):
    """A dynamic model that is ARX in each of several regions: y[t] = coef_[k]·φ[t] + intercept_[k].

    The regressor φ[t] holds y[t−1], …, y[t−na] and u[t−nk], …, u[t−nk−nb+1], and the mode k is the
    polyhedron that holds φ[t]. Linear, continuous and discontinuous models compete by how well they
    simulate stretches of the record that they were not fitted to, and the winner is refitted to
    all of it. A continuous model is an affine law plus hinges; a discontinuous one comes from the
    sum-of-norms route of `PWARegressor`. Laws and boundaries are refined on simulation error.

    Parameters
    ----------
    na : int, optional
        The number of past values of each output. By default it comes from the data.
    nb : int or sequence of int, optional
        The number of values of each input. By default it comes from the data.
    nk : int or sequence of int, default 1
        The delay of each input. Zero lets u[t] act on y[t].
    n_modes : int, optional
        The number of regions; 1 gives a linear model. By default it comes from the data.
    kind : {"auto", "linear", "continuous", "discontinuous"}, default "auto"
    switch_on : str, dict, or sequence of them, optional
        The variables that decide the mode: regressors such as ``"y[t-1]"``, successive differences
        such as ``"y[t-1] - y[t-2]"``, or weighted sums such as ``{"y[t-1]": 4, "u[t-1]": -1}``.
        By default any combination of the regressors may.
    lam : float, optional
        The λ of the sum-of-norms step, which starts the discontinuous models. By default it comes
        from the data.
    n_folds : int, default 5
        The number of parts of the record that are held out in turn.
    random_state : int, RandomState or None, default 0
        Decides where the record is cut.
    n_jobs : int, optional
        Candidates fitted at once, through joblib.

    Attributes
    ----------
    kind_ : {"linear", "continuous", "discontinuous"}
    na_, nb_ : int
        ``nb_`` is a tuple if the inputs differ.
    max_lag_ : int
        The longest lag, and so the number of outputs that a simulation starts from.
    n_modes_ : int
        Modes are numbered from the most visited. A continuous model has one for each cell of its
        hinges, which can make hundreds, many of them far from any data.
    mode_counts_ : ndarray of shape (n_modes,)
        The training samples in each mode.
    coef_ : ndarray of shape (n_modes, n_regressors), or (n_modes, n_outputs, n_regressors)
    intercept_ : ndarray of shape (n_modes,), or (n_modes, n_outputs)
    regions_ : list of Region
        Each has ``H`` and ``h``, for Hφ ≤ h in the user's units.
    input_names_, output_names_, regressor_names_ : list of str
    validation_fit_ : float
        100·(1 − RMSE / std(y)) of the chosen structure, in free runs on the held-out parts.
    candidates_ : tuple of CandidateScore
        The structures that were compared, the best first.
    model_ : Identified
        What the methods compute from.

    Examples
    --------
    >>> from proxfuse.problems.datasets import make_three_modes
    >>> data = make_three_modes(300)
    >>> model = PWARX(na=1, nb=1).fit(data.u, data.output)
    >>> model.kind_, model.n_modes_
    ('discontinuous', 3)
    >>> model.simulate([0.0, 0.0, 0.0], y0=[-1.0]).round(1)
    array([-1., -1., -1.])
    """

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
        """Identify a model from one experiment, or from lists with an array for each experiment."""
        kinds = self._kinds()
        check_scalar(self.n_folds, "n_folds", Integral, min_val=2, max_val=_MAX_FOLDS)
        lam = None if self.lam is None else float(non_negative(self.lam, "lam"))
        switch_on = (
            [self.switch_on] if isinstance(self.switch_on, str | Mapping) else self.switch_on
        )
        records = Records.read(u, y)
        n_modes = 1 if kinds == ["linear"] else self.n_modes
        grid = possible_lags(records, self.na, self.nb, self.nk, n_modes, switch_on)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        tables, scaling = records.scaled()
        folds = Folds.of(tables, grid, self.n_folds, scaling, switch_on, seed, self.n_jobs)
        search = Search(folds, kinds, self.n_modes, lam)
        with one_blas_thread:
            ranked = search.ranked(grid)
            winner, dynamics, objective = refitted(search, ranked, tables)
            if self.n_modes and (count := len(dynamics.cells())) < self.n_modes:
                raise ValueError(
                    f"n_modes={self.n_modes} is more than the data determines; it gave {count}. "
                    "Lower n_modes, or leave it None."
                )
            lags = winner.family.lags
            self.model_: Identified = identified(dynamics, objective, lags, scaling)

        laws, shape = self.model_.laws, (-1, *np.shape(experiments(y)[0])[1:])
        self.coef_ = laws.coef.reshape(*shape, lags.n_regressors)
        self.intercept_ = laws.intercept.reshape(shape)
        self.regions_, self.mode_counts_ = self.model_.regions, self.model_.counts
        self.n_modes_ = laws.n_modes
        self.kind_ = winner.family.kind if laws.n_modes > 1 else "linear"
        self.na_, self.nb_, self.max_lag_ = lags.na, brief(lags.nb), lags.longest
        self.input_names_, self.output_names_ = list(lags.inputs), list(lags.outputs)
        self.regressor_names_ = lags.names
        self.candidates_, self.validation_fit_ = scores(ranked, winner), winner.fit
        return self

    @property
    def lam_(self) -> float | None:
        """The λ that the chosen model started from, or None if it is linear or continuous."""
        check_is_fitted(self)
        return next(candidate.lam for candidate in self.candidates_ if candidate.is_chosen)

    def simulate(self, u: ArrayLike, y0: ArrayLike) -> Array:
        """Run the model freely. The result is as long as ``u``, and starts with ``y0``.

        ``y0`` holds at least ``max_lag_`` outputs. A run that diverges gives a `DivergenceWarning`.
        """
        check_is_fitted(self)
        lags = self.model_.lags
        inputs, start = columns(u, "u", lags.inputs), columns(y0, "y0", lags.outputs)
        if not lags.longest <= len(start) <= len(inputs):
            raise ValueError(
                f"y0 has {len(start)} samples. It needs at least {lags.longest}, the longest lag, "
                f"and no more than the {len(inputs)} of u."
            )
        outputs = np.zeros((len(inputs), len(lags.outputs)), start.dtype)
        outputs[: len(start)] = start
        return self._shaped(self.model_.run(np.hstack([outputs, inputs]), len(start), None))

    def predict(self, u: ArrayLike, y: ArrayLike, horizon: int = 1) -> Array:
        """Predict each y[t] from the inputs and from the outputs measured up to t − ``horizon``.

        The result is as long as ``y``, and starts with its first ``max_lag_`` samples.
        """
        check_scalar(horizon, "horizon", Integral, min_val=1)
        table = self._table(u, y)
        return self._shaped(self.model_.run(table, self.max_lag_, horizon))

    def predict_mode(self, u: ArrayLike, y: ArrayLike) -> Indices:
        """Return the mode of each sample of a record or a simulation; -1 before ``max_lag_``."""
        regressors = self.regressors(u, y)
        return np.pad(self.model_.laws.modes(regressors), (self.max_lag_, 0), constant_values=-1)

    def regressors(self, u: ArrayLike, y: ArrayLike) -> Array:
        """Return φ[t] for each t from ``max_lag_`` on, in the order of ``regressor_names_``."""
        table = self._table(u, y)
        return self.model_.lags.regressors(table, self.max_lag_)

    def score(self, u: ArrayLike, y: ArrayLike) -> float:
        """Return the R² of a free run from the first ``max_lag_`` outputs."""
        table = self._table(u, y)
        simulated = self.model_.run(table, self.max_lag_, None)[self.max_lag_ :]
        measured = table[self.max_lag_ :, : simulated.shape[1]]
        return float(r2_score(measured, simulated)) if np.isfinite(simulated).all() else -np.inf

    def summary(self) -> Summary:
        """Describe each mode: its equation, region, sample count, standard errors and poles."""
        check_is_fitted(self)
        return summarise(self.model_, self.kind_, self.validation_fit_)

    def to_state_space(self) -> StateSpacePWA:
        """Return the whole model in piecewise-affine state-space form."""
        check_is_fitted(self)
        return state_space(self.model_.laws, self.regions_, self.model_.lags)

    def to_control(self, mode: int = 0, dt: float | bool = True) -> Any:
        """Return one mode, without its intercept, as a ``control.StateSpace`` of period ``dt``."""
        check_is_fitted(self)
        check_scalar(mode, "mode", Integral, min_val=0, max_val=self.n_modes_ - 1)
        return self.to_state_space().to_control(mode, dt)

    def _kinds(self) -> list[Kind]:
        """Return the kinds of model that ``kind`` and ``n_modes`` allow."""
        kinds = [kind for kind in get_args(Kind) if self.kind in ("auto", kind)]
        if not kinds:
            raise ValueError(f"kind must be 'auto' or one of {get_args(Kind)}, not {self.kind!r}.")
        if self.n_modes is None:
            return kinds
        check_scalar(self.n_modes, "n_modes", Integral, min_val=1, max_val=_MAX_MODES)
        if self.kind == "linear" and self.n_modes > 1:
            raise ValueError(f"A linear model has one mode, but n_modes={self.n_modes}.")
        return ["linear"] if self.n_modes == 1 else [kind for kind in kinds if kind != "linear"]

    def _table(self, u: ArrayLike, y: ArrayLike) -> Array:
        check_is_fitted(self)
        table = table_of(u, y, self.model_.lags.inputs, self.model_.lags.outputs)
        if len(table) < self.max_lag_:
            raise ValueError(f"u has {len(table)} samples, but the longest lag is {self.max_lag_}.")
        return table

    def _shaped(self, outputs: Array) -> Array:
        return outputs.reshape(len(outputs), *self.intercept_.shape[1:])

"""ARX whose mode is not a function of the regressors."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from proxfuse import Array, Engine, Indices

from ...parallel import one_blas_thread
from ...pipeline.markov import filter_modes, smooth_modes
from ..lags import brief
from ..orders import possible_lags
from ..records import Records
from ..signals import experiments
from .model import ModeFilter, SwitchedModel
from .search import Identification


class _Filtered(NamedTuple):
    """The modes' probabilities at some times of the records, before and after y[t] is seen."""

    records: Records
    times: Indices
    predicted: Array
    filtered: Array


class SwitchedARX(BaseEstimator):
    """ARX with a hidden mode: y[t] = coef_[k]·φ[t] + intercept_[k], where k is a Markov chain.

    The regressor φ[t] holds y[t−1], …, y[t−na] and u[t−nk], …, u[t−nk−nb+1]. Use this model where
    modes recur for a reason that is not measured, and `PWARX` where φ decides the mode.

    Laws are fused along time, which finds modes that dwell (Ohlsson and Ljung, equation 20), and
    among nearby points [φ, y], which finds modes that change at every step (equation 11). The
    Baum–Welch algorithm pools and refines them, and the Bayesian information criterion chooses
    their number, the lags, and between Gaussian and heavy-tailed noise.

    Parameters
    ----------
    na : int, optional
        The number of past values of each output. By default it comes from the data.
    nb, nk : int or sequence of int, optional
        The number of values of each input, and its delay. By default they come from the data.
    n_modes : int, optional
        By default it comes from the data.
    max_modes : int, optional
        The most modes that the data may choose.
    despike : bool, default True
        Leave spikes and sentinel values out of the fit, and warn of them.
    solver : Engine, optional
        Solves the convex problems.
    random_state : int, RandomState or None, default 0
        Draws the points that a long record's hyperplanes start from.
    n_jobs : int, optional
        Candidates refined at once, through joblib.

    Attributes
    ----------
    n_modes_ : int
        Modes are numbered from the most visited.
    coef_ : ndarray of shape (n_modes, n_regressors), or (n_modes, n_outputs, n_regressors)
    intercept_, noise_ : ndarray of shape (n_modes,), or (n_modes, n_outputs)
        ``noise_`` is the scale of each mode's one-step errors.
    transition_ : ndarray of shape (n_modes, n_modes)
        The probability that the row's mode is followed by the column's.
    labels_ : ndarray of shape (n_samples,)
        The likeliest mode of each training row, given the whole record; -1 before ``max_lag_``.
    na_, nb_, nk_, max_lag_ : int
        ``nb_`` and ``nk_`` are tuples if the inputs differ.
    input_names_, output_names_, regressor_names_ : list of str
    dt_ : float or None
        The sample time, if the log has times.
    notes_ : list of str
        What was done to the log.
    model_ : SwitchedModel
        What the methods compute from.

    Examples
    --------
    >>> from proxfuse.problems.datasets import make_switched_arx
    >>> data = make_switched_arx(300)
    >>> model = SwitchedARX(1, 1, 1).fit(data.u, data.output)
    >>> np.sort(model.coef_[:, 0]).round(1)
    array([-0.5,  0.3,  0.8])
    """

    def __init__(
        self,
        na: int | None = None,
        nb: int | Sequence[int] | None = None,
        nk: int | Sequence[int] | None = None,
        n_modes: int | None = None,
        *,
        max_modes: int | None = None,
        despike: bool = True,
        solver: Engine | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.na = na
        self.nb = nb
        self.nk = nk
        self.n_modes = n_modes
        self.max_modes = max_modes
        self.despike = despike
        self.solver = solver
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, u: Any, y: Any) -> Self:
        """Identify the modes from a log, or from lists with one for each experiment.

        ``u`` may be None. Times come from pandas' index, and missing values may be NaN.
        """
        for name in ("n_modes", "max_modes"):
            if (count := getattr(self, name)) is not None:
                check_scalar(count, name, Integral, min_val=1)
        records = Records.read(u, y).cleaned(self.despike)
        structures = possible_lags(records, self.na, self.nb, self.nk, self.n_modes)
        rng = check_random_state(self.random_state)
        settings = self.n_modes, self.max_modes, self.solver, self.n_jobs, rng
        with one_blas_thread:
            fit, lags, _, coordinates, robust, _ = Identification(records, *settings).best(
                structures
            )
        if fit.count != (self.n_modes or fit.count):
            raise ValueError(
                f"n_modes={self.n_modes} is more than the data determines; it gave {fit.count}. "
                "Lower n_modes, or leave it None."
            )
        order = np.argsort(-fit.memberships.sum(axis=1), kind="stable")
        coef, intercept = coordinates.user_laws(fit.parameters.coef[order])
        noise = np.sqrt(fit.parameters.variance[order]) * coordinates.output_units
        self.transition_ = fit.mixing[np.ix_(order, order)]
        self.model_ = SwitchedModel(lags, coef, intercept, noise, robust, self.transition_)

        shape = (fit.count, *np.shape(experiments(y)[0])[1:])
        self.coef_ = coef.reshape(*shape, lags.n_regressors)
        self.intercept_, self.noise_ = intercept.reshape(shape), noise.reshape(shape)
        self.n_modes_, self.labels_ = fit.count, _likeliest(self._probabilities(records, True))
        self.na_, self.max_lag_ = lags.na, lags.longest
        self.nb_, self.nk_ = brief(lags.nb), brief(lags.nk)
        self.input_names_, self.output_names_ = list(lags.inputs), list(lags.outputs)
        self.regressor_names_, self.dt_, self.notes_ = lags.names, records.dt, list(records.notes)
        return self

    def predict(self, u: Any, y: Any) -> Array:
        """Predict each y[t] from the past, weighing the modes by their probability before y[t].

        The result has the shape of ``y``. It is NaN where a regressor is not known.
        """
        records, times, predicted, _ = self._filtered(self._read(u, y))
        outputs = np.einsum("kn,kno->no", predicted, self.model_.outputs(records.table, times))
        return records.as_given(outputs, times).reshape(-1, *self.intercept_.shape[1:])

    def predict_proba(self, u: Any, y: Any, smooth: bool = False) -> Array:
        """Return a row with each mode's probability for each sample; NaN before ``max_lag_``.

        It rests on the samples up to that one, as it would online, or with ``smooth`` on all.
        """
        return self._probabilities(self._read(u, y), smooth)

    def predict_mode(self, u: Any, y: Any, smooth: bool = False) -> Indices:
        """Return the likeliest mode by `predict_proba`; -1 before ``max_lag_``."""
        return _likeliest(self.predict_proba(u, y, smooth))

    def mode_filter(self) -> ModeFilter:
        """Return a filter whose ``update(u, y)`` gives `predict_proba` one sample at a time."""
        check_is_fitted(self)
        return ModeFilter(self.model_)

    def score(self, u: Any, y: Any) -> float:
        """Return the R² of `predict`."""
        records, predicted = self._read(u, y), self.predict(u, y)
        times = records.usable(self.model_.lags)
        measured = records.table[times, : len(self.output_names_)]
        return float(r2_score(measured, predicted[records.rows[times]]))

    def _read(self, u: Any, y: Any) -> Records:
        check_is_fitted(self)
        return Records.read(u, y, like=self.model_.lags)

    def _filtered(self, records: Records) -> _Filtered:
        times = np.flatnonzero(records.ages >= self.model_.lags.longest)
        densities = self.model_.log_densities(records.table, times)
        found = filter_modes(densities, self.transition_, self._breaks(records, times))
        return _Filtered(records, times, *found[:2])

    def _breaks(self, records: Records, times: Indices) -> Array:
        return np.asarray(records.ages[times] == self.model_.lags.longest)

    def _probabilities(self, records: Records, smooth: bool) -> Array:
        _, times, predicted, shares = self._filtered(records)
        if smooth:
            shares = smooth_modes(predicted, shares, self.transition_, self._breaks(records, times))
        return records.as_given(shares.T, times)


def _likeliest(probabilities: Array) -> Indices:
    return np.where(np.isnan(probabilities[:, 0]), -1, probabilities.argmax(axis=1))

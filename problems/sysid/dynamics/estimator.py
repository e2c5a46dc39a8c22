"""Piecewise-affine ARX models, from recorded inputs and outputs."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state, check_scalar

from proxfuse import Array, Indices, finite_array, non_negative

from ...models.hinges import Hinges
from ...models.partition import Region
from ...parallel import one_blas_thread
from ..lags import Variable, brief
from ..orders import common_samples, possible_lags
from ..records import SAME_PERIOD, Records
from ..signals import columns, experiments
from .control.exports import Exports
from .fitting import Selection, fitted
from .folds import Folds, Kind, split
from .identified import Identified
from .runs import ages_of
from .search import Search
from .summary import Summary, hinge_equations, mode_summaries
from .uncertainty import ErrorQuantiles, adapted_widths, standard_errors
from .verdict import FitWarning, Verdict, scores

# Listing all the cells takes time as 2ⁿ for n hinges.
_MAX_MODES, _MAX_HINGES, _MAX_FOLDS = 50, 16, 50


class PWARX(Exports, BaseEstimator):
    """A dynamic model that is ARX in each of several regions: y[t] = coef_[k]·φ[t] + intercept_[k].

    The regressor φ[t] holds y[t−1], …, y[t−na] and u[t−nk], …, u[t−nk−nb+1], and the mode k is the
    polyhedron that holds φ[t]. Linear, continuous and discontinuous models compete by how well they
    simulate stretches of the record that they were not fitted to, and the winner is refitted to
    all of it. A continuous model is an affine law plus hinges; a discontinuous one comes from
    `PWARegressor`. Laws and hinges are refined on simulation error.

    A record may be a raw log. Times come from the index of a pandas object, and gaps, missing
    values, spikes and sentinel values are left out with a `RecordWarning`.

    Parameters
    ----------
    na : int, optional
        The number of past values of each output. By default it comes from the data.
    nb : int or sequence of int, optional
        The number of values of each input. By default it comes from the data.
    nk : int or sequence of int, optional
        The delay of each input. Zero lets u[t] act on y[t]. By default it comes from the data, and
        lies between one sample and a fifth of the record.
    n_modes : int, optional
        The number of regions; 1 gives a linear model. By default it comes from the data.
    kind : {"auto", "linear", "continuous", "discontinuous"}, default "auto"
    switch_on : str, dict, or sequence of them, optional
        The variables that decide the mode: regressors such as ``"y[t-1]"``, successive differences
        such as ``"y[t-1] - y[t-2]"``, or weighted sums such as ``{"y[t-1]": 4, "u[t-1]": -1}``.
        By default any combination of the regressors may.
    max_hinges : int, optional
        The most hinges of a continuous model; by default 10. ``sizes_`` shows the fit with fewer.
    despike : bool, default True
        Leave out spikes and sentinel values such as -999.
    detrend : bool, default False
        Remove slow drift that the inputs do not explain. The model has the record's last level.
    lam : float, optional
    solver : engine, optional
        The λ and the engine of the sum-of-norms step, which starts the discontinuous models.
    n_folds : int, default 5
        The number of parts of the record that are held out in turn.
    random_state : int, RandomState or None, default 0
        Decides where the record is cut.
    n_jobs : int, optional
        Candidates fitted at once, through joblib.

    Attributes
    ----------
    kind_ : {"linear", "continuous", "discontinuous"}
    na_, nb_, nk_ : int
        ``nb_`` and ``nk_`` are tuples if the inputs differ.
    max_lag_ : int
        The longest lag, and so the number of outputs that a simulation starts from.
    dt_ : float or None
        The sample time, if the record has times; in seconds if it has dates.
    n_modes_ : int
        The modes that the record visits, numbered from the most visited. Hinges may make other
        cells, which `predict_mode` and `to_state_space` number from ``n_modes_`` on.
    mode_counts_ : ndarray of shape (n_modes,)
        The training samples in each mode.
    coef_ : ndarray of shape (n_modes, n_regressors), or (n_modes, n_outputs, n_regressors)
    intercept_ : ndarray of shape (n_modes,), or (n_modes, n_outputs)
    standard_errors_ : ndarray of shape (n_modes, n_outputs, n_regressors + 1)
        Of the coefficients, and then the intercept.
    regions_ : list of Region
        Each has ``H`` and ``h``, for Hφ ≤ h in the user's units.
    hinges_ : Hinges or None
        The ``law``, ``gates`` and ``gains`` of a continuous model, in the user's units.
    input_names_, output_names_, regressor_names_ : list of str
    notes_ : tuple of str
        What was done to the record.
    verdict_ : Verdict
        The held-out fit beside that of ARX, tests of the residuals, and any `FitWarning`.
    validation_fit_, arx_fit_ : float
        100·(1 − RMSE / std(y)) on the held-out parts, of the chosen structure and of plain ARX.
    horizon_ : int or None
        The length of the runs that the models were judged by. None stands for free runs.
    candidates_ : tuple of CandidateScore
        The structures that were compared, the best first.
    sizes_ : tuple of (int, float)
        The held-out fit with each number of hinges.
    lam_ : float or None
        The given ``lam``, if the chosen model started from it.
    model_, error_quantiles_, output_shape_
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
        nk: int | Sequence[int] | None = None,
        n_modes: int | None = None,
        *,
        kind: Literal["auto"] | Kind = "auto",
        switch_on: Variable | Sequence[Variable] | None = None,
        max_hinges: int | None = None,
        despike: bool = True,
        detrend: bool = False,
        lam: float | None = None,
        solver: Any = None,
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
        self.max_hinges = max_hinges
        self.despike = despike
        self.detrend = detrend
        self.lam = lam
        self.solver = solver
        self.n_folds = n_folds
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, u: ArrayLike | None, y: ArrayLike) -> Self:
        """Identify a model from one experiment, or from lists with an array for each experiment.

        ``u`` is None for a series without inputs.
        """
        kinds = self._kinds()
        check_scalar(self.n_folds, "n_folds", Integral, min_val=2, max_val=_MAX_FOLDS)
        if self.max_hinges is not None:
            check_scalar(self.max_hinges, "max_hinges", Integral, min_val=1, max_val=_MAX_HINGES)
        lam = None if self.lam is None else float(non_negative(self.lam, "lam"))
        switch_on = (
            [self.switch_on] if isinstance(self.switch_on, str | Mapping) else self.switch_on
        )
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with one_blas_thread:
            records = Records.read(u, y).cleaned(self.despike, self.detrend)
            n_modes = 1 if kinds == ["linear"] else self.n_modes
            grid = possible_lags(records, self.na, self.nb, self.nk, n_modes, switch_on)
            scaled, scaling = records.scaled()
            held = split(common_samples(records, grid), self.n_folds, np.random.default_rng(seed))
            folds = Folds(scaled.table, *held, scaling.scale, switch_on, seed)
            convex = {"lam": lam} | ({} if self.solver is None else {"solver": self.solver})
            search = Search(folds, kinds, self.n_modes, self.max_hinges, convex, self.n_jobs)
            fit = fitted(search, grid, scaled)
            ranges = np.nanquantile(records.table, [0, 1], axis=0).astype(float)
            self._keep(fit, Identified(fit.structure.lags, scaling, fit.model, held[1][:0], ranges))
            self.verdict_: Verdict | None = Verdict.of(fit, scaled, grid)
        self.output_shape_ = np.shape(experiments(y)[0])[1:]
        self.dt_, self.notes_ = records.dt, records.notes
        self.lam_ = lam if self.kind_ == "discontinuous" else None
        for message in self.verdict_.warnings:
            warnings.warn(message, FitWarning, stacklevel=2)
        return self

    @property
    def coef_(self) -> Array:
        """The coefficients of each visited mode."""
        return self.model_.laws[..., :-1].reshape(self.n_modes_, *self.output_shape_, -1)

    @property
    def intercept_(self) -> Array:
        """The intercept of each visited mode."""
        return self._shaped(self.model_.laws[..., -1])

    @property
    def regions_(self) -> list[Region]:
        """The region of each visited mode."""
        return self.model_.regions

    @property
    def hinges_(self) -> Hinges | None:
        """A continuous model in the user's units, with ±1 as the largest weight of each gate."""
        model = self.model_.unscaled
        peaks = np.abs(model.gates[:, :-1]).max(axis=1, keepdims=True)
        return (
            Hinges(model.laws[0], model.gates / peaks, model.gains * peaks) if len(peaks) else None
        )

    @property
    def sizes_(self) -> tuple[tuple[int, float], ...]:
        """The best held-out fit with each number of hinges."""
        fits = sorted((c.size, c.fit) for c in self.candidates_ if c.kind != "discontinuous")
        return tuple(dict(fits).items())

    def simulate(self, u: ArrayLike | int, y0: ArrayLike) -> Array:
        """Run the model freely. The result is as long as ``u``, and starts with ``y0``.

        ``y0`` holds at least ``max_lag_`` outputs. Without inputs, ``u`` is the number of samples.
        A run that diverges gives a `DivergenceWarning`, and one that leaves the range of the record
        an `ExtrapolationWarning`.
        """
        lags = self._model.lags
        start = finite_array(columns(y0, "y0", lags.outputs), "y0")
        if not lags.inputs and (u is None or isinstance(u, Integral)):
            u = np.empty((check_scalar(u, "u, the number of samples,", Integral), 0), start.dtype)
        count = len(finite_array(columns(u, "u", lags.inputs), "u"))
        if not lags.longest <= len(start) <= count:
            raise ValueError(
                f"y0 has {len(start)} samples. It needs at least {lags.longest}, the longest lag, "
                f"and no more than the {count} of u."
            )
        records = self._records(
            u,
            np.pad(start, [(0, count - len(start)), (0, 0)], "edge" if len(start) else "constant"),
        )
        if not np.array_equal(records.rows, records.ages) or len(records.rows) != count:
            raise ValueError(
                "The times of u are out of order or have gaps. Sort it and simulate each stretch, "
                "or call predict(u, y, horizon=None), which restarts after each gap."
            )
        return self._shaped(self.model_.run(records.table, np.arange(len(start), count), None))

    def predict(self, u: ArrayLike | None, y: ArrayLike, horizon: int | None = 1) -> Array:
        """Predict each y[t] from the inputs and from the outputs measured up to t − ``horizon``.

        None gives a free run, which restarts after each gap. The result has the rows of ``y``, and
        repeats ``y`` in the first ``max_lag_`` samples and as many after a gap.
        """
        records, samples = self._predictable(u, y, horizon)
        outputs = self.model_.run(records.table, samples, horizon)
        return self._shaped(records.as_given(outputs, np.arange(len(outputs))))

    def predict_interval(
        self, u: ArrayLike | None, y: ArrayLike, horizon: int | None = 1, level: float = 0.9
    ) -> tuple[Array, Array]:
        """Return bounds around `predict` that hold a share ``level`` of the measured outputs.

        The widths are quantiles of the errors on the held-out parts, at the same horizon. Except in
        a free run, they then widen or narrow with the misses that are known at each prediction.
        """
        check_scalar(level, "level", Real, min_val=0, max_val=1, include_boundaries="neither")
        records, samples = self._predictable(u, y, horizon)
        if self.error_quantiles_ is None:
            raise ValueError("This model was saved without its held-out errors. Fit it again.")
        outputs = self.model_.run(records.table, samples, horizon)
        steps = np.minimum(ages_of(np.diff(samples, prepend=-2) > 1) + 1, horizon or len(samples))
        widths = self.error_quantiles_.half_widths(steps, level)
        if horizon is not None:
            errors = (records.table[:, : outputs.shape[1]] - outputs)[samples].astype(float)
            widths = adapted_widths(widths, errors, horizon, level)
        centre = records.as_given(outputs, np.arange(len(outputs)))
        widths = records.as_given(widths, samples, 0)
        return self._shaped(centre - widths), self._shaped(centre + widths)

    def predict_mode(self, u: ArrayLike | None, y: ArrayLike) -> Indices:
        """Return the mode of each sample of a record or a simulation; -1 where φ is not known."""
        records, lags = self._records(u, y), self.model_.lags
        samples = records.usable(lags)
        return records.as_given(
            self.model_.modes(lags.regressors(records.table, samples)), samples, -1
        )

    def regressors(self, u: ArrayLike | None, y: ArrayLike) -> Array:
        """Return φ[t] for each t that has a mode, in the order of ``regressor_names_``."""
        records = self._records(u, y)
        return self.model_.lags.regressors(records.table, records.usable(self.model_.lags))

    def score(self, u: ArrayLike | None, y: ArrayLike) -> float:
        """Return the R² of a free run from the first ``max_lag_`` outputs."""
        records, samples = self._predictable(u, y, None)
        # The score itself shows how well the model extrapolates, so that needs no warning.
        simulated = replace(self.model_, ranges=None).run(records.table, samples, None)[samples]
        measured = records.table[samples, : simulated.shape[1]]
        known = ~np.isnan(measured).any(axis=1)
        if not np.isfinite(simulated).all():
            return -np.inf
        return float(r2_score(measured[known], simulated[known]))

    def summary(self) -> Summary:
        """Give the verdict, the hinges, and each mode's equation, region, errors and poles."""
        lags, hinges = self._model.lags, self.hinges_
        parts = [f"{self.kind_.capitalize()} model", f"na={self.na_}"]
        parts += [f"nb={self.nb_}", f"nk={self.nk_}"] * bool(lags.inputs)
        parts += [f"sample time {self.dt_:g}"] if self.dt_ else []
        parts += [f"hinges: {len(hinges.gates)}"] if hinges else []
        sizes = ", ".join(f"{size}: {fit:.1f}%" for size, fit in self.sizes_)
        paragraphs = [
            str(self.verdict_ or f"Held-out fit in free runs: {self.validation_fit_:.1f}%."),
            "\n".join(self.notes_),
            f"Held-out fit by number of hinges: {sizes}." if hinges else "",
            hinge_equations(hinges, lags.outputs, lags.names) if hinges else "",
        ]
        modes = mode_summaries(self.model_, self.mode_counts_, self.standard_errors_)
        headline = ", ".join([*parts, f"modes visited: {np.count_nonzero(self.mode_counts_)}"])
        return Summary(headline, tuple(paragraphs), tuple(modes))

    def _keep(self, fit: Selection, model: Identified) -> None:
        """List the modes of the final model, the most visited first, and set the attributes."""
        found = fit.model.cell_of(fit.objective.targets[0].runs.regressors[:, :-1])
        cells = fit.model.cells() if self.n_modes else np.unique(found)
        if len(cells) < (self.n_modes or 0):
            raise ValueError(
                f"n_modes={self.n_modes} is more than the data determines; it gave {len(cells)}. "
                "Lower n_modes, or leave it None."
            )
        counts = np.array([np.count_nonzero(found == cell) for cell in cells])
        order, lags = np.argsort(-counts, kind="stable"), model.lags
        self.model_ = model = replace(model, cells=cells[order])
        self.n_modes_, self.mode_counts_ = len(cells), counts[order]
        self.standard_errors_ = standard_errors(
            fit.model, fit.objective, lambda moved: replace(model, dynamics=moved).laws
        )
        self.error_quantiles_: ErrorQuantiles | None = ErrorQuantiles.of(
            fit.search.folds, fit.winner
        )
        self.kind_ = fit.structure.kind if fit.model.size else "linear"
        self.na_, self.nb_, self.nk_ = lags.na, brief(lags.nb), brief(lags.nk)
        self.max_lag_, self.regressor_names_ = lags.longest, lags.names
        self.input_names_, self.output_names_ = list(lags.inputs), list(lags.outputs)
        self.candidates_, self.horizon_ = scores(fit), fit.search.folds.horizon
        self.validation_fit_, self.arx_fit_ = fit.winner.fit, fit.candidates[0].fit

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

    def _records(self, u: Any, y: Any) -> Records:
        records = Records.read(u, y, self._model.lags)
        if records.n_rows < self.max_lag_:
            raise ValueError(
                f"y has {records.n_rows} samples, but the longest lag is {self.max_lag_}."
            )
        if self.dt_ and records.dt and not np.isclose(records.dt, self.dt_, SAME_PERIOD, 0):
            raise ValueError(
                f"The record has the sample time {records.dt:g}, but the model has {self.dt_:g}. "
                "Resample it, or pass its values without their times."
            )
        return records

    def _predictable(self, u: Any, y: Any, horizon: int | None) -> tuple[Records, Indices]:
        if horizon is not None:
            check_scalar(horizon, "horizon", Integral, min_val=1)
        records = self._records(u, y)
        return records, self.model_.predictable(records)

    def _shaped(self, outputs: Array) -> Array:
        return outputs.reshape(len(outputs), *self.output_shape_)

"""The account of a piecewise-affine model on a record of inputs and outputs."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from proxfuse import Indices

from ... import plots
from ...sysid.records import Records, RecordWarning
from ..files.source import Source
from ..outcome import Outcome, Picture, as_fitted, counted, plotted, stacked

TRAINING = "training data"
_DIVERGED = 1e150  # Beyond this, squares overflow.


@dataclass(frozen=True)
class Record:
    """Inputs and outputs, which are NaN where they were not measured. The index may hold times."""

    u: pd.DataFrame
    y: pd.DataFrame

    def __post_init__(self) -> None:
        if len(self.u) != len(self.y):
            raise ValueError(f"The input has {len(self.u)} samples, and the output {len(self.y)}.")
        if both := [name for name in self.u if name in self.y]:
            raise ValueError(f"{both[0]} is named as an input and as an output.")

    @classmethod
    def read(cls, source: Source, inputs: Any, outputs: list[str], gaps: bool = False) -> "Record":
        """Take columns from a file. There may be no inputs."""
        y = source.numbers(outputs, gaps)
        return cls(source.numbers(inputs, gaps) if inputs else y[[]], y)

    def named(self, inputs: Iterable[str], outputs: Iterable[str]) -> "Record":
        """Give the columns the names that a model knows them by."""
        return Record(renamed(self.u, inputs, "input"), renamed(self.y, outputs, "output"))

    def timed(self, source: Source, key: str | None) -> "Record":
        """Index the rows by the file's times, if it has any."""
        times = source.times(key, [*self.u, *self.y], len(self.y))
        return self if times is None else Record(self.u.set_axis(times), self.y.set_axis(times))

    def take(self, rows: Any) -> "Record":
        """Keep the rows at these positions."""
        return Record(self.u.iloc[rows], self.y.iloc[rows])


def renamed(frame: pd.DataFrame, names: Iterable[str], noun: str) -> pd.DataFrame:
    """Return the columns under other names, of which there must be as many."""
    names = list(names)
    if len(names) != frame.shape[1]:
        raise ValueError(f"The model takes {counted(len(names), noun)}, not {frame.shape[1]}.")
    return frame.set_axis(names, axis=1)


def describe_map(model: Any, record: Record, data: str) -> Outcome:
    """Apply a ``PWARegressor`` to a record, and compare it with what was measured."""
    u, y, X = record.u, record.y, as_fitted(model, record.u)
    predicted = pd.DataFrame(np.reshape(model.predict(X), y.shape), columns=y.columns)
    outcome = _describe(model, record, predicted, model.predict_mode(X), "predictions", data)
    outcome.headline = f"A static map, with {outcome.headline}"
    first = y.iloc[:, 0].fillna(predicted.iloc[:, 0])
    outcome.pictures += _region_pictures(model, u.to_numpy(), first)
    add_scores(outcome, y, predicted, "Model", data)
    return outcome


def describe_run(
    model: Any, record: Record, data: str, horizon: int | None, detrend: bool = False
) -> Outcome:
    """Run a ``PWARX`` or a ``SwitchedARX`` on a log, which is first repaired as in a fit."""
    record, repairs = _repaired(record, model.despike, detrend)
    u, y = record.u, record.y.set_axis(model.output_names_, axis=1)
    if len(u) <= model.max_lag_:
        raise ValueError(f"A record must be longer than the longest lag, {model.max_lag_}.")
    is_switched = hasattr(model, "transition_")
    outputs = model.predict(u, y) if is_switched else model.predict(u, y, horizon)
    predicted = pd.DataFrame(np.reshape(outputs, y.shape), y.index, y.columns)
    sane = predicted.abs() < _DIVERGED
    past = predicted.where(sane, 0)
    modes = model.predict_mode(u, y if is_switched else y.fillna(past) if horizon else past)
    scored, predicted = modes >= 0, predicted.set_axis(record.y.columns, axis=1)
    shown = y
    if y[scored].isna().all(axis=None):  # Only the first outputs were given.
        record, repairs, shown = Record(u, record.y * np.nan), (), past
    modes = np.where(sane.all(axis=1), modes, -1)
    outcome = _describe(model, record, predicted, modes, "simulation", data)

    kind, how = ("switched", 1) if is_switched else (model.kind_, horizon)
    orders = {"na": model.na_} | ({"nb": model.nb_, "nk": model.nk_} if u.shape[1] else {})
    outcome.facts |= {"kind": kind, **orders, "sample_time": model.dt_, "horizon": how}
    named = ", ".join(f"{name} = {order}" for name, order in orders.items())
    outcome.headline = f"A {kind} model ({named}), with {outcome.headline}"
    outcome.notes += [f"In the {data}: {note}" for note in repairs if data != TRAINING]
    run = f"{how}-step" if how else "Free-run"
    add_scores(outcome, record.y[scored], predicted[scored], run, data)
    if not is_switched:
        first = shown.iloc[model.predict_mode(u, shown) >= 0, 0]
        outcome.pictures += _region_pictures(model, model.regressors(u, shown), first)
    return outcome


def law_table(
    model: Any, noun: str, regressors: Iterable[str], outputs: list[str], extra: dict[str, Any]
) -> pd.DataFrame:
    """Return a row of coefficients for each mode or segment, and for each output."""
    regressors, n_laws = list(regressors), len(model.intercept_)
    about = pd.DataFrame({noun: range(n_laws), **extra})
    about = about.loc[about.index.repeat(len(outputs))].reset_index(drop=True)
    if len(outputs) > 1:
        about["output"] = outputs * n_laws
    coef = np.reshape(model.coef_, (len(about), len(regressors)))
    constant = pd.Series(np.ravel(model.intercept_), name="intercept" if regressors else "level")
    return pd.concat([about, pd.DataFrame(coef, columns=regressors), constant], axis=1)


def run_table(y: pd.DataFrame, predicted: pd.DataFrame, **more: Any) -> pd.DataFrame:
    """Put the model's outputs, the measured ones, more columns and any times side by side."""
    measured = [y.add_suffix("_measured")] if y.notna().any(axis=None) else []
    times = {y.index.name: y.index} if y.index.name else {}
    parts = [predicted.add_suffix("_predicted"), *measured, pd.DataFrame(more | times)]
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


def add_scores(
    outcome: Outcome, y: pd.DataFrame, predicted: pd.DataFrame, how: str, data: str
) -> None:
    """Add the RMSE and the fit, 100·(1 − RMSE / std), of each output where it was measured."""
    measured = y.to_numpy(float)
    known = np.isfinite(measured)
    if not known.any(axis=0).all():
        return
    with np.errstate(all="ignore"):  # A diverged run and a constant output have no finite score.
        rmse = np.sqrt(np.mean((measured - predicted.to_numpy(float)) ** 2, axis=0, where=known))
        fit = 100 * (1 - rmse / measured.std(axis=0, where=known))
    outcome.facts |= {"rmse": rmse.squeeze(), "fit": fit.squeeze()}
    for name, error, share in zip(y.columns, rmse, fit, strict=True):
        label = f"({data})" if y.shape[1] == 1 else f"of {name} ({data})"
        outcome.figures[f"{how} RMSE {label}"] = f"{error:.4g}" if error < np.inf else "diverged"
        if np.isfinite(share):
            outcome.figures[f"{how} fit {label}"] = f"{share:.4g}%"


def _repaired(record: Record, despike: bool, detrend: bool) -> tuple[Record, tuple[str, ...]]:
    """Return a log in the order of time and without its spikes, and what was done to it."""
    with warnings.catch_warnings(action="ignore", category=RecordWarning):
        log = Records.read(record.u, record.y).cleaned(despike, detrend)
    u, y, kept = record.u, record.y, log.rows >= 0
    table = pd.DataFrame(log.table[kept], y.index[log.rows[kept]], [*y, *u])
    return Record(table[u.columns], table[y.columns]), log.notes


def _describe(
    model: Any, record: Record, predicted: pd.DataFrame, modes: Indices, file: str, data: str
) -> Outcome:
    inputs, outputs = list(record.u), model.output_names_ or list(record.y)
    counts = getattr(model, "mode_counts_", None)
    if counts is None and hasattr(model, "labels_"):
        counts = np.bincount(model.labels_ + 1, minlength=model.n_modes_ + 1)[1:]
    names = getattr(model, "regressor_names_", inputs)
    laws = law_table(model, "mode", names, outputs, {"training samples": counts})
    facts = {"inputs": inputs, "outputs": outputs, "n_modes": model.n_modes_}
    y = record.y.reset_index(drop=True)

    def panels(plot: Callable[..., object]) -> list[Callable[..., object]]:
        return [partial(plot, y[name], predicted[name].to_numpy(), modes) for name in y]

    caption = f"The model's output on the {data}, coloured by mode."
    pictures = [stacked(f"{file}.png", caption, panels(plots.plot_simulation))]
    if y.notna().any(axis=None):
        caption = "Measured output minus the model's."
        pictures.append(stacked("residuals.png", caption, panels(plots.plot_residuals)))
    return Outcome(
        "Prediction",
        counted(model.n_modes_, "mode"),
        facts | {"n_samples": len(y), "scored_on": data},
        tables={"Modes": laws},
        pictures=pictures,
        files={f"{file}.csv": run_table(record.y, predicted, mode=modes), "modes.csv": laws},
    )


def _region_pictures(model: Any, X: Any, y: Any) -> list[Picture]:
    if not X.size:
        return []
    if hasattr(model, "simulate") and model.hinges_ and len(model.hinges_.gates) > 2:
        return [plotted("hinges.png", "What each hinge adds.", plots.plot_hinges, model, X)]
    return [
        plotted("partition.png", "The regions of the modes.", plots.plot_partition, model, X, y)
    ]

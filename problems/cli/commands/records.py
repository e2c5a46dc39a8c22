"""The account of a piecewise-affine model on a record of inputs and outputs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from proxfuse import Array, Indices

from ... import plots
from ..outcome import Outcome, Picture, as_fitted, counted, stacked

_DIVERGED = 1e150  # Beyond this, squares overflow.


@dataclass(frozen=True)
class Record:
    """Inputs, and outputs that are NaN where they were not measured."""

    u: pd.DataFrame
    y: pd.DataFrame

    def __post_init__(self) -> None:
        if len(self.u) != len(self.y):
            raise ValueError(
                f"There are {len(self.u)} samples of input and {len(self.y)} of output."
            )

    def named(self, inputs: Iterable[str], outputs: Iterable[str]) -> "Record":
        """Give the columns the names that a model knows them by."""
        return Record(renamed(self.u, inputs, "input"), renamed(self.y, outputs, "output"))


def renamed(frame: pd.DataFrame, names: Iterable[str], noun: str) -> pd.DataFrame:
    """Return the columns under other names, of which there must be as many."""
    names = list(names)
    if len(names) != frame.shape[1]:
        raise ValueError(f"The model takes {counted(len(names), noun)}, not {frame.shape[1]}.")
    return frame.set_axis(names, axis=1).reset_index(drop=True)


@dataclass(frozen=True)
class _Run:
    """A model's outputs on a record, with what its account needs to know of them."""

    file: str
    how: str
    start: int  # Earlier outputs were given, not predicted.
    outputs: Array
    modes: Indices
    regressors: Array


def describe_run(model: Any, record: Record, data: str, horizon: int | None = None) -> Outcome:
    """Run a ``PWARX`` or a ``PWARegressor`` on a record, and compare it with what was measured."""
    u, y = record.u, record.y
    outputs = model.output_names_ or list(y.columns)
    facts = {"inputs": list(u.columns), "outputs": outputs, "n_modes": model.n_modes_}
    if hasattr(model, "simulate"):
        run = _simulation(model, u, y.to_numpy(), horizon)
        names, counts = model.regressor_names_, model.mode_counts_
        kind = f"A {model.kind_} model of orders na = {model.na_} and nb = {model.nb_}"
        facts |= {"kind": model.kind_, "na": model.na_, "nb": model.nb_, "nk": model.nk}
    else:
        X = as_fitted(model, u)
        run = _Run("predictions", "Model", 0, model.predict(X), model.predict_mode(X), u.to_numpy())
        names, counts = list(u.columns), np.bincount(model.labels_, minlength=model.n_modes_)
        kind = "A static map"
    predicted = pd.DataFrame(np.reshape(run.outputs, y.shape), columns=y.columns)
    laws = law_table(model, "mode", names, outputs, {"training samples": counts})
    outcome = Outcome(
        "Prediction",
        f"{kind}, with {counted(model.n_modes_, 'mode')}",
        facts | {"n_samples": len(u), "scored_on": data},
        tables={"Modes": laws},
        pictures=list(_pictures(model, run, y, predicted, data)),
        files={f"{run.file}.csv": run_table(y, predicted, "mode", run.modes), "modes.csv": laws},
    )
    add_scores(outcome, y[run.start :], predicted[run.start :], run.how, data)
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


def run_table(y: pd.DataFrame, predicted: pd.DataFrame, noun: str, labels: Indices) -> pd.DataFrame:
    """Put the model's outputs, the measured ones and the label of each sample side by side."""
    measured = [y.add_suffix("_measured")] if y.notna().all(axis=None) else []
    parts = [predicted.add_suffix("_predicted"), *measured, pd.DataFrame({noun: labels})]
    return pd.concat(parts, axis=1)


def add_scores(
    outcome: Outcome, y: pd.DataFrame, predicted: pd.DataFrame, how: str, data: str
) -> None:
    """Add the RMSE and the fit, 100·(1 − RMSE / std), of each output that was measured."""
    if y.isna().any(axis=None):
        return
    with np.errstate(all="ignore"):  # A diverged run and a constant output have no finite score.
        rmse = np.sqrt(np.mean((y.to_numpy(float) - predicted.to_numpy(float)) ** 2, axis=0))
        fit = 100 * (1 - rmse / y.to_numpy(float).std(axis=0))
    outcome.facts |= {"rmse": rmse.squeeze(), "fit": fit.squeeze()}
    for name, error, share in zip(y.columns, rmse, fit, strict=True):
        label = f"({data})" if y.shape[1] == 1 else f"of {name} ({data})"
        outcome.figures[f"{how} RMSE {label}"] = f"{error:.4g}" if error < np.inf else "diverged"
        if np.isfinite(share):
            outcome.figures[f"{how} fit {label}"] = f"{share:.4g}%"


def _simulation(model: Any, u: pd.DataFrame, y: Array, horizon: int | None) -> _Run:
    start = model.max_lag_
    if len(u) <= start:
        raise ValueError(f"A record must be longer than the model's longest lag, {start}.")
    outputs = model.predict(u, y, horizon) if horizon else model.simulate(u, y[:start])
    past = y if horizon else outputs
    sane = (np.abs(past) < _DIVERGED).reshape(len(u), -1).all(axis=1)
    stop = len(u) if sane.all() else max(int(sane.argmin()), start)
    modes = np.full(len(u), -1)
    modes[:stop] = model.predict_mode(u[:stop], past[:stop])
    shown = (u, y) if np.isfinite(y).all() else (u[:stop], past[:stop])
    how = f"{horizon}-step" if horizon else "Free-run"
    return _Run("simulation", how, start, outputs, modes, model.regressors(*shown))


def _pictures(
    model: Any, run: _Run, y: pd.DataFrame, predicted: pd.DataFrame, data: str
) -> Iterator[Picture]:
    def panels(plot: Callable[..., object]) -> list[Callable[..., object]]:
        return [partial(plot, y[output], predicted[output], run.modes) for output in y]

    caption = f"The model's output on the {data}, coloured by mode."
    yield stacked(f"{run.file}.png", caption, panels(plots.plot_simulation))
    if is_measured := y.notna().all(axis=None):
        caption = "Measured output minus the model's."
        yield stacked("residuals.png", caption, panels(plots.plot_residuals))
    if run.regressors.size:
        first = (y if is_measured else predicted).iloc[run.start :, 0][: len(run.regressors)]
        draw = partial(plots.plot_partition, model, run.regressors, first)
        yield Picture("partition.png", "The partition into modes.", lambda f: draw(ax=f.gca()))

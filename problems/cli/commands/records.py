"""The account of a piecewise-affine model on a record of inputs and outputs."""

from collections.abc import Callable, Iterable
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


def describe_run(model: Any, record: Record, data: str, horizon: int | None = None) -> Outcome:
    """Run a ``PWARX`` or a ``PWARegressor`` on a record, and compare it with what was measured."""
    u, y = record.u, record.y
    outputs = model.output_names_ or list(y.columns)
    facts = {"inputs": list(u.columns), "outputs": outputs, "n_modes": model.n_modes_}
    if hasattr(model, "simulate"):
        start, names, counts = model.max_lag_, model.regressor_names_, model.mode_counts_
        if len(u) <= start:
            raise ValueError(f"The {data} must be longer than the model's longest lag, {start}.")
        measured = y.to_numpy()
        run = (
            model.predict(u, measured, horizon) if horizon else model.simulate(u, measured[:start])
        )
        modes, regressors = _modes_of_run(model, u, measured if horizon else run)
        if np.isfinite(measured).all():
            regressors = model.regressors(u, measured)
        how = f"{horizon}-step" if horizon else "Free-run"
        file, kind = (
            "simulation",
            f"A {model.kind_} model of orders na = {model.na_} and nb = {model.nb_}",
        )
        facts |= {"kind": model.kind_, "na": model.na_, "nb": model.nb_, "nk": model.nk}
    else:
        X = as_fitted(model, u)
        start, names = 0, list(u.columns)
        counts = np.bincount(model.labels_, minlength=model.n_modes_)
        run, modes, regressors = model.predict(X), model.predict_mode(X), u.to_numpy()
        how, file, kind = "Prediction", "predictions", "A static map"
    predicted = pd.DataFrame(np.reshape(run, y.shape), columns=y.columns)
    laws = law_table(model, "mode", names, outputs, {"training samples": counts})
    outcome = Outcome(
        "Prediction",
        f"{kind}, with {counted(model.n_modes_, 'mode')}",
        facts | {"n_samples": len(u), "scored_on": data},
        tables={"Modes": laws},
        files={f"{file}.csv": run_table(y, predicted, "mode", modes), "modes.csv": laws},
    )
    add_scores(outcome, y[start:], predicted[start:], how, data)
    caption = f"The model's output on the {data}, coloured by mode."
    outcome.pictures.append(_over_time(file, caption, plots.plot_simulation, y, predicted, modes))
    if "rmse" in outcome.facts:
        caption = "Measured output minus the model's."
        outcome.pictures.append(
            _over_time("residuals", caption, plots.plot_residuals, y, predicted, modes)
        )
    if len(regressors) and len(names):
        first = (y if y.notna().all(axis=None) else predicted).iloc[start:, 0]
        draw = partial(plots.plot_partition, model, regressors, first[: len(regressors)])
        caption = "The partition into modes."
        outcome.pictures.append(Picture("partition.png", caption, lambda f: draw(ax=f.gca())))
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


def _modes_of_run(model: Any, u: pd.DataFrame, run: Array) -> tuple[Indices, Array]:
    """Return the modes and the regressors of a run, up to where it diverged."""
    finite = (np.abs(run) < _DIVERGED).reshape(len(u), -1).all(axis=1)
    stop = len(u) if finite.all() else max(int(finite.argmin()), model.max_lag_)
    modes = np.full(len(u), -1)
    if stop <= model.max_lag_:
        return modes, np.empty((0, 0))
    modes[:stop] = model.predict_mode(u[:stop], run[:stop])
    return modes, model.regressors(u[:stop], run[:stop])


def _over_time(
    name: str,
    caption: str,
    plot: Callable[..., object],
    y: pd.DataFrame,
    predicted: pd.DataFrame,
    modes: Indices,
) -> Picture:
    panels = [partial(plot, y[output], predicted[output], modes) for output in y]
    return stacked(f"{name}.png", caption, panels)

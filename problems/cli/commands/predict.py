"""``proxfuse predict``."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.utils import get_tags

from ... import plots
from ...parallel import snapshot
from ...persistence import load_model
from ..files.source import Source
from ..files.table import listed
from ..options import Predict
from ..outcome import Outcome, as_fitted, counted, stacked
from ..parts import in_parts, opened
from .labels import features, labelled
from .records import Record, add_scores, describe_map, describe_run, renamed, run_table
from .segment import lagged, split_lag

# Names that proxfuse made up, for a file without a header or a model fitted to plain arrays.
_MADE_UP = re.compile(r"column\d+")


def run(options: Predict) -> Outcome:
    """Apply a saved model of any kind to a file."""
    model = load_model(options.model)
    is_dynamic = hasattr(model, "regressor_names_")
    if not hasattr(model, "simulate") and (options.horizon or options.initial):
        raise ValueError(f"--horizon and --initial are for PWARX, not {type(model).__name__}.")
    if in_parts(options, possible=not is_dynamic and not hasattr(model, "breakpoints_")):
        with opened(options) as parts:
            columns = list(_features(model, parts.head, options).columns)
            parts.options = replace(options, input=None)
            outcome = parts.apply(partial(_apply, snapshot(model)), columns)
    else:
        source = Source(options.file, options)
        outcome = (_simulate if is_dynamic else _apply)(model, options, source)
        outcome.notes += source.notes
    outcome.facts["model"] = type(model).__name__
    return outcome


def _apply(model: Any, options: Predict, source: Source) -> Outcome:
    if hasattr(model, "breakpoints_"):
        return _continue_segments(model, source, options)
    X = _features(model, source, options)
    if is_regressor(model):
        y = _outputs(model, source, options, len(X))
        if hasattr(model, "predict_mode"):
            return describe_map(model, Record(X, y), "new data")
        return _predictions(y, model.predict(as_fitted(model, X)), "the fused laws")
    if hasattr(model, "components_"):
        return _reduce(model, source, X)
    return labelled(model, options, source, X)


def _reduce(model: Any, source: Source, X: pd.DataFrame) -> Outcome:
    coordinates = np.asarray(model.transform(as_fitted(model, X)))
    cleaned = pd.DataFrame(model.inverse_transform(coordinates), columns=X.columns)
    draw = partial(plots.plot_corruption, X - cleaned)
    return Outcome(
        "Prediction",
        f"{counted(len(X), 'sample')} on {counted(coordinates.shape[1], 'component')}",
        {"n_samples": len(X), "n_components": coordinates.shape[1]},
        pictures=[stacked("corrupted.png", "Each entry minus its cleaned value.", [draw])],
        files={
            "coordinates.csv": pd.DataFrame(coordinates).add_prefix("component"),
            "cleaned.csv": source.with_values(cleaned),
        },
    )


def _simulate(model: Any, options: Predict, source: Source) -> Outcome:
    inputs, outputs = list(model.input_names_), list(model.output_names_)
    keys = options.input or _present(source, inputs, "--input")
    if options.initial is None:
        measured = options.output or _present(source, outputs, "--output or --initial")
        record = Record.read(source, keys, measured, gaps=True)
    elif options.horizon or options.output:
        raise ValueError("--initial is for a file without outputs. Drop --horizon and --output.")
    else:
        u = source.numbers(keys) if keys else source.table.verbatim([])
        first = pd.DataFrame([options.initial] * max(model.max_lag_, 1))
        record = Record(u, first.reindex(u.index))
    record = record.timed(source, options.time).named(inputs, outputs)
    return describe_run(model, record, "new data", options.horizon)


def _continue_segments(model: Any, source: Source, options: Predict) -> Outcome:
    names = [str(name) for name in getattr(model, "feature_names_in_", [])]
    n_samples = len(source.table.cells)
    if names and all(split_lag(name)[0] != name and not source.has(name) for name in names):
        signals = _signals(model, source, options, [split_lag(name)[0] for name in names])
        X, n_samples = lagged(signals, names), len(signals)
    elif np.size(model.coef_):
        X = _features(model, source, options)
        n_samples = len(X)
    else:
        X = pd.DataFrame(index=range(n_samples))
    y = _outputs(model, source, options, n_samples)
    last, features = len(model.breakpoints_), as_fitted(model, X) if X.shape[1] else None
    values = model.predict(features, np.full(len(X), last), start=len(model.labels_))
    return _predictions(y, values, "the model of the last segment", segment=last)


def _predictions(y: pd.DataFrame, values: Any, what: str, **constants: int) -> Outcome:
    """Give the account of predictions for the last rows of ``y``."""
    start, predicted = len(y) - len(values), pd.DataFrame(np.nan, y.index, y.columns)
    predicted[start:] = np.reshape(values, (len(values), -1))
    panels = [partial(plots.plot_simulation, y[name], predicted[name]) for name in y]
    outcome = Outcome(
        "Prediction",
        f"{counted(len(y), 'sample')} under {what}",
        {"n_samples": len(y), **constants},
        pictures=[stacked("predictions.png", "The model on the new data.", panels)],
        files={"predictions.csv": run_table(y, predicted).assign(**constants)},
    )
    add_scores(outcome, y[start:], predicted[start:], "Prediction", "new data")
    return outcome


def _signals(model: Any, source: Source, options: Predict, names: list[str]) -> pd.DataFrame:
    """Return the outputs and the inputs whose lags are a model's regressors."""
    outputs = [name for name in dict.fromkeys(names) if name in (model.output_names_ or [])]
    inputs = [name for name in dict.fromkeys(names) if name not in outputs]
    wanted = [("output", outputs, options.output), ("input", inputs, options.input)]
    frames = [
        renamed(source.numbers(given or _present(source, known, f"--{noun}")), known, noun)
        for noun, known, given in wanted
        if known
    ]
    return pd.concat(frames, axis=1)


def _features(model: Any, source: Source, options: Predict) -> pd.DataFrame:
    """Return the model's features: by name where both sides have names, else in order."""
    gaps = get_tags(model).input_tags.allow_nan
    names = [str(name) for name in getattr(model, "feature_names_in_", [])]
    if names == [f"column{n}" for n in range(1, len(names) + 1)] and not source.table.header:
        names = []  # They say nothing of where the features are in this file.
    if options.input:
        X = source.numbers(options.input, gaps)
    elif options.columns or options.ignore:
        X = features(source, options, gaps)
    elif names and all(source.has(name, by_position=False) for name in names):
        X = source.numbers(names, gaps)
    elif source.table.header and not all(map(_MADE_UP.fullmatch, names)):
        X = source.numbers(_present(source, names, "--columns"), gaps)
    else:
        outputs = options.output or filter(source.has, getattr(model, "output_names_", None) or [])
        ignored = [*outputs, *filter(None, [options.truth])]
        X = source.features(ignored, gaps)
    if X.shape[1] != model.n_features_in_:
        raise ValueError(
            f"The model takes {counted(model.n_features_in_, 'feature')}, but {source.path} gives "
            f"{X.shape[1]}: {listed(list(X.columns))}. Choose them with --columns."
        )
    return X[names] if set(names) == set(X.columns) else X


def _outputs(model: Any, source: Source, options: Predict, n_samples: int) -> pd.DataFrame:
    """Return the measured outputs if the file has them, and else a table of NaN."""
    n_outputs, known = np.size(model.intercept_[0]), getattr(model, "output_names_", None)
    names = known or (["y"] if n_outputs == 1 else [f"y{n + 1}" for n in range(n_outputs)])
    if options.output:
        return renamed(source.numbers(options.output), names, "output")
    if known and all(source.has(name, by_position=False) for name in known):
        return source.numbers(known, gaps=True)
    return pd.DataFrame(np.nan, range(n_samples), names)


def _present(source: Source, names: list[str], option: str) -> list[str]:
    if absent := [name for name in names if not source.has(name, by_position=False)]:
        raise ValueError(
            f"{source.path} has no column {listed(absent)}, which the model was fitted on. "
            f"It has {listed(source.table.names)}. Give {option}."
        )
    return names

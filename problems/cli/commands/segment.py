"""``proxfuse segment``."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from ... import plots
from ...sysid.lags import Lags
from ..files.source import Source
from ..options import Segment
from ..outcome import Outcome, counted, stacked
from .records import TRAINING, Record, add_scores, law_table, run_table

_LAGGED = re.compile(r"(.+)\[t(?:-(\d+))?\]")
_WANDERS = "The signal wanders like a random walk, so these changes are prominent, but untested."


def run(options: Segment) -> Outcome:
    """Fit ``SegmentedRegression`` to signals, with their lags and inputs as regressors."""
    from ... import SegmentedRegression

    source = Source(options.file, options)
    if options.output:
        y = source.numbers(options.output)
    else:
        y = source.features([*(options.input or []), *(options.ignore or [])])
    record = Record(source.numbers(options.input) if options.input else y[[]], y)
    names = _regressor_names(options, record)
    X = lagged(pd.concat([record.u, y], axis=1), names)
    start = len(y) - len(X)

    model = SegmentedRegression(
        n_segments=options.segments,
        lam=options.lam,
        min_size=options.min_size,
        trend=options.trend,
        variance=options.variance,
    )
    model.fit(X if names else None, y[start:].squeeze(axis=1))
    breakpoints, spikes = model.breakpoints_ + start, model.outliers_ + start
    labels = np.searchsorted(breakpoints, np.arange(len(y)), side="right")
    fitted = pd.DataFrame(np.nan, y.index, y.columns)
    values = model.predict(X if names else None, segments=model.labels_)
    fitted[start:] = np.reshape(values, (len(X), -1))

    bounds = {"start": [0, *breakpoints], "stop": [*breakpoints, len(y)]}
    if len(y) == len(source.table.cells):
        times = source.table.verbatim(source.time_columns([])[:1]).take(bounds["start"])
        bounds |= {f"start {name}": column.tolist() for name, column in times.items()}
    segments = law_table(model, "segment", names, list(y.columns), bounds)
    if model.trend_.any():
        segments["trend"] = model.trend_.ravel()
    segments["noise"] = model.noise_.ravel()
    notes = [*source.notes, *[_WANDERS] * (not model.stationary_)]
    facts = {"n_samples": len(y), "inputs": list(record.u), "outputs": list(y)}
    facts |= {"n_segments": model.n_segments_, "breakpoints": breakpoints, "spikes": spikes}
    what = y.columns[0] if y.shape[1] == 1 else counted(y.shape[1], "signal")
    outcome = Outcome(
        "Segmentation",
        f"{counted(model.n_segments_, 'segment')} in {counted(len(y), 'sample')} of {what}",
        facts | {"stationary": model.stationary_},
        {"Changes": f"{len(breakpoints):,}", "Spikes ignored": f"{len(spikes):,}"},
        {"Segments": segments},
        files={
            "segments.csv": segments,
            "labels.csv": pd.DataFrame({"label": labels}),
            "fitted.csv": run_table(y, fitted, segment=labels),
        },
        notes=notes,
        model=model,
    )
    add_scores(outcome, y[start:], fitted[start:], "One-step" if start else "Model", TRAINING)
    # A dynamic model follows the signal so closely that it would only hide it.
    signals = [
        partial(plots.plot_segments, y[name], breakpoints, None if names else fitted[name])
        for name in y
    ]
    errors = (y - fitted).add_prefix("residual of ")
    residuals = [partial(plots.plot_segments, errors[name], breakpoints) for name in errors]
    outcome.pictures = [
        stacked("segments.png", "The signal, coloured by segment.", signals),
        stacked("residuals.png", "The signal minus the segments' models.", residuals),
    ]
    return outcome


def split_lag(name: str) -> tuple[str, int]:
    """Return the signal and the lag that a regressor's name, like ``y[t-2]``, stands for."""
    match = _LAGGED.fullmatch(name)
    return (match[1], int(match[2] or 0)) if match else (name, 0)


def lagged(signals: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return the named regressors, from the first sample at which all of them exist."""
    parts = {name: split_lag(name) for name in names}
    longest = max((lag for _, lag in parts.values()), default=0)
    _check_lag(longest, len(signals))
    columns = {name: signals[signal].shift(lag) for name, (signal, lag) in parts.items()}
    return pd.DataFrame(columns, signals.index)[longest:]


def _regressor_names(options: Segment, record: Record) -> list[str]:
    if not options.input and (options.nb or options.nk):
        raise ValueError("--nb and --nk are the lags of an input. Name it with --input.")
    delay = min(options.na, 1) if options.nk is None else options.nk
    count = options.nb or max(options.na, 1)
    inputs, outputs = tuple(record.u.columns), tuple(record.y.columns)
    lags = Lags(options.na, (count,) * len(inputs), (delay,) * len(inputs), outputs, inputs)
    _check_lag(lags.longest, len(record.y))
    return lags.names


def _check_lag(lag: int, n_samples: int) -> None:
    if lag >= n_samples:
        raise ValueError(f"A lag of {lag} needs more than {counted(n_samples, 'sample')}.")

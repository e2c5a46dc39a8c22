"""``proxfuse identify``."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ... import plots
from ...sysid.records import RecordWarning
from ..files.source import Source
from ..options import Export, Identify, Kind
from ..outcome import Outcome, counted, path_pictures, plotted
from .estimators import configured
from .records import TRAINING, Record, describe_map, describe_run

_CANDIDATES = 10


def run(options: Identify) -> Outcome:
    """Fit ``PWARX``, ``SwitchedARX`` or ``PWARegressor``, and score it on validation data."""
    model = _estimator(options)
    sources = [Source(file, options) for file in options.files]
    records = [_record(source, options, options.input, options.output) for source in sources]
    inputs, outputs = records[0].u.columns, records[0].y.columns
    records = [record.named(inputs, outputs) for record in records]
    scored, data = records[0], TRAINING
    if options.validation or options.validation_input or options.validation_output:
        sources += [Source(options.validation, options)] if options.validation else []
        scored, data = _validation(sources[-1], options), "validation data"
        # Its outputs keep their own names in the pictures.
        scored = scored.named(inputs, outputs).named(inputs, scored.y.columns)
    elif options.holdout:
        (records[-1], scored), data = _split(records[-1], options.holdout), "validation data"

    us = [record.u for record in records]
    ys: list[Any] = [record.y.squeeze(axis=1) for record in records]
    if options.static:
        outcome = describe_map(model.fit(pd.concat(us), pd.concat(ys)), scored, data)
    else:
        with warnings.catch_warnings(action="ignore", category=RecordWarning):  # They are notes.
            model.fit(None if inputs.empty else us, ys)
        horizon = getattr(model, "horizon_", None)
        outcome = describe_run(model, scored, data, horizon, options.detrend and data == TRAINING)
        outcome.notes[:0] = model.notes_
    outcome.title, outcome.model = "System identification", model
    outcome.facts["n_training_samples"] = sum(map(len, ys))
    outcome.notes[:0] = dict.fromkeys(note for source in sources for note in source.notes)
    outcome.pictures += path_pictures(model)
    if hasattr(model, "verdict_"):
        _add_verdict(outcome, model)
    if hasattr(model, "transition_"):
        outcome.facts["transition"] = model.transition_
        table = pd.DataFrame(model.transition_).add_prefix("to mode ")
        outcome.tables["Transition probabilities"] = table.reset_index(names="from mode")
    for kind in options.export or []:
        content = model.to_c().encode() if kind is Export.C else model.to_mat()
        outcome.exports[f"model.{kind}"] = content
    return outcome


def _estimator(options: Identify) -> Any:
    kind = options.kind
    if options.export and (options.static or kind is Kind.SWITCHED):
        raise ValueError("--export is for PWARX, and not for --static or --kind switched.")
    if options.static:
        if kind in (Kind.LINEAR, Kind.SWITCHED) or not options.input:
            raise ValueError("--static needs --input, and a --kind of continuous or discontinuous.")
        return configured("PWARegressor", options, "--static", continuous=kind is Kind.CONTINUOUS)
    if kind is Kind.SWITCHED:
        return configured("SwitchedARX", options, "--kind switched")
    return configured("PWARX", options, "identify", kind=kind.value)


def _record(source: Source, options: Identify, inputs: Any, outputs: list[str]) -> Record:
    record = Record.read(source, inputs, outputs, gaps=not options.static)
    return record if options.static else record.timed(source, options.time)


def _validation(source: Source, options: Identify) -> Record:
    inputs, outputs = options.validation_input, options.validation_output
    if options.holdout:
        raise ValueError("Give --holdout or validation data, not both.")
    if not options.validation and not (outputs and (inputs or not options.input)):
        raise ValueError("Give both --validation-input and --validation-output.")
    return _record(source, options, inputs or options.input, outputs or options.output)


def _split(record: Record, share: float) -> tuple[Record, Record]:
    cut, order = round(len(record.y) * (1 - share)), np.argsort(record.y.index, kind="stable")
    if not 0 < cut < len(order):
        raise ValueError(f"--holdout {share:g} leaves no samples to fit, or none to score on.")
    return record.take(np.sort(order[:cut])), record.take(np.sort(order[cut:]))


def _add_verdict(outcome: Outcome, model: Any) -> None:
    """Add how far the model can be trusted, and what it was chosen from."""
    outcome.facts |= {"cross_validated_fit": model.validation_fit_, "arx_fit": model.arx_fit_}
    outcome.facts["verdict"] = outcome.verdict = str(model.verdict_)
    outcome.details = str(model.summary())
    best = pd.DataFrame(model.candidates_[:_CANDIDATES])
    outcome.tables["The best of the models compared"] = best.dropna(axis=1, how="all")
    if (hinges := model.hinges_) is not None:
        outcome.facts["n_hinges"] = len(hinges.gates)
        outcome.headline += f" from {counted(len(hinges.gates), 'hinge')}"
        gains = pd.DataFrame(hinges.gains, columns=model.output_names_).add_prefix("gain on ")
        gates = pd.DataFrame(hinges.gates, columns=[*model.regressor_names_, "intercept"])
        table = gains.join(gates).reset_index(names="hinge")
        outcome.tables = {"Hinges: gain · max(0, affine term)": table} | outcome.tables
        caption = "The held-out fit by number of hinges."
        outcome.pictures.append(plotted("sizes.png", caption, plots.plot_sizes, model))

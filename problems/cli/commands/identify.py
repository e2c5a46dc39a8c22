"""``proxfuse identify``."""

from typing import Any

import numpy as np
import pandas as pd

from ..files.source import Source
from ..options import Identify, Kind
from ..outcome import Outcome, path_pictures
from .records import Record, describe_run

_CANDIDATES = 10


def run(options: Identify) -> Outcome:
    """Fit ``PWARX``, or ``PWARegressor`` with ``--static``, and score it on validation data."""
    sources = [Source(file, options) for file in options.files]
    records = [_record(source, options.input, options.output) for source in sources]
    names = records[0]
    validation = None
    if options.validation or options.validation_input or options.validation_output:
        if options.holdout:
            raise ValueError("Give --holdout or validation data, not both.")
        if options.validation:
            sources.append(Source(options.validation, options))
        elif not (options.validation_input and options.validation_output):
            raise ValueError("Give both --validation-input and --validation-output.")
        inputs, outputs = options.validation_input, options.validation_output
        validation = _record(sources[-1], inputs or options.input, outputs or options.output)
    elif options.holdout:
        records[-1], validation = _split(records[-1], options.holdout)
    records = [record.named(names.u.columns, names.y.columns) for record in records]
    scored = records[0]
    if validation:  # Its outputs keep their own names in the pictures.
        scored = validation.named(names.u.columns, names.y.columns)
        scored = scored.named(names.u.columns, validation.y.columns)

    model = _fit_map(options, records) if options.static else _fit_dynamics(options, records)
    outcome = describe_run(model, scored, "validation data" if validation else "training data")
    outcome.title, outcome.model = "System identification", model
    outcome.facts["n_training_samples"] = sum(len(record.u) for record in records)
    outcome.notes = list(dict.fromkeys(note for source in sources for note in source.notes))
    outcome.pictures += path_pictures(model)
    if not options.static:
        _add_selection(outcome, model)
    return outcome


def _record(source: Source, inputs: list[str], outputs: list[str]) -> Record:
    u, y = source.numbers(inputs), source.numbers(outputs)
    if both := [name for name in u if name in y]:
        raise ValueError(f"{both[0]} is named as an input and as an output.")
    return Record(u, y)


def _split(record: Record, share: float) -> tuple[Record, Record]:
    cut = round(len(record.u) * (1 - share))
    if not 0 < cut < len(record.u):
        raise ValueError(f"--holdout {share:g} leaves no samples to fit, or none to score on.")
    return Record(record.u[:cut], record.y[:cut]), Record(record.u[cut:], record.y[cut:])


def _fit_dynamics(options: Identify, records: list[Record]) -> Any:
    from ... import PWARX

    model = PWARX(
        na=options.na,
        nb=options.nb,
        nk=options.nk,
        n_modes=options.modes,
        kind=options.kind.value,
        switch_on=options.switch_on,
        lam=options.lam,
        random_state=options.seed,
        n_jobs=options.jobs,
    )
    return model.fit(
        [record.u for record in records], [record.y.squeeze(axis=1) for record in records]
    )


def _fit_map(options: Identify, records: list[Record]) -> Any:
    from ... import PWARegressor

    if options.na or options.nb or options.nk != Identify.nk:
        raise ValueError("A --static model has no lags. Leave out --na, --nb and --nk.")
    if options.kind is Kind.LINEAR:
        raise ValueError("With --static, --kind is continuous or discontinuous.")
    model = PWARegressor(
        n_modes=options.modes,
        lam=options.lam,
        continuous=options.kind is Kind.CONTINUOUS,
        switch_on=options.switch_on,
        random_state=options.seed,
        n_jobs=options.jobs,
    )
    u, y = (pd.concat(frames) for frames in zip(*((r.u, r.y) for r in records), strict=True))
    return model.fit(u, y.squeeze(axis=1))


def _add_selection(outcome: Outcome, model: Any) -> None:
    """Add how the orders and the kind of model were chosen."""
    outcome.facts["cross_validated_fit"] = model.validation_fit_
    if np.isfinite(model.validation_fit_):
        outcome.figures["Cross-validated fit"] = f"{model.validation_fit_:.1f}%"
    outcome.details = str(model.summary())
    best = pd.DataFrame(model.candidates_[:_CANDIDATES])
    outcome.tables["The best of the models compared"] = best.dropna(axis=1, how="all")

"""``proxfuse pursue``."""

import numpy as np
import pandas as pd

from proxfuse import Array

from ... import plots
from ..files.source import Source
from ..options import Pursue
from ..outcome import WIDE, Outcome, Picture
from .cluster import describe, features, known_labels

_LISTED_ENTRIES = 10


def run(options: Pursue) -> Outcome:
    """Fit ``SubspacePursuit`` to a file."""
    from ... import SubspacePursuit

    try:
        dims = [int(part) for part in options.dim.split(",")]
    except ValueError:
        raise ValueError(
            f"--dim takes whole numbers, like 3 or 2,2,4, not {options.dim!r}."
        ) from None
    source = Source(options.file, options)
    X = features(source, options, gaps=True)
    truth = known_labels(source, options, len(X))
    model = SubspacePursuit(
        n_clusters=options.clusters,
        dim=dims if len(dims) > 1 else dims[0],
        lam=options.lam,
        affine=options.affine,
        random_state=options.seed,
        n_jobs=options.jobs,
    ).fit(X)
    cleaned = pd.DataFrame(model.clean_, columns=X.columns, copy=False)
    outcome = describe("Subspace pursuit", model, cleaned, model.labels_, truth)
    add_repairs(outcome, source, X, cleaned, model.errors_)
    outcome.model, outcome.notes = model, source.notes
    return outcome


def add_repairs(
    outcome: Outcome, source: Source, X: pd.DataFrame, cleaned: pd.DataFrame, errors: Array
) -> None:
    """Add the cleaned table and the corrupted entries to an outcome."""
    values = X.to_numpy()
    missing, at = np.isnan(values), np.nonzero(errors)
    entries = pd.DataFrame(
        {
            "sample": at[0],
            "column": pd.Categorical.from_codes(at[1], X.columns),
            "value": values[at],
            "cleaned": cleaned.to_numpy()[at],
            "error": errors[at],
        }
    )
    outcome.facts |= {"n_corrupted": len(entries), "n_missing": missing.sum()}
    outcome.figures["Corrupted entries"] = f"{len(entries):,} ({len(entries) / X.size:.1%})"
    outcome.figures["Missing entries"] = f"{missing.sum():,}"
    outcome.files |= {"cleaned.csv": source.with_values(cleaned), "corrupted.csv": entries}
    if len(entries):
        largest = entries["error"].abs().nlargest(_LISTED_ENTRIES).index
        outcome.tables["The largest errors"] = entries.loc[largest]
    shown = pd.DataFrame(np.where(missing, np.nan, errors), columns=X.columns, copy=False)
    outcome.pictures.append(
        Picture(
            "corrupted.png",
            "Corrupted entries: red is too high, blue too low, grey missing.",
            lambda figure: plots.plot_corruption(shown, ax=figure.gca()),
            WIDE,
        )
    )

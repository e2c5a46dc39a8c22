"""The account of a model that labels rows, and may repair them."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from proxfuse import Array, Indices

from ... import plots
from ...metrics import clustering_error
from ...parallel import snapshot
from ..files.source import Source
from ..options import Features
from ..outcome import Outcome, Picture, as_fitted, counted, path_pictures, plotted, stacked
from ..parts import in_parts, opened

_LISTED_ENTRIES = 10
_MEASURED_ROWS = 2000  # Of each cluster, for its median distance.


def fitted(title: str, model: Any, options: Features) -> Outcome:
    """Fit a model to a file, in memory or in parts, and give its account."""
    repairs = hasattr(model, "clean")
    if in_parts(options, possible=hasattr(model, "_statistics")):
        with opened(options) as parts:
            X = features(parts.head, options, repairs)
            _known_labels(parts.head, options, len(X))
            model.fit(parts.numbers(list(X.columns), repairs))
            outcome = parts.apply(partial(labelled, snapshot(model)), list(X.columns))
    else:
        source = Source(options.file, options)
        X = features(source, options, repairs)
        truth = _known_labels(source, options, len(X))
        clean = getattr(model.fit(X), "clean_", None)
        outcome = _describe(model, source, X, model.labels_, clean, truth)
        outcome.notes = source.notes
    outcome.title, outcome.model = title, model
    outcome.pictures += path_pictures(model)
    return outcome


def labelled(model: Any, options: Features, source: Source, X: Any = None) -> Outcome:
    """Apply a fitted model to the features ``X``, by default those that the options choose."""
    repairs = hasattr(model, "clean")
    X = features(source, options, repairs) if X is None else X
    samples = as_fitted(model, X)
    labels, clean = model.separate(samples) if repairs else (model.predict(samples), None)
    return _describe(model, source, X, labels, clean, _known_labels(source, options, len(X)))


def features(source: Source, options: Features, gaps: bool = False) -> pd.DataFrame:
    """Return the columns that the options choose."""
    if options.columns and options.ignore:
        raise ValueError("Give --columns or --ignore, not both.")
    if options.columns:
        return source.numbers(options.columns, gaps)
    ignored = [*(options.ignore or []), *filter(None, [options.truth])]
    return source.features(ignored, gaps)


def _known_labels(source: Source, options: Features, n_samples: int) -> Indices | None:
    """Return the labels that ``--truth`` names, as integers."""
    if options.truth is None:
        return None
    labels = source.labels(options.truth)
    if len(labels) != n_samples:
        raise ValueError(f"{options.truth} has {len(labels)} labels for {n_samples} samples.")
    return pd.factorize(labels.mask(labels.isin(["-1", "-1.0"])))[0]  # An outlier stays -1.


def _describe(
    model: Any,
    source: Source,
    X: pd.DataFrame,
    labels: Indices,
    clean: Array | None,
    truth: Indices | None,
) -> Outcome:
    shown = X if clean is None else pd.DataFrame(clean, columns=X.columns, copy=False)
    samples, bases = as_fitted(model, shown), getattr(model, "bases_", None)
    noun = "cluster" if bases is None else "subspace"
    sizes = np.bincount(labels[labels >= 0], minlength=len(bases or []) or model.n_clusters_)
    groups = pd.DataFrame({noun: range(len(sizes)), "samples": sizes})
    facts = {"n_samples": len(X), "n_features": X.shape[1], "columns": list(X.columns)}
    facts |= {"n_clusters": len(sizes), "sizes": sizes, "n_outliers": np.sum(labels < 0)}
    figures = {}
    if truth is not None:
        facts["error"] = clustering_error(truth, labels)
        figures["Mislabelled"] = f"{facts['error']:.1%}"

    def draw(figure: Any) -> None:
        ax = figure.add_subplot(projection="3d" if X.shape[1] > 2 else None)
        plots.plot_subspaces(model, samples, labels, ax=ax)

    seen = " This is a projection of all the features." if X.shape[1] > 3 else ""
    pictures = [Picture("clusters.png", f"The samples, coloured by {noun}.{seen}", draw)]
    if bases is not None:
        facts["dims"] = groups["dimension"] = [basis.shape[1] for basis in bases]
        some = pd.Series(labels).groupby(labels).head(_MEASURED_ROWS)
        distances = np.asarray(model.transform(as_fitted(model, shown.take(some.index.to_numpy()))))
        own = pd.Series(distances[np.arange(len(some)), some], some.index, float)
        groups["median distance"] = own.groupby(some).median()
    if bases is not None and len(bases) > 1:
        caption = "Far above the dashed line, a sample's subspace is beyond doubt."
        data = model, samples, labels
        pictures.append(plotted("separation.png", caption, plots.plot_separation, *data))
    outcome = Outcome(
        "Prediction",
        f"{counted(len(sizes), noun)} in {counted(len(X), 'sample')}",
        facts,
        figures,
        {f"{noun.title()}s": groups},
        pictures,
        {"labels.csv": pd.DataFrame({"label": labels})},
    )
    if clean is not None:
        _add_repairs(outcome, source, X, shown)
    return outcome


def _add_repairs(outcome: Outcome, source: Source, X: pd.DataFrame, cleaned: pd.DataFrame) -> None:
    values = X.to_numpy()
    errors = values - cleaned.to_numpy()
    missing, at = np.isnan(values), np.nonzero(np.abs(errors) > 0)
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
    outcome.files |= {"cleaned.csv": source.with_values(cleaned), "corrupted.csv": entries}
    if len(entries):
        largest = entries["error"].abs().nlargest(_LISTED_ENTRIES).index
        outcome.tables["The largest errors"] = entries.loc[largest]
    draw = partial(plots.plot_corruption, pd.DataFrame(errors, columns=X.columns, copy=False))
    caption = "Corrupted entries: red is too high, blue too low, grey missing."
    outcome.pictures.append(stacked("corrupted.png", caption, [draw]))

"""``proxfuse cluster``, and the account of a clustering that other commands share."""

from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from proxfuse import Indices

from ... import plots
from ...metrics import clustering_error
from ..files.source import Source
from ..options import Cluster, Features, Method
from ..outcome import Outcome, Picture, as_fitted, counted

_ESTIMATORS = {
    Method.AUTO: ("SubspaceClustering", {}),
    Method.K_SUBSPACES: ("KSubspaces", {}),
    Method.SPARSE: ("SparseSubspaceClustering", {}),
    Method.LOW_RANK: ("LowRankRepresentation", {}),
    Method.GPCA: ("GPCA", {}),
    Method.SPHERES: ("SurfaceClustering", {"kind": "sphere"}),
    Method.QUADRICS: ("SurfaceClustering", {"kind": "quadric"}),
    Method.CONVEX: ("ConvexClustering", {}),
}


def run(options: Cluster) -> Outcome:
    """Fit ``SubspaceClustering``, or the estimator of another method, to a file."""
    model = _estimator(options)
    source = Source(options.file, options)
    X = features(source, options)
    truth = known_labels(source, options, len(X))
    outcome = describe("Clustering", model.fit(X), X, model.labels_, truth)
    outcome.pictures += path_pictures(model)
    outcome.model, outcome.notes = model, source.notes
    return outcome


def _estimator(options: Cluster) -> Any:
    name, settings = _ESTIMATORS[options.method]
    model = getattr(import_module("...", __package__), name)(**settings)
    defaults = model.get_params()
    for option, parameter, value, unset in [
        ("--clusters", "n_clusters", options.clusters, None),
        ("--dim", "dim", options.dim, None),
        ("--affine", "affine", options.affine, False),
        ("--lam", "lam", options.lam, None),
        ("--kernel", "kernel", options.kernel, "auto"),
        ("--no-refine", "refine", not options.plain, True),
        ("--seed", "random_state", options.seed, 0),
        ("--jobs", "n_jobs", options.jobs, None),
    ]:
        if value != unset and parameter not in defaults:
            raise ValueError(f"--method {options.method} takes no {option}.")
        if value != unset:
            model.set_params(**{parameter: value})
        elif value is None and defaults.get(parameter) is not None:
            raise ValueError(f"--method {options.method} needs {option}.")
    return model


def features(source: Source, options: Features, gaps: bool = False) -> pd.DataFrame:
    """Return the columns that the options choose."""
    if options.columns and options.ignore:
        raise ValueError("Give --columns or --ignore, not both.")
    if options.columns:
        return source.numbers(options.columns, gaps)
    ignored = [*(options.ignore or []), *filter(None, [options.truth])]
    return source.features(ignored, gaps)


def known_labels(source: Source, options: Features, n_samples: int) -> Indices | None:
    """Return the labels that ``--truth`` names, as integers."""
    if options.truth is None:
        return None
    labels = source.labels(options.truth)
    if len(labels) != n_samples:
        raise ValueError(f"{options.truth} has {len(labels)} labels for {n_samples} samples.")
    return pd.factorize(labels.mask(labels.isin(["-1", "-1.0"])))[0]  # An outlier stays -1.


def describe(
    title: str, model: Any, X: pd.DataFrame, labels: Indices, truth: Indices | None
) -> Outcome:
    """Give the account of any clustering of ``X``."""
    samples, bases = as_fitted(model, X), getattr(model, "bases_", None)
    noun = "cluster" if bases is None else "subspace"
    sizes = np.bincount(labels[labels >= 0], minlength=len(bases or []))
    n_outliers = int(np.sum(labels < 0))
    groups = pd.DataFrame({noun: range(len(sizes)), "samples": sizes})
    facts = {"n_samples": len(X), "n_features": X.shape[1], "columns": list(X.columns)}
    facts |= {"n_clusters": len(sizes), "sizes": sizes, "n_outliers": n_outliers}
    figures = {
        "Samples": f"{len(X):,}",
        "Features": f"{X.shape[1]:,}",
        "Outliers": f"{n_outliers:,}",
    }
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
        distances = pd.Series(np.asarray(model.transform(samples))[np.arange(len(X)), labels])
        groups["median distance"] = distances.groupby(labels).median().astype(float)
    if bases is not None and len(bases) > 1:
        pictures.append(
            Picture(
                "separation.png",
                "Far above the dashed line, a sample's subspace is beyond doubt.",
                lambda figure: plots.plot_separation(
                    model, samples, labels, ax=figure.add_subplot()
                ),
            )
        )
    return Outcome(
        title,
        f"{counted(len(sizes), noun)} in {counted(len(X), 'sample')}",
        facts,
        figures,
        {f"{noun.title()}s": groups},
        pictures,
        {"labels.csv": pd.DataFrame({"label": labels})},
    )


def path_pictures(model: Any) -> list[Picture]:
    """Return the picture of the model's λ path, if it has one."""
    if len(getattr(getattr(model, "path_", None), "lams", ())) < 2:
        return []
    caption = "The λ path: a heavier penalty fuses the samples into fewer groups."
    return [Picture("path.png", caption, lambda figure: plots.plot_path(model, ax=figure.gca()))]

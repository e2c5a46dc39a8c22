"""A small fit of each estimator, and the files that released versions saved.

At a release, run this to save each fit with the results that it must always give. They go to a new
folder named after the version, since a released file must keep opening as it is.
"""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np

from proxfuse import problems
from proxfuse.problems import datasets

FOLDER = Path(__file__).with_name("saved")
KEPT = sorted(
    file.relative_to(FOLDER).as_posix().removesuffix(".expected.json")
    for file in FOLDER.rglob("*.expected.json")
)

LINES = datasets.make_affine_lines(60, noise=0.01).X
LINEAR = datasets.make_mixed_subspaces((1, 1), 4, 12).X
CIRCLES = datasets.make_crossing_circles(2, 30).X
CORRUPTED = datasets.make_corrupted_subspaces(40, 8, 2, 1, corrupted=4).X
MODES = datasets.make_three_modes(120)
JUMPS = datasets.make_jumping_arx(80, 1, min_length=30)
NEW = 6  # Rows whose results are kept.


def rows(X, *methods):
    return dict.fromkeys(methods, (X[:NEW],))


RUN = {
    "simulate": (MODES.u[:NEW], MODES.output[:1]),
    "predict": (MODES.u[:NEW], MODES.output[:NEW]),
}
# File name: the estimator's parameters, the arguments of fit, and the arguments of each method.
CASES = {
    "SubspaceClustering": (
        {"n_clusters": 3, "dim": 1, "affine": True},
        (LINES,),
        rows(LINES, "predict", "transform", "project"),
    ),
    **{
        name: ({"n_clusters": 2, "dim": 1}, (LINEAR,), rows(LINEAR, "predict", "transform"))
        for name in ("GPCA", "KSubspaces", "LowRankRepresentation", "SparseSubspaceClustering")
    },
    "ConvexClustering": ({"n_clusters": 2}, (LINES[:24],), rows(LINES, "predict")),
    "RobustPCA": ({"n_components": 2}, (CORRUPTED,), rows(CORRUPTED, "transform")),
    "SurfaceClustering": ({"kind": "sphere"}, (CIRCLES,), rows(CIRCLES, "predict", "transform")),
    "SubspacePursuit": (
        {"n_clusters": 2, "dim": 1},
        (CORRUPTED,),
        rows(CORRUPTED, "predict", "transform", "clean"),
    ),
    "PWARegressor": ({"n_modes": 3}, (MODES.X, MODES.y), rows(MODES.X, "predict", "predict_mode")),
    "PWARX": ({"na": 1, "nb": 1, "kind": "discontinuous"}, (MODES.u, MODES.output), RUN),
    "PWARX-lam": ({"na": 1, "nb": 1, "lam": 0.5}, (MODES.u, MODES.output), RUN),
    "PWARX-continuous": ({"na": 1, "nb": 1, "kind": "continuous"}, (MODES.u, MODES.output), RUN),
    "SwitchedARX": (
        {"na": 1, "nb": 1, "nk": 1, "n_modes": 2},
        (MODES.u, MODES.output),
        {"predict": RUN["predict"]},
    ),
    "FusedRegression": (
        {"fuse_on": 0, "lam": 0.5},
        (MODES.X[:30], MODES.y[:30]),
        rows(MODES.X, "predict"),
    ),
    "SegmentedRegression": ({"n_segments": 2}, (JUMPS.X, JUMPS.y), rows(JUMPS.X, "predict")),
}


def fitted(name):
    parameters, data, _ = CASES[name]
    return getattr(problems, name.split("-")[0])(**parameters).fit(*data)


def write(name, folder):
    model = fitted(name)
    problems.save_model(model, folder / f"{name}.json")
    calls = {
        method: {
            "arguments": [argument.tolist() for argument in arguments],
            "result": np.asarray(getattr(model, method)(*arguments)).tolist(),
        }
        for method, arguments in CASES[name][2].items()
    }
    (folder / f"{name}.expected.json").write_text(json.dumps(calls) + "\n")


if __name__ == "__main__":
    release = FOLDER / version("proxfuse")
    release.mkdir()
    for name in CASES:
        write(name, release)

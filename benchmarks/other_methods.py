"""Accuracy and time of the estimators besides SubspaceClustering, with default settings.

python benchmarks/other_methods.py [CASE ...] [--shared DIR] [--seed N]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons

from proxfuse import problems
from proxfuse.problems import clustering_error, datasets

CLASSICS = problems.SparseSubspaceClustering, problems.LowRankRepresentation, problems.GPCA


def compare(name, sets, **settings):
    cells = []
    for method in CLASSICS:
        try:
            errors = [
                clustering_error(labels, method(len(set(labels)), **settings).fit_predict(X))
                for X, labels in sets
            ]
            cells.append(f"{method.__name__} {np.mean(errors):.1%}")
        except ValueError:
            cells.append(f"{method.__name__} refuses")
    print(f"{name}: {', '.join(cells)}", flush=True)


def subspaces(options):
    for name, draw, settings in [
        ("mixed dimensions", datasets.make_mixed_subspaces, {}),
        ("ten lines", datasets.make_random_lines, {}),
        (
            "planes",
            lambda **seed: datasets.make_planes(3, 80, outliers=0, **seed),
            {"affine": True},
        ),
    ]:
        draws = [draw(random_state=options.seed + number) for number in range(10)]
        compare(name, [(data.X, data.labels) for data in draws], **settings)


def real(options):
    def load(path):
        with np.load(path) as file:
            return file["X"].astype(float), file["labels"]

    folder = options.shared / "data"
    compare("Hopkins", list(map(load, sorted(folder.glob("hopkins/*.npz")))), dim=3, affine=True)
    X, labels = load(folder / "yaleb.npz")
    tens = [(first <= labels) & (labels < first + 10) for first in (0, 3, 6, 9)]
    compare("Yale B, 10 people", [(X[rows], labels[rows]) for rows in tens])
    compare("ORL", [load(folder / "orl.npz")])


def robust(options):
    for shape, noise in [
        ((200, 200, 10), 0),
        ((500, 50, 4), 0),
        ((500, 50, 4), 0.01),
        ((500, 12, 2), 0),
    ]:
        rows = []
        for seed in range(options.seed, options.seed + 5):
            data = datasets.make_corrupted_subspaces(
                *shape[:2], 1, shape[2], corrupted=0.1, noise=noise, random_state=seed
            )
            model = problems.RobustPCA().fit(data.X)
            parts = model.low_rank_, model.inverse_transform(model.transform(data.X))
            errors = [np.linalg.norm(L - data.clean) / np.linalg.norm(data.clean) for L in parts]
            rows.append([model.n_components_ == shape[2], *errors])
        right, convex, refit = np.mean(rows, axis=0)
        print(f"{shape}, noise {noise}: rank {right:.0%}, L {convex:.0e}, refitted {refit:.0e}")


def convex(options):
    corners = [[0, 0], [6, 0], [0, 6], [7, 7]]
    for name, draw in {
        "moons, 300": lambda seed: make_moons(300, noise=0.1, random_state=seed),
        "moons, 3,000": lambda seed: make_moons(3000, noise=0.1, random_state=seed),
        "four blobs, 300": lambda seed: make_blobs(300, centers=corners, random_state=seed),
        "one blob, 300": lambda seed: make_blobs(300, centers=1, random_state=seed),
        "rings, 300": lambda seed: make_circles(300, noise=0.07, factor=0.5, random_state=seed),
        "digits": lambda seed: load_digits(return_X_y=True),
    }.items():
        rows = []
        for seed in range(options.seed, options.seed + (1 if name == "digits" else 10)):
            X, labels = draw(seed)
            count = labels.max() + 1
            fits = problems.ConvexClustering(count), KMeans(count, n_init=10, random_state=0)
            errors = [clustering_error(labels, model.fit_predict(X)) for model in fits]
            rows.append([problems.ConvexClustering().fit(X).n_clusters_ == count, *errors])
        print("{}: count {:.0%}, error {:.1%}, k-means {:.1%}".format(name, *np.mean(rows, axis=0)))


def timing(_, sizes=(100, 10_000)):
    def mixed(n):
        return datasets.make_mixed_subspaces(n_per_subspace=n // 4).X

    for model, draw in [
        (problems.SparseSubspaceClustering(4), mixed),
        (problems.LowRankRepresentation(4), mixed),
        (problems.GPCA(4, 2, True), lambda n: datasets.make_planes(4, n // 4, outliers=0).X),
        (
            problems.SurfaceClustering(),
            lambda n: datasets.make_crossing_conics(n_per_curve=n // 3).X,
        ),
        (problems.ConvexClustering(), lambda n: make_moons(n, noise=0.1, random_state=0)[0]),
        (problems.RobustPCA(), lambda n: datasets.make_corrupted_subspaces(n, 10, 1, 1).X),
    ]:
        model.fit(draw(100))  # Compile.
        for size in sizes:
            X, seconds = draw(size), []
            for step in (model.fit, getattr(model, "predict", None) or model.transform):
                wall, cpu = time.perf_counter(), time.process_time()
                step(X)
                seconds += [time.perf_counter() - wall, time.process_time() - cpu]
            line = "{}, N = {:,}: fit {:.2g} s ({:.2g} CPU), apply {:.2g} s ({:.2g} CPU)"
            print(line.format(type(model).__name__, size, *seconds), flush=True)


def million(options):
    timing(options, [1_000_000])


if __name__ == "__main__":
    cases = subspaces, real, robust, convex, timing, million
    by_name = {case.__name__: case for case in cases}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(by_name), help=", ".join(by_name))
    parser.add_argument(
        "--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared"
    )
    parser.add_argument("--seed", type=int, default=2000)
    options = parser.parse_args()
    for name in options.cases:
        by_name[name](options)

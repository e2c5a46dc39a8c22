"""Accuracy and speed of PWARegressor and SegmentedRegression.

python benchmarks/piecewise.py small large starts jumps well-log
python benchmarks/piecewise.py peer scale --parc-python parc/bin/python   # The timings.
"""

import argparse
import json
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import ruptures
from peers.parc import fit_parc
from sklearn.utils import Bunch

from proxfuse.problems import PWARegressor, SegmentedRegression, clustering_error, datasets

NEW_POINTS = 5000
SYSTEMS = {
    "three modes, N = 200": (datasets.make_three_modes, 200),
    "five pieces, N = 100": (datasets.make_five_pieces, 100),
    "wedge, N = 60": (datasets.make_wedge, 60),
}
RANDOM_MAPS = {
    "random, d = 2, N = 300": (partial(datasets.make_random_pwa, n_features=2), 300),
    "random, d = 4, N = 500": (partial(datasets.make_random_pwa, n_features=4), 500),
}


def timed(function, *args):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*args)
    return result, time.perf_counter() - wall, time.process_time() - cpu


def drawn(make, n_samples, seed, n_new=NEW_POINTS):
    """Draw one long sample, and part it into training data and new points."""
    data = make(n_samples + n_new, random_state=seed)
    parts = slice(n_samples), slice(n_samples, None)
    return [Bunch(X=data.X[part], y=data.y[part], modes=data.modes[part]) for part in parts]


def recovery(model, make, n_samples, seeds):
    counts, errors, seconds = [], [], []
    for seed in seeds:
        train, new = drawn(make, n_samples, seed)
        seconds.append(timed(model.fit, train.X, train.y)[2])
        counts.append(model.n_modes_ == len(set(train.modes)))
        errors.append(clustering_error(new.modes, model.predict_mode(new.X)))
    good = np.array(errors) < 0.1
    return (
        f"right count {sum(counts)}, over 90% right {good.sum()}, both {sum(good & counts)} "
        f"of {len(seeds)}; mean error {np.mean(errors):.1%}; {np.median(seconds):.2f} s CPU"
    )


def small(options):
    for name, system in SYSTEMS.items():
        print(f"{name}: {recovery(PWARegressor(), *system, options.seeds(100))}")


def starts(options):
    variants = {
        "convex, refined": {},
        "k-means, refined": {"init": "kmeans"},
        "convex alone": {"refine": False},
        "convex reweighted, alone": {"refine": False, "reweight": 2},
        "k-means alone": {"refine": False, "init": "kmeans"},
    }
    for name, system in (SYSTEMS | RANDOM_MAPS).items():
        for variant, settings in variants.items():
            line = recovery(PWARegressor(**settings), *system, options.seeds(20))
            print(f"{name}, {variant}: {line}", flush=True)


def rmse(predicted, new):
    return np.sqrt(np.mean((np.ravel(predicted) - new.y) ** 2))


def large(options):
    errors, counts = [], []
    for seed in options.seeds(20):
        train, new = drawn(datasets.make_three_modes, 20_000, seed, 20_000)
        model = PWARegressor().fit(train.X, train.y)
        errors.append(rmse(model.predict(new.X), new))
        counts.append(model.n_modes_ == 3)
    print(
        f"three modes, N = 20,000: right count {sum(counts)} of {len(counts)}; "
        f"RMSE mean {np.mean(errors):.3f}, worst {max(errors):.3f}"
    )


def peer(options):
    train, new = drawn(datasets.make_three_modes, 20_000, options.seed, 20_000)
    PWARegressor().fit(train.X[:1000], train.y[:1000])  # Compile.
    model, wall, cpu = timed(PWARegressor().fit, train.X, train.y)
    print(f"proxfuse: RMSE {rmse(model.predict(new.X), new):.3f}, {wall:.2f} s, {cpu:.2f} s CPU")
    if options.parc_python:
        parc, its_wall, its_cpu = fit_parc(options.parc_python, train.X, train.y, 3)
        print(
            f"PARC: RMSE {rmse(parc.predict(new.X), new):.3f}, {its_wall:.1f} s, {its_cpu:.1f} s "
            f"CPU; {its_wall / wall:.1f} times as long, {its_cpu / cpu:.1f} in CPU time"
        )


def scale(options):
    def jumping(n_samples, random_state):
        return datasets.make_jumping_arx(
            n_samples, 3, min_length=n_samples // 10, random_state=random_state
        )

    for model, make in [
        (PWARegressor(), datasets.make_three_modes),
        (SegmentedRegression(), jumping),
    ]:
        for n_samples in (100, 10_000, 100_000, 1_000_000):
            data = make(n_samples, random_state=options.seed)
            tracemalloc.start()  # Slows the fit, so this run only compiles and gives the memory.
            model.fit(data.X, data.y)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            _, wall, cpu = timed(model.fit, data.X, data.y)
            print(
                f"{type(model).__name__}, N = {n_samples:,}: fit {wall:.2f} s, {cpu:.2f} s CPU, "
                f"{peak:.0f} MB, {len(model.coef_)} laws; "
                f"predict {1e3 * timed(model.predict, data.X)[1]:.1f} ms",
                flush=True,
            )


class WindowsOnly(SegmentedRegression):
    """The same search without the cuts that the convex path proposes."""

    def _convex_cuts(self, *args):
        return None, np.arange(0)


def jumps(options):
    for model in (SegmentedRegression(), WindowsOnly()):
        right, offsets, seconds = np.zeros(6, int), [], []
        for seed in options.seeds(120):
            data = datasets.make_jumping_arx(2000, seed % 6, random_state=seed)
            seconds.append(timed(model.fit, data.X, data.y)[2])
            if len(model.breakpoints_) == seed % 6:
                right[seed % 6] += 1
                offsets += list(np.abs(model.breakpoints_ - data.breakpoints))
        print(
            f"{type(model).__name__}: right count for 0 to 5 jumps {right} of 20 each; breakpoints "
            f"off by {np.mean(offsets):.2f} on average, {max(offsets)} at most; "
            f"{np.median(seconds):.3f} s CPU"
        )


def f1_score(breakpoints, annotations, margin=5):
    """Take precision on all the marks and recall by annotator. Row 0 counts as a change."""

    def hits(marked):
        unused = set(found)
        for point in sorted(marked):
            nearest = min(unused, key=lambda cut: abs(cut - point), default=np.inf)
            if abs(nearest - point) <= margin:
                unused.remove(nearest)
        return len(found) - len(unused)

    found, people = {0, *breakpoints}, [{0, *marked} for marked in annotations]
    precision = hits(set().union(*people)) / len(found)
    recall = np.mean([hits(marked) / len(marked) for marked in people])
    return 2 * precision * recall / (precision + recall)


def well_log(options):
    record = json.loads((options.shared / "data/changes/well_log.json").read_text())
    y, score = np.array(record["y"]), partial(f1_score, annotations=record["annotations"])
    for model in (SegmentedRegression(), SegmentedRegression(robust=False), WindowsOnly()):
        cuts = model.fit(None, y).breakpoints_
        print(f"{model}: F1 {score(cuts):.3f}, {len(cuts)} breakpoints")
    # "The BIC penalty" leaves open the noise level and what a breakpoint costs, so try them all.
    levels = {
        "std": y.std(),
        "std of differences": np.diff(y).std() / np.sqrt(2),
        "MAD of differences": 1.4826 * np.median(np.abs(np.diff(y))) / np.sqrt(2),
    }
    for name, level in levels.items():
        for jump in (5, 1):
            pelt = ruptures.Pelt("l2", jump=jump).fit(y / level)
            scores = [score(pelt.predict(count * np.log(len(y)))[:-1]) for count in (1, 2, 3)]
            print(f"PELT, σ from {name}, jump={jump}, 1, 2, 3 × log N: F1 {np.round(scores, 3)}")


CASES = {
    case.__name__.replace("_", "-"): case
    for case in (small, large, starts, jumps, well_log, peer, scale)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--parc-python", help="an interpreter that can import pyparc")
    parser.add_argument("--seed", type=int, default=5000, help="the first seed")
    arguments = parser.parse_args()
    arguments.seeds = lambda count: range(arguments.seed, arguments.seed + count)
    for case in arguments.cases:
        CASES[case](arguments)

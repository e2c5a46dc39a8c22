"""Accuracy and speed of PWARegressor.

python benchmarks/piecewise.py small large starts continuous scale
python benchmarks/piecewise.py peer --parc-python parc/bin/python
"""

import argparse
import time
import tracemalloc
from functools import partial

import numpy as np
from peers.parc import fit_parc
from sklearn.utils import Bunch

from proxfuse.problems import PWARegressor, clustering_error, datasets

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
            line = recovery(PWARegressor(**settings), *system, options.seeds(10))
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
    for n_samples in (100, 10_000, 100_000, 1_000_000):
        data, model = (
            datasets.make_three_modes(n_samples, random_state=options.seed),
            PWARegressor(),
        )
        tracemalloc.start()  # Slows the fit, so this run only compiles and gives the memory.
        model.fit(data.X, data.y)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        seconds = timed(model.fit, data.X, data.y)[2]
        print(f"N = {n_samples:,}: {seconds:.2f} s CPU, {peak:.0f} MB, {model.n_modes_} modes")


def zigzag(X):
    return np.abs((15 * X[:, 0]) % 2 - 1)


def pentagon(X):
    angles = 2 * np.pi * np.arange(5) / 5
    return ((X - 0.2) @ [np.cos(angles), np.sin(angles)]).min(axis=1)


# The function on (−1, 1)ᵈ, d and the number of pieces.
CONTINUOUS = {
    "zigzag": (zigzag, 1, 30),
    "least of five planes": (pentagon, 2, 5),
    "max(0, min(x1, x2))": (lambda X: np.maximum(X.min(axis=1), 0), 2, 4),
    "max(0, x1, x2, x3)": (lambda X: X.max(axis=1, initial=0), 3, 4),
}


def continuous(options):
    for name, (function, n_features, count) in CONTINUOUS.items():
        rows = []
        for rng in map(np.random.default_rng, options.seeds(5)):
            X, new = rng.uniform(-1, 1, (2, 2000, n_features))
            y = function(X) + rng.normal(0, 0.02, len(X))
            model, _, seconds = timed(PWARegressor(continuous=True).fit, X, y)
            error = rmse(model.predict(new), Bunch(y=function(new)))
            rows.append((model.n_modes_ == count, error, seconds))
        right, errors, seconds = np.transpose(rows)
        print(
            f"{name}: right count {right.sum():.0f} of {len(rows)}; RMSE {errors.mean():.4f}; "
            f"{np.median(seconds):.2f} s CPU"
        )


CASES = {case.__name__: case for case in (small, large, starts, continuous, peer, scale)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--parc-python", help="an interpreter that can import pyparc")
    parser.add_argument("--seed", type=int, default=5000, help="the first seed")
    arguments = parser.parse_args()
    arguments.seeds = lambda count: range(arguments.seed, arguments.seed + count)
    for case in arguments.cases:
        CASES[case](arguments)

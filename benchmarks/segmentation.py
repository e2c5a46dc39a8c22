"""Accuracy and speed of SegmentedRegression.

python benchmarks/segmentation.py annotated planted jumps scale
"""

import argparse
import json
import time
import tracemalloc
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from proxfuse.problems import SegmentedRegression, datasets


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


def covering(breakpoints, annotations, size):
    """Average over rows and annotators the best Jaccard index of the row's marked segment."""
    found = list(pairwise([0, *breakpoints, size]))
    covered = sum(
        (b - a) * max((min(b, d) - max(a, c)) / (max(b, d) - min(a, c)) for c, d in found)
        for marked in annotations
        for a, b in pairwise([0, *sorted(marked), size])
    )
    return covered / size / len(annotations)


def annotated(options):
    import ruptures

    def pelt(y):
        search = ruptures.Pelt("l2", jump=1).fit((y - y.mean()) / y.std())
        return search.predict(3 * np.log(len(y)))[:-1]

    methods = {
        "SegmentedRegression()": lambda y: SegmentedRegression().fit(None, y).breakpoints_,
        "PELT": pelt,
        "no change": lambda y: [],
    }
    files = sorted((options.shared / "data/changes").glob("*.json"))
    series = [json.loads(file.read_text()) for file in files]
    for name, method in methods.items():
        scores = []
        for each in series:
            cuts, marks = method(np.array(each["y"], float)), each["annotations"]
            scores.append((f1_score(cuts, marks), covering(cuts, marks, len(each["y"]))))
        print(f"{name}: F1 and covering {np.mean(scores, axis=0).round(3)} on {len(files)} series")


def planted(options):
    def step_in_ar(memory, size):
        step = np.repeat([0, 3.5 / np.sqrt(1 - memory**2)], size // 2)
        return lambda e: lfilter([1], [1, -memory], e[:size]) + step, [size // 2], 5, {}

    kinks = np.interp(np.arange(600), [0, 200, 400, 600], [0, 10, 4, 20])
    # The series from white noise, its breakpoints, the margin, and the estimator's parameters.
    cases = {
        "white noise": (lambda e: e[:1000], [], 0, {}),
        "steps of 0.4": (lambda e: e[:3000] + np.repeat([0, 0.4, 0], 1000), [1000, 2000], 100, {}),
        "AR 0.6, N = 5000": step_in_ar(0.6, 5000),
        "AR 0.9, N = 5000": step_in_ar(0.9, 5000),
        "AR 0.9, N = 400": step_in_ar(0.9, 400),
        "three slopes": (lambda e: kinks + e[:600] / 2, [200, 400], 15, {}),
        "variance": (lambda e: e[:1000] * np.repeat([1, 2], 500), [500], 25, {"variance": True}),
    }
    for name, (make, truth, margin, parameters) in cases.items():
        right = 0
        for seed in options.seeds(50):
            y = make(np.random.default_rng(seed).normal(size=5000))
            cuts = SegmentedRegression(**parameters).fit(None, y).breakpoints_
            right += len(cuts) == len(truth) and np.allclose(cuts, truth, 0, margin)
        print(f"{name}: right in {right} of 50")


def jumps(options):
    right, offsets = 0, []
    for seed in options.seeds(120):
        data = datasets.make_jumping_arx(2000, seed % 6, random_state=seed)
        cuts = SegmentedRegression().fit(data.X, data.y).breakpoints_
        if len(cuts) == seed % 6:
            right += 1
            offsets += list(np.abs(cuts - data.breakpoints))
    print(f"Right count in {right} of 120; off by {np.mean(offsets):.2f}, at most {max(offsets)}")


def scale(options):
    rng = np.random.default_rng(options.seed)
    arx = {n: datasets.make_jumping_arx(n, 3) for n in (2000, 100_000, 1_000_000)}
    cases = {f"ARX, N = {n}": (data.X, data.y) for n, data in arx.items()}
    cases["100 levels, N = 1e6"] = None, rng.normal(np.repeat(rng.normal(size=100), 10_000))
    cases["random walk, N = 1e6"] = None, np.cumsum(rng.normal(size=1_000_000))
    for width in (50, 150):
        signals = rng.normal(size=(2001, width))
        cases[f"{width} signals, one lag, N = 2000"] = signals[:-1], signals[1:]
    SegmentedRegression().fit(*cases["ARX, N = 2000"])
    for name, data in cases.items():
        tracemalloc.start()
        start = time.process_time()
        SegmentedRegression().fit(*data)
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{name}: {seconds:.2f} s CPU, {peak / 1e6:.0f} MB")


CASES = {case.__name__: case for case in (annotated, planted, jumps, scale)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--seed", type=int, default=7000, help="the first seed")
    arguments = parser.parse_args()
    arguments.seeds = lambda count: range(arguments.seed, arguments.seed + count)
    for case in arguments.cases:
        CASES[case](arguments)

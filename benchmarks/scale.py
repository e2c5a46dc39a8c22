"""How `solve`, graph building and the compiled kernels grow with the number of samples.

    python benchmarks/scale.py [graphs] [kernels] [solve] [--sizes N ...]

Each size runs in a fresh process, so its peak memory is its own, imports included.
"""

import argparse
import resource
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context

import numpy as np
from sklearn.preprocessing import scale

import proxfuse as pf
from proxfuse.problems import datasets, pwa_problem


def three_modes(n_samples):
    data = datasets.make_three_modes(n_samples, random_state=1)
    return scale(data.X), data.y


def graphs(n_samples):
    X, _ = three_modes(n_samples)
    builders = {
        "distance": lambda: pf.knn_graph(X, 8),
        "angle, weighted": lambda: pf.knn_graph(X, 8, pf.AngleKernel(), "angle"),
        "radius": lambda: pf.radius_graph(X, 3 / n_samples**0.5),
    }
    return ", ".join(
        f"{name} {timeit.timeit(run, number=1):.3f} s" for name, run in builders.items()
    )


def kernels(n_samples):
    """Speed-up from one thread to all, beside that of copying an array of the edges' size."""
    X, y = three_modes(n_samples)
    problem = pwa_problem(X, y, pf.knn_graph(X, 8), 1.0)
    (term,), x = problem.terms, np.random.default_rng(0).normal(size=3 * n_samples)
    z, steps = term.operator @ x, np.ones(1)

    def copy():
        out = np.empty_like(z)
        pf.in_chunks(lambda a, b: np.copyto(out[a:b], z[a:b]), len(z), cost=2)

    calls = {
        "differences": lambda: term.operator.times(x),
        "their adjoint": lambda: term.operator.transpose_times(z),
        "group prox": lambda: term.function.minimise(z, steps),
        "row products": lambda: problem.loss.terms[0].operator.times(x),
        "plain copy": copy,
    }
    report = []
    for name, call in calls.items():
        times = []
        for threads in (pf.single_threaded, nullcontext):
            with threads():
                times.append(min(timeit.repeat(call, number=1, repeat=15)))
        report.append(f"{name} {times[1] * 1e3:.2f} ms ({times[0] / times[1]:.2f}×)")
    return ", ".join(report)


def solve(n_samples):
    X, y = three_modes(n_samples)
    few = slice(min(n_samples, 5000))
    pf.solve(pwa_problem(X[few], y[few], pf.knn_graph(X[few], 8), 1.0))  # Loads the compiled code.
    graph, began = pf.knn_graph(X, 8), time.perf_counter()
    result = pf.solve(pwa_problem(X, y, graph, 1.0))
    seconds = time.perf_counter() - began
    return (
        f"{result.status.value} in {result.n_iter} iterations and {seconds:.2f} s, "
        f"{seconds / result.n_iter * 1e3:.2f} ms each"
    )


def with_peak_memory(part, n_samples):
    return f"{part(n_samples)}; peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB"


def main():
    parts = {part.__name__: part for part in (graphs, kernels, solve)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 10_000, 100_000, 1_000_000])
    options = parser.parse_args()
    for name in options.parts or parts:
        for size in options.sizes:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                report = pool.submit(with_peak_memory, parts[name], size).result()
            print(f"{name:8}{size:>10,}  {report}", flush=True)


if __name__ == "__main__":
    main()

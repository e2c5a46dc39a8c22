"""Fits to tables larger than a local Dask cluster's memory, and the loss of a worker.

python benchmarks/dask_fits.py [CASE ...] [--size TIMES] [--workers N] [--limit MB] [--kill]

Each chunk is drawn anew whenever it is read, so the table is stored nowhere; only the case
`commands` writes it, as a Parquet folder. The workers are processes of one thread, and
listen on the loopback address only.
"""

import argparse
import os
import signal
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import dask.array as da
import numpy as np
import pandas as pd
from commands import PROXFUSE
from commands import measure as run_command
from distributed import Client
from pursuit import peak_bytes
from scipy.optimize import linear_sum_assignment

from proxfuse import problems
from proxfuse.problems import datasets
from proxfuse.problems.parallel import snapshot

CHUNK_BYTES = 8e6
IN_MEMORY_CHUNKS = 10
NOISE = 0.01


class Subspaces:
    """Planes in 40 dimensions with noise. If there are several, the last has 1 row in 20,000."""

    width = 40

    def __init__(self, model, count, corrupted):
        self.model, self.count, self.corrupted = model, count, corrupted
        self.bases = datasets.make_corrupted_subspaces(10, self.width, count, 2).bases

    def draw(self, seed, n_rows):
        rng = np.random.default_rng(seed)
        labels = rng.integers(max(self.count - 1, 1), size=n_rows)
        labels[rng.random(n_rows) < 5e-5] = self.count - 1
        coefficients = np.eye(self.count)[labels, :, None] * rng.normal(size=(n_rows, 1, 2))
        clean = coefficients.reshape(n_rows, -1) @ np.hstack(self.bases).T
        X = clean + NOISE * rng.standard_normal(clean.shape, np.float32)
        hit = rng.integers(X.size, size=int(self.corrupted * X.size))
        X.flat[hit] += rng.normal(size=len(hit))
        return X, labels, clean

    def fit(self, table):
        return self.model.fit(table)

    def scores(self, model, seed, n_rows):
        """Return a table of true against found labels, and the squared error of the points."""
        X, labels, clean = self.draw(seed, n_rows)
        counts = np.zeros((self.count, 64))
        if hasattr(model, "separate"):
            found, points = model.separate(X)
        else:
            found, points = getattr(model, "predict", lambda _: labels)(X), model.project(X)
        np.add.at(counts, (labels, found), 1)
        return counts, np.sum((points - clean) ** 2)

    def report(self, model, counts, squares):
        bases = getattr(model, "bases_", None) or [model.components_.T]
        matched = linear_sum_assignment(-counts[:, :-1])
        return (
            f"{len(bases)} subspace(s), error of the common ones {self.common(bases):.1e}, "
            f"mislabelled {1 - counts[matched].sum() / counts.sum():.4%}, "
            f"of the rarest {1 - counts[matched][-1] / counts[-1].sum():.1%}, "
            f"RMS error of an entry {(squares / counts.sum() / self.width) ** 0.5:.5f}"
        )

    def common(self, bases):
        return sum(
            min(2 * problems.projection_distance(truth, basis) for basis in bases)
            for truth in self.bases[: max(self.count - 1, 1)]
        )


class Modes:
    """Four modes, by the largest of four linear scores of 19 inputs. y is the last column."""

    width = 20

    def __init__(self):
        self.model = problems.PWARegressor()
        self.scores_, self.laws = np.random.default_rng(0).normal(size=(2, self.width - 1, 4))

    def draw(self, seed, n_rows):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-1.7, 1.7, (n_rows, self.width - 1))
        labels = (X @ self.scores_).argmax(axis=1)
        clean = (X @ self.laws)[np.arange(n_rows), labels]
        return np.column_stack([X, clean + rng.normal(0, 0.1, n_rows)]), labels, clean

    def fit(self, table):
        return self.model.fit(table[:, :-1], table[:, -1])

    def scores(self, model, seed, n_rows):
        table, labels, clean = self.draw(seed, n_rows)
        counts = np.zeros((4, 64))
        np.add.at(counts, (labels, model.predict_mode(table[:, :-1])), 1)
        return counts, np.abs(model.predict(table[:, :-1]) - clean).sum()

    def report(self, model, counts, misfit):
        wrong = 1 - counts[linear_sum_assignment(-counts)].sum() / counts.sum()
        error = misfit / counts.sum()
        return f"{model.n_modes_} modes, mislabelled {wrong:.4%}, mean error {error:.5f}"


CASES = {
    "pursuit": lambda: Subspaces(problems.SubspacePursuit(3, 2), 3, 0.05),
    "robust_pca": lambda: Subspaces(problems.RobustPCA(), 1, 0.05),
    "clustering": lambda: Subspaces(problems.SubspaceClustering(), 3, 0),
    "regression": Modes,
}


def chunk(case, seed, n_rows):
    return case.draw(seed, n_rows)[0]


def scored(case, model, seeds, n_rows):
    model = dask.delayed(snapshot(model))
    parts = dask.compute(*(dask.delayed(case.scores)(model, seed, n_rows) for seed in seeds))
    return [sum(part) for part in zip(*parts, strict=True)]


def usage():
    """Return this process's CPU seconds and peak bytes."""
    return time.process_time(), peak_bytes()


def spent(client):
    """Return the CPU seconds of this process and the workers, and a worker's peak bytes."""
    cpu, peaks = zip(*client.run(usage).values(), strict=True)
    return time.process_time() + sum(cpu), max(peaks)


def chunks(case, size):
    """Return the seeds of the chunks that make ``size`` bytes, and the rows in each."""
    return range(int(size / CHUNK_BYTES)), int(CHUNK_BYTES / 8 / case.width)


def measure(name, client, size, kill):
    case, blank = CASES[name](), CASES[name]()
    seeds, n_rows = chunks(case, size)
    parts = (dask.delayed(chunk)(blank, seed, n_rows) for seed in seeds)
    table = da.concatenate([da.from_delayed(part, (n_rows, case.width), float) for part in parts])

    def result(model):
        return case.report(model, *scored(blank, model, seeds, n_rows))

    start, began = spent(client)[0], time.perf_counter()
    model = case.fit(table)
    fitted, wall = spent(client)[0], time.perf_counter() - began
    first, (done, peak) = result(model), spent(client)
    print(f"{name}, {len(table):,} rows, {table.nbytes / 1e9:.1f} GB: {first}")
    print(f"  CPU {fitted - start:.0f} s to fit, {done - fitted:.0f} s to apply")
    print(f"  a worker's peak memory {peak / 1e6:.0f} MB", flush=True)
    if kill:
        victim = next(iter(client.run(os.getpid).values()))
        threading.Timer(wall / 4, kill_when_busy, (client, victim)).start()
        model = case.fit(table)
        killed = victim not in client.run(os.getpid).values()
        print(f"  worker killed: {killed}; same result: {result(model) == first}")
    seeds = seeds[:IN_MEMORY_CHUNKS]
    rows = np.vstack([chunk(blank, seed, n_rows) for seed in seeds])
    print(f"  its first {len(rows):,} rows in memory: {result(case.fit(rows))}", flush=True)


def write_part(case, seed, n_rows, folder):
    table = pd.DataFrame(chunk(case, seed, n_rows)).add_prefix("x")
    table.to_parquet(folder / f"{seed:05}.parquet", compression=None, use_dictionary=False)


def written_scores(case, seed, n_rows, folder):
    """Score one part of the tables that a command wrote."""
    _, labels, clean = case.draw(seed, n_rows)
    part, counts = f"part.{seed * n_rows:012}.parquet", np.zeros((case.count, 64))
    np.add.at(counts, (labels, pd.read_parquet(folder / "labels.parquet" / part)["label"]), 1)
    cleaned = folder / "cleaned.parquet" / part
    return counts, np.sum((pd.read_parquet(cleaned).to_numpy() - clean) ** 2)


def measure_commands(client, size):
    """Run `pursue` on the cluster, and `predict` with its model on Dask's local scheduler."""
    case = CASES["pursuit"]()
    seeds, n_rows = chunks(case, size)
    print(f"commands, {len(seeds) * n_rows:,} rows, {len(seeds) * CHUNK_BYTES / 1e9:.1f} GB")
    lines = [
        f"pursue table --clusters 3 --dim 2 --out fit --scheduler {client.scheduler.address}",
        "predict fit/model.json table --out predicted",
    ]
    with TemporaryDirectory() as name:
        folder = Path(name)

        def each(task, where):
            return dask.compute(*(dask.delayed(task)(case, n, n_rows, where) for n in seeds))

        (folder / "table").mkdir()
        each(write_part, folder / "table")
        for line, out in zip(lines, ("fit", "predicted"), strict=True):
            start = spent(client)[0]
            _, cpu, megabytes = run_command([*PROXFUSE, *line.split()], folder)
            done, peak = spent(client)
            scores = map(sum, zip(*each(written_scores, folder / out), strict=True))
            model = problems.load_model(folder / "fit/model.json")
            print(f"  {line.split()[0]}: {case.report(model, *scores)}")
            print(f"    the command: CPU {cpu:.0f} s, peak {megabytes:.0f} MB")
            print(f"    the cluster: CPU {done - start:.0f} s, peak {peak / 1e6:.0f} MB")


def kill_when_busy(client, pid):
    """Kill one of this cluster's own workers, once they all have work."""
    while not all(client.processing().values()):
        time.sleep(0.02)
    os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join([*CASES, "commands"]))
    parser.add_argument("--size", type=float, default=4, help="over the workers' combined memory")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--limit", type=float, default=650, help="each worker's memory, in MB")
    parser.add_argument("--kill", action="store_true", help="fit again, and kill a worker")
    options = parser.parse_args()
    n_bytes = options.size * options.workers * options.limit * 1e6
    # By default a worker returns every freed array to the system, and pays to get it back.
    dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    dask.config.set({"distributed.worker.profile.enabled": False})
    with Client(
        n_workers=options.workers,
        threads_per_worker=1,
        memory_limit=int(options.limit * 1e6),
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as client:
        for name in options.cases or CASES:
            if name == "commands":
                measure_commands(client, n_bytes)
            else:
                measure(name, client, n_bytes, options.kill)

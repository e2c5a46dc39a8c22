"""Time the commands as a user meets them: each one a new process, from start to exit.

python benchmarks/commands.py help 1000 first-run
python benchmarks/commands.py 1000000 --commands cluster segment
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

PROXFUSE = [sys.executable, "-m", "proxfuse.problems.cli"]
LIBRARIES = "matplotlib.figure, numba, pandas, pylops, pyproximal, sklearn.cluster, typer"
COMMANDS = {
    "cluster": "cluster planes.csv --clusters 3 --dim 2 --affine",
    "cluster-auto": "cluster planes.csv --affine --out auto",
    "predict": "predict proxfuse-cluster/model.json planes.csv",
    "pursue": "pursue corrupted.csv --clusters 3 --dim 2",
    "pursue-parts": "pursue corrupted --clusters 3 --dim 2 --out parts",
    "identify": "identify switched.csv --input u --output y --na 1 --nb 1",
    "identify-auto": "identify switched.csv --input u --output y --out auto",
    "segment": "segment jumping.csv --input u --output y --na 2",
}
DEMOS = ("cluster", "pursue", "identify", "segment")


def write_data(folder, n_samples):
    import pandas as pd

    from proxfuse.problems import datasets
    from proxfuse.problems.cli.results import csv_bytes

    planes = datasets.make_planes(3, n_samples // 3)
    corrupted = datasets.make_corrupted_subspaces(n_samples, 20, 3, 2)
    switched = datasets.make_three_modes(n_samples)
    jumping = datasets.make_jumping_arx(n_samples, 2, min_length=n_samples // 5)
    tables = {
        "planes": pd.DataFrame(planes.X).add_prefix("x"),
        "corrupted": pd.DataFrame(corrupted.X).add_prefix("x"),
        "switched": pd.DataFrame({"u": switched.u, "y": switched.output}),
        "jumping": pd.DataFrame({"u": jumping.u, "y": jumping.output}),
    }
    for name, table in tables.items():
        Path(folder, f"{name}.csv").write_bytes(csv_bytes(table))
    Path(folder, "corrupted").mkdir()
    for start in range(0, n_samples, 100_000):
        part = tables["corrupted"][start : start + 100_000]
        part.to_parquet(Path(folder, "corrupted", f"{start}.parquet"))


def measure(command, folder=None, repeats=1, **environment):
    """Return the least wall time of some runs, with that run's CPU time and peak memory in MB."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"Failed: {' '.join(command)}")
        seconds = time.perf_counter() - start
        runs.append((seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(runs)


def report(name, timing, imports=None):
    wall, cpu, memory = timing
    ratio = f"  {cpu / imports[1]:5.2f} × imports" if imports else ""
    print(f"{name:26} {wall:7.2f} s  {cpu:7.2f} s CPU  {memory:6.0f} MB{ratio}", flush=True)


def time_commands(n_samples, names, imports):
    with TemporaryDirectory() as folder:
        # A child's peak memory starts from its parent's, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_data, folder, n_samples).result()
        for name in names:
            # At small sizes, a second run leaves out any compilation.
            timing = measure([*PROXFUSE, *COMMANDS[name].split()], folder, 1 + (n_samples <= 1000))
            report(f"{name}, {n_samples:,}", timing, imports)


def time_first_runs(names):
    for name in names:
        with TemporaryDirectory() as folder:
            timing = measure([*PROXFUSE, "demo", name], folder, NUMBA_CACHE_DIR=folder)
        report(f"{name}, first run", timing)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "cases", nargs="*", default=["help", "1000"], help="help, first-run, or a number of rows"
    )
    parser.add_argument(
        "--commands",
        nargs="+",
        choices=COMMANDS,
        default=list(COMMANDS),
        help="predict applies the model of cluster, so it must follow it",
    )
    arguments = parser.parse_args()
    imports = measure([sys.executable, "-c", f"import {LIBRARIES}"], repeats=2)
    report("imports", imports)
    for case in arguments.cases:
        if case == "help":
            report("--help", measure([*PROXFUSE, "--help"], repeats=3))
        elif case == "first-run":
            time_first_runs([name for name in arguments.commands if name in DEMOS])
        else:
            time_commands(int(case), arguments.commands, imports)


if __name__ == "__main__":
    main()

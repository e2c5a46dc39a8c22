"""Measure `Sharded` on worker processes that are bound to the loopback address.

    python benchmarks/sharded.py [--sizes N ...] [--workers N ...] [--kill]

The problem is (20) on three modes, with 8 neighbours and lam = 1. Memory is the growth of a fresh
process's peak resident set after its imports and a small solve. Bytes are those of the rows that
travel between the client and the workers. `--kill` also kills one worker in the tenth round.
"""

import argparse
import os
import signal
import time
from pathlib import Path

from dask.distributed import Client
from sklearn.preprocessing import scale

import proxfuse as pf
from proxfuse.problems import datasets, pwa_problem
from proxfuse.sharded.partition import Partition


def three_modes(n):
    data = datasets.make_three_modes(n, random_state=1)
    return pwa_problem(scale(data.X), data.y, pf.knn_graph(scale(data.X), 8), 1.0)


def peak():
    """Return the peak resident megabytes since the last reset, on Linux."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def warm_up():
    pf.solve(three_modes(3000))
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present size.
    return peak()


def alone(problem):
    began = time.perf_counter()
    return pf.solve(problem).objective, time.perf_counter() - began


def cluster(n_workers):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    return Client(n_workers=n_workers, threads_per_worker=1, **settings)


def growth(client, before):
    return max(after - before[name] for name, after in client.run(peak).items())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="*", default=[25_000, 100_000])
    parser.add_argument("--workers", type=int, nargs="*", default=[2, 4])
    parser.add_argument("--kill", action="store_true")
    options = parser.parse_args()
    print("| Samples | Workers | Rounds | Cut edges | MB exchanged | Seconds | Peak MB | Excess |")
    for n in options.sizes:
        problem = three_modes(n)
        with cluster(1) as client:
            before = client.run(warm_up)
            best, seconds = client.submit(alone, problem).result()
            print(f"| {n:,} | none | | | | {seconds:.1f} | {growth(client, before):.0f} | |")
        for n_workers in options.workers:
            with cluster(n_workers) as client:
                before, began = client.run(warm_up), time.perf_counter()
                result = pf.solve(problem, pf.Sharded(client))
                seconds, n_cut = (
                    time.perf_counter() - began,
                    len(Partition.of(problem, n_workers).cut),
                )
                # For each end: ρ and a target go out, and a row of x comes back.
                megabytes = result.n_iter * 2 * n_cut * (1 + 2 * problem.shape[1]) * 8 / 1e6
                print(
                    f"| {n:,} | {n_workers} | {result.n_iter} | {n_cut} | {megabytes:.1f} "
                    f"| {seconds:.1f} | {growth(client, before):.0f} "
                    f"| {problem.objective(result.x) / best - 1:.0e} |",
                    flush=True,
                )
    if options.kill:
        problem = three_modes(10_000)
        with cluster(2) as client:
            victim = min(client.run(os.getpid).values())

            def kill(n_iter, state):
                if n_iter == 10:
                    os.kill(victim, signal.SIGKILL)

            result = pf.solve(problem, pf.Sharded(client), callback=kill)
        excess = problem.objective(result.x) / alone(problem)[0] - 1
        print(f"After a kill: {result}, with an excess of {excess:.0e}.")


if __name__ == "__main__":
    main()

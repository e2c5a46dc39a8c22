"""Measure `Sharded` on worker processes that are bound to the loopback address.

    python benchmarks/sharded.py [--sizes N ...] [--workers N ...] [--kill]

The problem is (20) on three modes, with 8 neighbours and lam = 1. Memory is the growth of a fresh
process's peak resident set after its imports and a small solve. Traffic is what the loopback
interface carried between the first round and the last, Dask's messages included; the rows are the
solver's own share of it. `--kill` also kills one worker in the tenth round.
"""

import argparse
import os
import signal
import time
from pathlib import Path

import dask
import numpy as np
import psutil
from dask.distributed import Client
from sklearn.preprocessing import scale

import proxfuse as pf
from proxfuse.problems import datasets, pwa_problem
from proxfuse.sharded.partition import Partition


def three_modes(n, seed=0):
    data = datasets.make_three_modes(n, random_state=seed)
    return pwa_problem(scale(data.X), data.y, pf.knn_graph(scale(data.X), 8), 1.0)


def peak():
    """Return the peak resident megabytes since the last reset, on Linux."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def usage():
    return peak(), time.process_time(), time.perf_counter()


def warm_up():
    pf.solve(three_modes(3000))
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present size.
    return usage()


def alone(problem):
    return pf.solve(problem).objective


def cluster(n_workers):
    return Client(
        n_workers=n_workers,
        threads_per_worker=1,
        memory_limit=None,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )


def growth(client, before):
    """Return the most megabytes, CPU seconds and seconds that any worker has added."""
    return np.max([np.subtract(now, before[name]) for name, now in client.run(usage).items()], 0)


def sharded(problem, n_workers, best, single_peak):
    traffic = []

    def count_bytes(n_iter, state):
        traffic.append(psutil.net_io_counters(pernic=True)["lo"].bytes_sent)

    with cluster(n_workers) as client:
        before, began = client.run(warm_up), time.process_time()
        result = pf.solve(problem, pf.Sharded(client), callback=count_bytes)
        own, (megabytes, cpu, wall) = time.process_time() - began, growth(client, before)
    n_cut = len(Partition.of(problem, n_workers).cut)
    # For each end of a cut edge, ρ and a target go out, and a row of x comes back.
    rows = result.n_iter * 2 * n_cut * (1 + 2 * problem.shape[1]) * 8
    return (
        f"{n_workers} workers: {result.n_iter} rounds, {n_cut} cut edges, "
        f"rows {rows / 1e6:.1f} MB, traffic {np.ptp(traffic) / 1e6:.1f} MB, {wall:.1f} s, "
        f"CPU {cpu:.1f} s on the busiest worker and {own:.1f} s in the client, "
        f"peak {megabytes:.0f} MB ({megabytes / single_peak:.0%}), "
        f"objective {problem.objective(result.x) / best - 1:+.0e}"
    )


def after_a_kill(problem):
    with cluster(2) as client:
        victim = min(client.run(os.getpid).values())

        def kill(n_iter, state):
            if n_iter == 10:
                os.kill(victim, signal.SIGKILL)

        result = pf.solve(problem, pf.Sharded(client), callback=kill)
        assert victim not in client.run(os.getpid).values()
    return f"{result}, objective {problem.objective(result.x) / alone(problem) - 1:+.0e}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="*", default=[25_000, 100_000, 200_000])
    parser.add_argument("--workers", type=int, nargs="*", default=[2, 4])
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--kill", action="store_true")
    options = parser.parse_args()
    dask.config.set({"distributed.worker.profile.enabled": False})
    for n in options.sizes:
        problem = three_modes(n, options.seed)
        with cluster(1) as client:
            before = client.run(warm_up)
            best = client.submit(alone, problem).result()
            megabytes, cpu, wall = growth(client, before)
        print(f"N = {n:,}, one process: {wall:.1f} s, CPU {cpu:.1f} s, peak {megabytes:.0f} MB")
        for n_workers in options.workers:
            print(f"  {sharded(problem, n_workers, best, megabytes)}", flush=True)
    if options.kill:
        print(f"After a kill: {after_a_kill(three_modes(10_000, options.seed))}")


if __name__ == "__main__":
    main()

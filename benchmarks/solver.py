"""Time `solve` beside its peers, and check every answer's objective.

    python benchmarks/solver.py [CASE ...] [--seed N] [--peers NAME ...] [--cut-pursuit-python PATH]

The time is that of the whole call, declaration included, with default settings. Each solver runs in
a forked process, whose growth in resident memory is reported. Errors are relative to the best
objective known, and are computed by cvxpy from each solver's x.
"""

import argparse
import multiprocessing
import resource
import time
import warnings

import cvxpy as cp
import numpy as np
from peers.cut_pursuit import SETTINGS, cut_pursuit
from peers.pyproximal_solvers import best_solver
from solver_cases import CASES

import proxfuse as pf

PEERS = ["clarabel", "scs", "pyproximal", "cut-pursuit"]


def measure(run, time_limit):
    """Return the answer, the best time of up to five runs within 3 s, and the peak megabytes."""

    def child():
        before, times = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, []
        while len(times) < 5 and sum(times) < 3:
            began = time.perf_counter()
            answer = run()
            times.append(time.perf_counter() - began)
        growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        sender.send((answer, min(times), growth / 1024))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    outcome = receiver.recv() if receiver.poll(time_limit) else None
    process.kill()
    return outcome


def with_cvxpy(case, solver, **settings):
    x, model = case.model()
    with warnings.catch_warnings(action="ignore"):
        model.solve(solver, **settings)
    return x.value


def with_proxfuse(case):
    if case.lams is None:
        return pf.solve(case.declare(), tol=case.tol).x
    return pf.solve_path(case.declare(), case.lams, tol=case.tol)[len(case.lams) // 2 - 1].x


def compare(name, case, options):
    x, model = case.model()

    def objective(answer):
        x.value = np.reshape(answer, x.shape)
        feasible = all(np.max(rule.violation()) <= case.tol for rule in model.constraints)
        return model.objective.value if feasible else np.inf

    with_proxfuse(case)  # Compiles.
    limit, peers = options.time_limit, options.peers
    rows = {"proxfuse": measure(lambda: with_proxfuse(case), limit)}
    if "clarabel" in peers:
        rows["Clarabel"] = measure(lambda: with_cvxpy(case, cp.CLARABEL), limit)
    if "scs" in peers:
        rows["SCS"] = measure(lambda: with_cvxpy(case, cp.SCS), min(limit, options.patience * 10))
    known = [row[0] for row in rows.values() if row]
    if case.lams is None:
        known.append(pf.solve(case.declare(), tol=case.tol / 100).x)
    optimum = min(map(objective, known))
    if "pyproximal" in peers and case.lams is None:
        best = best_solver(
            case, lambda x: objective(x) <= optimum * (1 + case.tol), options.patience
        )
        rows[f"pyproximal, {best[0]}" if best else "pyproximal"] = best and measure(best[1], limit)
    if "cut-pursuit" in peers and options.cut_pursuit_python and case.points:
        for settings in SETTINGS:
            answer = cut_pursuit(options.cut_pursuit_python, *case.points, settings)
            rows[f"cut pursuit, {settings}"] = (*answer, np.nan)

    for solver, row in rows.items():
        if row is None:
            print(f"{name:24}{solver:36}   out of time", flush=True)
            continue
        answer, seconds, megabytes = row
        error, ratio = objective(answer) / optimum - 1, seconds / rows["proxfuse"][1]
        note = "" if error <= case.tol else "  misses tol"
        figures = f"{seconds:9.3f}{ratio:9.1f}{megabytes:7.0f}{error:10.0e}"
        print(f"{name:24}{solver:36}{figures}{note}", flush=True)
    return objective(rows["proxfuse"][0]) <= optimum * (1 + case.tol)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--cut-pursuit-python")
    parser.add_argument("--time-limit", type=float, default=300, help="seconds for each solver")
    parser.add_argument("--patience", type=float, default=6, help="seconds for a pyproximal trial")
    options = parser.parse_args()
    print(f"{'case':24}{'solver':36}{'seconds':>9}{'ratio':>9}{'MB':>7}{'error':>10}")
    kept = [compare(name, CASES[name](options.seed), options) for name in options.cases or CASES]
    raise SystemExit(0 if all(kept) else "proxfuse missed its tolerance.")


if __name__ == "__main__":
    main()

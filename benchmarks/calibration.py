"""Test the promise of `tol` on random problems, with Clarabel as the judge.

    python benchmarks/calibration.py [--problems N] [--seed N]

Each draw varies the family, size, units, strength of the penalty, graph and tolerance, and half are
warm-started from a nearby problem. Every engine solves each.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from pathlib import Path

import cvxpy as cp
import numpy as np

import proxfuse as pf

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from oracle import ENGINES, FAMILIES, make_case

FLAWS = [None, None, "duplicates", "disconnected", "isolated", "zero weights"]


def true_errors(rng):
    """Return each engine's true error over tol on one draw, or NaN if it did not converge."""
    family, tol = rng.choice(list(FAMILIES)), 10 ** rng.uniform(-7, -2)
    n, scale = rng.choice([20, 50, 150]), 10.0 ** rng.choice([0, 0, 0, -4, -1, 1, 4])
    case = make_case(family, rng, int(n), scale, 10 ** rng.uniform(-3, 2), rng.choice(FLAWS))
    start = pf.solve(case.problem.scaled(0.8), tol=1e-4) if rng.random() < 0.5 else None
    results = [pf.solve(case.problem, e, tol=tol, warm_start=start, max_time=2) for e in ENGINES]
    values = [case.value(result.x) for result in results]
    try:
        optimum = min(case.optimum, *values)
    except (cp.SolverError, TypeError):  # Clarabel gives up on some badly scaled draws.
        optimum = min(pf.solve(case.problem, tol=tol / 100, max_time=2).objective, *values)
    size = max(optimum, 1e-9 * case.value(np.ones(case.x.shape)))  # The optimum may be zero.
    return [
        (value - optimum) / size / tol if result.converged else np.nan
        for value, result in zip(values, results, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options, errors = parser.parse_args(), defaultdict(list)
    warnings.simplefilter("ignore", pf.ConvergenceWarning)
    for draw in range(options.problems):
        outcome = true_errors(np.random.default_rng([options.seed, draw]))
        for engine, error in zip(ENGINES, outcome, strict=True):
            errors[type(engine).__name__].append(error)
    for name, ratios in errors.items():
        print(
            f"{name:18} converged within 2 s: {np.isfinite(ratios).sum()} of {len(ratios)}; "
            f"beyond tol: {np.sum(np.array(ratios) > 1)}; worst error over tol: "
            f"{np.nanmax(ratios):.2f} (draw {np.nanargmax(ratios)})"
        )


if __name__ == "__main__":
    main()

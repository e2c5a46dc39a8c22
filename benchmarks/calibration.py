"""Test the promise of `tol` on random problems, against Clarabel or a planted optimum.

    python benchmarks/calibration.py [--problems N] [--seed N] [--held-out]

Each draw varies the family, size, units, strength of the penalty, graph and tolerance, and some are
warm-started from a nearby problem. Default `solve` and every engine that takes it solve each.
"""

import argparse
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import cvxpy as cp
import numpy as np

import proxfuse as pf
from proxfuse.solvers.stopping import optimality

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from hard_cases import HARD_FAMILIES, HELD_OUT_FAMILIES, Hard
from oracle import ENGINES, FAMILIES, make_case

FLAWS = [None, None, "duplicates", "disconnected", "isolated", "zero weights"]
SOLVERS = {"default": None} | {
    type(engine).__name__: engine for engine in [*ENGINES, pf.InteriorPoint()]
}


def draw(rng, families):
    """Return a family's name, a problem of it, a tolerance, and a result to start from."""
    family, tol = rng.choice(families), 10 ** rng.uniform(-7, -2)
    n, lam = int(rng.choice([20, 50, 150, 400], p=[0.4, 0.35, 0.2, 0.05])), 10 ** rng.uniform(-3, 2)
    if family not in FAMILIES:
        return family, (HARD_FAMILIES | HELD_OUT_FAMILIES)[family](rng, n, lam), tol, None
    scale = 10.0 ** rng.choice([0, 0, 0, -4, -1, 1, 4])
    case = make_case(family, rng, n, scale, lam, rng.choice(FLAWS))
    start = pf.solve(case.problem.scaled(0.8), tol=1e-3) if rng.random() < 0.4 else None
    # The optimum may be zero. The last digit of each entry then decides the objective.
    rounding = 1e-15 * abs(case.value(np.random.default_rng(0).uniform(-1, 1, case.x.shape)))
    return family, Hard(case.problem, case.value, case.optimum, rounding), tol, start


def outcomes(case, tol, start, options):
    """Yield each solver's name, its result, and its true error over tol if it converged."""
    results = {}
    for name in options.solvers:
        limit = {"max_iter": options.max_iter * (10 if name == "default" else 1)}
        try:
            results[name] = pf.solve(
                case.problem, SOLVERS[name], tol=tol, warm_start=start, **limit
            )
        except pf.EngineMismatchError:
            continue
    for name, result in results.items():
        if not result.converged:
            yield name, result, np.nan
        elif case.status != "CONVERGED":
            yield name, result, np.inf
        else:
            excess = case.value(result.x) - case.optimum - case.rounding
            yield name, result, excess / (tol * abs(case.optimum) or 1e-300)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0, help="number of the first draw")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--held-out", action="store_true", help="draw those families too")
    parser.add_argument("--as-large", action="store_true", help="stop as large problems do")
    parser.add_argument("--families", nargs="*")
    parser.add_argument("--solvers", nargs="*", default=list(SOLVERS), choices=list(SOLVERS))
    parser.add_argument("--max-iter", type=int, default=300, help="ten times this for the default")
    options, counts, worst = parser.parse_args(), defaultdict(Counter), defaultdict(float)
    every = [*FAMILIES, *HARD_FAMILIES, *(HELD_OUT_FAMILIES if options.held_out else ())]
    warnings.simplefilter("ignore")
    if options.as_large:
        optimality._SMALL = 0
    for number in range(options.first, options.first + options.problems):
        try:
            family, case, tol, start = draw(
                np.random.default_rng([options.seed, number]), options.families or every
            )
        except (cp.SolverError, TypeError):  # Clarabel gives up on some badly scaled draws.
            counts["Clarabel"]["gave up"] += 1
            continue
        for name, result, error in outcomes(case, tol, start, options):
            status, kind = result.status.name, "solvable" * (case.status == "CONVERGED")
            is_false = error > 1 or (
                status in {"INFEASIBLE", "UNBOUNDED"} and status != case.status
            )
            counts[name][kind or "unsolvable"] += 1
            counts[name]["converged" if kind else "diagnosed"] += status == case.status
            counts[name]["proved"] += bool(result.converged and result.proved)
            counts[name]["false"] += bool(is_false)
            worst[name] = np.fmax(worst[name], error)
            if is_false or (name == "default" and status != case.status):
                print(
                    f"{number} {family}, {name}, tol {tol:.0e}: {result}, {error:.3g}", flush=True
                )
    for name, count in counts.items():
        print(name, dict(count), f"worst error over tol: {worst[name]:.2f}")


if __name__ == "__main__":
    main()

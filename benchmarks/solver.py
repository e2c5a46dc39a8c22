"""Time `solve` beside its peers, check every answer's objective, and print a Markdown table.

    python benchmarks/solver.py [PATTERN ...] [--seed N] [--cpu-time]

The time is that of the whole call with default settings, declaration included. cvxpy scores each
solver's x. A peer's excess over the best objective is shown if it is beyond `tol`.
"""

import argparse
import time
from fnmatch import fnmatch

from speed import gallery, graphs, images, series, sparse
from speed.timing import Stopwatch

CASES = sparse.CASES | series.CASES | images.CASES | graphs.CASES | gallery.CASES


def rounded(number):
    return f"{float(f'{number:.2g}'):,g}"


def compare(case, stopwatch):
    """Return the row's cells, and whether our answer is within ``tol`` of the best."""
    stopwatch.our_answer, stopwatch.our_seconds = stopwatch.warmed(case.ours)
    score, outcomes, cells = case.scorer(), {}, []
    for name, peer in case.peers.items():
        answer, seconds = peer(case, stopwatch)
        outcomes[name] = None if answer is None else score(answer), seconds / stopwatch.our_seconds
    ours = score(stopwatch.our_answer)
    best = min([ours, *(value for value, _ in outcomes.values() if value is not None)])
    for name, (value, ratio) in outcomes.items():
        excess = 0 if value is None else (value - best) / abs(best)
        note = f" (excess {excess:.0e})" if excess > case.tol else ""
        note = note.replace("excess inf", "breaks a constraint")
        cells.append(f"{name} {'over ' * (value is None)}{rounded(ratio)}{note}")
    excess = (ours - best) / abs(best)
    figures = rounded(1000 * stopwatch.our_seconds), f"{excess:.0e}" if excess else "0"
    return [f"{case.tol:.0e}", *figures, "; ".join(cells)], excess <= case.tol


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], epilog=", ".join(CASES))
    parser.add_argument("patterns", nargs="*", default=["*"], help="names, or such as 'lasso*'")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--longest", type=float, default=10, help="seconds to wait for a peer")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()
    names = [name for name in CASES if any(fnmatch(name, p) for p in options.patterns)]
    if not names:
        parser.error(f"No case matches. The cases are {', '.join(CASES)}.")

    clock, missed = time.process_time if options.cpu_time else time.perf_counter, []
    print("| Case | `tol` | Our ms | Our excess | The peer's time over ours |")
    print("|---|---|---|---|---|")
    for name in names:
        title, make = CASES[name]
        try:
            cells, kept = compare(make(options.seed), Stopwatch(clock, options.longest))
        except Exception as error:  # One case, or a peer that is missing, must not end the run.
            cells, kept = ["", "", "", f"{type(error).__name__}: {error}"], False
        print(f"| {' | '.join([title, *cells]).replace('e-0', 'e-')} |", flush=True)
        missed += [name] * (not kept)
    raise SystemExit(f"Failed, or beyond tol: {', '.join(missed)}." if missed else 0)


if __name__ == "__main__":
    main()

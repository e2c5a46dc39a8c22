"""Run cut pursuit (Landrieu and Raguet's ``pycut-pursuit``) in an environment of its own.

It needs an older NumPy, so this file runs under the interpreter that ``CUT_PURSUIT_PYTHON`` names:

    python -m venv cut && cut/bin/pip install 'numpy<2' pycut-pursuit
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def cut_pursuit(X, edges, weights, n_threads, case, stopwatch):
    """Solve convex clustering with default settings. Return the centres and the best time."""
    if "CUT_PURSUIT_PYTHON" not in os.environ:
        raise ModuleNotFoundError("set CUT_PURSUIT_PYTHON")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "data.npz"), X=X, edges=edges, weights=weights)
        arguments = __file__, folder, str(n_threads), stopwatch.clock.__name__
        subprocess.run([os.environ["CUT_PURSUIT_PYTHON"], *arguments], check=True)
        with np.load(Path(folder, "answer.npz")) as answer:
            return answer["x"], float(answer["seconds"])


def main(folder, n_threads, clock):
    from pycut_pursuit.cp_prox_tv import cp_prox_tv

    data = np.load(folder / "data.npz")
    X, (sources, targets), weights = data["X"], data["edges"].T, data["weights"]
    first_edges = np.searchsorted(sources, np.arange(len(X) + 1)).astype(np.uint32)
    targets, times = targets.astype(np.uint32), []
    for _ in range(3):
        began = clock()
        groups, centres = cp_prox_tv(
            X.T, first_edges, targets, edge_weights=weights, verbose=0, max_num_threads=n_threads
        )
        times.append(clock() - began)
    np.savez(folder / "answer.npz", x=centres.T[groups], seconds=min(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), getattr(time, sys.argv[3]))

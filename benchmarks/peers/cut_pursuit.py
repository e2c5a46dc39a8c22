"""Run cut pursuit (Landrieu and Raguet's ``pycut-pursuit``) in an environment of its own.

It needs an older NumPy, so this file runs under the interpreter given as ``--cut-pursuit-python``:

    python -m venv cut && cut/bin/pip install 'numpy<2' pycut-pursuit
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

# Its own stopping rule is on the iterates, and on two threads it sometimes stops at once.
SETTINGS = {
    "defaults": {},
    "one thread": {"max_num_threads": 1},
    "one thread, tightened": {"max_num_threads": 1, "cp_dif_tol": 1e-6, "cp_it_max": 50},
}


def cut_pursuit(python, X, graph, settings):
    """Solve convex clustering with the named settings. Return the centres and the best time."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "data.npz"), X=X, edges=graph.edges, weights=graph.weights)
        subprocess.run([python, __file__, folder, settings], check=True)
        with np.load(Path(folder, "answer.npz")) as answer:
            return answer["x"], float(answer["seconds"])


def main(folder, settings):
    from pycut_pursuit.cp_prox_tv import cp_prox_tv

    data = np.load(folder / "data.npz")
    X, (sources, targets), weights = data["X"], data["edges"].T, data["weights"]
    first_edges = np.searchsorted(sources, np.arange(len(X) + 1)).astype(np.uint32)
    targets, times = targets.astype(np.uint32), []
    for _ in range(3):
        began = time.perf_counter()
        groups, centres = cp_prox_tv(
            X.T, first_edges, targets, edge_weights=weights, verbose=0, **settings
        )
        times.append(time.perf_counter() - began)
    np.savez(folder / "answer.npz", x=centres.T[groups], seconds=min(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]), SETTINGS[sys.argv[2]])

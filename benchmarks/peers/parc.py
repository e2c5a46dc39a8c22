"""Run PARC (Bemporad's ``pyparc``) in an environment of its own.

It needs versions that proxfuse does not allow, so benchmarks import `fit_parc`, which runs this
file under the interpreter given as ``--parc-python``:

    python -m venv parc && parc/bin/pip install pyparc 'pycddlib<3' scikit-learn==1.5.2
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def fit_parc(python, X, y, n_modes):
    """Fit PARC with its default settings. Return its map, its wall time and its CPU time."""
    from proxfuse.problems.models.partition import PiecewiseAffine

    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "data.npz"), X=X, Y=np.reshape(y, (len(X), -1)), n_modes=n_modes)
        subprocess.run([python, "-W", "ignore::FutureWarning", __file__, folder], check=True)
        with np.load(Path(folder, "fit.npz")) as saved:
            fit = dict(saved)
    wall, cpu = fit.pop("seconds")
    return PiecewiseAffine(**fit), wall, cpu


def main(folder):
    from pyparc.parc import PARC

    data = np.load(folder / "data.npz")
    X, Y = data["X"], data["Y"]
    np.random.seed(0)  # noqa: NPY002 (PARC draws from the global generator)
    model = PARC(K=int(data["n_modes"]), verbose=0)
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(X, Y, categorical=np.zeros(Y.shape[1], bool))
    np.savez(
        folder / "fit.npz",
        seconds=[time.perf_counter() - wall, time.process_time() - cpu],
        coef=model.coef_.transpose(0, 2, 1),
        intercept=model.intercept_,
        score_coef=model.omega,
        score_intercept=np.ravel(model.gamma),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

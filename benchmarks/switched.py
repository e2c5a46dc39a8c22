"""Accuracy and speed of SwitchedARX, with neither the count nor the lags given.

python benchmarks/switched.py
"""

import argparse
import time

import numpy as np

from proxfuse.problems import SwitchedARX, clustering_error

# The number of modes, the order, the probability of a change at each step, and the noise.
PLANTS = [(1, 2, 0.0, 0.1), (3, 2, 0.02, 0.1), (6, 2, 0.02, 0.1), (3, 2, 2 / 3, 0.05)]
SIZE = 1500


def random_plant(n_modes, order, change, noise, n_samples, seed):
    """Simulate Gaussian input gains, and feedback gains whose sizes sum to less than one."""
    rng = np.random.default_rng(seed)
    feedback = rng.uniform(-0.95, 0.95, (n_modes, order)) / order
    gains, u = rng.normal(size=(n_modes, order)), rng.normal(size=n_samples)
    moves = rng.integers(1, max(n_modes, 2), n_samples) * (rng.random(n_samples) < change)
    modes, y = np.cumsum(moves) % n_modes, rng.normal(0, noise, n_samples)
    for t in range(order, n_samples):
        y[t] += feedback[modes[t]] @ y[t - order : t] + gains[modes[t]] @ u[t - order : t]
    return u, y, modes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=5000, help="the first seed")
    parser.add_argument("--draws", type=int, default=5)
    options = parser.parse_args()
    for plant in PLANTS:
        rows = []
        for seed in range(options.seed, options.seed + options.draws):
            u, y, modes = random_plant(*plant, 2 * SIZE, seed)
            start = time.process_time()
            model = SwitchedARX().fit(u[:SIZE], y[:SIZE])
            seconds = time.process_time() - start
            error = clustering_error(modes[SIZE:], model.predict_mode(u, y)[SIZE:])
            rows.append((model.n_modes_ == len(set(modes[:SIZE])), error, seconds))
        right, errors, seconds = np.transpose(rows)
        print(
            f"{plant}: right count {right.sum():.0f} of {len(rows)}; online error on new samples "
            f"{errors.mean():.1%}; {np.median(seconds):.1f} s CPU",
            flush=True,
        )
    u, y, _ = random_plant(*PLANTS[1], 100_000, options.seed)
    start = time.process_time()
    model = SwitchedARX().fit(u, y)
    print(f"N = 100,000: {model.n_modes_} modes, {time.process_time() - start:.1f} s CPU")

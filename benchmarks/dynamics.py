"""PWARX on measured and simulated records, beside ARX of the same orders.

    python benchmarks/dynamics.py tanks emps --seeds 10 11 12
    python benchmarks/dynamics.py silverbox --parc-python parc/bin/python
    python benchmarks/dynamics.py records --records DIR

A free run starts from the first max(na, nb) measured outputs, or from 20 when PWARX chooses the
orders, and those are not scored. Fit is 100·(1 − RMSE / std(y)). Times leave out compilation.
"""

import argparse
import resource
import time
from itertools import cycle
from pathlib import Path

import numpy as np
from peers.parc import fit_parc
from plants import PLANTS, noisy, smooth
from scipy.signal import lfilter

from proxfuse.problems import PWARX, clustering_error
from proxfuse.problems.datasets import make_three_modes, make_wedge


def lagged(u, y, na, nb, t):
    return np.concatenate([y[t - na : t][::-1], u[t - nb : t][::-1].ravel()])


def free_run(step, u, y, na, nb, start):
    """Simulate in plain Python, so that the yardsticks share no code with PWARX."""
    run = y.copy()
    for t in range(start, len(u)):
        run[t] = step(lagged(u, run, na, nb, t))
    return run


def regression(u, y, na, nb):
    first = max(na, nb)
    return np.array([lagged(u, y, na, nb, t) for t in range(first, len(u))]), y[first:]


def rmse(run, y, start):
    return np.sqrt(np.mean((run - y)[start:] ** 2))


def timed(call, *args):
    wall, cpu = time.perf_counter(), time.process_time()
    return call(*args), time.perf_counter() - wall, time.process_time() - cpu


def compare(name, train, test, orders, seed, n_folds=5):
    """Print one line, and return the model with its error as a share of ARX's."""
    model, wall, cpu = timed(PWARX(*orders, n_folds=n_folds, random_state=seed).fit, *train)
    (u, y), start = test, model.max_lag_ if orders else 20
    error = rmse(model.simulate(u, y[:start]), y, start)
    X, target = regression(*train, model.na_, model.nb_)
    law = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), target)[0]
    arx = free_run(lambda x: law[:-1] @ x + law[-1], u, y, model.na_, model.nb_, start)
    ratio, fit = error / rmse(arx, y, start), 100 * (1 - error / y[start:].std())
    print(
        f"{name:18} seed {seed:<3} {model.kind_:13} na={model.na_} nb={model.nb_:<2} "
        f"{model.n_modes_:4} modes  RMSE {error:<9.4g} fit {fit:5.1f}"
        f"  /ARX {ratio:5.3f}  {wall:5.1f} s ({cpu:.1f} s CPU)",
        flush=True,
    )
    return model, ratio


def load(path):
    data = np.load(path)
    return (data["u_train"][:10_000], data["y_train"][:10_000]), (data["u_test"], data["y_test"])


def measured(name, orders, options):
    train, test = load(options.shared / "data" / "sysid" / f"{name}.npz")
    for seed, n_folds in zip(options.seeds, cycle(options.folds)):
        compare(name, train, test, orders, seed, n_folds)
    return train, test


def tanks(options):
    measured("tanks", (), options)


def emps(options):
    measured("emps", (2, 2), options)


def dryer(options):
    for orders in [(), (2, 2), (3, 5)]:
        measured("dryer", orders, options)


def silverbox(options):
    train, (u, y) = measured("silverbox", (3, 3), options)
    if options.parc_python:
        X, target = regression(*train, 3, 3)
        centre, scale = X.mean(axis=0), X.std(axis=0)
        scaled = (X - centre) / scale, target / scale[0]
        parc, wall, cpu = fit_parc(options.parc_python, *scaled, options.parc_modes)

        def step(x):
            return scale[0] * parc.predict((x[None] - centre) / scale).item()

        error = rmse(free_run(step, u, y, 3, 3, 3), y, 3)
        print(f"PARC, {options.parc_modes} modes: RMSE {error:.4g}  {wall:.1f} s ({cpu:.1f} s CPU)")


def records(options):
    """Every .npz file of a folder, laid out like the other records, at low and at high orders."""
    ratios = [
        compare(path.stem, *load(path), orders, seed)[1]
        for path in sorted(options.records.glob("*.npz"))
        for orders in [(2, 2), (5, 5)]
        for seed in options.seeds
    ]
    report(ratios)


def report(ratios):
    print(f"/ARX: mean {np.mean(ratios):.3f}, worst {max(ratios):.3f},", end=" ")
    print(f"{np.sum(~(np.array(ratios) <= 1.05))} of {len(ratios)} above 1.05")


def plants(options):
    ratios = []
    for seed in options.seeds:
        for plant, orders in PLANTS.items():
            rng = np.random.default_rng(seed)
            ratios.append(
                compare(plant.__name__, plant(rng, False), plant(rng, True), orders, seed)[1]
            )
    report(ratios)


def linear(options):
    """Random second-order systems, N = 500, under white, equation or slow noise of 20%."""
    results = []
    for seed in options.seeds:
        rng = np.random.default_rng(seed)
        for name in ["output noise", "ARX noise", "slow noise"]:
            pole = rng.uniform(0.3, 0.95) * np.exp(1j * rng.uniform(0, 1.5))
            numerator, denominator = (
                [0, *rng.normal(size=2)],
                np.poly([pole, pole.conjugate()]).real,
            )
            records = []
            for n in (500, 2000):
                u = smooth(rng, n, 0.5)
                y, noise = lfilter(numerator, denominator, u), rng.normal(size=n)
                if name == "ARX noise":
                    noise = lfilter([1], denominator, noise)
                elif name == "slow noise":
                    noise = noisy(rng, smooth(rng, n, 0.05), 0.1)
                records.append((u, y + 0.2 * y.std() * noise / noise.std()))
            results.append(compare(name, *records, (2, 2), seed))
    single = sum(model.n_modes_ == 1 for model, _ in results)
    print(f"one mode in {single} of {len(results)}; worst /ARX {max(r for _, r in results):.3f}")


def switched(options):
    """Truly switched systems, N = 200, with neither the orders nor the number of modes given."""
    for make in (make_three_modes, make_wedge):
        found = 0
        for seed in options.seeds:
            data, new = make(200, random_state=seed), make(2000, random_state=seed + 1000)
            model = PWARX(random_state=seed).fit(data.u, data.output)
            modes = model.predict_mode(new.u, new.output)[20:]
            is_right = (model.kind_, model.n_modes_) == ("discontinuous", 3)
            found += is_right and clustering_error(new.modes[19:], modes) < 0.1
        print(f"{make.__name__}: three modes, 90% right, in {found} of {len(options.seeds)}")


def scale(options):
    """Time on a saturating plant, with na = nb = 2."""
    for n in options.sizes:
        rng = np.random.default_rng(0)
        u = smooth(rng, n, 0.5)
        y = noisy(rng, lfilter([0, 0.3, 0.2], [1, -1.2, 0.5], np.tanh(u)), 0.02)
        model, *fit = timed(PWARX(2, 2).fit, u, y)
        run, *simulate = timed(model.simulate, u, y[:2])
        _, *predict = timed(model.predict, u, y)
        times = {"fit": fit, "simulate": simulate, "predict": predict}
        print(
            f"N = {n:<9,} RMSE / noise {rmse(run, y, 2) / (0.02 * y.std()):.2f} ",
            *(f"{name} {wall:.3g} s ({cpu:.3g} s CPU) " for name, (wall, cpu) in times.items()),
            f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB",
            flush=True,
        )


CASES = {
    f.__name__: f for f in (tanks, emps, silverbox, dryer, records, linear, plants, switched, scale)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument(
        "--folds", type=int, nargs="+", default=[5], help="taken in turn by the seeds"
    )
    parser.add_argument("--records", type=Path, help="the folder of the case `records`")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000, 1_000_000])
    parser.add_argument("--parc-python", help="also time PARC on Silverbox, which takes minutes")
    parser.add_argument("--parc-modes", type=int, default=10)
    options = parser.parse_args()
    warm_up = make_three_modes(100)
    PWARX(1, 1).fit(warm_up.u, warm_up.output)
    for case in options.cases:
        CASES[case](options)

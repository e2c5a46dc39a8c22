"""PWARX on measured and simulated records, beside ARX with a cross-validated order.

    python benchmarks/dynamics.py tanks emps --seeds 10 11 12
    python benchmarks/dynamics.py silverbox --parc-python parc/bin/python

A free run starts from the first max(na, nb) measured outputs, or from max(20, max_lag_) when PWARX
chooses the orders, and those are not scored. Fit is 100·(1 − RMSE / std(y)), averaged over the
outputs. Where PWARX judges by k-step predictions, both models are scored by those. Coverage is
given one step ahead, ten steps ahead and in a free run. Times leave out compilation.
"""

import argparse
import resource
import tempfile
import time
import warnings
from itertools import cycle
from pathlib import Path

import numpy as np
from peers.parc import fit_parc
from plants import PLANTS, noisy, room, smooth, thermostat
from scipy.signal import lfilter

from proxfuse.problems import PWARX, clustering_error, save_model
from proxfuse.problems.datasets import make_three_modes, make_wedge


def lagged(u, y, na, nb, t):
    return np.concatenate([y[t - na : t][::-1].ravel(), u[t - nb : t][::-1].ravel()])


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
    return np.sqrt(np.mean((run - y)[start:] ** 2, axis=0))


def timed(call, *args):
    wall, cpu = time.perf_counter(), time.process_time()
    return call(*args), time.perf_counter() - wall, time.process_time() - cpu


def ahead(step, u, y, order, horizon):
    """Predict each output from those measured `horizon` samples before it."""
    predicted = y.copy()
    for t in range(order, len(u)):
        rows = slice(max(t + 1 - horizon - order, 0), t + 1)
        predicted[t] = free_run(step, u[rows], y[rows], order, order, order)[-1]
    return predicted


def arx_run(train, test, order, start, held=slice(0), horizon=None):
    """Fit ARX to the training record without the rows `held`, and simulate the test record."""
    X, target = (np.delete(part, held, axis=0) for part in regression(*train, order, order))
    law = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), target)[0]

    def step(x):
        return x @ law[:-1] + law[-1]

    if horizon:
        return ahead(step, *test, order, horizon)
    return free_run(step, *test, order, order, start)


def arx_order(u, y):
    """The na = nb whose ARX model best simulates five consecutive parts, each held out in turn."""

    def error(order):
        errors = []
        for rows in np.array_split(np.arange(20, len(u)), 5):
            part = u[rows[0] - order : rows[-1] + 1], y[rows[0] - order : rows[-1] + 1]
            run = arx_run((u, y), part, order, order, rows - order)
            errors.append(np.mean(rmse(run, part[1], order) / y.std(axis=0)))
        return np.nan_to_num(np.mean(errors), nan=np.inf)

    return min((1, 2, 3, 4, 6, 8, 12, 20), key=error)


def compare(name, train, test, orders, seed, n_folds=5):
    """Print one line, and return the model with its error as a share of ARX's."""
    model, _, cpu = timed(PWARX(*orders, n_folds=n_folds, random_state=seed).fit, *train)
    (u, y), start = test, max(model.max_lag_, max(orders, default=20))
    order = max(orders) if orders else arx_order(*train)
    steps = model.horizon_
    error = rmse(model.predict(u, y, steps) if steps else model.simulate(u, y[:start]), y, start)
    arx = rmse(arx_run(train, test, order, start, horizon=steps), y, start)
    fit, arx_fit = (100 * (1 - np.mean(e / y[start:].std(axis=0))) for e in (error, arx))
    bounds = (model.predict_interval(u, y, horizon) for horizon in (1, 10, None))
    coverage = " ".join(
        f"{np.mean(((low <= y) & (y <= high))[start:]):.2f}" for low, high in bounds
    )
    with tempfile.TemporaryDirectory() as folder:
        save_model(model, path := Path(folder) / "model.json")
        size = path.stat().st_size
    print(
        f"{name:12} seed {seed:<3} {model.kind_:13} na={model.na_} nb={model.nb_} nk={model.nk_} "
        f"size {model.model_.dynamics.size}, {model.n_modes_} modes  RMSE {np.mean(error):.4g} "
        f"(ARX {np.mean(arx):.4g})  fit {fit:.1f} (ARX {arx_fit:.1f})  90% intervals cover "
        f"{coverage}  {size / 1000:.0f} kB  {cpu:.1f} s CPU"
        + f"  {steps} steps ahead"
        * bool(steps),
        flush=True,
    )
    return model, np.mean(error / arx)


def load(path):
    data = np.load(path)
    return (data["u_train"][:10_000], data["y_train"][:10_000]), (data["u_test"], data["y_test"])


def measured(name, orders, options, folder="sysid"):
    train, test = load(options.shared / "data" / folder / f"{name}.npz")
    for seed, n_folds in zip(options.seeds, cycle(options.folds)):
        compare(name, train, test, orders, seed, n_folds)
    return train, test


def tanks(options):
    measured("tanks", (), options)


def emps(options):
    measured("emps", (2, 2), options)


def records(options):
    for name in ["dryer", "actuator", "buck", "ballbeam"]:
        measured(name, (), options)


def process(options):
    for name in ["cstr", "dryer2", "exchanger", "robot_arm", "winding"]:
        measured(name, (), options, "process")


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


def cycles(options):
    """A room under a thermostat with hysteresis, beside the true law on the same noisy levels."""
    for seed in options.seeds:
        train, (u, y) = (thermostat(np.random.default_rng(seed + shift)) for shift in (0, 1000))
        model = PWARX(random_state=seed).fit(*train)
        true = ahead(lambda x: room(x[0], x[0] > x[1], x[2])[0], u, y, 2, 10)
        fit, best = (
            100 * (1 - rmse(run, y, 20) / y.std()) for run in (model.predict(u, y, 10), true)
        )
        print(
            f"seed {seed}: {model.kind_}, fit ten steps ahead {fit:.1f} (true law {best:.1f}), "
            f"amplitude {model.simulate(u, y[: model.max_lag_]).std() / y.std():.2f} of the true",
            flush=True,
        )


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
    f.__name__: f
    for f in (tanks, emps, silverbox, records, process, linear, plants, switched, cycles, scale)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument(
        "--folds", type=int, nargs="+", default=[5], help="taken in turn by the seeds"
    )
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000, 1_000_000])
    parser.add_argument("--parc-python", help="also time PARC on Silverbox, which takes minutes")
    parser.add_argument("--parc-modes", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    warm_up = make_three_modes(100)
    PWARX(1, 1).fit(warm_up.u, warm_up.output)
    for case in options.cases:
        CASES[case](options)

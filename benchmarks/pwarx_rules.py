"""What each special rule of PWARX buys: the free-run error with the rule switched off.

    python benchmarks/pwarx_rules.py --seeds 1 2

Each line gives the RMSE as a multiple of that with all the rules, over the simulated plants and
five measured records. The line "other cuts" changes only `random_state`, and so shows the spread.
"""

import argparse
import time
import warnings
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from dynamics import load, rmse
from plants import PLANTS

from proxfuse.problems import PWARX
from proxfuse.problems.sysid.dynamics import folds, refitting, search, training
from proxfuse.problems.sysid.dynamics.growth import add_hinges
from proxfuse.problems.sysid.dynamics.training import Trainer

RECORDS = {
    "sysid/tanks": (),
    "sysid/emps": (2, 2),
    "sysid/actuator": (),
    "sysid/buck": (),
    "process/exchanger": (),
}


def one_start(self, count):
    return self._added(self.linear, self.with_prior(), count)


def given_normals(self, model, objective, count):
    return add_hinges(model, objective, self.normals, count, self.rng)


def mean_beats(rival, simpler):
    gains = simpler.costs - rival.costs
    error = gains.std(axis=1, ddof=1) / np.sqrt(gains.shape[1])
    return bool((gains.mean(axis=1) - error > search.MARGIN).all())


def one_member(search, winner, records):
    model = winner.models[0]
    runs = search.folds.runs(winner.structure.lags)
    return [(winner.structure, model, runs)]


RULES = {
    "other cuts": nullcontext(),
    "prior": patch.object(Trainer, "with_prior", Trainer.objective),
    "ridge": patch.object(training, "_RIDGE", 0.0),
    "stable linear model": patch.object(Trainer, "_stable", lambda self, model: model),
    "one-step start": patch.object(Trainer, "first_hinges", one_start),
    "hinge on the prediction": patch.object(Trainer, "_added", given_normals),
    "refined jumps": patch.object(Trainer, "refined", lambda self, model: model),
    "complexity penalty": patch.object(folds, "_PENALTY", 0.0),
    "second finalist": patch.object(search, "_FINALISTS", 1),
    "ensemble across orders": patch.object(search, "_PEER", 1 + 1e-9),
    "doubt for the ensemble": patch.object(search, "_UNEXPLAINED", np.inf),
    "caution on an integrator": patch.object(folds.Folds, "growth", lambda *_: [0]),
    "median gain": patch.object(search, "beats", mean_beats),
    "distillation": patch.object(refitting, "typical_members", one_member),
    "fewer signals": patch.object(refitting, "_on_fewer_signals", lambda t, _, model: (t, model)),
}


def cases(options):
    for seed in options.seeds:
        for plant, orders in PLANTS.items():
            rng = np.random.default_rng(seed)
            yield plant.__name__, plant(rng, False), plant(rng, True), orders, seed
        for name, orders in RECORDS.items():
            yield name, *load(options.shared / "data" / f"{name}.npz"), orders, seed


def errors(records, shift=0):
    found, start = [], time.process_time()
    for _, train, (u, y), orders, seed in records:
        model = PWARX(*orders, random_state=seed + shift).fit(*train)
        first = max(model.max_lag_, max(orders, default=20))
        found.append(np.fmin(rmse(model.simulate(u, y[:first]), y, first), 3 * y.std()).mean())
    return np.array(found), time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rules", nargs="*", default=list(RULES))
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    records = list(cases(options))
    errors(records[:1])  # Compile.
    base, seconds = errors(records)
    for rule in options.rules:
        with RULES[rule]:
            found, own = errors(records, shift=1000 * (rule == "other cuts"))
        ratios = found / base
        ends = np.argsort(ratios)[[-1, -2, -3, 1, 0]]
        mean = np.exp(np.log(ratios).mean())
        print(
            f"{rule}: geometric mean {mean:.3f}, time {own / seconds:.2f};",
            ", ".join(f"{records[i][0]} {ratios[i]:.2f}" for i in ends),
            flush=True,
        )

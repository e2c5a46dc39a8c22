"""Accuracy, time and memory of SubspacePursuit with default settings.

python benchmarks/pursuit.py [CASE ...] [--shared DIR] [--seed N]
"""

import argparse
import resource
import runpy
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np

from proxfuse.problems import SubspacePursuit, clustering_error, subspace_error
from proxfuse.problems.clustering.pursuit import choice, search
from proxfuse.problems.datasets import make_corrupted_subspaces

RECOVERED = 0.01  # The paper's threshold, for the subspace error and for ‖E − Ê‖².


def timed(function, *args):
    wall, cpu = time.perf_counter(), time.process_time()
    value = function(*args)
    return value, time.perf_counter() - wall, time.process_time() - cpu


def warm_up():
    SubspacePursuit(2, 4).fit(make_corrupted_subspaces(2000, 50, 2, 4).X)


def recoveries(shape, corrupted, n_draws, seed, any_units=False, **settings):
    """Print in how many draws the subspaces and the errors are recovered."""
    counts, seconds, unlabelled = np.zeros(2, int), 0, 0
    for draw in range(seed, seed + n_draws):
        data = make_corrupted_subspaces(*shape, corrupted=corrupted, random_state=draw)
        unit = 10 ** np.random.default_rng(draw).uniform(-8, 8) if any_units else 1
        model = SubspacePursuit(*shape[2:]).set_params(**settings)
        cpu = timed(model.fit, unit * data.X)[2]
        misfit = np.sum((model.errors_ / unit - data.errors) ** 2)
        counts += np.less([subspace_error(data.bases, model.bases_), misfit], RECOVERED)
        seconds, unlabelled = seconds + cpu, unlabelled + np.mean(model.labels_ < 0)
    print(
        f"(n, d, k, l) = {shape}, corrupted {corrupted}: subspaces {counts[0]}, E {counts[1]} "
        f"of {n_draws}; {unlabelled / n_draws:.1%} labelled -1; {seconds / n_draws:.2f} s a fit"
    )


def small(args):
    for n_clusters in (2, 3):
        recoveries((24, 12, n_clusters, 2), 3, 100, args.seed)


def heavy(args):
    for n_clusters, share in ((5, 0.25), (10, 0.1), (5, 0.4)):
        recoveries((1000, 50, n_clusters, 4), share, 10, args.seed, any_units=True)


def outliers(args):
    """Fewer subspaces are asked for than were planted, so the others' rows are outliers."""
    for planted, asked, noise in ((3, 2, 0.002), (3, 2, 0.04), (5, 2, 0.01), (3, 1, 0.01)):
        shares = []
        for seed in range(args.seed, args.seed + 5):
            data = make_corrupted_subspaces(
                100 * planted, 40, planted, noise=noise, random_state=seed
            )
            unlabelled = SubspacePursuit(asked, 3).fit_predict(data.X) < 0
            shares.append(np.sort(np.bincount(data.labels, unlabelled)) / 100)
        members, others = (part.mean() for part in np.split(np.array(shares), [asked], axis=1))
        line = "{} of {}, noise {}: -1 for {:.1%} of the outliers and {:.1%} of the rest"
        print(line.format(asked, planted, noise, others, members))


def rules(args):
    """Switch off each step, on problems that are hard enough to need it."""

    def planted(shape, share, n_draws, **settings):
        return partial(recoveries, shape, share, n_draws, args.seed, **settings)

    one_start, small_case = (
        planted((60, 20, 3, 3), 0.2, 40, n_init=1),
        planted((24, 12, 3, 2), 3, 40),
    )
    table = {
        "ADMM": (one_start, search, "pursue", lambda start, *_: start.subspaces),
        "reseeding": (partial(rare, args), search.Search, "reseed", lambda _, union, rng: union),
        "RANSAC": (small_case, search.NoisySubspace, "_with_ransac_columns", lambda s, *_: s),
        "pruning": (planted((150, 40, 2, 3), 0.1, 5, dim=5), search, "prune", lambda union: union),
        "label cost": (partial(hopkins, args, step=4), choice, "_LABEL_WEIGHT", 0),
    }
    for rule, (run, *change) in table.items():
        print(f"With {rule}:", end=" ")
        run()
        with mock.patch.object(*change):
            print("  without:", end=" ")
            run()


def rare(args):
    """One of four subspaces keeps 30 of its 4,000 rows, too few for the sample that is searched."""
    found = 0
    for seed in range(args.seed, args.seed + 5):
        data = make_corrupted_subspaces(16_000, 30, 4, 3, random_state=seed)
        X = data.X[(data.labels > 0) | (np.cumsum(data.labels == 0) <= 30)]
        found += subspace_error(data.bases, SubspacePursuit(4, 3).fit(X).bases_) < RECOVERED
    print(f"a subspace with 0.25% of the rows: recovered in {found} of 5")


def shuffled(path, seed):
    data = np.load(path)
    order = np.random.default_rng(seed).permutation(len(data["X"]))
    return data["X"][order], data["labels"][order].astype(int)


def yaleb(args):
    X, labels = shuffled(args.shared / "data/yaleb.npz", args.seed)
    for size, firsts in ((10, (0, 3, 6, 9)), (19, (0,))):
        results = []
        for rows in ((labels >= first) & (labels < first + size) for first in firsts):
            found, _, cpu = timed(SubspacePursuit(size, 9).fit_predict, X[rows])
            results.append([clustering_error(labels[rows], found), cpu])
        print("Yale B, {} people: {:.2%}; {:.1f} s a fit".format(size, *np.mean(results, axis=0)))


def missing(args):
    for settings in ({"dim": 3, "affine": True}, {"dim": 4}):
        errors = []
        for seed in range(args.seed, args.seed + 5):
            X, labels = shuffled(args.shared / "data/hopkins_missing.npz", seed)
            errors.append(clustering_error(labels, SubspacePursuit(3, **settings).fit_predict(X)))
        print(f"hopkins_missing, {settings}: mean {np.mean(errors):.2%}, worst {max(errors):.2%}")


def hopkins(args, step=1):
    """Every sequence, with up to half of the frames cut from one end of a fifth of the tracks."""
    rng, errors = np.random.default_rng(args.seed), []
    for path in sorted((args.shared / "data/hopkins").glob("*.npz"))[::step]:
        X, labels = shuffled(path, args.seed)
        for row in np.flatnonzero(rng.random(len(X)) < 0.2):
            X[row, :: rng.choice([-1, 1])][: 2 * rng.integers(1, X.shape[1] // 4 + 1)] = np.nan
        model = SubspacePursuit(len(np.unique(labels)), 3, affine=True)
        errors.append(clustering_error(labels, model.fit_predict(X)))
    print(f"Hopkins with gaps: mean {np.mean(errors):.2%}, median {np.median(errors):.2%}")


def peak_bytes():
    if sys.platform == "linux":  # There, ru_maxrss is inherited from the parent.
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def measured_fit(path):
    """Run in a fresh process, so that its peak memory is that of the data and the fit."""
    warm_up()
    before, X = peak_bytes(), np.load(path)
    model, wall, cpu = timed(SubspacePursuit(5, 4).fit, X)
    memory = (peak_bytes() - before) / X.nbytes
    return model.bases_, wall, cpu, memory, timed(model.clean, X)[1]


def fit_at_size(n_samples, seed):
    data = make_corrupted_subspaces(n_samples, 50, 5, 4, corrupted=0.05, random_state=seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        np.save(path := Path(folder) / "X.npy", data.X)
        bases, wall, cpu, memory, cleaning = pool.submit(measured_fit, path).result()
    print(
        f"n = {n_samples:,}: subspace error {subspace_error(data.bases, bases):.0e}, "
        f"fit {wall:.2f} s ({cpu:.2f} s of CPU), clean {cleaning:.3f} s, "
        f"peak memory {memory:.1f} times the data"
    )
    return data.X, wall, cpu


def large(args):
    X, wall, cpu = fit_at_size(200_000, args.seed)
    iterate = runpy.run_path(args.shared / "baselines.py")["pursuit_iterations"]
    _, plain_wall, plain_cpu = timed(iterate, X, 5, 4, 15)
    print(
        f"15 iterations in plain NumPy: {plain_wall:.2f} s, {plain_wall / wall:.1f} times as long "
        f"({plain_cpu / cpu:.1f} times the CPU)"
    )


def sizes(args):
    for n_samples in (100, 10_000, 1_000_000):
        fit_at_size(n_samples, args.seed)


CASES = {
    case.__name__: case
    for case in (small, heavy, outliers, rules, yaleb, missing, hopkins, large, sizes)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument(
        "--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared"
    )
    parser.add_argument("--seed", type=int, default=20_000)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()}")
    warm_up()
    for name in arguments.cases or CASES:
        CASES[name](arguments)

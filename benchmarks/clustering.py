"""Accuracy and speed of SubspaceClustering.

Run ``python benchmarks/clustering.py [CASE ...]``. The cases ``hopkins-time`` and ``scale`` are
timings; the others measure accuracy.
"""

import argparse
import runpy
import time
import tracemalloc
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import SpectralClustering
from sklearn.datasets import load_digits
from sklearn.linear_model import lars_path_gram
from sklearn.preprocessing import normalize

from proxfuse.problems import KSubspaces, SubspaceClustering, clustering_error, datasets
from proxfuse.problems.clustering.automatic.refinement import memberships_of
from proxfuse.problems.clustering.automatic.request import Request
from proxfuse.problems.clustering.automatic.screening import screened_frame
from proxfuse.problems.clustering.automatic.search import Search
from proxfuse.problems.clustering.automatic.stages import Stages
from proxfuse.problems.clustering.automatic.starts import merged_by_cut
from proxfuse.problems.clustering.spectral import spectral_partition
from proxfuse.problems.clustering.subspaces import subspace_distances

SYNTHETIC = {
    "Example 2, N = 120": (datasets.make_crossing_lines, False),
    "Example 2, N = 2,000": (partial(datasets.make_crossing_lines, 2000), False),
    "Example 4, N = 120": (datasets.make_affine_lines, True),
    "Example 4, N = 2,000": (partial(datasets.make_affine_lines, 2000), True),
    "Ten lines": (datasets.make_random_lines, False),
    "Four planes, 30% outliers": (datasets.make_planes, True),
    "Mixed dimensions": (datasets.make_mixed_subspaces, False),
    "One line (Example 1)": (datasets.make_single_line, False),
    "One subspace of dimension 5": (partial(datasets.make_mixed_subspaces, [5]), False),
}


def percent(truth, labels):
    return 100 * clustering_error(truth, labels)


def load(args, pattern):
    """Yield the shuffled samples and labels of each file."""
    paths = sorted((args.shared / "data").glob(pattern))
    if not paths:
        raise SystemExit(f"No {pattern} in {args.shared / 'data'}. Give the folder by --shared.")
    for path in paths:
        with np.load(path) as file:
            order = np.random.default_rng(args.seed).permutation(len(file["X"]))
            yield file["X"][order], file["labels"][order].astype(int)


def synthetic(args):
    for name, (make, affine) in SYNTHETIC.items():
        rows = []
        for seed in range(args.seed, args.seed + args.draws):
            data = make(random_state=seed)
            model, inliers = SubspaceClustering(affine=affine).fit(data.X), data.labels >= 0
            nearest = subspace_distances(data.X, data.bases, data.offsets).argmin(axis=1)
            right = sorted(model.dims_) == sorted(basis.shape[1] for basis in data.bases)
            errors = [percent(data.labels[inliers], y[inliers]) for y in (model.labels_, nearest)]
            flagged = model.labels_ < 0
            rows.append([right, *errors, *(y.sum() for y in (flagged[inliers], flagged[~inliers]))])
        right, error, floor, lost, flagged = np.mean(rows, axis=0)
        print(
            f"{name}: count and dimensions right {right * args.draws:.0f}/{args.draws}, "
            f"error {error:.1f}% (true subspaces {floor:.1f}%), inliers lost {lost:.2f}, "
            f"outliers flagged {flagged:.0f} of {np.sum(~inliers)}"
        )


def plain(args):
    for name in ("Example 2, N = 120", "Example 4, N = 120", "Ten lines"):
        make, affine = SYNTHETIC[name]
        draws = [make(random_state=args.seed + draw) for draw in range(args.draws)]
        for count in (None, len(draws[0].bases)):
            model = SubspaceClustering(count, affine=affine, refine=False)
            error = np.mean([percent(data.labels, model.fit_predict(data.X)) for data in draws])
            print(f"{name}, refine=False, n_clusters={count}: error {error:.1f}%")


def variants(X, count, dim, affine, baseline_dim):
    """Return labels by the default, and by each part of it alone."""
    frame = screened_frame(X, affine, 2 * (dim or 0) + 2)
    stages = Stages(X, frame, Request(count, dim, affine, None, "auto", None))
    (route, rows), rng = stages.route(5000), np.random.RandomState(0)
    fused = [groups for path in route.paths() for groups in path.groupings]

    def refined(partitions):
        search = Search(route.Z, route.family, count, None)
        search.try_starts(map(memberships_of, partitions))
        return search.best().mixture.predict(X, frame)

    cut = np.full(len(X), -1)
    cut[rows] = spectral_partition(route.graph.to_sparse(), count)
    labels = {
        "default": SubspaceClustering(count, dim, affine).fit_predict(X),
        "refine=False": SubspaceClustering(count, dim, affine, refine=False).fit_predict(X),
        "fused groups, refined": refined(merged_by_cut(route.graph, g, count) for g in fused),
        "spectral, same kernel": cut if len(rows) > len(X) / 2 else None,
        "spectral, refined": refined([cut[rows]]),
        "random starts, refined": refined(rng.randint(count, size=(10, len(rows)))),
        "KSubspaces": KSubspaces(count, baseline_dim, affine, n_init=10).fit_predict(stages.Z),
    }
    if len(frame.variances) <= 24:
        without = stages.route(stages.size)[0].refined([], rng)
        labels["default without fused groups"] = without.mixture.predict(X, frame)
    return {name: found for name, found in labels.items() if found is not None}


def compare(title, sets, dim, affine, baseline_dim, measure=None):
    scores = defaultdict(list)
    for X, truth in sets:
        for name, labels in variants(X, int(truth.max()) + 1, dim, affine, baseline_dim).items():
            scores[name].append(measure(X, truth, labels) if measure else percent(truth, labels))
    print(title)
    for name, values in scores.items():
        print(f"  {name:30} mean {np.mean(values):6.2f}   worst {np.max(values):6.2f}")


def hopkins(args):
    errors, counted = defaultdict(list), []
    for X, truth in load(args, "hopkins/*.npz"):
        count = int(truth.max()) + 1
        errors[count].append(percent(truth, SubspaceClustering(count, 3, True).fit_predict(X)))
        counted.append(SubspaceClustering(affine=True).fit(X).n_clusters_ == count)
    for name, values in {"all": np.concatenate(list(errors.values())), **errors}.items():
        print(f"Hopkins, {name} motions: mean {np.mean(values):.2f}%, worst {np.max(values):.1f}%")
    print(f"Hopkins, count right: {sum(counted)} of {len(counted)}")


def hopkins_parts(args):
    compare("Hopkins, error in %", load(args, "hopkins/*.npz"), 3, True, 3)


def hopkins_time(args):
    baseline = runpy.run_path(args.shared / "baselines.py")["k_subspaces"]
    sets = [(X, int(truth.max()) + 1) for X, truth in load(args, "hopkins/*.npz")]
    SubspaceClustering(sets[0][1], 3, True).fit(sets[0][0])
    ours = sum(seconds(args, SubspaceClustering(k, 3, True).fit, X) for X, k in sets)
    peer = sum(seconds(args, baseline, X, k, 4) for X, k in sets)
    print(f"Hopkins: {ours:.1f} s, k_subspaces {peer:.1f} s, ratio {ours / peer:.2f}")


def image_sets(args):
    (faces, people), digits = next(load(args, "yaleb.npz")), load_digits()
    tens = [(people >= first) & (people < first + 10) for first in (0, 3, 6, 9)]
    return {
        "ORL": [(X.astype(float), y - y.min()) for X, y in load(args, "orl.npz")],
        "Yale B, 10 people": [(faces[m].astype(float), people[m] - people[m].min()) for m in tens],
        "Yale B, 19 people": [(faces.astype(float), people)],
        "Digits": [(digits.data, digits.target)],
    }


def images(args):
    for name, sets in image_sets(args).items():
        compare(f"{name}, error in %", sets, None, False, 3 if name == "ORL" else 9)
        print("  counts found:", [SubspaceClustering().fit(X).n_clusters_ for X, _ in sets])


def elastic_net_affinity(X, gamma):
    """EnSC: each sample as an elastic-net combination of the others, at 1/gamma of the top λ."""
    gram = normalize(X) @ normalize(X).T
    weights = np.zeros_like(gram)
    for sample, row in enumerate(gram):
        others, ridged = row * (np.arange(len(X)) != sample), gram.copy()
        lam = np.abs(others).max() / (0.9 * gamma)
        ridged[sample] = ridged[:, sample] = 0
        ridged[np.diag_indices_from(ridged)] += 0.1 * lam
        options = {"n_samples": 1, "alpha_min": 0.9 * lam, "method": "lasso", "copy_Gram": False}
        weights[sample] = np.abs(lars_path_gram(others, ridged, return_path=False, **options)[2])
    weights = normalize(weights)
    return weights + weights.T


def image_peers(args):
    """The best setting of each peer, chosen with the true labels."""
    warnings.simplefilter("ignore")
    for name, sets in image_sets(args).items():
        errors = defaultdict(lambda: defaultdict(list))
        for X, truth in sets:
            spectral = partial(SpectralClustering, truth.max() + 1, random_state=0)
            for size in (5, 8, 10, 15):
                peer = spectral(affinity="nearest_neighbors", n_neighbors=size)
                errors["spectral"][size].append(percent(truth, peer.fit_predict(normalize(X))))
            for gamma in (20, 100, 500):
                labels = spectral_partition(elastic_net_affinity(X, gamma), truth.max() + 1)
                errors["EnSC"][gamma].append(percent(truth, labels))
        best = {peer: min(map(np.mean, runs.values())) for peer, runs in errors.items()}
        print(name, *(f"{peer} {error:.1f}%" for peer, error in best.items()), sep=", ", flush=True)


def tilt(X, truth, labels):
    """Degrees between the planes of the labelled and of the found inliers."""
    normals = [np.linalg.eigh(np.cov(X[y == 0].T))[1][:, 0] for y in (truth, labels)]
    return np.degrees(np.arccos(min(abs(normals[0] @ normals[1]), 1)))


def road(args):
    compare("Road, degrees off", load(args, "road/*.npz"), 2, True, 2, tilt)


def epipolar_features(matches):
    """Return kron([x2, y2, 1], [x1, y1, 1]), after centring and scaling each image's points."""
    first, second = (points - points.mean(axis=0) for points in np.hsplit(matches, 2))
    first, second = (
        np.c_[points / points.std(), np.ones(len(points))] for points in (first, second)
    )
    return (second[:, :, None] * first[:, None]).reshape(-1, 9)


def adelaide(args):
    sets = [(epipolar_features(X), truth) for X, truth in load(args, "adelaide/*.npz")]
    compare("Adelaide, error in %", sets, None, False, 8)


def seconds(args, call, *arguments):
    start = args.clock()
    call(*arguments)
    return args.clock() - start


def scale(args):
    makers = {
        "planes": lambda size: datasets.make_planes(n_per_plane=size * 7 // 40),
        "mixed": lambda size: datasets.make_mixed_subspaces(n_per_subspace=size // 4),
    }
    for name, make in makers.items():
        model = SubspaceClustering(affine=name == "planes").fit(make(1000).X)
        for size in (400, 10_000, 100_000, 1_000_000):
            data = make(size)
            fit, predict = seconds(args, model.fit, data.X), seconds(args, model.predict, data.X)
            tracemalloc.start()
            model.fit(data.X)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(
                f"{name}, N = {size:,}: fit {fit:.2f} s, predict {predict:.3f} s, {peak:.0f} MB, "
                f"{model.n_clusters_} subspaces, error {percent(data.labels, model.labels_):.1f}%"
            )


CASES = [synthetic, plain, hopkins, hopkins_parts, images, image_peers, road, adelaide]
CASES = {case.__name__.replace("_", "-"): case for case in [*CASES, hopkins_time, scale]}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--seed", type=int, default=1000, help="the first seed")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument(
        "--cpu", dest="clock", action="store_const", const=time.process_time,
        default=time.perf_counter, help="time by CPU, for a busy machine",
    )  # fmt: skip
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()}; choose from {', '.join(CASES)}")
    for case in arguments.cases or CASES:
        CASES[case](arguments)

"""Accuracy and speed of SubspaceClustering and SurfaceClustering.

Run ``python benchmarks/clustering.py [CASE ...]``. The cases ``hopkins-time`` and ``scale`` are
timings; the others measure accuracy.
"""

import argparse
import runpy
import time
import tracemalloc
import warnings
from collections import defaultdict
from contextlib import ExitStack, nullcontext
from functools import partial
from itertools import product, starmap
from pathlib import Path
from unittest import mock

import numpy as np
from scenes import SCENES, SHAPELESS
from scipy.spatial import KDTree
from sklearn.cluster import MiniBatchKMeans, SpectralClustering
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize

from proxfuse import knn_graph
from proxfuse.problems import (
    KSubspaces,
    SubspaceClustering,
    SurfaceClustering,
    affine_subspace_problem,
    clustering_error,
    datasets,
    fusion_path,
)
from proxfuse.problems.clustering.frame import Frame
from proxfuse.problems.clustering.subspaces import subspace_distances
from proxfuse.problems.clustering.union.cuts import Cuts
from proxfuse.problems.pipeline.criterion import Criterion
from proxfuse.problems.pipeline.proposals import groups_of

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
UNION, MODEL = "proxfuse.problems.clustering.union.", "proxfuse.problems.models.subspace."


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


def chosen(args, names):
    return [name for name in names if args.only in name]


def synthetic(args):
    for name in chosen(args, SYNTHETIC):
        (make, affine), rows = SYNTHETIC[name], []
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


def on_scene(args, name):
    """Describe the draws with the right count, the error over the inliers, and the time."""
    right, errors, start = 0, [], args.clock()
    for seed in range(args.seed, args.seed + args.draws):
        X, truth, affine = SCENES[name](seed)
        model = SubspaceClustering(affine=affine).fit(X)
        right += model.n_clusters_ == truth.max() + 1
        errors.append(percent(truth[truth >= 0], model.labels_[truth >= 0]))
    mean_time = (args.clock() - start) / args.draws
    return f"{right}/{args.draws}, {np.mean(errors):.1f}%, {mean_time:.1f} s"


def scenes(args):
    for name in chosen(args, SCENES):
        print(f"{name}: {on_scene(args, name)}", flush=True)
    for name in chosen(args, SHAPELESS):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            X = SHAPELESS[name](np.random.default_rng(args.seed))
            count = SubspaceClustering(affine=True).fit(X).n_clusters_
        print(f"{name}: {count} subspace(s), {len(caught)} warning(s)", flush=True)


def proposals(args):
    """The same search with one source of proposals at a time, on all the samples that it sees."""

    def fused(Z, reweight):
        problem = affine_subspace_problem(Z, knn_graph(Z, 8), 1.0, np.ones(3) / 3**0.5)
        return fusion_path(problem, n_lams=6, tol=1e-2, reweight=reweight)[1]

    def cells(Z):
        return [MiniBatchKMeans(len(Z) // n, random_state=0).fit_predict(Z) for n in (16, 64, 256)]

    no_solve = {"stages.FEW_AXES": 0, "stages._cuts": one_cut}
    alone = no_solve | {"search.slices": nothing}
    sources = {
        "default": {},
        "default without the solve": no_solve,
        "neighbourhoods": alone,
        "k-means cells": alone | {"search.neighbourhoods": once(cells)},
        "fused groups": alone | {"search.neighbourhoods": once(partial(fused, reweight=0))},
        "reweighted": alone | {"search.neighbourhoods": once(partial(fused, reweight=1))},
    }
    names = ("Three planes, 60% outliers", "Ten stairs", "Fifteen planes 0.06 apart")
    for name in chosen(args, (*names, "Room with a seat (0.3%)")):
        for source, changes in sources.items():
            with changed({UNION + target: value for target, value in changes.items()}):
                print(f"{name}, {source}: {on_scene(args, name)}", flush=True)


def once(partitions):
    """Stand in for `neighbourhoods`, with groups that are computed once for each set of samples."""
    known = {}

    def groups(Z, size, *_, **__):
        if (key := Z.tobytes()) not in known:
            known[key] = groups_of(partitions(Z), size)
        return known[key]

    return groups


def changed(changes):
    stack = ExitStack()
    for target, value in changes.items():
        stack.enter_context(mock.patch(target, value))
    return stack


def nothing(*_, **__):
    return []


def one_cut(geometry, graph, request):
    cuts = Cuts(request.n_clusters)
    cuts.add(graph.to_sparse())
    return cuts


def no_cuts(*_):
    return Cuts(None)


def rules(args):
    """Switch off each rule, on the data that it is there for."""
    motions = list(load(args, "hopkins/*.npz"))[::4]
    real = {
        "Hopkins": lambda: given_count(motions, 3, True),
        "Hopkins, 9% outliers": lambda: given_count(starmap(with_outliers, motions), 3, True),
        "Adelaide": lambda: given_count(adelaide_sets(args)),
        "ORL": lambda: given_count(load(args, "orl.npz")),
        "Digits": lambda: given_count(image_sets(args)["Digits"]),
        "Road": lambda: given_count(load(args, "road/*.npz"), 2, True, tilt),
    }
    search, stages = UNION + "search.", UNION + "stages."
    table = {
        "rounding floor": ("Room, rounded", UNION + "request.rounding_variances", zeros),
        "label cost": ("Four planes, N = 11,000", search + "SubspaceSearch.score", plain_bic),
        "clutter": ("Four planes, 30% outliers", stages + "without_clutter", lambda _, fit: fit),
        "Bayes' rule among outliers": ("Adelaide", UNION + "mixture._FEW_OUTLIERS", 1.0),
        "duplicates": ("L-shaped floor and a wall", MODEL + "SubspaceModel.duplicates", nothing),
        "heavy tails": ("Heavy-tailed noise", MODEL + "TAILS", (10_000.0,)),
        "noise prior": ("Example 4, N = 120", MODEL + "pooled_variances", lambda own, *_: own),
        "outliers' spread": ("Road", MODEL + "_OUTLIER_PRIOR", 1e12),
        "round outliers": ("Hopkins", UNION + "request.ROOMY_AXES", 999),
        "second search": ("Room with a seat (0.3%)", stages + "LAST_SAMPLES", 1000),
        "slices": ("Five planes 0.025 apart", search + "slices", nothing),
        "cuts": ("Hopkins", stages + "_cuts", no_cuts),
        "shape interaction": ("Hopkins", UNION + "kernels.Geometry.shape_affinities", nothing),
        "rough criterion": ("Hopkins", search + "ROUGH", Criterion(0.15)),
        "images": ("Digits", stages + "is_image_like", nothing),
        "finer cuts": ("Digits", UNION + "images._FINER_CUTS", 0),
        "whitening levels": ("ORL", UNION + "kernels._RIDGE_LEVELS", (2,)),
        "screening": (
            "Hopkins, 9% outliers",
            "proxfuse.problems.clustering.subspace_clustering.screened_frame",
            Frame.fit,
        ),
    }
    for rule in chosen(args, table):
        name, target, value = table[rule]
        run, results = real.get(name, partial(on_scene, args, name)), []
        for context in (nullcontext(), mock.patch(target, value)):
            with context:
                results.append(run())
        print(f"{rule}, on {name}: with {results[0]}; without {results[1]}", flush=True)


def with_outliers(X, truth):
    strays = np.random.default_rng(0).uniform(X.min(), X.max(), (len(X) // 10, X.shape[1]))
    return np.vstack([X, strays]), np.append(truth, [-1] * len(strays))


def zeros(X):
    return np.zeros(X.shape[1])


def plain_bic(search, fit):
    return type(search.criterion)()(fit)


def given_count(sets, dim=None, affine=False, measure=None, make=SubspaceClustering):
    """Describe the mean error in percent, or the mean of another ``measure``, and the time."""
    scores, start = [], time.process_time()
    for X, truth in sets:
        labels = make(len(np.unique(truth[truth >= 0])), dim, affine).fit_predict(X)
        scores.append(measure(X, truth, labels) if measure else percent(truth, labels))
    return f"{np.mean(scores):.2f} ({time.process_time() - start:.1f} s)"


def real(args):
    """The default, the fused groups alone, and K-subspaces at the usual dimension."""
    sets = {
        "Hopkins": (list(load(args, "hopkins/*.npz")), 3, 3, True, None),
        **{n: (s, None, 3 if n == "ORL" else 9, False, None) for n, s in image_sets(args).items()},
        "Road": (list(load(args, "road/*.npz")), 2, 2, True, tilt),
        "Adelaide": (adelaide_sets(args), None, 8, False, None),
    }
    for name in chosen(args, sets):
        data, dim, usual, affine, measure = sets[name]
        print(name, "default", given_count(data, dim, affine, measure), flush=True)
        if args.baselines:
            unrefined = partial(SubspaceClustering, refine=False)
            print(name, "refine=False", given_count(data, dim, affine, measure, unrefined))
            restarts = partial(KSubspaces, n_init=10)
            print(name, "KSubspaces", given_count(data, usual, affine, measure, restarts))


def surfaces(args):
    four = ["ellipse", "hyperbola", "circle", "parabola"]
    circles, conics = datasets.make_crossing_circles, datasets.make_crossing_conics
    cases = {
        "Three circles": ("sphere", circles),
        "Five circles, 20% outliers": ("sphere", partial(circles, 5, outliers=0.2)),
        "Two ellipses and a parabola": ("quadric", conics),
        "The same, 20% outliers": ("quadric", partial(conics, outliers=0.2)),
        "Four conics": ("quadric", partial(conics, four)),
    }
    for name in chosen(args, cases):
        (kind, draw), rows = cases[name], []
        for seed in range(args.seed, args.seed + args.draws):
            data = draw(random_state=seed)
            model, inliers = SurfaceClustering(kind=kind).fit(data.X), data.labels >= 0
            nearest = np.argmin([KDTree(curve).query(data.X)[0] for curve in data.curves], axis=0)
            errors = [percent(data.labels[inliers], y[inliers]) for y in (model.labels_, nearest)]
            rows.append([args.draws * (model.n_clusters_ == len(data.curves)), *errors])
        line = "{}: count right {:.0f}, error {:.1f}% (true curves {:.1f}%)"
        print(line.format(name, *np.mean(rows, axis=0)), flush=True)


def hopkins(args):
    errors, counted = defaultdict(list), []
    for X, truth in load(args, "hopkins/*.npz"):
        count = int(truth.max()) + 1
        errors[count].append(percent(truth, SubspaceClustering(count, 3, True).fit_predict(X)))
        counted.append(SubspaceClustering(affine=True).fit(X).n_clusters_ == count)
    for name, values in {"all": np.concatenate(list(errors.values())), **errors}.items():
        print(f"Hopkins, {name} motions: mean {np.mean(values):.2f}%, worst {np.max(values):.1f}%")
    print(f"Hopkins, count right: {sum(counted)} of {len(counted)}")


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


def image_counts(args):
    for name, sets in image_sets(args).items():
        print(name, [SubspaceClustering().fit(X).n_clusters_ for X, _ in sets], flush=True)


def image_peers(args):
    """Spectral clustering by scikit-learn, with the neighbours that the true labels prefer."""
    warnings.simplefilter("ignore")
    for name, sets in image_sets(args).items():
        errors = defaultdict(list)
        for (X, truth), size in product(sets, (5, 8, 10, 15)):
            options = {"affinity": "nearest_neighbors", "n_neighbors": size, "random_state": 0}
            peer = SpectralClustering(truth.max() + 1, **options)
            errors[size].append(percent(truth, peer.fit_predict(normalize(X))))
        print(f"{name}: spectral {min(map(np.mean, errors.values())):.1f}%", flush=True)


def tilt(X, truth, labels):
    """Degrees between the planes of the labelled and of the found inliers."""
    normals = [np.linalg.eigh(np.cov(X[y == 0].T))[1][:, 0] for y in (truth, labels)]
    return np.degrees(np.arccos(min(abs(normals[0] @ normals[1]), 1)))


def epipolar_features(matches):
    """Return kron([x2, y2, 1], [x1, y1, 1]), after centring and scaling each image's points."""
    first, second = (points - points.mean(axis=0) for points in np.hsplit(matches, 2))
    first, second = (
        np.c_[points / points.std(), np.ones(len(points))] for points in (first, second)
    )
    return (second[:, :, None] * first[:, None]).reshape(-1, 9)


def adelaide_sets(args):
    return [(epipolar_features(X), truth) for X, truth in load(args, "adelaide/*.npz")]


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


CASES = [synthetic, scenes, plain, proposals, rules, surfaces, real, hopkins, image_counts]
CASES += [image_peers, hopkins_time, scale]
CASES = {case.__name__.replace("_", "-"): case for case in CASES}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--seed", type=int, default=1000, help="the first seed")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--only", default="", help="run the rows whose names hold this text")
    parser.add_argument("--baselines", action="store_true", help="add two to the case real")
    parser.add_argument(
        "--cpu", dest="clock", action="store_const", const=time.process_time,
        default=time.perf_counter, help="time by CPU, for a busy machine",
    )  # fmt: skip
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()}; choose from {', '.join(CASES)}")
    SubspaceClustering(affine=True).fit(datasets.make_planes().X)  # Compile.
    for case in arguments.cases or CASES:
        CASES[case](arguments)

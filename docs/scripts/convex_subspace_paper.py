"""Redraw Figs. 1 to 6 of Ohlsson and Ljung (2011) into docs/figures, and print their numbers.

python docs/scripts/convex_subspace_paper.py [1] [2] [3] [4] [comparison] [--draws N]
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.utils import Bunch

import proxfuse as pf
from proxfuse import problems
from proxfuse.problems import clustering_error, datasets, plots
from proxfuse.problems.clustering.subspaces import fit_subspaces, subspace_distances

FIGURES = Path(__file__).resolve().parents[1] / "figures"
FIRST_SEED = 1000
PAPER_LAMS = np.geomspace(1e-6, 2e-3, 70)  # Groups come and go within a factor of two.


@dataclass(frozen=True)
class Example:
    number: int
    draw: object
    kernel: object
    affine: bool
    printed_lam: float

    def problem(self, X, a):
        """The paper's sums count each edge twice, so this is its problem at λ = 1."""
        spec = problems.affine_subspace_problem if self.affine else problems.subspace_problem
        return spec(X, pf.kernel_graph(X, self.kernel), 2.0, a)

    def groupings(self, X, a, lams):
        problem = self.problem(X, a)
        return [pf.fused_groups(problem, result) for result in pf.solve_path(problem, lams)]

    def lines(self, X, groups):
        """PCA on each group, numbered from the largest."""
        labels = np.argsort(np.argsort(-np.bincount(groups), kind="stable"))[groups]
        bases, offsets = fit_subspaces(X, labels, [1] * (labels.max() + 1), self.affine)
        return Bunch(labels_=labels, bases_=bases, offsets_=offsets)

    def residual(self, X, groups):
        fit = self.lines(X, groups)
        distances = subspace_distances(X, fit.bases_, fit.offsets_)
        return np.square(distances[np.arange(len(X)), fit.labels_]).sum()


EXAMPLE_2 = Example(2, datasets.make_crossing_lines, pf.AngleKernel(), False, 0.001)
EXAMPLE_4 = Example(4, datasets.make_affine_lines, pf.AngleDistanceKernel(), True, 0.2)


def direction(seed):
    return np.random.default_rng([seed, 1]).normal(size=2)


def true_error(data):
    nearest = subspace_distances(data.X, data.bases, data.offsets).argmin(axis=1)
    return clustering_error(data.labels, nearest)


def save(figure, name):
    figure.savefig(FIGURES / f"convex-paper-{name}.png", dpi=90)


def example_1(_):
    figure, (one, many) = plt.subplots(1, 2, figsize=(8, 3.8), layout="constrained")
    angles = []
    for seed in range(FIRST_SEED, FIRST_SEED + 100):
        X = datasets.make_single_line(random_state=seed).X
        convex = pf.solve(problems.hyperplane_problem(X, direction(seed))).x
        normals = pf.unit_rows(np.array([convex, np.linalg.svd(X).Vh[-1]]))
        normals *= np.sign(normals[:, 1:]) * [[1], [-1]]
        angles.append(np.degrees(np.arccos(np.abs(normals[:, 1]))))
        for ax, alpha in [(many, 0.3), (one, 1)][: 1 + (seed == FIRST_SEED)]:
            ax.plot(*X.T, ".", color="0.3", ms=3, alpha=alpha**2)
            for normal, style, name in zip(normals, ("C0-", "C1--"), ("(8)", "PCA"), strict=True):
                ax.plot(*np.outer(normal, [0, 1]), style, alpha=alpha, label=name)
    one.legend(frameon=False)
    for ax, title in ((one, "one draw"), (many, "100 draws")):
        ax.set(title=title, xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), aspect="equal")
    save(figure, "fig1")
    print("Example 1: degrees from the true normal, (8) and PCA")
    for share in (0.5, 0.9, 1):
        print(f"  quantile {share}: {np.quantile(angles, share, axis=0).round(1)}")


def draw_path(example, X, path, best, name):
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    plots.plot_subspaces(example.lines(X, path[best]), X, ax=left)
    left.set_title(f"λ = {PAPER_LAMS[best]:.1g}, the best in hindsight")
    residuals = np.array([example.residual(X, groups) for groups in path])
    curve = problems.FusionPath(PAPER_LAMS, np.max(path, axis=1) + 1, residuals)
    plots.plot_path(Bunch(path_=curve, lam_=PAPER_LAMS[best]), ax=right)
    save(figure, name)


def sum_of_norms_example(example, n_draws, name):
    rows, runs = [], []
    for seed in range(FIRST_SEED, FIRST_SEED + n_draws):
        data, lams = example.draw(random_state=seed), [*PAPER_LAMS, example.printed_lam]
        *path, printed = example.groupings(data.X, direction(seed), lams)
        errors = [clustering_error(data.labels, groups) for groups in path]
        best = np.argmin(errors)
        rows.append([printed.max() + 1, lams[best], errors[best], true_error(data)])
        runs.append((data.X, path, best))
    median = np.argsort(np.array(rows)[:, 2])[(n_draws - 1) // 2]
    draw_path(example, *runs[median], name)
    counts, lams, errors, floors = np.transpose(rows)
    print(f"Example {example.number}, {n_draws} draws")
    print(f"  one group at the printed λ in {np.sum(counts == 1)}")
    print(f"  best λ: median {np.median(lams):.1g}, from {lams.min():.1g} to {lams.max():.1g}")
    print(f"  its error: mean {errors.mean():.1%}, from {errors.min():.1%} to {errors.max():.1%}")
    print(f"  nearest true line: {floors.mean():.1%}")


def example_2(n_draws):
    sum_of_norms_example(EXAMPLE_2, n_draws, "fig2-3")
    data = EXAMPLE_2.draw(random_state=FIRST_SEED)
    along = np.arctan2(*data.bases[0][::-1, 0])  # At right angles to the first normal.
    for degrees in (1, 3, 10, 30, 60):
        turn = along + np.radians(degrees)
        path = EXAMPLE_2.groupings(data.X, [np.cos(turn), np.sin(turn)], PAPER_LAMS)
        error = min(clustering_error(data.labels, groups) for groups in path)
        print(f"  a {degrees}° from orthogonal to a normal: best error {error:.1%}")


def example_4(n_draws):
    sum_of_norms_example(EXAMPLE_4, n_draws, "fig4-5")


def example_3(_):
    print("Example 3, 10 draws")
    for dim in (99, 1):
        shares, solved, found = [], 0, 0
        for seed in range(FIRST_SEED, FIRST_SEED + 10):
            data = datasets.make_random_lines(random_state=seed)
            if dim > 1:
                data = datasets.make_mixed_subspaces(
                    [dim] * 10, 100, 40, noise=0.5, random_state=seed
                )
            weights = pf.AngleKernel()(data.X, data.X)
            np.fill_diagonal(weights, 0)
            shares.append(np.mean(data.labels[weights.argmax(axis=1)] == data.labels))
            if dim == 1:
                graph = pf.kernel_graph(data.X, pf.AngleKernel(), threshold=np.exp(0.55 / 0.2))
                a = np.random.default_rng(seed).normal(size=100)
                problem = problems.subspace_problem(data.X, graph, 2 * 0.001, a)
                groups = pf.fused_groups(problem, result := pf.solve(problem))
                solved += clustering_error(data.labels, groups) == 0
                labels = problems.SubspaceClustering().fit_predict(data.X)
                found += clustering_error(data.labels, labels) == 0
        print(f"  dimension {dim}: the nearest sample shares the subspace in {np.mean(shares):.0%}")
    print(f"  lines without error: (11) {solved}, SubspaceClustering() {found}")
    print(
        f"  last graph: {graph.components().max() + 1} components, optimum {result.objective:.0e}"
    )


def comparison(n_draws):
    methods = [
        problems.GPCA,
        problems.SparseSubspaceClustering,
        problems.LowRankRepresentation,
        problems.KSubspaces,
        problems.SubspaceClustering,
    ]
    figure, cells = plt.subplots(2, len(methods), figsize=(13, 5.6), layout="constrained")
    for example, row in zip((EXAMPLE_2, EXAMPLE_4), cells, strict=True):
        draws = [example.draw(random_state=FIRST_SEED + seed) for seed in range(n_draws)]
        print(f"Example {example.number}: true lines {np.mean([true_error(d) for d in draws]):.1%}")
        for method, ax in zip(methods, row, strict=True):
            settings = {"n_clusters": len(draws[0].bases), "dim": 1, "affine": example.affine}
            fits = [method(**settings).fit(data.X) for data in draws]
            errors = [
                clustering_error(d.labels, f.labels_) for d, f in zip(draws, fits, strict=True)
            ]
            print(f"  {method.__name__}: {np.mean(errors):.1%}")
            plots.plot_subspaces(fits[0], draws[0].X, fits[0].labels_, ax=ax).get_legend().remove()
            ax.set(title=f"{method.__name__}: {errors[0]:.0%}", xlabel="", ylabel="")
    save(figure, "fig6")


if __name__ == "__main__":
    parts = {
        "1": example_1,
        "2": example_2,
        "3": example_3,
        "4": example_4,
        "comparison": comparison,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--draws", type=int, default=20)
    options = parser.parse_args()
    plt.rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})
    for part in options.parts:
        parts[part](options.draws)

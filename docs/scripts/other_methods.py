"""Draw docs/figures/surfaces.png and docs/figures/convex-clustering.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.cluster.hierarchy import dendrogram
from sklearn.datasets import make_moons

from proxfuse import fused_groups, knn_graph, problems, solve
from proxfuse.problems import datasets, plots
from proxfuse.problems.plots.style import INK, colours, scatter

FIGURES = Path(__file__).resolve().parents[1] / "figures"
plt.rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})


def draw_surfaces(ax, X, kind):
    model = problems.SurfaceClustering(kind=kind).fit(X)
    scatter(ax, X, model.labels_)
    x, y = np.meshgrid(*np.linspace(X.min(axis=0) - 0.1, X.max(axis=0) + 0.1, 200).T)
    grid = np.stack([x, y, np.ones_like(x)], axis=-1)
    for label, quadric in enumerate(model.quadrics_):
        values = np.sum(grid @ quadric * grid, axis=-1)
        ax.contour(x, y, values, [0], colors=[colours(label)], linewidths=1)
    ax.set(title=f'SurfaceClustering(kind="{kind}")', aspect="equal")


figure, (arcs, circles, conics) = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
X = datasets.make_crossing_circles().X
graph = knn_graph(X, 6)
problem = problems.surface_problem(X, graph, 0.3, [1, 0, 0, 0], problems.sphere_features)
plots.plot_graph(graph, X, fused_groups(problem, solve(problem)), ax=arcs).get_legend().remove()
arcs.set(title="surface_problem alone: arcs", aspect="equal", xlabel="", ylabel="")
draw_surfaces(circles, X, "sphere")
draw_surfaces(conics, datasets.make_crossing_conics(outliers=0.2).X, "quadric")
figure.savefig(FIGURES / "surfaces.png", dpi=85)

figure, (samples, tree, path) = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
X = make_moons(500, noise=0.08, random_state=0)[0]
model = problems.ConvexClustering().fit(X)
scatter(samples, X, model.labels_)
samples.set_title("labels_")
dendrogram(model.linkage_, 14, "lastp", link_color_func=lambda _: INK, leaf_font_size=8, ax=tree)
tree.set(title="linkage_", ylabel="λ", xlabel="group sizes")
tree.set_yscale("symlog", linthresh=1)
plots.plot_path(model, ax=path).set_title("path_")
figure.savefig(FIGURES / "convex-clustering.png", dpi=85)

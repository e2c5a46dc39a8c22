"""Draw docs/figures/plots.png, the gallery of the plot functions."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.signal import lfilter

from proxfuse import ADMM, fused_groups, knn_graph, problems, solve
from proxfuse.problems import datasets, plots

plt.rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})
figure = plt.figure(figsize=(13, 12), layout="constrained")
cells = iter(figure.subfigures(4, 3).flat)


def draw(plot, *arguments, **subplot):
    cell = next(cells)
    cell.suptitle(plot.__name__, family="monospace")
    plot(*arguments, ax=cell.add_subplot(**subplot))


planes = datasets.make_planes(3, random_state=10).X
clustering = problems.SubspaceClustering(n_clusters=3, dim=2, affine=True).fit(planes)
draw(plots.plot_subspaces, clustering, planes, projection="3d")
draw(plots.plot_separation, clustering, planes)
pursuit = problems.SubspacePursuit(3, 3).fit(datasets.make_corrupted_subspaces(120).X)
draw(plots.plot_corruption, pursuit.errors_)

record = datasets.make_three_modes(400)
system = problems.PWARX(na=1, nb=1, kind="discontinuous").fit(record.u, record.output)
u, y = record.u[:60], record.output[:60]
run = system.simulate(u, y[:1])
draw(plots.plot_partition, system, system.regressors(record.u, record.output))
draw(plots.plot_simulation, y, run, system.predict_mode(u, run))
signal = np.random.default_rng(0).normal(np.repeat([0, 2, 0.7, 3], [80, 40, 120, 60]), 0.3)
steps = problems.SegmentedRegression().fit(None, signal)
draw(plots.plot_segments, signal, steps.breakpoints_, steps.intercept_[steps.labels_])

rng = np.random.default_rng(0)
valve = np.repeat(rng.normal(size=100), 4)
flow = lfilter([0, 0.3], [1, -0.7], valve.clip(-0.5, 1)) + rng.normal(0, 0.005, 400)
saturated = problems.PWARX(na=1, nb=1, nk=1, kind="continuous").fit(valve, flow)
draw(plots.plot_hinges, saturated, saturated.regressors(valve, flow))
draw(plots.plot_sizes, saturated)
regions = datasets.make_regions(400)
draw(plots.plot_groups, problems.FusedRegression([0, 1]).fit(regions.X, regions.y))

lines = datasets.make_affine_lines(200, noise=0.03).X
graph = knn_graph(lines, 6)
problem = problems.convex_clustering_problem(lines, graph, lam=0.3)
result = solve(problem, ADMM())
draw(plots.plot_path, clustering)
draw(plots.plot_convergence, result)
draw(plots.plot_graph, graph, lines, fused_groups(problem, result))

figure.savefig(Path(__file__).parents[1] / "figures" / "plots.png", dpi=80)

"""Draw docs/figures/clustering.png: three fits with nothing given but ``affine``."""

from pathlib import Path

import matplotlib.pyplot as plt

from proxfuse.problems import SubspaceClustering, datasets
from proxfuse.problems.plots import plot_path, plot_subspaces

lines, planes = datasets.make_affine_lines(), datasets.make_planes(3, outliers=0.2, random_state=3)
figure = plt.figure(figsize=(12, 3.8), layout="constrained")
model = SubspaceClustering(affine=True).fit(lines.X)
plot_subspaces(model, lines.X, ax=figure.add_subplot(131)).set_title("Example 4")
plot_path(model, ax=figure.add_subplot(132)).set_title("Its λ path")
model = SubspaceClustering(affine=True).fit(planes.X)
in_space = figure.add_subplot(133, projection="3d")
plot_subspaces(model, planes.X, ax=in_space).set_title("Planes among outliers")
figure.savefig(Path(__file__).resolve().parents[1] / "figures" / "clustering.png", dpi=75)

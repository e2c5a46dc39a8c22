"""Draw the figures of docs/piecewise-regression.md and docs/segmentation.md."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from proxfuse.problems import PWARegressor, SegmentedRegression, datasets, plots

FIGURES = Path(__file__).parents[1] / "figures"
plt.rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
for ax, data, title in [
    (left, datasets.make_five_pieces(100), "Five pieces, 100 samples"),
    (right, datasets.make_three_modes(200), "Three modes, 200 samples"),
]:
    plots.plot_partition(PWARegressor().fit(data.X, data.y), data.X, data.y, ax=ax)
    figure.text(0.27 if ax is left else 0.77, 0.96, title, ha="center")
figure.get_layout_engine().set(rect=(0, 0, 1, 0.94))
figure.savefig(FIGURES / "piecewise.png", dpi=80)

y = np.random.default_rng(0).normal(np.repeat([0.0, 2.0, 0.8], [120, 60, 120]), 0.3)
y[[40, 220]] += 4
model = SegmentedRegression().fit(None, y)
figure, ax = plt.subplots(figsize=(10, 2.8), layout="constrained")
plots.plot_segments(y, model.breakpoints_, model.predict(None), ax=ax)
figure.savefig(FIGURES / "segmentation.png", dpi=80)

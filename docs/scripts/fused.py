"""Draw the figure of docs/fused-regression.md."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from proxfuse.problems import FusedRegression, datasets, plots

plt.rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})

data = datasets.make_regions(1500, noise=0.1)
X = pd.DataFrame(data.X, columns=["east", "north", "size", "age"])
model = FusedRegression(["east", "north"]).fit(X, data.y)
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
plots.plot_groups(model, ax=left).set_title("Fused groups")
plots.plot_groups(model, "age", ax=right).set_title("The slope of one feature")
figure.savefig(Path(__file__).parents[1] / "figures" / "fused.png", dpi=80)

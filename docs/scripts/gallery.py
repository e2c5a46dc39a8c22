"""Draw docs/figures/gallery.png, the solution of each problem in docs/gallery.md."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from proxfuse import solve

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from gallery import SNIPPETS, declare

GREY, BLUE = "0.7", "tab:blue"


def coefficients(ax, d, x):
    ax.plot(d.truth, color=GREY, drawstyle="steps-mid")
    ax.plot(x["w"] if isinstance(x, dict) else x, ".", color=BLUE)


def signal(ax, y, fitted):
    ax.plot(y, ".", color=GREY, markersize=2)
    ax.plot(fitted, color=BLUE)


def places(ax, d, values):
    ax.scatter(*d.places.T, c=values, s=18, cmap="coolwarm")
    ax.set(xticks=[], yticks=[])


def pair(ax, given, solved, limits=(0, 1), cmap="gray"):
    """Show the data on the left half and the solution on the right."""
    gap = np.ma.masked_all((len(solved), len(solved) // 16))
    ax.imshow(np.ma.hstack([given, gap, solved]), cmap, vmin=limits[0], vmax=limits[1])
    ax.set_axis_off()


def matrices(ax, given, solved):
    pair(ax, given / np.abs(given).max(), solved / np.abs(solved).max(), (-1, 1), "RdBu_r")


def classes(ax, d, x):
    ax.scatter(*d.A[:, :2].T, c=d.labels, s=6, cmap="Dark2")
    grid = np.stack(np.meshgrid(np.linspace(-5, 5, 300), np.linspace(-5, 5, 300)), axis=-1)
    regions = (grid @ x["W"][:2] + x["b"]).argmax(axis=-1)
    ax.imshow(regions, "Dark2", alpha=0.15, origin="lower", extent=(-5, 5, -5, 5), aspect="auto")


def svm_path(ax, d):
    slopes = [result.x[:, 0] for result in d.path]
    ax.semilogx(np.geomspace(0.01, 30, len(slopes)), slopes, color=BLUE, alpha=0.15)
    ax.set(title="Its path: the first coefficient of each node", xlabel="λ")


def control(ax, d, x):
    ax.plot(x["x"].T, color=GREY)
    ax.plot(10 * x["u"].T, drawstyle="steps-post")
    ax.set_ylabel("states, and 10 × inputs")


def mri(ax, d, x):
    pair(ax, np.abs(d.scanner.rmatvec(d.y)).reshape(x.shape), np.abs(x))


PANELS = {
    "Trend filtering": lambda ax, d, x: signal(ax, d.y, x),
    "Trend filtering on a graph": places,
    "Multinomial regression": classes,
    "SVM network lasso": lambda ax, d, x: places(ax, d, x[:, 0]),
    "Graphical lasso": lambda ax, d, x: matrices(ax, np.linalg.inv(d.S), x),
    "Time-varying graphical lasso": lambda ax, d, x: ax.plot(x[:, *np.triu_indices(4, 1)]),
    "Total variation deblurring": lambda ax, d, x: pair(ax, d.y, x),
    "Total generalised variation": lambda ax, d, x: pair(ax, d.y, x["x"]),
    "Compressed-sensing MRI": mri,
    "Low rank plus sparse": lambda ax, d, x: pair(ax, d.Y, x["L"], (-3, 3), "viridis"),
    "State smoothing with sparse inputs": lambda ax, d, x: signal(ax, d.y, x["x"][1]),
    "Model predictive control": control,
    "Sparse PCA": lambda ax, d, x: matrices(ax, d.S, x),
    "Plug-and-play": lambda ax, d, x: pair(ax, d.y, x),
}

plt.rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})
figure, axes = plt.subplots(5, 4, figsize=(13, 10.5), layout="constrained")
cells = iter(axes.flat)
for title in SNIPPETS:
    ax, data = next(cells), declare(title)
    PANELS.get(title, coefficients)(ax, data, solve(data.problem).x)
    ax.set_title(title)
    if hasattr(data, "path"):
        svm_path(next(cells), data)
figure.savefig(Path(__file__).parents[1] / "figures/gallery.png", dpi=90)

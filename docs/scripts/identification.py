"""Draw docs/figures/identification.png from the first example of docs/identification.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

from proxfuse.problems import PWARX, plots

DOCS = Path(__file__).parents[1]

page = {}
exec(
    re.search(r"```python\n(.*?)```", (DOCS / "identification.md").read_text("utf-8"), re.S)[1],
    page,
)
model, u, y, simulated = (page[name] for name in ("model", "u_new", "y_new", "simulated"))
linear = PWARX(2, 1, n_modes=1).fit(page["u"], page["y"])

figure, axes = plt.subplot_mosaic(
    "ac;bc", figsize=(10, 4), width_ratios=[2, 1], layout="constrained"
)
plots.plot_simulation(y, linear.simulate(u, y[:2]), ax=axes["a"]).set(title="Linear", xlabel="")
plots.plot_simulation(y, simulated, model.predict_mode(u, simulated), ax=axes["b"]).set_title(
    "PWARX"
)
plots.plot_partition(model, model.regressors(u, y), ax=axes["c"]).locator_params("x", nbins=4)
figure.savefig(DOCS / "figures" / "identification.png", dpi=90)
print(model.summary())

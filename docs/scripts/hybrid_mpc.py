"""Run docs/hybrid-mpc.md, and draw docs/figures/hybrid-mpc.png."""

import contextlib
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1]
plt.rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})

snippets = re.findall(r"```python\n(.*?)```", (DOCS / "hybrid-mpc.md").read_text("utf-8"), re.S)
page = {}
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    exec("\n".join(snippets), page)

figure, (top, bottom) = plt.subplots(
    2, sharex=True, figsize=(9, 4.5), height_ratios=[2, 1], layout="constrained"
)
top.plot(page["setpoints"], "k--", lw=1, drawstyle="steps-post", label="setpoint")
for name, run in page["runs"].items():
    top.plot(run.level, label=f"{name} MPC")
    bottom.plot(run.valve, drawstyle="steps-post")
top.set(ylabel="level (m)")
top.legend(frameon=False)
bottom.set(xlabel="sample", ylabel="valve")
figure.savefig(DOCS / "figures" / "hybrid-mpc.png", dpi=90)

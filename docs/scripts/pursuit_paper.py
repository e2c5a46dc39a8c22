"""Redraw Figs. 1 to 3 of Shen, Krim and Gu (2016) into docs/figures, and print their numbers.

python docs/scripts/pursuit_paper.py [1] [2] [3] [table] [--draws N]
"""

import argparse
from itertools import islice, product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from proxfuse import ADMM, State
from proxfuse.problems import dual_change_below, pursuit_problem, subspace_error
from proxfuse.problems.datasets import make_corrupted_subspaces

FIGURES = Path(__file__).resolve().parents[1] / "figures"
RECOVERED = 0.01
MAX_ITER = 1000
settled = dual_change_below(1e-3)


def compound(t):
    """Section 4.2, read as μᵗ⁺¹ = ρᵗμᵗ."""
    return 1.00001**t


def run(data, seed, lam, engine, max_iter=MAX_ITER, **options):
    dim = data.bases[0].shape[1]
    problem = pursuit_problem(data.X, len(data.bases), dim, lam, random_state=seed, **options)
    return islice(engine.states(problem, State(problem.start())), max_iter)


def errors(data, state):
    return subspace_error(data.bases, state.x["S"]), np.sum((state.x["E"] - data.errors) ** 2)


def recovery(n_clusters, lam, engine, n_draws, **options):
    """The shares of draws in which the subspaces, and E, are recovered."""
    outcomes = []
    for seed in range(n_draws):
        data = make_corrupted_subspaces(24, 12, n_clusters, 2, corrupted=3, random_state=seed)
        for n_iter, state in enumerate(run(data, n_draws + seed, lam, engine, **options), 1):
            if settled(n_iter, state):
                break
        outcomes.append(np.less(errors(data, state), RECOVERED))
    return np.mean(outcomes, axis=0)


def save(figure, number):
    figure.savefig(FIGURES / f"pursuit-fig{number}.png", dpi=90)


def figure_1(n_draws):
    data = make_corrupted_subspaces(45, 10, 3, 3, corrupted=4, random_state=2)
    figure, axes = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
    for lam, mu in ((0.4, 2), (1, 2), (2, 2), (20, 20)):
        states = run(data, 0, lam, ADMM(rho=mu), 400)
        curves = np.array([(*errors(data, s), mu * np.linalg.norm(s.splits[0])) for s in states])
        for ax, curve in zip(axes, curves.T, strict=True):
            ax.semilogy(np.maximum(curve, 1e-12), linewidth=1, label=f"λ = {lam}, μ = {mu}")
        print(f"Fig. 1, λ = {lam}, μ = {mu}: subspace error, E error, ‖ΔY‖ = {curves[-1]}")
    for ax, title in zip(axes, ("Subspace error", "E error", "‖Yᵗ⁺¹ − Yᵗ‖"), strict=True):
        ax.set(title=title, xlabel="Iteration")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    save(figure, 1)


def figure_2(n_draws):
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
    schedules = (("fixed", 1.0, (0.5, 2, 8), "x--"), ("growing", compound, (0.22, 1, 4), "o-"))
    for (colour, lam), (name, growth, mus, style) in product(enumerate((1, 2, 4)), schedules):
        shares = np.array([recovery(2, lam, ADMM(mu, growth), n_draws) for mu in mus])
        for ax, share in zip(axes, shares.T, strict=True):
            ax.semilogx(mus, share, style, color=f"C{colour}", label=f"λ = {lam}, {name} μ")
        print(f"Fig. 2, λ = {lam}, {name} μ = {mus}: subspaces {shares[:, 0]}, E {shares[:, 1]}")
    for ax in axes:
        ax.set_xticks(ticks := [0.22, 0.5, 1, 2, 4, 8], ticks)
        ax.minorticks_off()
    axes[0].set(title="Subspaces recovered", xlabel="μ or μ₀", ylabel="Share of draws")
    axes[1].set(title="E recovered", xlabel="μ or μ₀")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    save(figure, 2)


def figure_3(n_draws):
    lams, mus = (1, 10, 100, 1000), (0.1, 1, 10, 100)
    shares = [[recovery(3, lam, ADMM(mu, compound), n_draws)[0] for mu in mus] for lam in lams]
    print(f"Fig. 3, λ = {lams} by μ₀ = {mus}:\n{np.array(shares)}")
    figure, ax = plt.subplots(figsize=(4, 3.4), layout="constrained")
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, origin="lower")
    for (row, column), share in np.ndenumerate(shares):
        ink = "white" if share > 0.6 else "black"
        ax.text(column, row, f"{share:.2f}", ha="center", va="center", color=ink)
    ax.set(title="Subspaces recovered, k = 3", xlabel="μ₀", ylabel="λ")
    ax.set_xticks(range(len(mus)), mus)
    ax.set_yticks(range(len(lams)), lams)
    save(figure, 3)


def table(n_draws):
    """The paper's best settings, and other readings of it."""
    # Thresholds μ/2λ and μ/2 at λ = μ = 2 are the derived ones, λ/μ and 1/μ, at λ = ½ and μ = 1.
    readings = {
        "fixed μ": (2, 2, ADMM(2.0), {}),
        "growing μ": (2, 2, ADMM(0.22, compound), {}),
        "k = 3": (3, 1, ADMM(0.1, compound), {}),
        "printed thresholds": (2, 0.5, ADMM(1.0), {}),
        "μ = ρᵗμ₀": (2, 2, ADMM(0.22, 1.00001), {}),
        "growth 1.005": (2, 2, ADMM(0.22, 1.005), {}),
        "growth 1.05": (2, 2, ADMM(0.22, 1.05), {}),
        "coupled update": (2, 2, ADMM(0.22, compound), {"decoupled": False}),
    }
    for name, (*settings, options) in readings.items():
        print(f"{name}: subspaces, E = {recovery(*settings, n_draws, **options)}")


if __name__ == "__main__":
    parts = {"1": (figure_1, 1), "2": (figure_2, 50), "3": (figure_3, 25), "table": (table, 100)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--draws", type=int, help="for each point; the paper has 100")
    arguments = parser.parse_args()
    plt.rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})
    for draw, n_draws in map(parts.get, arguments.parts):
        draw(arguments.draws or n_draws)

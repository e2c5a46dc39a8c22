"""Subspace pursuit: problem (2) of Shen, Krim and Gu (2016)."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import ADMM, L1, Block, BlockProblem, GroupL2, State, finite_array

from .pursuit_steps import PursuitSteps, nearest_basis

# The default schedule of μ. On the paper's data it starts near the paper's best μ₀, 0.22.
_FIRST_PENALTY = 0.3
_GROWTH = 1.005


def pursuit_problem(
    X: ArrayLike,
    n_clusters: int,
    dim: int | Sequence[int],
    lam: ArrayLike,
    *,
    bases: Sequence[ArrayLike] | None = None,
    decoupled: bool = True,
    random_state: int | np.random.Generator | None = 0,
) -> BlockProblem:
    """Split X into sparse errors and a union of subspaces.

    minimise lam·‖E‖₁ + Σᵢⱼ‖αᵢⱼ‖₂ subject to xᵢ = eᵢ + Σⱼ Sⱼαᵢⱼ and SⱼᵀSⱼ = I.

    The blocks are ``"E"`` (N × D), ``"A"`` (the α; N × n_clusters × dim) and ``"S"``
    (n_clusters × D × dim). A subspace of lower dimension than the others is padded with zeros.
    The paper's μ is the ``rho`` of :class:`~proxfuse.ADMM`. By default it starts at 0.3 over the
    typical length of a sample, and grows by 0.5% an iteration.

    Parameters
    ----------
    X : array_like of shape (N, D)
        Samples in rows. NaN marks a missing entry, whose error is free: X counts as 0 there, so
        −E is the filled-in value.
    n_clusters : int
        Number of subspaces.
    dim : int or sequence of int
        Dimension of every subspace, or of each.
    lam : float or array_like
        Weight of the errors: one in all, or one for each column or entry.
    bases : sequence of array_like, optional
        Subspaces to start from, each D × dim. By default each is the span of random samples.
    decoupled : bool
        Keep only each sample's largest α, as in (9), so that the bases are updated independently
        by (11). Otherwise they are updated in turn, by Claim 3.
    random_state : int, Generator or None
        Seed of the default start.

    Examples
    --------
    >>> from proxfuse import solve
    >>> from proxfuse.problems import datasets, subspace_error
    >>> data = datasets.make_corrupted_subspaces(24, 12, 2, 2, corrupted=3)
    >>> problem = pursuit_problem(data.X, n_clusters=2, dim=2, lam=2.0)
    >>> result = solve(problem)
    >>> subspace_error(data.bases, result.x["S"]) < 0.01
    True
    """
    missing = np.asarray(X) != np.asarray(X)
    data = finite_array(np.where(missing, 0, X), "X", ndim=2)
    dims = subspace_dims(n_clusters, dim, *data.shape)
    weights = finite_array(lam, "lam").astype(data.dtype)
    if weights.shape not in ((), data.shape[1:], data.shape) or (weights < 0).any():
        raise ValueError("lam must be non-negative: one number, or one for each column or entry.")
    by_entry = weights.ndim or missing.any()
    weights = np.where(missing, 0, weights) if by_entry else np.full(len(data), weights)

    if bases is None:
        rng = np.random.default_rng(random_state)
        bases = [data[rng.choice(len(data), size, replace=False)].T for size in dims]
    spans = [finite_array(basis, "bases") for basis in bases]
    if [span.shape for span in spans] != [(data.shape[1], size) for size in dims]:
        raise ValueError(f"bases must be matrices of {data.shape[1]} rows and {dims} columns.")
    S = np.zeros((n_clusters, data.shape[1], max(dims)), data.dtype)
    for j, span in enumerate(spans):
        S[j, :, : dims[j]] = nearest_basis(span)
    A = np.zeros((len(data), n_clusters, max(dims)), data.dtype)

    steps = PursuitSteps(
        data, dims, L1(weights), GroupL2(np.ones(len(data), data.dtype)), decoupled
    )
    size = float(np.linalg.norm(data.astype(np.float64, copy=False))) or 1.0
    return BlockProblem(
        blocks=[
            Block("E", np.zeros(data.shape, data.dtype), steps.error_step),
            Block("A", A, steps.coefficient_step),
            Block("S", S, steps.basis_step),
        ],
        residual=steps.residual,
        objective=steps.objective,
        scale=size,
        solver=ADMM(rho=_FIRST_PENALTY * len(data) ** 0.5 / size, growth=_GROWTH),
    )


def dual_change_below(epsilon: float) -> Callable[[int, State], bool]:
    """Return the paper's stopping rule, ‖Yᵗ⁺¹ − Yᵗ‖_F ≤ ε, as a callback for ``solve``.

    Examples
    --------
    >>> state = State(x={}, splits=[np.array([3e-7, 4e-7])], memory=2.0)
    >>> dual_change_below(2e-6)(1, state), dual_change_below(5e-7)(1, state)
    (True, False)
    """

    def is_met(n_iter: int, state: State) -> bool:
        mu, residual = state.memory, state.splits[0]
        return bool(mu * np.linalg.norm(residual) <= epsilon)

    return is_met


def subspace_dims(
    n_clusters: int, dim: int | Sequence[int], n_samples: int, n_features: int
) -> list[int]:
    """Return the dimension of each subspace, or say why the data cannot determine them."""
    if not isinstance(n_clusters, int | np.integer) or n_clusters < 1:
        raise ValueError(f"n_clusters must be a positive integer, not {n_clusters!r}.")
    dims = np.asarray(dim)
    if dims.dtype.kind not in "iu" or dims.shape not in ((), (n_clusters,)) or dims.min() < 1:
        raise ValueError(
            f"dim must be a positive integer, or {n_clusters} of them (one a cluster), not {dim!r}."
        )
    if dims.max() >= n_features:
        raise ValueError(
            f"A subspace of dim={dims.max()} holds every sample when n_features={n_features}. "
            "Lower dim."
        )
    needed = int(dims.sum()) if dims.ndim else int(dims) * n_clusters
    if n_samples < needed:
        raise ValueError(
            f"n_clusters={n_clusters} subspaces of dim={dim} need at least {needed} samples, but "
            f"n_samples={n_samples}. Lower n_clusters or dim."
        )
    return [int(size) for size in np.broadcast_to(dims, n_clusters)]

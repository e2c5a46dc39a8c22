"""The problems of docs/gallery.md at any size, and the convex ones declared again for cvxpy."""

import re
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from oracle import row_products, sum_of_norms

PAGE = (Path(__file__).parents[1] / "docs/gallery.md").read_text(encoding="utf-8")
SECTION = re.compile(r"^#+ ([^\n]+)\n.*?^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
SNIPPETS = dict(SECTION.findall(PAGE))
PREAMBLE = SNIPPETS.pop("Gallery")


def declare(title, n=None, seed=0):
    """Run a snippet, with another size if one is given, and return its variables."""
    names = {}
    exec(PREAMBLE, names)
    names["rng"] = np.random.default_rng(seed)
    size, rest = SNIPPETS[title].split("\n", 1)
    exec(f"{size if n is None else f'n = {n}'}\n{rest}", names)
    return SimpleNamespace(**names)


@dataclass
class Twin:
    """A cvxpy problem, and its variable or variables by name."""

    x: object
    model: cp.Problem

    @classmethod
    def of(cls, title, data):
        shape, is_complex = data.problem.shape, data.problem.dtype == complex
        if isinstance(shape, dict):
            x = {name: cp.Variable(sizes) for name, sizes in shape.items()}
            objective, *constraints = TWINS[title](data, **x)
        else:
            x = cp.Variable(shape if len(shape) < 3 else (shape[0], 16), complex=is_complex)
            objective, *constraints = TWINS[title](data, x)
        return cls(x, cp.Problem(cp.Minimize(objective), constraints))

    def at(self, x):
        """Return the objective and the largest violation of a constraint at our solution."""
        pairs = [(self.x[name], x[name]) for name in x] if isinstance(x, dict) else [(self.x, x)]
        for variable, value in pairs:
            variable.value = np.reshape(value, variable.shape)
        violations = [np.max(constraint.violation()) for constraint in self.model.constraints]
        return self.model.objective.value, max(violations, default=0.0)


def flat(x):
    return cp.vec(x, order="C")


def group_norms(w, groups):
    return cp.hstack([cp.norm(w[list(group)]) for group in groups])


def isotropic(*images):
    return cp.sum(cp.norm(cp.vstack(images), axis=0))


def slopes(n, backward=False):
    """The differences down and across a flattened image, with zeros at the edge."""
    step = sp.diags_array([np.r_[-np.ones(n - 1), 0], np.ones(n - 1)], offsets=[0, 1]).tocsr()
    step = -step[::-1, ::-1] if backward else step
    return sp.kron(step, sp.eye_array(n)), sp.kron(sp.eye_array(n), step)


def graph_trend(d, x):
    weights = d.graph.to_sparse()
    return [
        cp.sum_squares(x - d.y) + 0.3 * cp.norm1(cp.multiply(weights.sum(1), x) - weights @ x),
    ]


def group_poisson(d, w, b):
    scores, norms = d.A @ w + b, cp.norm(cp.reshape(w, (d.n // 4, 4), "C"), axis=1)
    return [cp.sum(cp.exp(scores)) - d.counts @ scores + 2 * d.n * cp.sum(norms)]


def fused_quantile(d, x):
    r = d.y - d.A @ x
    return [cp.sum(cp.maximum(0.8 * r, -0.2 * r)) + 10 * cp.norm1(cp.diff(x))]


def multinomial(d, W, b):
    scores = d.A @ W + np.ones((d.n, 1)) @ cp.reshape(b, (1, 3), "C")
    fit = cp.sum(cp.log_sum_exp(scores, axis=1)) - cp.sum(cp.multiply(np.eye(3)[d.labels], scores))
    return [fit + 0.04 * d.n * cp.sum(cp.norm(W, axis=1))]


def svm_network(d, x):
    margins = cp.multiply(d.labels, row_products(d.features, x[d.nodes]))
    return [cp.sum(cp.pos(1 - margins)) + 0.1 * cp.sum_squares(x) + sum_of_norms(x, d.graph, 1)]


def precision_cost(S, x, lam):
    sparsity = cp.sum(cp.multiply(lam * (1 - np.eye(len(S))), cp.abs(x)))
    return cp.sum(cp.multiply(S, x)) - cp.log_det((x + x.T) / 2) + sparsity


def varying_precision(d, x):
    matrices = [cp.reshape(row, (4, 4), "C") for row in x]
    costs = sum(precision_cost(S, matrix, 0.05) for S, matrix in zip(d.S, matrices, strict=True))
    changes = cp.sum(cp.norm(x[1:] - x[:-1], axis=1))
    return [costs + 1.5 * changes, *(matrix == matrix.T for matrix in matrices)]


def deblurring(d, x):
    blur = sp.diags_array(d.bell, offsets=range(-4, 5), shape=(d.n, d.n))
    variation = isotropic(*(slope @ flat(x) for slope in slopes(d.n)))
    return [cp.sum_squares(blur @ x @ blur - d.y) + 0.003 * variation, x >= 0]


def tgv(d, x, w):
    (down, across), (v, h) = slopes(d.n, backward=True), cp.reshape(w, (2, d.n**2), "C")
    first = isotropic(*(slope @ flat(x) - part for slope, part in zip(slopes(d.n), (v, h))))  # noqa: B905
    second = isotropic(down @ v, across @ h, (across @ v + down @ h) / 2**0.5)
    return [cp.sum_squares(x - d.y) + 0.2 * first + 0.4 * second]


def mri(d, x):
    fourier = np.fft.fft(np.eye(d.n), norm="ortho")
    residuals = flat(fourier @ x @ fourier)[d.sampled] - d.y
    return [cp.sum_squares(residuals) + 0.01 * cp.sum(cp.abs(d.wavelets.tosparse() @ flat(x)))]


def low_rank(d, L, S):
    fit = cp.sum_squares(cp.multiply(~d.Y.mask, L + S - d.Y.data))
    return [fit + cp.normNuc(L) + 1.2 / d.n**0.5 * cp.sum(cp.abs(S))]


def smoothing(d, x, v):
    cost = cp.sum_squares(x[1] - d.y) + 50 * cp.sum(cp.abs(v))
    return [cost, x[:, 1:] == d.A @ x[:, :-1] + d.B @ v]


def control(d, x, u):
    dynamics = [x[:, 1:] == d.A @ x[:, :-1] + d.B @ u, x[:, :1] == d.state]
    cost = cp.sum_squares(x) + 0.09 * cp.sum_squares(u)
    return [cost, *dynamics, cp.abs(u) <= 0.5, cp.abs(x) <= 30]


def sparse_pca(d, x):
    cost = 0.3 * cp.sum(cp.abs(x)) - cp.sum(cp.multiply(d.S, x))
    return [cost, x == x.T, x >> 0, x << np.eye(d.n), cp.trace(x) == 2]


TWINS = {
    "Trend filtering": lambda d, x: [cp.sum_squares(x - d.y) + d.n / 3 * cp.norm1(cp.diff(x, 2))],
    "Trend filtering on a graph": graph_trend,
    "Overlapping group lasso": lambda d, w, b: [
        cp.sum_squares(d.A @ w + b - d.y) + 1.5 * d.n * cp.sum(group_norms(w, d.groups))
    ],
    "Sparse group lasso": lambda d, w, b: [
        cp.sum_squares(d.A @ w + b - d.y)
        + d.weights @ group_norms(w, d.groups)
        + 0.3 * d.n * cp.norm1(w)
    ],
    "Group Poisson regression": group_poisson,
    "Fused quantile regression": fused_quantile,
    "Multinomial regression": multinomial,
    "SVM network lasso": svm_network,
    "Graphical lasso": lambda d, x: [precision_cost(d.S, x, 0.15), x == x.T],
    "Time-varying graphical lasso": varying_precision,
    "Total variation deblurring": deblurring,
    "Total generalised variation": tgv,
    "Compressed-sensing MRI": mri,
    "Low rank plus sparse": low_rank,
    "State smoothing with sparse inputs": smoothing,
    "Model predictive control": control,
    "Sparse PCA": sparse_pca,
}

"""The convex problems of docs/gallery.md, at a small and a large size that are not the page's."""

import ast
import sys
from functools import partial
from pathlib import Path

import cvxpy as cp

from .case import Case, conic

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from gallery import SNIPPETS, TWINS, Twin, declare

SIZES = {
    "Trend filtering": (100, 20_000),
    "Trend filtering on a graph": (100, 5000),
    "Overlapping group lasso": (30, 400),
    "Sparse group lasso": (30, 400),
    "Group Poisson regression": (20, 200),
    "Fused quantile regression": (20, 150),
    "Multinomial regression": (90, 6000),
    "SVM network lasso": (40, 3000),
    "Graphical lasso": (8, 60),
    "Time-varying graphical lasso": (10, 150),
    "Total variation deblurring": (16, 96),
    "Total generalised variation": (16, 96),
    "Compressed-sensing MRI": (16, 32),
    "Low rank plus sparse": (12, 100),
    "State smoothing with sparse inputs": (150, 10_000),
    "Model predictive control": (10, 400),
    "Sparse PCA": (8, 80),
}
# On large semidefinite programs SCS is far faster than Clarabel.
SEMIDEFINITE = "Graphical lasso", "Low rank plus sparse", "Sparse PCA"
PATIENCE = 10


def from_snippet(title, n, seed):
    """Time the statements that declare terms and the problem, but not those that make the data."""
    data = declare(title, n, seed)
    statements = [
        statement
        for statement in ast.parse(SNIPPETS[title]).body
        if any(word in ast.unparse(statement) for word in ("Term(", "Problem("))
    ]
    code = compile(ast.Module(statements, []), title, "exec")

    def problem():
        exec(code, vars(data))
        return data.problem

    def model():
        twin = Twin.of(title, data)
        return twin.x, twin.model

    use_scs = title in SEMIDEFINITE and n == SIZES[title][1]
    name, solver = ("SCS", cp.SCS) if use_scs else ("Clarabel", cp.CLARABEL)
    return Case(problem, model, {name: conic(solver, PATIENCE)})


CASES = {
    f"gallery-{title.lower().replace(' ', '-')}-{size}": (
        f"{title}, n = {n:,}",
        partial(from_snippet, title, n),
    )
    for title in TWINS
    for size, n in zip(("small", "large"), SIZES[title], strict=True)
}

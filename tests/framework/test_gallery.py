"""The gallery's problems are short, and every engine that takes one agrees with Clarabel."""

import cvxpy as cp
import numpy as np
import pytest
from gallery import SNIPPETS, TWINS, Twin, declare
from oracle import ENGINES

import proxfuse as pf

SIZES = dict(zip(TWINS, [40, 40, 20, 20, 12, 10, 30, 15, 5, 4, 8, 6, 4, 6, 40, 6, 8], strict=True))


def test_each_problem_takes_at_most_twelve_lines():
    assert len(SNIPPETS) > len(TWINS)
    assert max(len(snippet.splitlines()) for snippet in SNIPPETS.values()) <= 12


@pytest.mark.parametrize("title", TWINS)
def test_the_engines_agree_with_clarabel(title):
    data = declare(title, SIZES[title])
    twin = Twin.of(title, data)
    optimum = twin.model.solve(cp.CLARABEL, canon_backend="SCIPY")
    for engine in dict.fromkeys([None, *ENGINES, pf.InteriorPoint()]):
        try:
            result = pf.solve(data.problem, engine)
        except pf.EngineMismatchError:
            assert engine is not None
            continue
        value, violation = twin.at(result.x)
        assert value == pytest.approx(optimum, rel=1e-5), engine
        assert result.objective == pytest.approx(value, rel=1e-7), engine
        assert violation <= 1e-5 * np.abs(data.problem.flatten(result.x)).max(), engine


def test_mcp_finds_the_least_squares_fit_on_the_true_support():
    data = declare("MCP regression")
    expected, support = np.zeros(data.n), data.truth != 0
    expected[support] = np.linalg.lstsq(data.A[:, support], data.y)[0]
    np.testing.assert_allclose(pf.solve(data.problem).x, expected, atol=5e-3)


def test_plug_and_play_reaches_its_fixed_point():
    data = declare("Plug-and-play", 16)
    x = pf.solve(data.problem).x
    step = 2 * (x - data.y).filled(0) / 3.0
    np.testing.assert_allclose(data.bilateral(x - step), x, atol=1e-3)

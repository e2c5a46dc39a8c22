"""On hard input, a command gives finite results or a message: never a traceback or a silent NaN."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

RNG = np.random.default_rng(0)
PLANE = RNG.normal(size=(40, 2)) @ RNG.normal(size=(2, 4))
NOISY = PLANE + RNG.normal(0, 0.01, PLANE.shape)
TABLES = {
    "no rows": NOISY[:0],
    "one row": NOISY[:1],
    "a constant column": NOISY * [1, 0, 1, 1] + [0, 5, 0, 0],
    "zeros": 0 * NOISY,
    "no noise": PLANE,
    "huge": 1e100 * NOISY,
    "offset": 1e9 + NOISY,
}
COMMANDS = [
    "cluster data.csv --clusters 2 --dim 1",
    "pursue data.csv --clusters 1 --dim 2",
    "identify data.csv --input 1 --output 2 --na 1 --nb 1 --kind linear",
    "segment data.csv",
]
MUST_WORK = {"no noise", "huge"}


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
@pytest.mark.parametrize("name", TABLES)
def test_finite_results_or_a_message(proxfuse, name, command):
    pd.DataFrame(TABLES[name]).add_prefix("x").to_csv("data.csv", index=False)
    result = proxfuse(f"{command} --out out --json")
    if result.exit_code:
        assert name not in MUST_WORK, result.stderr
        assert "Error: " in result.stderr
        assert not Path("out").exists()
        return
    summary = json.loads(result.stdout)
    assert summary["n_samples"] == len(TABLES[name])
    assert not [text for text in summary["warnings"] if "encountered in" in text]
    for file in Path("out").glob("*.csv"):
        assert np.isfinite(pd.read_csv(file).select_dtypes("number")).all(axis=None), file

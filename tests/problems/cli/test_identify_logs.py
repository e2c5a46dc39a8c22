"""``identify`` on logs as plants record them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat
from scipy.signal import lfilter

from proxfuse.problems import datasets, load_model
from proxfuse.problems.cli.files.source import Source
from proxfuse.problems.cli.options import Reading

RNG = np.random.default_rng(0)
U = np.repeat(RNG.normal(size=100), 4)
Y = lfilter([0] * 9 + [0.3], [1, -0.7], U) + RNG.normal(0, 0.003, 400)
TIMES = pd.date_range("2024-03-01 23:00", periods=400, freq="30s")


@pytest.mark.parametrize(
    "columns",
    [
        {"stamp": TIMES.strftime("%Y-%m-%dT%H:%M:%SZ")},
        {"when": TIMES.strftime("%d.%m.%Y %H:%M:%S")},
        {"when": TIMES.strftime("%m/%d/%Y %I:%M:%S %p")},
        {"Date": TIMES.strftime("%d/%m/%Y"), "Time": TIMES.strftime("%H:%M:%S")},
        {"clock": TIMES.strftime("%H:%M:%S")},
        {"day": TIMES.day, "Time (s)": 30 * np.arange(400)},
    ],
)
def test_times_in_any_spelling(tmp_path, columns):
    pd.DataFrame(columns).assign(y=Y).to_csv(tmp_path / "log.csv", index=False)
    source = Source(tmp_path / "log.csv", Reading())
    steps = np.diff(source.times(None, ["y"], 400))
    assert set(steps / np.timedelta64(1, "s") if steps.dtype.kind == "m" else steps) == {30}
    assert source.times("none", ["y"], 400) is None


def test_a_raw_log_is_repaired_fitted_and_exported(succeed):
    log = pd.DataFrame({"time": TIMES, "u": U, "y": Y})
    log.loc[[50, 350], "y"], log.loc[80, "u"] = -999, np.nan
    log.drop(range(200, 220))[::-1].to_csv("log.csv", index=False)
    line = "--input u --output y --kind linear --na 1 --nb 1 --holdout 0.25 --export c --export mat"
    summary = succeed(f"identify log.csv {line} --out out")
    assert (summary["nk"], summary["sample_time"], summary["fit"] > 98) == (9, 30, True)
    for said in ("sorted by time", "Gaps in time", "Missing values of u", "--no-despike"):
        assert said in " ".join(summary["notes"])
    assert "ARX" in summary["verdict"]
    run = pd.read_csv("out/simulation.csv", parse_dates=["time"])
    assert list(run["time"]) == list(TIMES[-95:])
    assert Path("out/model.c").read_text("utf-8") == load_model("out/model.json").to_c()
    assert loadmat("out/model.mat")
    assert succeed("predict out/model.json log.csv")["fit"] > 98


@pytest.mark.usefixtures("no_pictures")
def test_a_series_without_an_input(succeed):
    pd.DataFrame({"y": np.sin(np.arange(200) / 3) + 0.001 * U[::2]}).to_csv("y.csv", index=False)
    summary = succeed("identify y.csv --output y --na 2 --kind linear --out out")
    assert (summary["inputs"], summary["fit"] > 90) == ([], True)
    assert succeed("predict out/model.json y.csv --horizon 1")["fit"] > 99


def test_a_switched_model(succeed, fail):
    data = datasets.make_switched_arx(300)
    pd.DataFrame({"u": data.u, "y": data.output}).to_csv("log.csv", index=False)
    line = "identify log.csv --input u --output y --kind switched --na 1 --nb 1 --nk 1"
    summary = succeed(f"{line} --out out")
    assert (summary["n_modes"], np.shape(summary["transition"])) == (3, (3, 3))
    assert succeed("predict out/model.json log.csv")["rmse"] == pytest.approx(summary["rmse"])
    assert "takes no --detrend" in fail(f"{line} --detrend")


@pytest.mark.usefixtures("no_pictures")
def test_a_continuous_model_is_shown_as_its_hinges(succeed):
    y = lfilter([0, 0.3], [1, -0.7], np.maximum(U, -0.5)) + np.random.default_rng(1).normal(
        0, 0.001, 400
    )
    pd.DataFrame({"u": U, "y": y}).to_csv("log.csv", index=False)
    line = "--input u --output y --na 1 --nb 1 --nk 1 --kind continuous --max-hinges 1 --out out"
    summary = succeed(f"identify log.csv {line}")
    assert (summary["n_hinges"], summary["fit"] > 98) == (1, True)
    assert "gain on y" in Path("out/report.html").read_text("utf-8")

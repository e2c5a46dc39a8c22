"""A Parquet folder goes through Dask, and gives what the same table gives in memory."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from proxfuse.problems import PWARegressor, datasets, save_model

pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.usefixtures("no_pictures")

DATA = datasets.make_corrupted_subspaces(150, 12, 2, 1, corrupted=20, missing=5)
TABLE = pd.DataFrame(DATA.X).add_prefix("f").assign(id=pd.array([2**62 + 1, None, 7] * 50))
PURSUE = "--clusters 2 --dim 1"


def save_parts(table):
    Path("table").mkdir()
    for n, rows in enumerate(np.split(np.arange(len(table)), [40, 40, 110])):
        table.iloc[rows].to_parquet(f"table/part.{8 + n}.parquet", index=False)


def test_pursue_on_a_folder_agrees_with_one_file(succeed, fail):
    save_parts(TABLE)
    TABLE.to_parquet("one.parquet")
    whole = succeed(f"pursue one.parquet {PURSUE} --out whole")
    Path("parts/cleaned.parquet").mkdir(parents=True)
    Path("parts/cleaned.parquet/part.stale.parquet").touch()
    parts = succeed(f"pursue table {PURSUE} --out parts")
    for key in ("n_samples", "columns", "sizes", "n_corrupted", "n_missing"):
        assert parts[key] == whole[key]
    cleaned = pd.read_parquet("parts/cleaned.parquet")
    assert cleaned.pop("id").astype("Int64").equals(TABLE["id"])
    np.testing.assert_allclose(cleaned, DATA.clean, atol=1e-6)
    entries = pd.read_parquet("parts/corrupted.parquet"), pd.read_csv("whole/corrupted.csv")
    assert list(entries[0]["sample"]) == list(entries[1]["sample"])
    assert "is an input" in fail("predict parts/model.json parts/cleaned.parquet --out parts")
    assert {str(path) for path in Path("parts").iterdir()} == set(parts["files"])


def test_a_bad_cell_is_named_by_its_row_in_the_whole_table(fail):
    save_parts(TABLE.assign(f3=TABLE["f3"].mask(TABLE.index == 120, np.inf)))
    assert "Row 121, column 4 (f3): 'inf'" in fail(f"pursue table {PURSUE} --out out")
    assert not Path("out").exists()


def test_predict_through_a_scheduler(succeed, fail):
    distributed = pytest.importorskip("distributed")
    x = pd.DataFrame({"x": np.linspace(-1, 1, 150)})
    save_model(PWARegressor(n_modes=2).fit(x, x["x"].abs().rename("y")), "model.json")
    save_parts(x)
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **settings) as cluster:
        line = f"--scheduler {cluster.scheduler_address} --out out"
        assert succeed(f"predict model.json table {line}")["n_samples"] == 150
        assert cluster.scheduler.n_tasks > 0
        x.to_csv("x.csv")
        assert "is not Parquet" in fail(f"predict model.json x.csv {line}")
    predictions = pd.read_parquet("out/predictions.parquet")
    np.testing.assert_allclose(predictions["y_predicted"], x["x"].abs(), atol=1e-6)

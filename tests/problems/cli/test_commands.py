"""Each command, from a file to its results."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from proxfuse.problems import SubspaceClustering, clustering_error, datasets, load_model

LINES = datasets.make_crossing_lines(80, noise=0.005)
CORRUPTED = datasets.make_corrupted_subspaces(120, 16, 2, 2, corrupted=30, missing=10)
SWITCHED = datasets.make_three_modes(400)
SAVED = Path(__file__).parents[1] / "persistence" / "saved"
IDENTIFY = "--input u --output y --na 1 --nb 1 --kind discontinuous"


def save(name, table, **columns):
    pd.DataFrame(table).assign(**columns).to_csv(name, index=False)


def save_lines(name="lines.csv", **columns):
    save(name, {"x": LINES.X[:, 0], "y": LINES.X[:, 1]}, **columns)


def save_record(name, data, rows=slice(None)):
    save(name, {"u": data.u[rows], "y": data.output[rows]})


def written(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_cluster_gives_the_estimators_labels(succeed):
    save_lines(id=range(80), kind=[f"k{label}" for label in LINES.labels])
    summary = succeed("cluster lines.csv --clusters 2 --dim 1 --truth kind --out here/there")
    labels = pd.read_csv("here/there/labels.csv")
    expected = SubspaceClustering(n_clusters=2, dim=1).fit(LINES.X).labels_
    assert list(labels) == ["label"]
    np.testing.assert_array_equal(labels["label"], expected)
    assert summary["error"] == pytest.approx(clustering_error(LINES.labels, expected))
    assert (summary["columns"], summary["dims"]) == (["x", "y"], [1, 1])
    assert written("here/there") == {Path(file).name for file in summary["files"]}
    assert written("here/there") >= {"labels.csv", "clusters.png", "model.json", "report.html"}
    assert Path("here/there/clusters.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("no_pictures")
def test_predict_finds_columns_by_name_or_else_in_order(succeed, fail):
    save_lines()
    succeed("cluster lines.csv --clusters 2 --dim 1")
    model = "proxfuse-cluster/model.json"
    expected = load_model(model).predict(pd.read_csv("lines.csv"))
    save("swapped.csv", {"extra": LINES.X[::-1, 0], "Y": LINES.X[:, 1], "X": LINES.X[:, 0]})
    save("renamed.csv", {"a": LINES.X[:, 0], "b": LINES.X[:, 1]})
    np.save("bare.npy", LINES.X)
    for file in ("swapped.csv", "bare.npy", "renamed.csv --columns a,b"):
        succeed(f"predict {model} {file}")
        np.testing.assert_array_equal(pd.read_csv("proxfuse-predict/labels.csv").label, expected)
    assert "has no column x, y" in fail(f"predict {model} renamed.csv")


@pytest.mark.usefixtures("no_pictures")
def test_predict_without_names_takes_no_counter_for_a_feature(succeed, fail):
    np.save("bare.npy", LINES.X)
    succeed("cluster bare.npy --clusters 2 --dim 1 --out fit")
    save("counted.csv", {"id": np.arange(80), "a": LINES.X[:, 0], "b": LINES.X[:, 1]})
    assert succeed("predict fit/model.json counted.csv")["columns"] == ["a", "b"]
    np.save("wide.npy", np.tile(LINES.X, 2))
    assert "takes 2 features, but wide.npy gives 4" in fail("predict fit/model.json wide.npy")


def test_cluster_with_another_method(succeed):
    circles = datasets.make_crossing_circles(2, 40)
    save("circles.csv", circles.X, label=circles.labels)
    assert succeed("cluster circles.csv --method spheres --truth label")["error"] < 0.1
    assert load_model("proxfuse-cluster/model.json").kind == "sphere"


def test_pursue_repairs_the_table_and_keeps_its_other_columns(succeed):
    table = pd.DataFrame(CORRUPTED.X).add_prefix("f")
    save("data.csv", table, site="north")
    summary = succeed("pursue data.csv --clusters 2 --dim 2,2")
    cleaned = pd.read_csv("proxfuse-pursue/cleaned.csv")
    assert set(cleaned.pop("site")) == {"north"}
    np.testing.assert_allclose(cleaned, CORRUPTED.clean, atol=1e-6)
    entries = pd.read_csv("proxfuse-pursue/corrupted.csv")
    rows, columns = np.nonzero(CORRUPTED.errors * ~np.isnan(CORRUPTED.X))
    assert (list(entries["sample"]), list(entries["column"])) == (
        list(rows),
        [*table.columns[columns]],
    )
    np.testing.assert_allclose(entries["error"], CORRUPTED.errors[rows, columns], atol=1e-6)
    assert (summary["n_corrupted"], summary["n_missing"]) == (len(rows), 10)

    succeed("predict proxfuse-pursue/model.json data.csv")
    for name in ("labels.csv", "cleaned.csv", "corrupted.csv"):
        assert (
            Path("proxfuse-predict", name).read_text() == Path("proxfuse-pursue", name).read_text()
        )


def test_identify_scores_a_free_run_on_validation_data(succeed):
    save_record("train.csv", SWITCHED, slice(300))
    save_record("test.csv", SWITCHED, slice(300, None))
    summary = succeed(f"identify train.csv {IDENTIFY} --validation test.csv --out fit")
    assert (summary["n_modes"], summary["scored_on"]) == (3, "validation data")
    assert written("fit") >= {"simulation.png", "residuals.png", "partition.png", "modes.csv"}
    measured = SWITCHED.output[300:]
    test = pd.read_csv("test.csv")
    simulated = load_model("fit/model.json").simulate(test["u"], test["y"][:1])
    assert simulated.shape == measured.shape
    table = pd.read_csv("fit/simulation.csv")
    np.testing.assert_allclose(table[["y_predicted", "y_measured"]].T, [simulated, measured])
    assert summary["rmse"] == pytest.approx(np.sqrt(np.mean((simulated - measured)[1:] ** 2)))
    laws = pd.read_csv("fit/modes.csv").sort_values("intercept")
    np.testing.assert_allclose(laws[["y[t-1]", "u[t-1]"]], SWITCHED.coef[::-1], atol=0.15)


@pytest.mark.usefixtures("no_pictures")
def test_every_way_to_name_validation_data_and_to_predict(succeed, fail):
    u = SWITCHED.u
    y = lfilter([0, 1], [1, -0.5], u) + np.random.default_rng(0).normal(0, 0.1, len(u))
    np.savez("both.npz", u=u[:300], y=y[:300], u2=u[300:], y2=y[300:])
    save("all.csv", {"u": u, "y": y})
    save("test.csv", {"u": u[300:], "y": y[300:]})
    options = "--input u --output y --na 1 --nb 1 --modes 1"
    named = succeed(f"identify both.npz {options} --validation-input u2 --validation-output y2")
    held = succeed(f"identify all.csv {options} --holdout 0.252")
    model = "proxfuse-identify/model.json"
    free = succeed(f"predict {model} test.csv")
    assert named["rmse"] == pytest.approx(held["rmse"]) == free["rmse"]
    assert succeed(f"predict {model} test.csv --horizon 1")["rmse"] != free["rmse"]

    save("input.csv", {"u": u[300:]})
    assert "Give --output or --initial" in fail(f"predict {model} input.csv")
    assert "rmse" not in succeed(f"predict {model} input.csv --initial {y[300]}")
    np.testing.assert_allclose(
        pd.read_csv("proxfuse-predict/simulation.csv")["y_predicted"],
        pd.read_csv("proxfuse-identify/simulation.csv")["y_predicted"],
    )
    assert succeed(f"identify all.csv test.csv {options}")["n_training_samples"] == 401 + 101


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_diverging_run_says_so_and_is_still_reported(proxfuse):
    u = np.random.default_rng(0).normal(size=20_000)
    save("unstable.csv", {"u": u[:60], "y": 1.05 ** np.arange(60)})
    save("long.csv", {"u": u, "y": 1 + u[::-1] / 10})
    options = "--input u --output y --na 1 --nb 1 --kind linear --validation long.csv"
    for line in (
        f"identify unstable.csv {options}",
        "predict proxfuse-identify/model.json long.csv --initial 1",
    ):
        result = proxfuse(line)
        assert result.exit_code == 0, result.output
        assert "Warning: The simulation diverges" in result.stderr


def test_identify_a_static_map(succeed):
    x = np.random.default_rng(0).uniform(-1, 1, 80)
    save("map.csv", {"x": x, "size": abs(x)})
    assert succeed("identify map.csv --input 1 --output 2 --static")["n_modes"] == 2
    save("new.csv", {"x": [-0.5, 0.25]})
    succeed("predict proxfuse-identify/model.json new.csv")
    predictions = pd.read_csv("proxfuse-predict/predictions.csv")
    np.testing.assert_allclose(predictions.iloc[:, 0], [0.5, 0.25], atol=1e-6)


def test_segment_finds_level_shifts(succeed):
    levels = np.repeat([0.0, 3.0, 1.0], 50)
    noise = np.random.default_rng(0).normal(0, 0.1, 150)
    save("log.csv", {"time": np.arange(150) / 10, "depth": levels + noise})
    assert succeed("segment log.csv")["breakpoints"] == [50, 100]
    segments = pd.read_csv("proxfuse-segment/segments.csv")
    np.testing.assert_array_equal(segments[["start", "stop"]], [[0, 50], [50, 100], [100, 150]])
    assert list(segments["start time"]) == [0, 5, 10]
    np.testing.assert_allclose(segments["level"], [0, 3, 1], atol=0.05)
    assert list(pd.read_csv("proxfuse-segment/labels.csv").label) == [0] * 50 + [1] * 50 + [2] * 50
    succeed("predict proxfuse-segment/model.json log.csv")
    predictions = pd.read_csv("proxfuse-predict/predictions.csv")
    np.testing.assert_allclose(predictions.iloc[:, 0], np.full(150, segments["level"][2]))


@pytest.mark.usefixtures("no_pictures")
def test_segment_counts_samples_of_the_file_despite_lags(succeed):
    data = datasets.make_jumping_arx(500, 1, noise=0.001)
    save_record("arx.csv", data)
    assert succeed("segment arx.csv --input u --na 2")["breakpoints"] == [data.breakpoints[0] + 2]
    segments = pd.read_csv("proxfuse-segment/segments.csv")
    np.testing.assert_allclose(
        segments[["y[t-1]", "y[t-2]", "u[t-1]", "u[t-2]"]], data.coef, atol=0.01
    )
    save_record("end.csv", data, slice(-50, None))
    assert succeed("predict proxfuse-segment/model.json end.csv --output y")["rmse"] < 0.002


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize("example", ["", "pursue", "identify", "segment"])
def test_a_demo_finds_what_was_planted_and_shows_its_command(succeed, example):
    summary = succeed(f"demo {example}")
    count = next(summary[key] for key in ("n_clusters", "n_modes", "n_segments") if key in summary)
    assert count == (4 if example == "segment" else 3)
    if example == "segment":
        again = succeed(summary["notes"][-1].removeprefix("This was: proxfuse "))
        assert again["breakpoints"] == summary["breakpoints"]


@pytest.mark.usefixtures("no_pictures")
def test_the_printed_summary_is_short(proxfuse):
    save("steps.csv", {"level": np.repeat(np.arange(20) % 2, 10), "site": "north"})
    lines = proxfuse("segment steps.csv --segments 20").stdout.splitlines()
    assert lines[0] == "20 segments in 200 samples of level"
    assert "  ... and 5 more" in lines
    assert "Note: Columns left out: site (text). Name them to use them." in lines


def test_users_text_stays_text(succeed):
    names = ["<script>alert(1)</script>", "=1+1", r"$\nope{$", *"abcdefghijklm"]
    save("<b>.csv", pd.DataFrame(CORRUPTED.X, columns=names), note="@SUM(A1)", lot="-A1")
    succeed("pursue '<b>.csv' --clusters 2 --dim 2")
    page = Path("proxfuse-pursue/report.html").read_text("utf-8")
    assert "&lt;b&gt;.csv" in page
    assert not re.search("<script|<b>", page)
    assert {source[:22] for source in re.findall('(?:src|href)="([^"]*)', page)} == {
        "data:image/png;base64,"
    }
    cleaned = pd.read_csv("proxfuse-pursue/cleaned.csv")
    assert (cleaned.columns[1], *cleaned.iloc[0, -2:]) == ("'=1+1", "'@SUM(A1)", "-A1")


@pytest.mark.usefixtures("no_pictures")
def test_an_input_is_never_overwritten(fail):
    save_lines("labels.csv")
    Path("link.csv").symlink_to("labels.csv")
    before = Path("labels.csv").read_bytes()
    for file in ("labels.csv", "link.csv"):
        assert "is an input" in fail(f"cluster {file} --clusters 2 --dim 1 --out .")
    assert Path("labels.csv").read_bytes() == before
    assert written(".") == {"labels.csv", "link.csv"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster absent.csv", "absent.csv: No such file"),
        ("segment .", "directory"),
        ("cluster .", "nor hold the folder --out"),
        ("cluster lines.csv --out lines.csv/results", "lines.csv is not a folder"),
        ("cluster lines.csv --columns x,z", "no column 'z'"),
        ("cluster lines.csv --clusters 500", "500"),
        ("cluster lines.csv --method gpca", "--method gpca needs --clusters"),
        ("cluster lines.csv --method convex --affine", "--method convex takes no --affine"),
        ("cluster lines.csv --kernel nope", "nope"),
        ("pursue lines.csv --clusters 2 --dim one", "--dim takes whole numbers"),
        ("identify lines.csv --input x --output 1", "x is named as an input and as an output"),
        ("identify lines.csv --input x --output y --holdout 1", "leaves no samples"),
        ("identify lines.csv --input x --output y --validation-input x", "Give both"),
        ("segment lines.csv --na 80", "more than 80 samples"),
        ("predict lines.csv lines.csv", "not a proxfuse model"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_nothing(fail, line, message):
    save_lines()
    assert message in fail(line)
    assert written(".") == {"lines.csv"}


@pytest.mark.usefixtures("no_pictures")
def test_pictures_of_an_earlier_run_do_not_stay(succeed):
    save_lines()
    succeed("cluster lines.csv --method k-subspaces --clusters 2 --dim 1 --out .")
    Path("mine.png").touch()
    succeed("cluster lines.csv --method k-subspaces --clusters 1 --dim 1 --out .")
    assert {path.name for path in Path().glob("*.png")} == {"clusters.png", "mine.png"}


@pytest.mark.usefixtures("no_pictures")
def test_segment_reports_slopes_and_continues_them(succeed):
    save("ramp.csv", {"y": abs(np.arange(80) - 30.5) / 2})
    assert succeed("segment ramp.csv")["breakpoints"] == [31]
    np.testing.assert_allclose(pd.read_csv("proxfuse-segment/segments.csv")["trend"], [-0.5, 0.5])
    succeed("predict proxfuse-segment/model.json ramp.csv")
    assert pd.read_csv("proxfuse-predict/predictions.csv").iloc[0, 0] == pytest.approx(49.5 / 2)


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize(
    "name", sorted(file.name.split(".")[0] for file in SAVED.glob("*.expected.json"))
)
def test_the_predict_command_applies_every_kept_file(succeed, name):
    calls = json.loads((SAVED / f"{name}.expected.json").read_text())
    call = calls.get("simulate") or calls.get("predict") or calls["transform"]
    np.save("new.npy", call["arguments"][0])
    start = f"--input 1 --initial {call['arguments'][1][0]}" if "simulate" in calls else ""
    summary = succeed(f"predict '{SAVED / name}.json' new.npy {start}")
    expected = np.column_stack([call["result"]])
    written = pd.read_csv(summary["files"][0]).iloc[:, : expected.shape[1]]
    np.testing.assert_allclose(written, expected, rtol=1e-9, atol=1e-9)

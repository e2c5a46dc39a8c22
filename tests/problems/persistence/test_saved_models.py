"""Models load as they were saved, old files keep working, and bad files are refused."""

import dataclasses
import json
import os
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from saved_models import CASES, FOLDER, KEPT, LINES, fitted
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from proxfuse import ADMM, L1, AngleKernel, Term, problems
from proxfuse.problems import SubspaceClustering, load_model, save_model
from proxfuse.problems.persistence import classes, document
from proxfuse.problems.persistence.families import FAMILIES
from proxfuse.problems.persistence.values import build, decode, encode


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def model():
    return load_model(FOLDER / "SubspaceClustering.json")


def public(model):
    return {name: value for name, value in sorted(vars(model).items()) if name[0] != "_"}


def assert_same(first, second):
    if dataclasses.is_dataclass(first):
        assert type(first) is type(second)
        first, second = (
            {field.name: getattr(each, field.name) for field in dataclasses.fields(each)}
            for each in (first, second)
        )
    if isinstance(first, dict):
        assert list(first) == list(second)
        first, second = list(first.values()), list(second.values())
    if isinstance(first, list | tuple):
        assert type(first) is type(second)
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(first, second, strict=True)


def test_every_exported_estimator_has_a_saved_file():
    exported = [getattr(problems, name) for name in problems.__all__]
    names = {e.__name__ for e in exported if isinstance(e, type) and issubclass(e, BaseEstimator)}
    assert names == set(classes.ESTIMATORS) == {name.split("-")[0] for name in CASES}


def test_every_listed_record_is_a_frozen_dataclass():
    names = [name for family in FAMILIES for names in family.RECORDS.values() for name in names]
    assert len(names) == len(set(names))
    for name in names:
        assert classes.allowed_class(name).__dataclass_params__.frozen


def test_an_engine_is_saved_and_a_foreign_one_is_dropped():
    assert build(decode(encode(ADMM(rho=3.0), "Model.solver"))) == ADMM(rho=3.0)
    assert encode(object(), "Model.solver") is None
    with pytest.warns(UserWarning, match="terms is a Python function or a term"):
        assert build(decode(encode([Term(L1())], "Model.terms")))[0].name == "Term"


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_model_is_identical(name, path):
    model = fitted(name)
    save_model(model, path)
    loaded = load_model(path)
    assert type(loaded) is type(model)
    assert_same(public(model), public(loaded))
    for method, arguments in CASES[name][2].items():
        assert_same(getattr(model, method)(*arguments), getattr(loaded, method)(*arguments))
    for old in (old for old in KEPT if old.split("/")[-1].split("-")[0] == type(model).__name__):
        missing = public(model).keys() - vars(load_model(FOLDER / f"{old}.json")).keys()
        assert not missing, f"{old} opens without {missing}"


@pytest.mark.parametrize("name", KEPT)
def test_a_kept_file_still_gives_its_results(name, path):
    save_model(load_model(FOLDER / f"{name}.json"), path)
    model = load_model(path)
    for method, call in json.loads((FOLDER / f"{name}.expected.json").read_text()).items():
        result = getattr(model, method)(*(each and np.array(each) for each in call["arguments"]))
        np.testing.assert_allclose(result, call["result"], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("name", "version", "lam"), [("PWARX", 1, None), ("PWARX-lam", 2, 0.5)])
def test_each_version_of_a_dynamic_model_opens_whole(name, version, lam, path):
    assert json.loads((FOLDER / f"{name}.json").read_text())["version"] == version
    model = load_model(FOLDER / f"{name}.json")
    assert (model.kind_, model.lam_) == ("discontinuous", lam)
    assert "Mode 2" in str(model.summary())
    save_model(model, path)
    assert_same(vars(model), vars(load_model(path)))


@pytest.mark.parametrize(
    "value",
    [
        np.random.default_rng(0).normal(size=(50, 50)).T,
        np.float32([[0.1, 1e-40], [3, 4]]),
        np.array([np.nan, -np.inf, 5e-324]),
        np.array([2**63 - 1]),
        np.empty((0, 3), np.int32),
        np.array(2.5),
        np.array([True]),
        np.array(["größe", "b"], object),
        np.array(["größe", "b"]),
        np.float32(0.1),
        [float("inf"), None, ("a", {"type": 1})],
    ],
)
def test_values_survive_strict_json(value):
    assert_same(value, decode(json.loads(json.dumps(encode(value, "value"), allow_nan=False))))


def test_column_names_are_kept(path):
    X = pd.DataFrame(LINES, columns=["größe", "y"])
    save_model(SubspaceClustering(3, 1, affine=True).fit(X), path)
    with pytest.raises(ValueError, match="feature names should match"):
        load_model(path).predict(X[["y", "größe"]])


def test_kernels_of_every_kind(model, path):
    def reloaded(kernel):
        save_model(model.set_params(kernel=kernel), path)
        return load_model(path).kernel

    assert reloaded(AngleKernel(0.3)) == AngleKernel(0.3)
    assert reloaded(nx.path_graph(3)).edges.tolist() == [[0, 1], [1, 2]]
    with pytest.warns(UserWarning, match="kernel is a Python function"):
        function = reloaded(lambda A, B: A @ B.T)
    with pytest.raises(ValueError, match="was not saved"):
        function(LINES, LINES)


def test_only_fitted_estimators_are_saved(path):
    with pytest.raises(NotFittedError):
        save_model(SubspaceClustering(), path)
    with pytest.raises(TypeError, match="Cannot save a BaseEstimator"):
        save_model(BaseEstimator(), path)
    assert not list(path.parent.iterdir())


def test_a_failed_write_leaves_the_earlier_file(model, path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_model(model, path)
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "earlier")]


def test_other_indentation_and_a_byte_order_mark_do_no_harm(model, path):
    save_model(model, path)
    text = json.dumps(json.loads(path.read_bytes()), indent=1, sort_keys=True)
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert_same(load_model(path).bases_, model.bases_)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged: its JSON is broken"),
        (lambda text: text.replace('"affine": true', '"affine": false'), "damaged: .* checksum"),
        (lambda text: text.replace('"model":', '"other":'), "damaged: 'model' is missing"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "version 4 .* Upgrade"),
        (lambda text: '{"a":' * 100_000, "damaged"),
        (lambda text: "", "not a proxfuse model"),
        (lambda text: "[1]", "not a proxfuse model"),
    ],
)
def test_damaged_and_newer_files_are_refused(model, path, change, message):
    save_model(model, path)
    path.write_text(change(path.read_text()))
    with pytest.raises(ValueError, match=message):
        load_model(path)


@pytest.mark.parametrize(
    ("attribute", "node", "message"),
    [
        ("bases_", {"type": "collections.Counter", "fields": {}}, "may not hold"),
        ("bases_", {"type": "save_model", "fields": {}}, "may not hold"),
        ("predict", 1, "not the name of a fitted attribute"),
        ("bases_", {"type": "array", "dtype": "V8", "shape": [1], "base64": ""}, "has the type"),
        ("bases_", {"type": "array", "dtype": "f8", "shape": [10**12], "values": [1]}, "reshape"),
    ],
)
def test_a_right_checksum_admits_nothing_else(model, path, attribute, node, message):
    save_model(model, path)
    content = json.loads(path.read_bytes())
    content["model"]["fitted"][attribute] = node
    path.write_text(json.dumps(content | {"sha256": document._checksum(content["model"])}))
    with pytest.raises(ValueError, match=message):
        load_model(path)


def test_a_tool_that_rewrites_the_numbers_does_no_harm(path):
    model = load_model(FOLDER / "0.2.0/SegmentedRegression-levels.json")
    model.intercept_[0] = [-0.0, 1.2345678901234567e20]
    save_model(model.set_params(lam=2.0), path)
    whole = lambda text: int(Decimal(text)) if float(text).is_integer() else float(text)  # noqa: E731
    path.write_text(json.dumps(json.loads(path.read_text(), parse_float=whole)))
    assert_same(load_model(path).predict(None), model.predict(None))


def test_saving_through_a_link_replaces_its_target(model, path):
    link = path.with_name("latest.json")
    link.symlink_to(path.name)
    save_model(model, link)
    assert link.is_symlink()
    assert_same(load_model(path).labels_, model.labels_)

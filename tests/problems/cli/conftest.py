import json

import pytest
from typer.testing import CliRunner

from proxfuse.problems.cli import app


@pytest.fixture
def proxfuse(tmp_path, monkeypatch):
    """Run a command line in this process, in an empty folder. Only exits may end it."""
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False)


@pytest.fixture
def succeed(proxfuse):
    """Run a command that must work without a warning, and return its JSON summary."""

    def run(line):
        result = proxfuse(f"{line} --json")
        assert result.exit_code == 0, result.output
        summary = json.loads(result.stdout)
        assert summary["warnings"] == []
        return summary

    return run


@pytest.fixture
def fail(proxfuse):
    """Run a command that must stop with a message, and return that message."""

    def run(line):
        result = proxfuse(line)
        assert result.exit_code == 1, result.output
        assert result.stdout == ""
        return result.stderr.split("Error: ", 1)[1]

    return run


@pytest.fixture
def no_pictures(monkeypatch):
    """Skip drawing, which takes most of a small command's time."""
    monkeypatch.setattr("proxfuse.problems.cli.results._png", lambda picture: b"")

"""What only a real process shows: its imports, Ctrl-C, and what a terminal sees."""

import os
import signal
import subprocess
import sys

import numba
import pytest

from proxfuse.problems.cli.progress import working

COMMAND = ["-m", "proxfuse.problems.cli"]


def test_help_needs_no_numerical_library_and_no_unicode():
    command = [sys.executable, "-X", "importtime", *COMMAND, "cluster", "--help"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    result = subprocess.run(command, capture_output=True, check=True, text=True, env=environment)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "numba", "matplotlib", "sklearn"}


@pytest.mark.skipif(os.name != "posix", reason="Needs a pseudo-terminal.")
def test_a_terminal_shows_progress_and_ctrl_c_leaves_nothing(tmp_path):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    os.mkfifo(tmp_path / "endless.csv")
    process = subprocess.Popen(
        [sys.executable, *COMMAND, "cluster", "endless.csv"],
        cwd=tmp_path,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    try:
        seen = b""
        while b"Reading and fitting" not in seen:
            seen += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == -signal.SIGINT
    finally:
        process.kill()
        os.close(screen)
    assert [path.name for path in tmp_path.iterdir()] == ["endless.csv"]


def test_a_pipe_hears_of_compilation_once_and_of_nothing_else(capsys):
    kernel = numba.njit(lambda x: x + 1)
    with working("Fitting"):
        kernel(1), kernel(1.0)
    assert capsys.readouterr().err.count("Compiling") == 1
    with working("Fitting"):
        kernel(2)
    assert capsys.readouterr() == ("", "")

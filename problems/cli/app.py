"""The commands, built from their option classes."""

import gc
import inspect
import io
import signal
import sys
from typing import Annotated, Any, get_type_hints

import typer

from . import options

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def main() -> None:
    """Run the command named in ``sys.argv``."""
    # Python would wait for compiled code to return. Nothing is on disk until the very end, so the
    # system may simply end the process.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A Windows pipe has no λ.
    # The libraries make some hundred thousand objects that live to the end. Searching them for
    # garbage, at import and again at exit, would take a fifth of a small command's time.
    gc.set_threshold(200_000)
    try:
        app(prog_name="proxfuse")
    finally:
        gc.freeze()


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"proxfuse {version('proxfuse')}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find subspaces, corrupted entries, switching dynamics and change points in a table.

    Files may be CSV, TSV, plain text, xlsx, Parquet, .npy, .npz or .mat. Start with: proxfuse demo
    """


def _add_command(declaration: type[options.Writing]) -> None:
    """Make a command whose options are the fields of a dataclass, its own ones first."""

    def command(**values: Any) -> None:
        from .running import run

        run(declaration(**values))

    order = [name for cls in declaration.__mro__ for name in inspect.get_annotations(cls)]
    parameters = inspect.signature(declaration).parameters
    command.__signature__ = inspect.Signature([parameters[name] for name in order])  # type: ignore[attr-defined]
    command.__annotations__ = get_type_hints(declaration, include_extras=True)
    app.command(declaration.__name__.lower(), help=inspect.getdoc(declaration))(command)


for _declaration in options.COMMANDS:
    _add_command(_declaration)

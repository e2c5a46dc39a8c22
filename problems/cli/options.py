"""The options of every command. A command's docstring is its help."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_READING, _WRITING = "Reading the file", "Results"


def _option(help: str, metavar: str | None = None, panel: str | None = None, **limits: Any) -> Any:
    names = limits.pop("names", "").split()
    return Option(*names, help=help, metavar=metavar, rich_help_panel=panel, **limits)


def _flag(name: str, help: str, panel: str | None = None) -> Any:
    return _option(help, panel=panel, names=name)


File = Annotated[Path, Argument(metavar="FILE", help="A table with samples in rows.")]
Columns = list[str] | None
Affine = Annotated[bool, _flag("--affine", "Subspaces need not hold the origin.")]
Time = Annotated[str | None, _option("The times, or none; by default they are found.", "COL")]


class Decimal(StrEnum):
    """A decimal mark."""

    POINT = "."
    COMMA = ","


class Method(StrEnum):
    """A way to cluster."""

    AUTO = "auto"
    K_SUBSPACES = "k-subspaces"
    SPARSE = "sparse"
    LOW_RANK = "low-rank"
    GPCA = "gpca"
    SPHERES = "spheres"
    QUADRICS = "quadrics"
    CONVEX = "convex"


class Kind(StrEnum):
    """A class of piecewise-affine models."""

    AUTO = "auto"
    LINEAR = "linear"
    CONTINUOUS = "continuous"
    DISCONTINUOUS = "discontinuous"
    SWITCHED = "switched"


class Export(StrEnum):
    """A form of a dynamic model for other programs."""

    C = "c"
    MAT = "mat"


class Example(StrEnum):
    """A command that has built-in data."""

    CLUSTER = "cluster"
    PURSUE = "pursue"
    IDENTIFY = "identify"
    SEGMENT = "segment"


@dataclass(frozen=True, kw_only=True)
class Writing:
    """Where results go."""

    out: Annotated[
        Path | None,
        _option("Folder for the results; by default proxfuse-COMMAND.", "DIR", _WRITING),
    ] = None
    as_json: Annotated[bool, _flag("--json", "Print the summary as JSON.", _WRITING)] = False
    debug: Annotated[bool, _flag("--debug", "Show an error's traceback.", _WRITING)] = False

    @property
    def command(self) -> str:
        """The name of the command."""
        return type(self).__name__.lower()

    @property
    def folder(self) -> Path:
        """The folder for the results."""
        return self.out or Path(f"proxfuse-{self.command}")


@dataclass(frozen=True, kw_only=True)
class Reading(Writing):
    """How a file is read."""

    variable: Annotated[
        str | None,
        _option(
            "The array or sheet, by name or position; by default the largest.",
            "NAME",
            _READING,
            names="--variable --sheet",
        ),
    ] = None
    transpose: Annotated[bool, _flag("--transpose", "Samples are in columns.", _READING)] = False
    header: Annotated[
        int | None, _option("Row of the column names; 0 for none.", "ROW", _READING, min=0)
    ] = None
    separator: Annotated[
        str | None, _option("One character, or tab, or space.", "SEP", _READING)
    ] = None
    decimal: Annotated[Decimal | None, _option("The decimal mark.", panel=_READING)] = None


@dataclass(frozen=True, kw_only=True)
class Features(Reading):
    """A table of samples, and which of its columns are the features."""

    file: File
    columns: Annotated[
        Columns, _option("Features, by name or position: x,y or 2-5. By default, all.", "COLS")
    ] = None
    ignore: Annotated[Columns, _option("Columns that are no features.", "COLS")] = None
    truth: Annotated[str | None, _option("Known labels to score against.", "COL")] = None
    scheduler: Annotated[
        str | None, _option("A running Dask scheduler, for a Parquet file or folder.", "ADDRESS")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Penalty:
    """The weight of the penalty."""

    lam: Annotated[
        float | None, _option("The penalty's weight λ; by default from the data.", "X", min=0)
    ] = None


@dataclass(frozen=True, kw_only=True)
class Search(Penalty):
    """Settings of a fit with restarts."""

    seed: Annotated[int, _option("Seed of the random choices.", "N", min=0, max=2**32 - 1)] = 0
    jobs: Annotated[int | None, _option("Restarts to run at once; -1 for all cores.", "N")] = None


@dataclass(frozen=True, kw_only=True)
class Demo(Writing):
    """Run a command on built-in data."""

    example: Annotated[Example, Argument(help="The command to show.")] = Example.CLUSTER


@dataclass(frozen=True, kw_only=True)
class Cluster(Search, Features):
    """Group samples by the line, plane or subspace that they lie on.

    What you do not give is found from the data. Writes labels.csv, in which -1 marks an outlier.
    """

    clusters: Annotated[int | None, _option("Number of subspaces.", "K", min=1)] = None
    dim: Annotated[int | None, _option("Their dimension: 1 for lines.", "D", min=1)] = None
    affine: Affine = False
    method: Annotated[Method, _option(f"One of {', '.join(Method)}.", "NAME")] = Method.AUTO
    kernel: Annotated[str, _option("The kernel, named as in SubspaceClustering.", "NAME")] = "auto"
    no_refine: Annotated[bool, _flag("--no-refine", "Keep one solve's fused groups.")] = False


@dataclass(frozen=True, kw_only=True)
class Pursue(Search, Features):
    """Find subspaces despite corrupted and missing entries, and repair the table.

    Writes labels.csv, cleaned.csv and corrupted.csv.
    """

    clusters: Annotated[int, _option("Number of subspaces; 1 is robust PCA.", "K", min=1)]
    dim: Annotated[str, _option("Their dimension, or one for each: 3 or 2,2,4.", "D")]
    affine: Affine = False


@dataclass(frozen=True, kw_only=True)
class Identify(Search, Reading):
    """Fit a piecewise-affine dynamic model to recorded inputs and outputs.

    The log may be raw. What you do not give is found from it. Writes simulation.csv.
    """

    files: Annotated[list[Path], Argument(metavar="FILE...", help="One file for each experiment.")]
    output: Annotated[list[str], _option("Output columns, by name or position.", "COLS")]
    input: Annotated[Columns, _option("Input columns, if there are any.", "COLS")] = None
    time: Time = None
    na: Annotated[int | None, _option("Number of past outputs.", "N", min=0)] = None
    nb: Annotated[int | None, _option("Number of past inputs.", "N", min=0)] = None
    nk: Annotated[int | None, _option("Dead time of the inputs, in samples.", "N", min=0)] = None
    modes: Annotated[int | None, _option("Number of modes.", "K", min=1)] = None
    kind: Annotated[Kind, _option(f"One of {', '.join(Kind)}.", "KIND")] = Kind.AUTO
    switch_on: Annotated[Columns, _option("A variable that decides the mode.", "NAME")] = None
    max_hinges: Annotated[int | None, _option("Most hinges in a model.", "N", min=1)] = None
    no_despike: Annotated[bool, _flag("--no-despike", "Keep spikes and sentinels.")] = False
    detrend: Annotated[bool, _flag("--detrend", "Remove slow drift from the outputs.")] = False
    export: Annotated[list[Export] | None, _option("Write model.c or model.mat.", "c|mat")] = None
    static: Annotated[bool, _flag("--static", "Fit a map from input to output: no lags.")] = False
    validation: Annotated[Path | None, _option("Another record to score on.", "FILE")] = None
    validation_input: Annotated[Columns, _option("Inputs of the validation data.", "COLS")] = None
    validation_output: Annotated[Columns, _option("Outputs of the validation data.", "COLS")] = None
    holdout: Annotated[
        float | None, _option("Score on this last share of the record: 0.3.", "SHARE", min=0, max=1)
    ] = None


@dataclass(frozen=True, kw_only=True)
class Segment(Penalty, Reading):
    """Find where a signal's level, slope or dynamics change.

    Give --na or --input to fit a model to each segment. Writes segments.csv and labels.csv.
    """

    file: File
    output: Annotated[
        Columns, _option("The signals; by default, all.", "COLS", names="--output --columns")
    ] = None
    input: Annotated[Columns, _option("Inputs that explain them.", "COLS")] = None
    ignore: Annotated[Columns, _option("Columns that are no signals.", "COLS")] = None
    segments: Annotated[int | None, _option("Number of segments.", "K", min=1)] = None
    min_size: Annotated[int | None, _option("Fewest samples in a segment.", "N", min=1)] = None
    trend: Annotated[bool | None, _option("Fit slopes; by default the data decide.")] = None
    variance: Annotated[bool, _flag("--variance", "Also find changes of the noise level.")] = False
    na: Annotated[int, _option("Number of past outputs.", "N", min=0)] = 0
    nb: Annotated[int | None, _option("Number of past inputs; by default --na.", "N", min=1)] = None
    nk: Annotated[
        int | None, _option("Delay of the input; by default 1 with --na, else 0.", "N", min=0)
    ] = None


@dataclass(frozen=True, kw_only=True)
class Predict(Features):
    """Apply a saved model to new data.

    Columns are found by the names that the model was fitted on.
    """

    model: Annotated[Path, Argument(metavar="MODEL", help="A model.json file.")]
    input: Annotated[Columns, _option("Inputs, if they have other names here.", "COLS")] = None
    output: Annotated[Columns, _option("Outputs, to start from and score on.", "COLS")] = None
    time: Time = None
    initial: Annotated[
        list[float] | None, _option("Start a simulation at rest at this output.", "Y")
    ] = None
    horizon: Annotated[
        int | None, _option("Predict this many steps ahead instead of running free.", "K", min=1)
    ] = None


COMMANDS = (Demo, Cluster, Pursue, Identify, Segment, Predict)

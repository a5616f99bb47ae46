"""Options that several commands share."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

DEFAULT_LAB = Path("nimark-data")

LabOption = Annotated[
    Path,
    typer.Option("--lab", envvar="NIMARK_LAB", help="The lab folder: catalog, photos, reports."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
DeviceOption = Annotated[
    Literal["auto", "cpu", "cuda", "mps"], typer.Option("--device", help="Where models run.")
]
BenchOption = Annotated[
    str | None, typer.Option("--bench", help="A bench file, or `virtual`. Default: bench.toml.")
]
MethodsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        help="A method's name or weights file; may be repeated. Default: the plan's, else paper.",
    ),
]
FormatOption = Annotated[
    Literal["text", "markdown", "latex", "csv", "json"], typer.Option("--format")
]
SeenOption = Annotated[
    bool,
    typer.Option("--include-seen", help="Also count covers that trained or selected the method."),
]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's name.")]
RunsArgument = Annotated[list[str], typer.Argument(metavar="RUN...", help="Names of runs.")]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def say(message: str) -> None:
    """Progress and warnings go to standard error, so that standard output can be piped."""
    print(message, file=sys.stderr, flush=True)

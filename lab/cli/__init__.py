"""The `nimark-lab` command. A command's module imports nothing heavy until the command runs."""

import atexit
import gc
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from lab.cli import (
    bench,
    capture,
    importing,
    keys,
    lab_folder,
    models,
    results,
    runs,
    start,
    streams,
)
from lab.cli.errors import explain
from lab.cli.filters import FilterCommand

# The commands under each heading of --help.
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Start": [start.demo, start.init],
    "Capture": [
        capture.run, capture.resume, capture.slideshow, importing.manifest,
        importing.import_, capture.retake, capture.watch,
    ],
    "Bench": [
        bench.devices, bench.check, bench.home, bench.move, bench.calibrate, bench.agent, bench.keys
    ],
    "Results": [results.decode, results.exclude, results.table, results.report],
    "Models": [
        models.train, models.add_model, models.finetune, models.evaluate, models.fit_noise,
        models.ablate,
    ],
    "Keys": [keys.register, keys.verify],
    "Lab folder": [runs.runs, runs.show, runs.rename, runs.delete, lab_folder.export],
}  # fmt: skip


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"nimark-lab {version('nimark-lab')}")
        raise typer.Exit


def _root(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """An automated bench for screen-shooting watermark research. Start with `demo`."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )
    for panel, commands in _PANELS.items():
        for command in commands:
            name = command.__name__.rstrip("_").replace("_", "-")
            app.command(name, cls=FilterCommand, rich_help_panel=panel)(command)
    app.add_typer(lab_folder.catalog, name="catalog", rich_help_panel="Lab folder")
    return app


def _run(args: list[str] | None) -> None:
    try:
        with streams.printing_warnings():
            # On Windows, typer would expand %NAME%, ~ and * even in quoted text.
            build_app()(args, prog_name="nimark-lab", windows_expand_args=False)
    finally:
        streams.flush(sys.stdout)


def main(args: list[str] | None = None) -> None:
    # At its default pace, the collector walks a large run's rows again and again as they load.
    gc.set_threshold(500_000, 20, 20)
    atexit.register(gc.freeze)  # Else it walks them once more at exit.
    streams.prepare_streams()
    try:
        _run(args)
    except Exception as error:
        if streams.is_closed_pipe(error):
            sys.exit(1)  # as typer does for a pipe that closes earlier
        explained = explain(error)
        if explained is None:
            raise
        streams.say_last(f"Error: {explained[0]}")
        sys.exit(explained[1])

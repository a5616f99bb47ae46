"""The `nimark-lab` command. A command's module imports nothing heavy until the command runs."""

import gc
import importlib
import re
import sqlite3
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from lab.cli import streams

# How torch and OpenCV say it, in errors that are no MemoryError.
_NO_MEMORY = re.compile(
    r"can('|no)t allocate memory|not enough memory|out of memory|insufficient memory|bad.alloc",
    re.I,
)

# Help panel -> "module:function" under lab.cli. A Typer object there becomes a group.
_COMMANDS = {
    "Start": [
        "start:demo",
        "start:init",
    ],
    "Capture": [
        "capture:run",
        "capture:resume",
        "capture:runs",
        "capture:slideshow",
        "capture:manifest",
        "capture:import_",
        "capture:retake",
        "capture:watch",
    ],
    "Bench": [
        "bench:devices",
        "bench:check",
        "bench:home",
        "bench:move",
        "bench:calibrate",
        "bench:agent",
        "bench:keys",
    ],
    "Results": [
        "results:decode",
        "capture:exclude",
        "results:table",
        "results:report",
    ],
    "Models": [
        "models:train",
        "models:finetune",
        "models:evaluate",
        "models:fit_noise",
        "models:ablate",
    ],
    "Keys": [
        "keys:register",
        "keys:verify",
    ],
    "Lab folder": [
        "lab_folder:catalog",
        "lab_folder:export",
    ],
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


def _build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )
    for panel, targets in _COMMANDS.items():
        for target in targets:
            module, _, name = target.partition(":")
            command = getattr(importlib.import_module(f"lab.cli.{module}"), name)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=panel)
            else:
                app.command(name.rstrip("_").replace("_", "-"), rich_help_panel=panel)(command)
    return app


def _user_errors() -> tuple[type[Exception], ...]:
    # A package that was never imported raised nothing, and importing nimark would load torch.
    homes = {
        "lab.errors": "LabError",
        "rigs.errors": "RigError",
        "captures.errors": "CapturesError",
        "nimark": "NimarkError",
    }
    found = (getattr(sys.modules.get(module), name, None) for module, name in homes.items())
    return tuple(error for error in found if error)


def _explain(error: Exception) -> tuple[str, int] | None:
    """The message and exit status for an error that is not a bug of ours."""
    if isinstance(error, _user_errors()):
        rigs = sys.modules.get("rigs.errors")
        bench_failed = rigs and isinstance(error, rigs.DeviceError | rigs.Stopped)
        return str(error), 1 if bench_failed else 2
    if reason := _hardware_limit(error):
        return reason, 2
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}. Check the path, its rights and free space.", 2
    if isinstance(error, sqlite3.DatabaseError):
        return f"catalog.db: {error}. Check the free space, then run `catalog check`.", 2
    if isinstance(error, ModuleNotFoundError) and error.name == "torch":
        return "this command needs torch. Install it with: pip install torch", 2
    return None


def _hardware_limit(error: Exception) -> str | None:
    """The message for a lack of memory, or for an operation that Apple's GPU lacks."""
    if isinstance(error, MemoryError) and type(error).__module__.startswith("captures"):
        return str(error)
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return (
            "not enough memory. Close other programs, or use smaller pictures or batches. "
            "If a GPU ran out, try --device cpu."
        )
    if isinstance(error, RuntimeError) and re.search(r"\bMPS\b", str(error)):
        first_line = str(error).splitlines()[0][:200]
        return f"torch cannot do this on Apple's GPU ({first_line}). Use --device cpu."
    return None


def _run(args: list[str] | None) -> None:
    try:
        with streams.printing_warnings():
            # On Windows, typer would expand %NAME%, ~ and * even in quoted text.
            _build_app()(args, prog_name="nimark-lab", windows_expand_args=False)
    finally:
        streams.flush(sys.stdout)


def main(args: list[str] | None = None) -> None:
    # At its default pace, the collector walks a large run's rows again and again as they load.
    gc.set_threshold(200_000, 20, 20)
    streams.prepare_streams()
    try:
        _run(args)
    except Exception as error:
        if streams.is_closed_pipe(error):
            sys.exit(1)  # as typer does for a pipe that closes earlier
        explained = _explain(error)
        if explained is None:
            raise
        streams.say_last(f"Error: {explained[0]}")
        sys.exit(explained[1])

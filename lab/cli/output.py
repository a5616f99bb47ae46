"""Printing that several commands share. Only results go to standard output, so it can be piped."""

import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NoReturn

import typer

if TYPE_CHECKING:
    from lab.api.results import RunResult


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_result(result: Any, as_json: bool) -> None:
    """Print a dataclass as its text, or its fields as JSON."""
    if as_json:
        print_json(asdict(result))
    else:
        print(result)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_run(result: "RunResult", as_json: bool) -> NoReturn:
    """Print a run's results and the next step, and exit with 1 unless every shot was taken."""
    if as_json:
        print_json(result.to_json())
    else:
        for summary in result.summaries if result.captured else ():
            print(summary)
    resume = f"nimark-lab resume {result.run}"
    if result.not_retaken:
        say(f"{result.not_retaken} shots got no usable new photo, and keep their earlier outcome.")
    if result.retakes_left:
        say(f"To take the {result.retakes_left} retakes that are left: {resume}")
    if result.pending:
        say(f"To take the {result.pending} pending shots: {resume}")
    if result.failed:
        say(f"To retry the {result.failed} failed: {resume} --retry-failed")
    raise typer.Exit(0 if result.ok else 1)

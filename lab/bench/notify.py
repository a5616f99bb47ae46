"""Runs the bench file's `notify` command."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial

from rigs.bench import Bench

_TIMEOUT_S = 30


def notifier(bench: Bench) -> Callable[[str], str | None] | None:
    """Return a function that sends a message, or None if the bench has no `notify`."""
    return partial(_run, bench.notify) if bench.notify else None


def _run(command: Sequence[str], message: str) -> str | None:
    """Run the command with the message as its last argument and no shell. Returns any error."""
    try:
        subprocess.run(
            [*command, f"nimark-lab: {message}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            timeout=_TIMEOUT_S,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        print(f"The bench's notify command failed: {error}", file=sys.stderr, flush=True)
        return f"{error}. Try the command in a terminal."
    return None

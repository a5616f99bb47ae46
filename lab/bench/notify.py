"""Runs the bench file's `notify` command."""

import logging
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from rigs.bench import Bench
from rigs.programs import find_program
from rigs.redaction import redact_command

_log = logging.getLogger(__name__)
_TIMEOUT_S = 30
# Windows runs a batch file through cmd.exe, which acts on these, and has no quoting that holds
# inside the script too. So they become the characters that look like them.
_BATCH_TEXT = str.maketrans(
    {character: chr(ord(character) + 0xFEE0) for character in "%!^&|<>"}
    | {'"': "'", "\r": " ", "\n": " "}
)


def notifier(bench: Bench) -> Callable[[str], str | None] | None:
    """Return a function that sends a message, or None if the bench has no `notify`."""
    return partial(_run, bench.notify, bench.folder) if bench.notify else None


def _run(command: Sequence[str], folder: Path, message: str) -> str | None:
    """Run the command with the message as its last argument and no shell. Returns any error.

    Neither the arguments nor what the program prints are shown, as both may hold a token.
    """
    program = find_program(command[0], folder)
    if program.lower().endswith((".bat", ".cmd")):
        message = message.translate(_BATCH_TEXT)
    try:
        subprocess.run(
            [program, *command[1:], f"nimark-lab: {message}"],
            cwd=folder if folder.is_dir() else None,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_TIMEOUT_S,
            check=True,
        )
    except subprocess.CalledProcessError as error:
        why = f"ended with status {error.returncode}. Try the command in a terminal."
    except subprocess.TimeoutExpired:
        why = f"did not end within {_TIMEOUT_S} s. Try the command in a terminal."
    except (OSError, ValueError) as error:
        why = (
            f"cannot be run: {error.strerror if isinstance(error, OSError) else error}. Give each "
            "argument as its own item, and write ./ before a program beside the bench file."
        )
    else:
        return None
    problem = f"{redact_command(list(command))[0]} {why}"
    _log.warning(f"The bench's notify command failed: {problem}")
    return problem

"""Writes a file completely or not at all. Every file of nimark is written this way."""

import os
import secrets
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

# On Windows, a virus scanner or a sync client holds a new file for a moment. This waits up to 6 s.
_retry_while_held = retry(
    retry=retry_if_exception_type(PermissionError),
    wait=wait_exponential(0.02, max=1),
    stop=stop_after_attempt(12),
    reraise=True,
)


def write_atomically(
    path: Path, data: bytes, *, private: bool = False, replace: bool = True
) -> None:
    """Write a file so that a crash or a power cut leaves the old one or the new. Raises OSError.

    With `private`, only its owner can read it. Without `replace`, an existing file is left alone
    and FileExistsError is raised.
    """
    mode = 0o600 if private else 0o666
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    with ExitStack() as on_failure:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            on_failure.callback(_remove_leftover, partial)
            stream.write(data)
            stream.flush()
            _flush_to_disk(stream.fileno())
        if not replace:
            # This reserves the name against other processes, also on disks without hard links.
            path.touch(mode, exist_ok=False)
            on_failure.callback(_remove_leftover, path)
        try:
            _retry_while_held(os.replace)(partial, path)
        except PermissionError as error:
            reason = "another program has it open, or it is read-only. Close that program"
            raise PermissionError(error.errno, reason, str(path)) from error
        on_failure.pop_all()


def _remove_leftover(path: Path) -> None:
    """Delete a file that is not needed any more. It stays if another program keeps holding it."""
    with suppress(OSError):
        _retry_while_held(os.unlink)(path)


def _flush_to_disk(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # Its fsync leaves the data in the drive's own cache.
        import fcntl

        with suppress(OSError):  # Network shares do not support it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)

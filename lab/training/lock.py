"""One process at a time may make a weights file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lab.errors import LabError


@contextmanager
def weights_lock(out: Path, busy: str) -> Iterator[None]:
    """Raises `busy` if another process is making `out`."""
    out.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out.with_name(f".{out.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise LabError(busy) from error
    try:
        yield
    finally:
        lock.release()
        # Once the weights exist, they keep others out.
        if os.path.exists(out):  # noqa: PTH110 - Path.exists raises for a name that is too long
            with suppress(OSError):
                Path(lock.lock_file).unlink()

"""The copy of a catalog that a backup or a merge reads."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from captures.catalog.arrivals import adopt_arrivals
from captures.catalog.database import Catalog
from captures.catalog.private_copy import PrivateCopy
from captures.catalog.refusals import primary_code
from captures.errors import CapturesError

Redact = Callable[[Path], None]
"""Removes secrets from a database file in place. It needs `rigs`, so `lab` supplies it."""


def outgoing_copy(catalog: Catalog, redact: Redact | None) -> Catalog:
    """Open a private copy of this moment, without secrets. Its rows may be changed freely.

    Photos that a crash left without rows have theirs in the copy.
    """
    try:
        file = PrivateCopy()
        catalog.copy_database(file.path)
        with Catalog(catalog.folder, create=False, copy=file) as copy:
            copy.read_only = False
            with suppress(OSError):  # An unreadable slip's photo is still copied, without a row.
                adopt_arrivals(copy)
        if redact:
            redact(file.path)
    except sqlite3.DatabaseError as error:
        if primary_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            cure = "Free some space in the system's temporary folder, or set TMPDIR."
        else:
            cure = (
                "Run `nimark-lab catalog check` on it, and save its photos by copying the folder."
            )
        raise CapturesError(f"{catalog.path} cannot be copied: {error}. {cure}") from error
    return copy  # It connects again on its next use.

"""Telling whether a folder is a lab, and the errors for one that does not open."""

import sqlite3
from pathlib import Path

from captures import store
from captures.errors import CapturesError

UNFINISHED_BACKUP = "UNFINISHED-BACKUP.txt"
"""A backup writes this file first and removes it last."""

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SMALLEST_DATABASE_BYTES = 512


def has_database(folder: Path) -> bool:
    """Test for catalog.db without SQLite, which would delete the -wal file of an empty one."""
    path = folder / "catalog.db"
    return path.is_file() and path.stat().st_size >= _SMALLEST_DATABASE_BYTES


def was_a_lab(folder: Path) -> bool:
    """Return whether the folder holds files that a new, empty catalog would hide."""
    stored = (path for subfolder in store.SUBFOLDERS for path in (folder / subfolder).glob("??/*"))
    return (folder / UNFINISHED_BACKUP).exists() or any(
        store.hash_in(path.relative_to(folder).as_posix()) for path in stored
    )


def no_catalog(folder: Path) -> CapturesError:
    """Return the error for a folder whose catalog.db is missing or empty."""
    if (folder / UNFINISHED_BACKUP).exists():
        return CapturesError(
            f"{folder} is an unfinished backup: it has no catalog yet. "
            "Repeat `nimark-lab catalog backup` from the original lab."
        )
    state = (
        "its catalog.db is empty" if (folder / "catalog.db").exists() else "it has no catalog.db"
    )
    if was_a_lab(folder):
        return CapturesError(
            f"{folder} holds a lab's files, but {state}. If it is an unfinished backup or copy, "
            "make it again. Otherwise copy catalog.db into it from a backup."
        )
    return CapturesError(f"{folder} is not a lab folder: {state}. Check the path and --lab.")


def does_not_open(folder: Path, error: sqlite3.DatabaseError) -> CapturesError:
    code = primary_code(error)
    if code in _DAMAGED:
        hint = "It is damaged or only partly copied. Copy it again, or restore a backup."
    elif code == sqlite3.SQLITE_BUSY:
        hint = "Close the program that is writing to it."
    else:
        hint = "Check its rights and the free space, and keep the lab on a local disk."
    return CapturesError(f"{folder / 'catalog.db'} does not open: {error}. {hint}")


def primary_code(error: sqlite3.DatabaseError) -> int:
    """Return SQLite's result code without its detail, or 0 for an error of the Python module."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF

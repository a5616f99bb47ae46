"""The copy of a catalog that a backup or a merge reads. It holds no secrets of a bench file."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Protocol

from captures.catalog.arrivals import adopt_arrivals
from captures.catalog.database import Catalog
from captures.catalog.private_copy import PrivateCopy
from captures.catalog.refusals import primary_code
from captures.errors import CapturesError

_RUNS_WITH_A_BENCH = "SELECT id, bench FROM runs WHERE bench != '{}'"
_EVENTS = "SELECT id, message, kind, device FROM events WHERE run_id = ?"
_DETAILS = """
SELECT captures.id, details, camera, display FROM captures JOIN shots ON shots.id = shot_id
WHERE run_id = ?
"""


class Redactor(Protocol):
    """Returns one run's stored texts without secrets. It needs `rigs`, so `lab` supplies it."""

    bench: str

    def message(self, text: str, kind: str, device: str | None) -> str: ...

    def details(self, text: str, camera: str | None, display: str | None) -> str: ...


RedactorOf = Callable[[str], Redactor]
"""Takes a run's stored `bench`."""


def redacted_copy(catalog: Catalog, redactor_of: RedactorOf) -> Catalog:
    """Open a private copy of the catalog as it is now, without secrets. It may be changed freely.

    Photos that a crash left without rows get their rows in the copy.
    """
    try:
        file = PrivateCopy()
        catalog.copy_database(file.path)
        with Catalog(catalog.folder, create=False, copy=file) as copy:
            copy.read_only = False
            with suppress(OSError):  # Such a photo is still copied, but without a row.
                adopt_arrivals(copy)
        redact_database(file.path, redactor_of)
    except sqlite3.DatabaseError as error:
        if primary_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            hint = "Free some space in the system's temporary folder, or set TMPDIR."
        else:
            hint = (
                "Run `nimark-lab catalog check` on it, and save its photos by copying the folder."
            )
        raise CapturesError(f"{catalog.path} cannot be copied: {error}. {hint}") from error
    return copy  # It connects again on its next use.


def redact_database(database: Path, redactor_of: RedactorOf) -> None:
    """Remove secrets from a private copy of `catalog.db`, in place. Repeating it changes nothing.

    No trace stays in the file's free space, and no -wal file stays beside it.
    """
    with closing(sqlite3.connect(database)) as db:
        journal_mode = db.execute("PRAGMA journal_mode").fetchone()[0]
        db.execute("PRAGMA journal_mode = MEMORY")
        with db:
            for run_id, bench in db.execute(_RUNS_WITH_A_BENCH).fetchall():
                _redact_run(db, run_id, redactor_of(bench))
        db.execute("VACUUM")  # Deleted and overwritten rows stay in free pages until this.
        db.execute(f"PRAGMA journal_mode = {journal_mode}")


def _redact_run(db: sqlite3.Connection, run_id: int, redactor: Redactor) -> None:
    db.execute("UPDATE runs SET bench = ? WHERE id = ?", [redactor.bench, run_id])
    for event_id, message, kind, device in db.execute(_EVENTS, [run_id]).fetchall():
        if (text := redactor.message(message, kind, device)) != message:
            db.execute("UPDATE events SET message = ? WHERE id = ?", [text, event_id])
    redact_details = cache(redactor.details)
    for capture_id, details, camera, display in db.execute(_DETAILS, [run_id]).fetchall():
        if (text := redact_details(details, camera, display)) != details:
            db.execute("UPDATE captures SET details = ? WHERE id = ?", [text, capture_id])

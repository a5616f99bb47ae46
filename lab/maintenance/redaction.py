"""Removing a bench file's secrets from a copy of a catalog. Older releases stored them."""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from rigs.redaction import Secrets, bench_secrets, device_tables, redact_bench

_EVENTS = "SELECT id, message, kind, device FROM events WHERE run_id = ?"
_DEVICE_ERRORS = ("fault", "suspended", "failed", "stopped")
_DETAILS = """
SELECT captures.id, details, camera, display FROM captures JOIN shots ON shots.id = shot_id
WHERE run_id = ?
"""


def redact_catalog(database: Path) -> None:
    """Remove secrets from a private copy of `catalog.db`, in place. Repeating it changes nothing.

    No trace stays in the file's free space, and no -wal file stays beside it.
    """
    with closing(sqlite3.connect(database)) as db:
        journal_mode = db.execute("PRAGMA journal_mode").fetchone()[0]
        db.execute("PRAGMA journal_mode = MEMORY")
        with db:
            for run_id, bench in db.execute("SELECT id, bench FROM runs").fetchall():
                _redact_run(db, run_id, bench)
        db.execute("VACUUM")  # Deleted and overwritten rows stay in free pages until this.
        db.execute(f"PRAGMA journal_mode = {journal_mode}")


def redact_snapshot(snapshot: Mapping[str, Any]) -> dict[str, Any]:
    """Return a run's `bench` without secrets, in its earlier versions too."""
    result = dict(snapshot)
    if "data" in snapshot:
        result["data"] = redact_bench(snapshot["data"])
    if "earlier" in snapshot:
        result["earlier"] = [redact_snapshot(each) for each in snapshot["earlier"]]
    return result


def _redact_run(db: sqlite3.Connection, run_id: int, stored: str) -> None:
    """The snapshot says what to look for in the run's events and captures."""
    try:
        snapshot = json.loads(stored)
        benches = [each.get("data", {}) for each in (snapshot, *snapshot.get("earlier", []))]
        everyones, redacted = bench_secrets(*benches), _dump(redact_snapshot(snapshot), stored)
    except (ValueError, TypeError, AttributeError):  # a damaged row; `catalog check` names it
        benches, everyones = [], Secrets()
        redacted = everyones.from_text(str(stored))
    if benches == [{}]:  # an import, which had no bench file
        return
    db.execute("UPDATE runs SET bench = ? WHERE id = ?", [redacted, run_id])

    @cache
    def secrets_of(device: str | None) -> Secrets:
        tables = (pair for bench in benches for pair in device_tables(bench))
        return Secrets(*(table for place, table in tables if device in (None, place[-1])))

    @cache
    def redact_details(text: str, camera: str | None, display: str | None) -> str:
        try:
            details = everyones.from_data(json.loads(text))
        except ValueError:
            return everyones.from_text(text)
        for part, device in (("camera", camera), ("file", camera), ("display", display)):
            if isinstance(details, dict) and isinstance(said := details.get(part), dict):
                by_driver = {key: said[key] for key in said if key not in ("note", "mount")}
                said |= secrets_of(device).from_data(by_driver)
        return _dump(details, text)

    for event_id, message, kind, device in db.execute(_EVENTS, [run_id]).fetchall():
        text = secrets_of(device).from_text(message) if kind in _DEVICE_ERRORS else message
        if (text := everyones.from_text(text)) != message:
            db.execute("UPDATE events SET message = ? WHERE id = ?", [text, event_id])
    for capture_id, details, camera, display in db.execute(_DETAILS, [run_id]).fetchall():
        if (text := redact_details(details, camera, display)) != details:
            db.execute("UPDATE captures SET details = ? WHERE id = ?", [text, capture_id])


def _dump(data: Any, before: str) -> str:
    """A row without secrets keeps its exact text."""
    return before if data == json.loads(before) else json.dumps(data)

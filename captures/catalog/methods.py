"""What the catalog records about each method, so that its results print without it."""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from captures.catalog.database import AMONG, Catalog
from captures.catalog.runs import Run

_WITH_RESULTS = f"""
SELECT methods.* FROM methods JOIN (
    SELECT method_hash, max(results.id) AS latest FROM shots
    CROSS JOIN captures ON captures.shot_id = shots.id
    CROSS JOIN results ON results.rectification_id = captures.rectification_id
    WHERE run_id {AMONG} GROUP BY method_hash
) ON method_hash = hash ORDER BY latest DESC
"""


class StoredMethod(NamedTuple):
    hash: str
    name: str
    message_bits: int
    threshold: float | None
    simulated: bool
    embeds: bool
    seen_covers: Sequence[str] | None = None
    """None if an earlier release stored the method."""
    notes: Sequence[str] = ()
    imported: bool = False
    """It is no method that ran here, but a manifest's name for its marked pictures."""


def add_method(catalog: Catalog, method: StoredMethod, *, renew: bool = True) -> None:
    """Store a method. With `renew`, a stored one gets its threshold, seen covers and notes."""
    renewed = {
        "threshold": method.threshold,
        "seen_covers": json.dumps(list(method.seen_covers or ())),
        "notes": json.dumps(list(method.notes)),
    }
    # Reading first avoids the write lock, which a sweep may hold.
    stored = catalog.row("SELECT * FROM methods WHERE hash = ?", [method.hash])
    if stored is None:
        catalog.insert("methods", method._asdict() | renewed, ignore=True)
    elif renew and any(stored[column] != value for column, value in renewed.items()):
        catalog.execute(
            "UPDATE methods SET threshold = :threshold, seen_covers = :seen_covers, "
            "notes = :notes WHERE hash = :hash",
            renewed | {"hash": method.hash},
        )


def find_method(catalog: Catalog, method_hash: str) -> StoredMethod | None:
    row = catalog.row("SELECT * FROM methods WHERE hash = ?", [method_hash])
    return _method(row) if row else None


def methods_with_results(catalog: Catalog, runs: Sequence[Run]) -> list[StoredMethod]:
    """Return the methods that have decoded a photo of these runs. The latest is first."""
    return list(map(_method, catalog.rows(_WITH_RESULTS, [json.dumps([run.id for run in runs])])))


def _method(row: sqlite3.Row) -> StoredMethod:
    typed = {flag: bool(row[flag]) for flag in ("simulated", "embeds", "imported")}
    lists = {name: json.loads(row[name] or "null") for name in ("seen_covers", "notes")}
    return StoredMethod(**{**row, **typed, **lists})

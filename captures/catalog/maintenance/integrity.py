"""Verifying the database: its pages, the values in its rows, and the rows against each other."""

import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

from captures import store
from captures.catalog.calibrations import calibration_hash
from captures.catalog.database import Catalog
from captures.catalog.migrations import migrate
from captures.catalog.rectifications import rectification_hash
from captures.catalog.results import unpack
from captures.errors import CapturesError
from captures.factors import Conditions, condition_level, condition_name
from captures.frame.layout import Layout

_Row = dict[str, Any]

_PAGE_ROWS = 500
_SCHEMA = "SELECT type, name FROM sqlite_master WHERE name NOT GLOB '_*' AND sql IS NOT NULL"

# The table, what is wrong, and a query for the rows' ids.
_CONSISTENCY_CHECKS = (
    (
        "shots",
        "shot {} counts a capture that is not its own accepted and rectified one",
        "SELECT shots.id FROM shots JOIN captures ON captures.id = capture_id "
        "WHERE shot_id != shots.id OR verdict != 'accepted' OR rectification_id IS NULL",
    ),
    (
        "shots",
        "shot {} lacks the marked picture that it shows",
        # A manifest may give a message without its picture.
        "SELECT id FROM shots WHERE marked_by IN (SELECT hash FROM methods WHERE NOT imported) "
        "AND NOT EXISTS "
        "(SELECT 1 FROM marks WHERE method_hash = marked_by AND marks.message = shots.message)",
    ),
    (
        "captures",
        "capture {} is accepted, but its shot does not count it",
        "SELECT captures.id FROM captures JOIN shots ON shots.id = shot_id "
        "WHERE verdict = 'accepted' AND capture_id IS NOT captures.id",
    ),
    (
        "captures",
        "capture {} lacks the row for its file",
        "SELECT id FROM captures WHERE NOT EXISTS "
        "(SELECT 1 FROM capture_files WHERE capture_id = id AND sha256 = captures.sha256)",
    ),
    (
        "captures",
        "capture {} uses the rectification of another capture",
        "SELECT captures.id FROM captures JOIN rectifications ON rectifications.id = "
        "rectification_id WHERE capture_id != captures.id",
    ),
    (
        "captures",
        "capture {} points to a showing of another run",
        "SELECT captures.id FROM captures JOIN shots ON shots.id = captures.shot_id "
        "JOIN showings ON showings.id = showing_id WHERE showings.run_id != shots.run_id",
    ),
    (
        "results",
        "result {} lacks its features or its key",
        "SELECT id FROM results WHERE id NOT IN (SELECT result_id FROM features) OR NOT EXISTS "
        "(SELECT 1 FROM keys WHERE (keys.method_hash, keys.message) = "
        "(results.method_hash, results.message))",
    ),
    (
        "results",
        "result {} has an impossible number of wrong bits",
        "SELECT id FROM results JOIN methods ON hash = method_hash "
        "WHERE errors NOT BETWEEN 0 AND message_bits",
    ),
    (
        "results",
        "result {} has a channel that is not plain text",
        "SELECT id FROM results WHERE typeof(channel) != 'text' OR channel GLOB '*[^ -~]*'",
    ),
)


@dataclass(frozen=True)
class DatabaseProblem:
    """`table` and `row_id` are set if one row is wrong and the database around it is intact."""

    text: str
    table: str | None = None
    row_id: int | None = None


def database_problems(catalog: Catalog) -> list[DatabaseProblem]:
    problems: list[DatabaseProblem] = []
    try:
        problems.extend(_structure_problems(catalog))
        for table, text, sql in _CONSISTENCY_CHECKS:
            problems.extend(DatabaseProblem(text.format(n), table, n) for (n,) in catalog.rows(sql))
        for table, (columns, is_valid) in _VALUES.items():
            problems.extend(_value_problems(catalog, table, columns, is_valid))
    except sqlite3.DatabaseError as error:
        problems.append(DatabaseProblem(f"catalog.db cannot be read to its end: {error}"))
    return problems


def _structure_problems(catalog: Catalog) -> Iterator[DatabaseProblem]:
    for (line,) in catalog.rows("PRAGMA integrity_check"):
        if line != "ok":
            yield DatabaseProblem(f"catalog.db: {line}")
    for kind, name in sorted(_schema() - set(catalog.tuples(_SCHEMA))):
        yield DatabaseProblem(f"catalog.db lacks the {kind} {name}")
    for table, row_id, parent, _ in catalog.rows("PRAGMA foreign_key_check"):
        yield DatabaseProblem(f"row {row_id} of {table} points to a missing row of {parent}")


@cache
def _schema() -> frozenset[tuple[str, str]]:
    with closing(sqlite3.connect(":memory:")) as connection:
        migrate(connection)
        return frozenset(connection.execute(_SCHEMA))


def _value_problems(
    catalog: Catalog, table: str, columns: str, is_valid: Callable[[_Row], object]
) -> Iterator[DatabaseProblem]:
    """Test the rows a page at a time, since a lab's features may not fit in memory."""
    sql = f"SELECT rowid AS row_id, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
    last = -1
    while rows := catalog.rows(sql, [last, _PAGE_ROWS]):
        for row in map(dict, rows):
            last = row["row_id"]
            try:
                valid = is_valid(row)
            except (ValueError, TypeError, LookupError, EOFError, zlib.error, CapturesError):
                valid = False
            if not valid:
                name = f" ({row['name']})" if "name" in row else ""
                yield DatabaseProblem(f"row {last} of {table}{name} is damaged", table, last)


def _are_json_objects(row: _Row, *columns: str) -> bool:
    return all(isinstance(json.loads(row[column]), dict) for column in columns)


def _has_keys(text: str, *keys: str) -> bool:
    data = json.loads(text)
    return all(data[key] is not None for key in keys)


def _valid_run(row: _Row) -> bool:
    if row["deleted_at"] is not None:
        datetime.fromisoformat(row["deleted_at"])
    return _are_json_objects(row, "plan", "bench", "versions")


@cache
def _valid_conditions(text: str) -> bool:
    """Shots are grouped and merged by this text, so it must have its one spelling."""
    levels = dict(json.loads(text)).items()
    return Conditions({condition_name(k): condition_level(v) for k, v in levels}).json == text


def _valid_rectification(row: _Row) -> bool:
    same = row["photo"] is None or rectification_hash(row["photo"], row) == row["hash"]
    return same and _are_json_objects(row, "exif", "quality")


def _valid_method(row: dict[str, Any]) -> bool:
    return all(isinstance(json.loads(row[name] or "[]"), list) for name in ("seen_covers", "notes"))


def _valid_key(row: _Row) -> bool:
    unpack(row["key"])
    return isinstance(row["bits"], bytes) and len(row["bits"]) == (row["message_bits"] + 7) // 8


# For each table that holds JSON, arrays or hashes: the columns to read, and the test of one row.
_VALUES: dict[str, tuple[str, Callable[[_Row], object]]] = {
    "files": ("*", lambda row: store.hash_in(row["path"]) == row["sha256"]),
    "covers": ("*", lambda row: bytes.fromhex(row["fingerprint"])),
    "runs": ("*", _valid_run),
    "shots": ("conditions", lambda row: _valid_conditions(row["conditions"])),
    "showings": ("layout", lambda row: Layout.from_json(json.loads(row["layout"]))),
    "captures": ("details", lambda row: _are_json_objects(row, "details")),
    "calibrations": ("*", lambda row: calibration_hash(row) == row["hash"]),
    "rectifications": (
        "*, (SELECT sha256 FROM captures WHERE captures.id = capture_id) AS photo",
        _valid_rectification,
    ),
    "methods": ("seen_covers, notes", _valid_method),
    "keys": (
        "*, (SELECT message_bits FROM methods WHERE hash = method_hash) AS message_bits",
        _valid_key,
    ),
    "features": ("data", lambda row: unpack(row["data"]) is not None),
    "wrong_pairs": ("data", lambda row: _are_json_objects(row, "data")),
    "frozen_tables": (
        "*",
        lambda row: _has_keys(row["data"], "cells", "tables", "captures", "capture_columns"),
    ),
}

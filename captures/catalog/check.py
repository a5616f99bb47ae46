"""Verifying a lab folder: the database, its rows against each other, and the files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from captures.catalog.database import Catalog
from captures.errors import CapturesError

_CONTRADICTIONS = {
    "shot {} counts a capture that is not its own accepted and rectified one": (
        "SELECT shots.id FROM shots JOIN captures ON captures.id = capture_id "
        "WHERE shot_id != shots.id OR verdict != 'accepted' OR rectification_id IS NULL"
    ),
    "capture {} is accepted, but its shot does not count it": (
        "SELECT captures.id FROM captures JOIN shots ON shots.id = shot_id "
        "WHERE verdict = 'accepted' AND capture_id IS NOT captures.id"
    ),
    "capture {} lacks the row for its file": (
        "SELECT id FROM captures WHERE NOT EXISTS "
        "(SELECT 1 FROM capture_files WHERE capture_id = id AND sha256 = captures.sha256)"
    ),
}


@dataclass(frozen=True)
class Findings:
    """`unlisted` are stored files without a row. They are harmless, and are never deleted."""

    files: int
    problems: list[str]
    unlisted: list[str]


def check_catalog(catalog: Catalog, progress: Callable[[int, int], None] | None = None) -> Findings:
    problems = list(_database_problems(catalog))
    stored = {
        path.relative_to(catalog.folder).as_posix()
        for shelf in ("photos", "covers")
        for path in (catalog.folder / shelf).glob("*/[!.]*")
    }
    files = catalog.rows("SELECT sha256, path FROM files")
    for done, (sha256, path) in enumerate(files, 1):
        stored.discard(path)
        try:
            catalog.read(sha256)
        except CapturesError:
            state = "has changed" if (catalog.folder / path).exists() else "is missing"
            problems.append(f"{path} {state} ({_owner(catalog, sha256)})")
        if progress:
            progress(done, len(files))
    return Findings(len(files), problems, sorted(stored))


def _database_problems(catalog: Catalog) -> Iterator[str]:
    for (line,) in catalog.rows("PRAGMA integrity_check"):
        if line != "ok":
            yield f"catalog.db: {line}"
    for table, row_id, parent, _ in catalog.rows("PRAGMA foreign_key_check"):
        yield f"row {row_id} of {table} points to a missing row of {parent}"
    for text, sql in _CONTRADICTIONS.items():
        yield from (text.format(row[0]) for row in catalog.rows(sql))


def _owner(catalog: Catalog, sha256: str) -> str:
    owner = catalog.value(
        "SELECT 'cover ' || name FROM covers WHERE sha256 = :sha256 UNION ALL "
        "SELECT name || ', capture ' || capture_id FROM capture_files WHERE sha256 = :sha256",
        {"sha256": sha256},
    )
    return str(owner or "a marked picture or chart")

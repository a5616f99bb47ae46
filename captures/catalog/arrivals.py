"""Storing a camera's files and their capture, so that a crash loses neither."""

import json
import sqlite3
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from captures import store
from captures.catalog.database import Catalog, now
from captures.catalog.runs import Run
from captures.file_names import printable
from captures.photo.formats import sniff

_NOT_RAW = ("jpeg", "png", "webp", "heic")


def add_capture(
    catalog: Catalog,
    run: Run,
    shot_id: int,
    files: Sequence[tuple[str, bytes]],
    *,
    simulated: bool,
    route: str | None = None,
    showing_id: int | None = None,
    details: Mapping[str, Any] | None = None,
) -> int:
    """Store one attempt's files, given as (name, bytes), as an unchecked capture.

    A journal entry that describes the row is written to arrivals/ before the files. If the process
    dies between the files and the row, `recover_arrivals` adds the row from the entry.
    """
    catalog.require_writable()
    ordered = sorted(files, key=lambda file: sniff(file[1]) not in _NOT_RAW)
    stored = [catalog.address(data, "photos", name) for name, data in ordered]
    entry: dict[str, Any] = {
        "capture": {
            "uid": uuid.uuid4().hex,
            "shot_id": shot_id,
            "showing_id": showing_id,
            "taken_at": now(),
            "simulated": simulated,
            "route": route,
            "details": json.dumps(details or {}, default=str),
        },
        "files": [
            [printable(name), vars(at)] for (name, _), at in zip(ordered, stored, strict=True)
        ],
    }
    path = catalog.folder / "arrivals" / f"{run.uid}-{entry['capture']['uid']}.json"
    store.write_atomically(path, json.dumps(entry).encode(), durable=False)
    for (_, data), file in zip(ordered, stored, strict=True):
        store.put(catalog.folder, file, data)
    capture_id = _commit(catalog, entry)
    store.remove_leftover(path)
    return capture_id


def has_arrivals(catalog: Catalog, run: Run) -> bool:
    """Return whether the run has a journal entry, and so perhaps a photo without a row."""
    return any((catalog.folder / "arrivals").glob(f"{run.uid}-*"))


def recover_arrivals(catalog: Catalog, run: Run) -> None:
    """Add the captures that a crash left as files without a row. Hold the run's lock."""
    for path in sorted((catalog.folder / "arrivals").glob(f"{run.uid}-*.json")):
        if entry := _read_entry(catalog, path):
            _commit(catalog, entry)
        store.remove_leftover(path)


def unfinished_arrivals(catalog: Catalog) -> list[dict[str, Any]]:
    """Return the journal entries of all runs whose files are stored, but have no row yet."""
    paths = sorted((catalog.folder / "arrivals").glob("[!.]*.json"))
    return [entry for path in paths if (entry := _read_entry(catalog, path))]


def adopt_arrivals(copy: Catalog) -> None:
    """Add the rows of all journal entries to a private copy of the catalog. The entries stay."""
    for entry in unfinished_arrivals(copy):
        with suppress(sqlite3.IntegrityError):  # Its showing is newer than the copy.
            _commit(copy, entry)


def _read_entry(catalog: Catalog, path: Path) -> dict[str, Any] | None:
    """Return None if it needs no row, or is damaged. Then `catalog check` lists its files."""
    try:
        return _unfinished(catalog, json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None


def _unfinished(catalog: Catalog, entry: dict[str, Any]) -> dict[str, Any] | None:
    entry["files"] = [
        file for file in entry["files"] if (catalog.folder / file[1]["path"]).exists()
    ]
    capture = entry["capture"]
    done = catalog.value("SELECT 1 FROM captures WHERE uid = ?", [capture["uid"]])
    shot = catalog.value("SELECT 1 FROM shots WHERE id = ?", [capture["shot_id"]])
    return entry if entry["files"] and shot and not done else None


def _commit(catalog: Catalog, entry: Mapping[str, Any]) -> int:
    capture = entry["capture"]
    with catalog.transaction():
        for _, file in entry["files"]:
            catalog.insert("files", file, ignore=True)
        capture_id = catalog.insert(
            "captures", capture | {"sha256": entry["files"][0][1]["sha256"]}
        )
        for position, (name, file) in enumerate(entry["files"]):
            row = {"capture_id": capture_id, "position": position, "name": name}
            catalog.insert("capture_files", row | {"sha256": file["sha256"]})
        catalog.execute(
            "UPDATE shots SET attempts = attempts + 1, simulated = max(simulated, ?) WHERE id = ?",
            [capture["simulated"], capture["shot_id"]],
        )
    return capture_id

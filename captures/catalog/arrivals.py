"""Taking a camera's files into the store and the catalog, so that a crash loses neither."""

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

_DEVELOPED = ("jpeg", "png", "webp", "heic")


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
    """Keep one attempt's files, given as (name, bytes), as an unchecked capture.

    A slip that describes the row is written before the files. If the process dies between the
    files and the row, `recover_arrivals` finishes the job from the slip.
    """
    catalog.require_writable()
    ordered = sorted(files, key=lambda file: sniff(file[1]) not in _DEVELOPED)
    stored = [catalog.address(data, "photos", name) for name, data in ordered]
    slip: dict[str, Any] = {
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
    path = catalog.folder / "arrivals" / f"{run.uid}-{slip['capture']['uid']}.json"
    store.write_atomically(path, json.dumps(slip).encode(), durable=False)
    for (_, data), file in zip(ordered, stored, strict=True):
        store.put(catalog.folder, file, data)
    capture_id = _commit(catalog, slip)
    store.remove_leftover(path)
    return capture_id


def recover_arrivals(catalog: Catalog, run: Run) -> None:
    """Give rows to the files that a crash left without. Only the run's controller may call it."""
    for path in sorted((catalog.folder / "arrivals").glob(f"{run.uid}-*.json")):
        if slip := _read_slip(catalog, path):
            _commit(catalog, slip)
        store.remove_leftover(path)


def waiting_slips(catalog: Catalog) -> list[dict[str, Any]]:
    """The slips of all runs whose files are stored, and which have no row yet."""
    paths = sorted((catalog.folder / "arrivals").glob("[!.]*.json"))
    return [slip for path in paths if (slip := _read_slip(catalog, path))]


def adopt_arrivals(copy: Catalog) -> None:
    """Give rows to all waiting files in a private copy of the catalog. The slips stay."""
    for slip in waiting_slips(copy):
        with suppress(sqlite3.IntegrityError):  # Its showing is newer than the copy.
            _commit(copy, slip)


def _read_slip(catalog: Catalog, path: Path) -> dict[str, Any] | None:
    """None if it needs no row, or if a power cut damaged it: `catalog check` lists its files."""
    try:
        return _unfinished(catalog, json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None


def _unfinished(catalog: Catalog, slip: dict[str, Any]) -> dict[str, Any] | None:
    slip["files"] = [file for file in slip["files"] if (catalog.folder / file[1]["path"]).exists()]
    capture = slip["capture"]
    done = catalog.value("SELECT 1 FROM captures WHERE uid = ?", [capture["uid"]])
    shot = catalog.value("SELECT 1 FROM shots WHERE id = ?", [capture["shot_id"]])
    return slip if slip["files"] and shot and not done else None


def _commit(catalog: Catalog, slip: Mapping[str, Any]) -> int:
    capture = slip["capture"]
    with catalog.transaction():
        for _, file in slip["files"]:
            catalog.insert("files", file, ignore=True)
        capture_id = catalog.insert("captures", capture | {"sha256": slip["files"][0][1]["sha256"]})
        for position, (name, file) in enumerate(slip["files"]):
            row = {"capture_id": capture_id, "position": position, "name": name}
            catalog.insert("capture_files", row | {"sha256": file["sha256"]})
        catalog.execute(
            "UPDATE shots SET attempts = attempts + 1, simulated = max(simulated, ?) WHERE id = ?",
            [capture["simulated"], capture["shot_id"]],
        )
    return capture_id

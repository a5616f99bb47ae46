"""Copying a lab folder while it is in use."""

import sqlite3
import uuid
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from captures import store
from captures.catalog.database import Catalog
from captures.errors import CapturesError

# Copied by their rows, made again when needed, or only meaningful to a running process.
_NOT_COPIED_AS_FOLDERS = {"photos", "covers", "rectified", "locks", "arrivals"}


def back_up(
    catalog: Catalog, folder: Path, progress: Callable[[int, int], None] | None = None
) -> tuple[int, list[str]]:
    """Make or refresh a backup, itself a lab folder. Returns its files' count and the damaged ones.

    The database is copied first and put in place last, so it never lists a file still to come.
    """
    _check_destination(catalog, folder)
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".{uuid.uuid4().hex}.part"
    damaged = []
    try:
        catalog.copy_database(partial)
        with closing(sqlite3.connect(partial)) as copy:
            files = [store.StoredFile(*row) for row in copy.execute("SELECT * FROM files")]
            for done, file in enumerate(files, 1):
                try:
                    store.put(folder, file, catalog.read(file.sha256))
                except CapturesError:  # An earlier backup's whole copy stays as it is.
                    damaged.append(file.path)
                if progress:
                    progress(done, len(files))
            _copy_other_folders(catalog.folder, folder)
            with closing(sqlite3.connect(folder / "catalog.db")) as final:
                copy.backup(final)
    finally:
        partial.unlink(missing_ok=True)
    return len(files), damaged


def _check_destination(catalog: Catalog, folder: Path) -> None:
    if folder.resolve().is_relative_to(catalog.folder.resolve()):
        raise CapturesError(f"{folder} is inside the lab that it should back up. Choose another.")
    if not (folder / "catalog.db").exists():
        return
    with Catalog(folder) as earlier:
        theirs = {row[0] for row in earlier.rows("SELECT uid FROM captures")}
    if theirs - {row[0] for row in catalog.rows("SELECT uid FROM captures")}:
        raise CapturesError(
            f"{folder} holds captures that {catalog.folder} lacks, and a backup would unlist them. "
            "Choose another folder, or bring them in first with `catalog merge`."
        )


def _copy_other_folders(source: Path, target: Path) -> None:
    for top in source.iterdir():
        if top.is_dir() and top.name not in _NOT_COPIED_AS_FOLDERS:
            for path in filter(Path.is_file, top.rglob("[!.]*")):
                store.write_atomically(target / path.relative_to(source), path.read_bytes())

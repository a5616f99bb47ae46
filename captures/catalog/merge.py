"""Joining another lab into this one. Merging again adds only what is new, and removes nothing."""

import hashlib
import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from captures import store
from captures.catalog.covers import add_cover
from captures.catalog.database import Catalog
from captures.catalog.merge_run import RunMerger
from captures.catalog.runs import Run, control, find_run, get_run
from captures.errors import CapturesError

_PHOTOS = "SELECT sha256 FROM captures JOIN shots ON shots.id = shot_id WHERE run_id = ?"


@dataclass
class Merged:
    runs: int = 0
    captures: int = 0
    renamed: list[str] = field(default_factory=list)


def merge(
    catalog: Catalog, other: Catalog, progress: Callable[[int, int], None] | None = None
) -> Merged:
    if other.path.samefile(catalog.path):
        raise CapturesError(f"{other.folder} is this lab itself. Name another lab's folder.")
    merged = Merged()
    with other.snapshot():
        files = other.rows("SELECT sha256, path FROM files")
        for done, (sha256, path) in enumerate(files, 1):
            if not catalog.value("SELECT 1 FROM files WHERE sha256 = ?", [sha256]):
                shelf = "covers" if path.startswith("covers/") else "photos"
                catalog.keep(other.read(sha256), shelf, path)
            if progress:
                progress(done, len(files))
        covers = {
            cover_id: add_cover(catalog, catalog.read(sha256), name)
            for cover_id, sha256, name in other.rows("SELECT id, sha256, name FROM covers")
        }
        _copy_shared_rows(catalog, other, merged)
        models = _copy_models(catalog, other, merged)
        for (name,) in other.rows("SELECT name FROM runs ORDER BY id"):
            theirs = get_run(other, name)
            with catalog.transaction():
                ours = _counterpart(catalog, other, theirs) or _adopt(
                    catalog, theirs, models, merged
                )
                with control(catalog, ours):
                    merged.captures += RunMerger(catalog, ours, other, theirs, covers).merge()
    return merged


def _copy_shared_rows(catalog: Catalog, other: Catalog, merged: Merged) -> None:
    with catalog.transaction():
        for table in ("methods", "marks", "keys"):
            for row in other.rows(f"SELECT * FROM {table}"):
                catalog.insert(table, dict(row), ignore=True)
        for row in other.rows("SELECT * FROM calibrations"):
            catalog.insert("calibrations", dict(row) | {"id": None, "merged": True}, ignore=True)
        for row in other.rows("SELECT * FROM frozen_tables"):
            name, sql = row["name"], "SELECT data FROM frozen_tables WHERE name = ?"
            if catalog.value(sql, [name]) not in (None, row["data"]):
                name = f"{name}-{_short_hash(row['data'].encode())}"
            if catalog.insert("frozen_tables", dict(row) | {"name": name}, ignore=True):
                _note_name(merged, "frozen table", row["name"], name)


def _copy_models(catalog: Catalog, other: Catalog, merged: Merged) -> dict[str, str]:
    """Returns each model's name here."""
    names = {}
    for path in sorted((other.folder / "models").glob("*.safetensors")):
        data, target = path.read_bytes(), catalog.folder / "models" / path.name
        if target.exists() and target.read_bytes() != data:
            target = target.with_stem(f"{path.stem}-{_short_hash(data)}")
        if not target.exists():
            store.write_atomically(target, data)
            _note_name(merged, "model", path.stem, target.stem)
        names[path.stem] = target.stem
    return names


def _counterpart(catalog: Catalog, other: Catalog, theirs: Run) -> Run | None:
    """The same run, or an import of the same photos that each lab made for itself."""
    if name := catalog.value("SELECT name FROM runs WHERE uid = ?", [theirs.uid]):
        return get_run(catalog, name)
    ours = find_run(catalog, theirs.name)
    if ours is None or not ours.kind == theirs.kind == "import":
        return None
    photos = {row[0] for row in catalog.rows(_PHOTOS, [ours.id])}
    return ours if any(row[0] in photos for row in other.rows(_PHOTOS, [theirs.id])) else None


def _adopt(catalog: Catalog, theirs: Run, models: dict[str, str], merged: Merged) -> Run:
    numbered = (f"{theirs.name[:70]}-{number}" for number in itertools.count(2))
    name = next(n for n in itertools.chain([theirs.name], numbered) if not find_run(catalog, n))
    plan = dict(theirs.plan)
    if "methods" in plan:
        plan["methods"] = [models.get(method, method) for method in plan["methods"]]
    snapshots = {"plan": plan, "bench": theirs.bench, "versions": theirs.versions}
    row = vars(theirs) | {key: json.dumps(value) for key, value in snapshots.items()}
    catalog.insert("runs", row | {"id": None, "name": name, "merged": True})
    merged.runs += 1
    _note_name(merged, "run", theirs.name, name)
    return get_run(catalog, name)


def _note_name(merged: Merged, kind: str, old: str, new: str) -> None:
    if old != new:
        merged.renamed.append(f"The {kind} {old!r} is called {new!r} here, as its name was taken.")


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]

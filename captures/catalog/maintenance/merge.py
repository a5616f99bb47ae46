"""Merging another lab into this one. Merging again adds only what is new, and removes nothing."""

import itertools
import json
import sqlite3
from collections.abc import Mapping

from captures.catalog.covers import add_cover
from captures.catalog.database import Catalog
from captures.catalog.maintenance.file_merger import FileMerger, MergeResult, placeholder_name
from captures.catalog.maintenance.files import CheckModel, Progress
from captures.catalog.maintenance.integrity import database_problems
from captures.catalog.maintenance.redacted_copy import RedactorOf, redacted_copy
from captures.catalog.maintenance.run_merger import RunMerger
from captures.catalog.runs import Run, find_run, get_run, run_lock, run_names
from captures.catalog.states import RunKind
from captures.errors import CapturesError
from captures.file_names import folded, short_hash

_PHOTOS = "SELECT sha256 FROM captures JOIN shots ON shots.id = shot_id WHERE run_id = ?"
# A damaged row of these can be left out. What depends on it is decoded again.
_DROPPABLE = ("features", "results", "keys", "wrong_pairs", "frozen_tables")


def merge_catalog(
    catalog: Catalog,
    other: Catalog,
    progress: Progress,
    check_model: CheckModel,
    redactor_of: RedactorOf,
) -> MergeResult:
    """Add what `other` has. A bad file is named in `problems`, and a later merge can copy it."""
    if other.path.samefile(catalog.path):
        raise CapturesError(f"{other.folder} is this lab itself. Name another lab's folder.")
    catalog.require_writable()
    merged = MergeResult(other.folder)
    with redacted_copy(other, redactor_of) as source:
        _drop_damaged_rows(source, merged)
        files = FileMerger(catalog, source, merged, check_model)
        files.copy_stored(progress)
        covers: dict[int, int] = {}
        for row in source.rows("SELECT * FROM covers ORDER BY id"):
            covers[row["id"]] = _copy_cover(catalog, row, covers)
        _copy_shared_rows(catalog, source, merged)
        models = files.copy_models()
        same_name = set()
        names = run_names(source)
        for theirs in (get_run(source, name) for name in names):
            try:
                if _merge_run(catalog, source, theirs, covers, models, merged).name == theirs.name:
                    same_name.add(theirs.name)
            except CapturesError as error:
                merged.problems.append(f"Not merged: {error}")
        files.copy_others(set(names) - same_name)
    return merged


def _drop_damaged_rows(source: Catalog, merged: MergeResult) -> None:
    """Remove damaged rows from the private copy, or refuse it if other rows depend on them."""
    problems = database_problems(source)
    for problem in problems:
        if problem.table not in _DROPPABLE:
            raise CapturesError(
                f"{source.path} is damaged ({problem.text}), so nothing was merged from it. "
                "Run `nimark-lab catalog check` on it, and merge its backup instead."
            )
    source.rows("PRAGMA foreign_keys = OFF")
    for problem in problems:
        source.execute(f"DELETE FROM {problem.table} WHERE rowid = ?", [problem.row_id])
        merged.problems.append(f"Not copied: {problem.text}")
    source.execute(
        "DELETE FROM results WHERE (method_hash, message) NOT IN "
        "(SELECT method_hash, message FROM keys)"
    )


def _copy_cover(catalog: Catalog, row: sqlite3.Row, covers: Mapping[int, int]) -> int:
    if known := catalog.value("SELECT id FROM covers WHERE sha256 = ?", [row["sha256"]]):
        return int(known)
    try:
        return add_cover(catalog, catalog.read(row["sha256"]), row["name"])
    except CapturesError:  # Its file is bad or does not open here, so their row is copied.
        with catalog.transaction():
            cover_id = catalog.value("SELECT coalesce(max(id), 0) + 1 FROM covers")
            original = covers.get(row["picture_id"])
            picture_id = catalog.value("SELECT picture_id FROM covers WHERE id = ?", [original])
            ids = {"id": cover_id, "picture_id": picture_id or cover_id}
            return catalog.insert("covers", dict(row) | ids)


def _merge_run(
    catalog: Catalog,
    other: Catalog,
    theirs: Run,
    covers: Mapping[int, int],
    models: Mapping[str, str],
    merged: MergeResult,
) -> Run:
    with catalog.transaction():
        same = _find_same_run(catalog, other, theirs)
        ours = same or _add_merged_run(catalog, theirs, models, merged)
        with run_lock(catalog, ours):
            merged.captures += RunMerger(catalog, ours, other, theirs, covers).merge()
        arrived = {placeholder_name(name): here for name, here in models.items()}
        if (plan := _plan_with_method_names(ours, arrived)) != ours.plan:
            catalog.update("runs", ours.id, {"plan": json.dumps(plan)})
    return ours


def _plan_with_method_names(run: Run, names: Mapping[str, str]) -> dict[str, object]:
    plan = dict(run.plan)
    if "methods" in plan:
        plan["methods"] = [names.get(method, method) for method in plan["methods"]]
    return plan


def _copy_shared_rows(catalog: Catalog, other: Catalog, merged: MergeResult) -> None:
    with catalog.transaction():
        for table in ("methods", "marks", "keys"):
            for row in other.rows(f"SELECT * FROM {table}"):
                catalog.insert(table, dict(row), ignore=True)
        for row in other.rows("SELECT * FROM calibrations"):
            catalog.insert("calibrations", dict(row) | {"id": None, "merged": True}, ignore=True)
        for row in other.rows("SELECT * FROM frozen_tables"):
            name, sql = row["name"], "SELECT data FROM frozen_tables WHERE name = ?"
            if catalog.value(sql, [name]) not in (None, row["data"]):
                name = f"{name[:71]}-{short_hash(row['data'].encode())}"
            if catalog.insert("frozen_tables", dict(row) | {"name": name}, ignore=True):
                merged.record_rename("frozen table", row["name"], name)


def _find_same_run(catalog: Catalog, other: Catalog, theirs: Run) -> Run | None:
    """Return our copy of their run, or our own import of the same name and photos."""
    if name := catalog.value("SELECT name FROM runs WHERE uid = ?", [theirs.uid]):
        return get_run(catalog, name)
    ours = find_run(catalog, theirs.name)
    if ours is None or not ours.kind == theirs.kind == RunKind.IMPORT:
        return None
    photos = {row[0] for row in catalog.rows(_PHOTOS, [ours.id])}
    return ours if any(row[0] in photos for row in other.rows(_PHOTOS, [theirs.id])) else None


def _add_merged_run(
    catalog: Catalog, theirs: Run, models: Mapping[str, str], merged: MergeResult
) -> Run:
    numbered = (f"{theirs.name[:70]}-{number}" for number in itertools.count(2))
    taken = set(map(folded, run_names(catalog)))
    name = next(n for n in itertools.chain([theirs.name], numbered) if folded(n) not in taken)
    plan = _plan_with_method_names(theirs, models)
    snapshots = {"plan": plan, "bench": theirs.bench, "versions": theirs.versions}
    row = vars(theirs) | {key: json.dumps(value) for key, value in snapshots.items()}
    catalog.insert("runs", row | {"id": None, "name": name, "merged": True})
    merged.runs += 1
    merged.record_rename("run", theirs.name, name)
    return get_run(catalog, name)

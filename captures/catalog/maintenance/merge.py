"""Merging another lab into this one. Merging again adds only what is new, and removes nothing."""

import itertools
import json
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import replace

from captures.catalog.covers import add_cover
from captures.catalog.database import Catalog, now
from captures.catalog.maintenance.copied_rows import copy_cover_row, copy_run_row, find_cover_id
from captures.catalog.maintenance.file_merger import FileMerger, MergeResult, placeholder_name
from captures.catalog.maintenance.files import CheckModel, Progress
from captures.catalog.maintenance.integrity import database_problems
from captures.catalog.maintenance.pruned_runs import drop_pruned_runs
from captures.catalog.maintenance.redacted_copy import RedactorOf, redacted_copy
from captures.catalog.maintenance.run_merger import RunMerger
from captures.catalog.maintenance.same_run import find_same_run, join_plans
from captures.catalog.prune_lock import without_pruning
from captures.catalog.run_changes import SHORT_UID, pruned_uids
from captures.catalog.runs import Run, find_run_by_uid, run_lock, run_names, stored_runs
from captures.errors import CapturesError
from captures.file_names import folded, short_hash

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
    with without_pruning(catalog), redacted_copy(other, redactor_of) as source:
        _drop_damaged_rows(source, merged)
        merged.notes += [
            f"The run {run.name!r} was left out: it is deleted there, and was pruned here."
            for run in drop_pruned_runs(catalog, source)
        ]
        files = FileMerger(catalog, source, merged, check_model)
        files.copy_stored(progress)
        covers: dict[int, int] = {}
        for row in source.rows("SELECT * FROM covers ORDER BY id"):
            covers[row["id"]] = _copy_cover(catalog, row, covers)
        _copy_shared_rows(catalog, source, merged)
        models = files.copy_models()
        same_name = set()
        for theirs in stored_runs(source):
            try:
                ours = _merge_run(catalog, source, theirs, covers, models, merged)
                if ours.name == theirs.name and not (ours.deleted_at or theirs.deleted_at):
                    same_name.add(theirs.name)
            except CapturesError as error:
                merged.problems.append(f"Not merged: {error}")
        files.copy_others({run.name for run in stored_runs(source)} - same_name)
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
    if known := find_cover_id(catalog, row["sha256"]):
        return known
    try:
        return add_cover(catalog, catalog.read(row["sha256"]), row["name"])
    except CapturesError:  # Its file is bad or does not open here.
        return copy_cover_row(catalog, row, covers)


def _merge_run(
    catalog: Catalog,
    other: Catalog,
    theirs: Run,
    covers: Mapping[int, int],
    models: Mapping[str, str],
    merged: MergeResult,
) -> Run:
    theirs = replace(theirs, plan=_plan_with_method_names(theirs, models))
    with catalog.transaction():
        same = find_same_run(catalog, other, theirs)
        ours = same or _add_merged_run(catalog, theirs, merged)
        with run_lock(catalog, ours):
            if same and join_plans(catalog, ours, other, theirs):
                merged.notes.append(f"The plan of {ours.name!r} has gained what was added there.")
                ours = find_run_by_uid(catalog, ours.uid) or ours
            merged.captures += RunMerger(catalog, ours, other, theirs, covers).merge()
        arrived = {placeholder_name(name): here for name, here in models.items()}
        if (plan := _plan_with_method_names(ours, arrived)) != ours.plan:
            catalog.update("runs", ours.id, {"plan": json.dumps(plan)})
    merged.notes += _differences(ours, theirs, is_new=not same)
    return ours


def _plan_with_method_names(run: Run, names: Mapping[str, str]) -> dict[str, object]:
    plan = dict(run.plan)
    if "methods" in plan:
        # A model's name may be followed by a variant, such as @strength=2.
        parts = ((method, *method.partition("@")) for method in plan["methods"])
        plan["methods"] = [
            names.get(whole) or names.get(model, model) + at + variant
            for whole, model, at, variant in parts
        ]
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


def _add_merged_run(catalog: Catalog, theirs: Run, merged: MergeResult) -> Run:
    """A run that was pruned here comes back as a deleted one."""
    deleted_at = theirs.deleted_at or (now() if theirs.uid in pruned_uids(catalog) else None)
    numbered = (f"{theirs.name[:70]}-{number}" for number in itertools.count(2))
    taken = set() if deleted_at else set(map(folded, run_names(catalog)))
    name = next(n for n in itertools.chain([theirs.name], numbered) if folded(n) not in taken)
    plan = {**theirs.plan, "name": name} if "name" in theirs.plan else theirs.plan
    merged.runs += 1
    merged.record_rename("run", theirs.name, name)
    changed = replace(theirs, name=name, plan=plan, merged=True, deleted_at=deleted_at)
    return copy_run_row(catalog, changed)


def _differences(ours: Run, theirs: Run, *, is_new: bool) -> Iterator[str]:
    """Say where the labs disagree. A merge never renames, deletes or restores a run here."""
    run, undo = f"The run {theirs.name!r}", f"`nimark-lab delete --undo {ours.uid[:SHORT_UID]}`"
    if is_new and ours.deleted_at:
        why = "is deleted there" if theirs.deleted_at else "was pruned here"
        yield f"{run} {why}, and was added as a deleted run. {undo} brings it back."
    elif ours.deleted_at and not theirs.deleted_at:
        yield f"{run} is deleted here, and stays so. {undo} brings it back."
    elif theirs.deleted_at and not ours.deleted_at:
        yield f"{run} is deleted there, but not here."
    if not is_new and ours.name != theirs.name:
        yield f"{run} is called {ours.name!r} here."

"""Bringing photos that were taken by hand into a run, from a manifest."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from captures.catalog import Catalog
from captures.catalog.arrivals import add_capture, recover_arrivals
from captures.catalog.covers import add_cover
from captures.catalog.events import log_event
from captures.catalog.rectifications import add_rectification
from captures.catalog.routes import note_not_located
from captures.catalog.runs import Run, add_run, check_name, find_run, run_lock
from captures.catalog.showings import add_showing
from captures.catalog.states import EventKind, RunKind
from captures.catalog.verdicts import accept, fail, reject
from captures.errors import CapturesError
from captures.frame import Layout
from captures.locate import Located, Rejected, locate_unknown_layout, locate_unmarked
from captures.manifest import Row, read_manifest
from captures.photo import read_file, read_photo
from captures.reasons import UNREADABLE
from captures.rectify import rectify
from lab.data.wrong_poses import pose_warnings
from lab.errors import LabError
from lab.importing.manifest_exposures import LABELS, ManifestExposures
from lab.methods.messages import message_seed
from lab.progress import progress_bar
from lab.versions import versions

_COVER = "SELECT sha256, width_px, height_px FROM covers WHERE id = ?"
_KNOWN = """
SELECT shots.*, captures.id AS capture, details, verdict FROM captures
JOIN shots ON shots.id = shot_id WHERE sha256 = ? AND run_id = ?
"""
_ROUTE_IS_KNOWN = """
SELECT 1 FROM rectifications WHERE capture_id = :capture AND corners_from IN ('markers', 'detected')
UNION ALL SELECT 1 FROM events WHERE run_id = :run AND shot_id = :shot AND kind = 'not located'
LIMIT 1
"""


@dataclass
class Imported:
    """`problems` are rows that were not taken; `unlocated` were, as failed shots."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    problems: list[str] = field(default_factory=list)
    unlocated: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def import_manifest(catalog: Catalog, path: Path, name: str) -> Imported:
    """A photo is known by its bytes, so importing again only applies the corrections."""
    check_name(name)
    manifest = read_manifest(path)
    outcome = Imported(warnings=list(manifest.warnings))
    problems = [(problem.line, problem.message) for problem in manifest.problems]
    if manifest.rows:
        run = _run_for(catalog, name)
        with run_lock(catalog, run):
            recover_arrivals(catalog, run)
            exposures = ManifestExposures(catalog, run)
            rows = exposures.originals(manifest.rows)
            problems += _import_rows(catalog, run, path, rows, outcome)
            outcome.warnings += [*exposures.finish(), *pose_warnings(catalog, run)]
            _drop_leftovers(catalog, run)
    outcome.problems = [f"{path}, line {line}: {text}" for line, text in sorted(problems)]
    return outcome


def _run_for(catalog: Catalog, name: str) -> Run:
    run = find_run(catalog, name)
    if run is not None and run.kind != "import":
        raise LabError(f"the run {name!r} is a {run.kind}, not an import. Choose another --name.")
    return run or add_run(catalog, name, RunKind.IMPORT, plan={}, bench={}, versions=versions())


def _drop_leftovers(catalog: Catalog, run: Run) -> None:
    """Remove the shot that a killed import left without a photo, and a run without any."""
    with catalog.transaction():
        catalog.execute("DELETE FROM shots WHERE run_id = ? AND attempts = 0", [run.id])
        if not catalog.value("SELECT 1 FROM shots WHERE run_id = ?", [run.id]):
            catalog.execute("DELETE FROM runs WHERE id = ?", [run.id])


def _import_rows(
    catalog: Catalog, run: Run, path: Path, rows: Sequence[Row], outcome: Imported
) -> list[tuple[int, str]]:
    problems = []
    first_line: dict[str, int] = {}
    cover_ids: dict[Path, int] = {}
    with progress_bar(f"Importing {path.name}") as progress:
        for done, row in enumerate(rows, 1):
            try:
                data = read_file(row.photo)
                earlier = first_line.get(digest := hashlib.sha256(data).hexdigest())
                if earlier:
                    raise CapturesError(
                        f"{row.photo} is the photo of line {earlier} again. Remove one."
                    )
                if row.cover not in cover_ids:
                    cover_ids[row.cover] = add_cover(catalog, read_file(row.cover), str(row.cover))
                change, missed = _import_row(catalog, run, row, data, digest, cover_ids[row.cover])
            except (CapturesError, MemoryError) as error:
                problems.append((row.line, str(error)))
            else:
                first_line[digest] = row.line
                setattr(outcome, change, getattr(outcome, change) + 1)
                outcome.unlocated += [f"{path}, line {row.line}: {missed}"] if missed else []
            progress(done, len(rows))
    return problems


def _import_row(
    catalog: Catalog, run: Run, row: Row, data: bytes, sha256: str, cover_id: int
) -> tuple[str, str | None]:
    """Returns "added", "updated" or "unchanged", and why the picture was not found, if so."""
    known = catalog.row(_KNOWN, [sha256, run.id])
    details = {"corners": json.loads(json.dumps(row.corners))}
    settled = known and known["verdict"] != "unchecked" and json.loads(known["details"]) == details
    # Found before any row is written, so that a bad photo or bad corners change nothing.
    cover, *size_px = catalog.rows(_COVER, [cover_id])[0]
    found, layout = (None, None) if settled else _locate(data, row, (size_px[0], size_px[1]))
    labels: dict[str, Any] = {label: getattr(row, label) for label in LABELS}
    labels |= {"cover_id": cover_id, "message": message_seed(0, cover)}
    labels["simulated"] = _is_simulated(catalog, row, data, sha256, known)
    source = _source(row, found, layout)
    if known is None:
        shot_id = catalog.insert("shots", {"run_id": run.id, "corners_from": source, **labels})
        files = [(row.photo.name, data)]
        capture_id = add_capture(catalog, run, shot_id, files, simulated=labels["simulated"])
    else:
        shot_id, capture_id = known["id"], known["capture"]
        catalog.keep(data, "photos", row.photo.name)  # mends a damaged copy
        if settled and all(known[label] == value for label, value in labels.items()):
            return "unchanged", _why_rejected(catalog, capture_id)
    with catalog.transaction():
        if known and known["verdict"] != "unchecked":
            _note_changes(catalog, run, known, labels, details["corners"])
        catalog.update("shots", shot_id, labels | ({} if settled else {"corners_from": source}))
        changes = {"simulated": labels["simulated"], "details": json.dumps(details)}
        if layout and isinstance(found, Located):
            changes["showing_id"] = add_showing(catalog, run.id, found.code or 0, layout)
        catalog.update("captures", capture_id, changes)
        if isinstance(found, Rejected):
            reject(catalog, capture_id, found.reason, str(found))
            fail(catalog, shot_id)
            note_not_located(catalog, run, shot_id, source)
        elif found:
            add_rectification(catalog, capture_id, found, source)
            accept(catalog, capture_id)
    return "updated" if known else "added", _why_rejected(catalog, capture_id)


def _note_changes(
    catalog: Catalog, run: Run, known: sqlite3.Row, labels: dict[str, Any], corners: Any
) -> None:
    """Log what a row changes in a shot that has an outcome, so that summaries can say so."""
    named = [label for label in (*LABELS, "simulated") if known[label] != labels[label]]
    changes = [f"{label} from {known[label]!r} to {labels[label]!r}" for label in named]
    if known["cover_id"] != labels["cover_id"]:
        earlier = catalog.value("SELECT name FROM covers WHERE id = ?", [known["cover_id"]])
        changes.append(f"cover from {earlier!r}")
    before = json.loads(known["details"]).get("corners")
    if before not in (None, corners):
        changes.append(f"corners from {before!r} to {corners!r}")
    if changes:
        log_event(catalog, run, EventKind.CORRECTED, ", ".join(changes), shot_id=known["id"])
    # The first release did not log the failure, and the new corners would erase its last trace.
    if before is None and corners is not None and _failed_unlogged(catalog, known):
        note_not_located(catalog, run, known["id"], "detected")


def _failed_unlogged(catalog: Catalog, known: sqlite3.Row) -> bool:
    where = {"run": known["run_id"], "shot": known["id"], "capture": known["capture"]}
    return not catalog.value(_ROUTE_IS_KNOWN, where)


def _locate(
    data: bytes, row: Row, cover_px: tuple[int, int]
) -> tuple[Located | Rejected, Layout | None]:
    """By the given corners, else by our frame's markers, else by the outline."""
    name = str(row.photo)
    if row.corners is not None:
        return rectify(data, row.corners, name=name), None
    with suppress(Rejected):
        return locate_unknown_layout(data, cover_px, name=name)
    try:
        return locate_unmarked(data, name), None
    except Rejected as error:
        if error.reason in UNREADABLE:
            raise
        return error, None


def _source(row: Row, found: Located | Rejected | None, layout: Layout | None) -> str:
    if row.corners is None:
        mirrored = isinstance(found, Rejected) and found.reason == "mirrored"
        return "markers" if layout or mirrored else "detected"
    return "whole" if row.corners == "whole" else "given"


def _is_simulated(
    catalog: Catalog, row: Row, data: bytes, sha256: str, known: sqlite3.Row | None
) -> bool:
    """A manifest can declare a photo simulated, but cannot pass off a simulated one as real."""
    elsewhere = "SELECT 1 FROM captures WHERE sha256 = ? AND simulated AND id IS NOT ?"
    if row.simulated or catalog.value(elsewhere, [sha256, known["capture"] if known else None]):
        return True
    if known and (row.simulated is None or not known["simulated"]):
        return bool(known["simulated"])
    return says_simulated(data, str(row.photo))


def says_simulated(data: bytes, name: str) -> bool:
    """The virtual cameras say so in EXIF."""
    exif = read_photo(data, name=name, reduce=8).exif
    return "simulated" in f"{exif.get('make')} {exif.get('model')}".lower()


def _why_rejected(catalog: Catalog, capture_id: int) -> str | None:
    explanation: str | None = catalog.value(
        "SELECT explanation FROM captures WHERE id = ?", [capture_id]
    )
    return explanation

"""Importing the photos of a manifest into a run."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

from captures.catalog import (
    Capture,
    Catalog,
    CornersFrom,
    Cover,
    EventKind,
    Run,
    RunKind,
    ShotLabels,
    Verdict,
    accept_capture,
    add_capture,
    add_cover,
    add_imported_shot,
    add_rectification,
    add_run,
    add_showing,
    captures_of_file,
    check_name,
    delete_unused_shots,
    fail_shot,
    find_run,
    get_capture,
    get_cover,
    get_shot,
    has_automatic_outcome,
    is_simulated_elsewhere,
    log_event,
    log_not_located,
    recover_arrivals,
    reject_capture,
    run_lock,
    update_imported_shot,
)
from captures.errors import CapturesError
from captures.locate import Located, Rejected
from captures.manifest import Row, read_manifest
from captures.photo import read_cover, read_file
from lab.data.wrong_poses import pose_warnings
from lab.errors import LabError
from lab.importing.capture_files import import_summary
from lab.importing.manifest_exposures import ManifestExposures
from lab.importing.row_marks import GivenMark, mark_warnings
from lab.importing.row_photo import RowPhoto
from lab.methods.messages import message_seed
from lab.prefetch import map_ahead
from lab.progress import track
from lab.versions import versions

_CACHED_COVERS = 16


@dataclass
class ManifestImport:
    """What an import did. The fields are the keys of `import --json`."""

    run: str
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    problems: list[str] = field(default_factory=list)
    """Rows that were not imported."""
    unlocated: list[str] = field(default_factory=list)
    """Rows that were imported as failed shots, since no picture was found in the photo."""
    warnings: list[str] = field(default_factory=list)

    @property
    def messages(self) -> list[str]:
        return [*self.warnings, *self.unlocated, *self.problems]

    @property
    def ok(self) -> bool:
        return self.exit_status == 0

    @property
    def exit_status(self) -> int:
        return 2 if self.problems else 1 if self.unlocated else 0

    def __str__(self) -> str:
        details = {
            "Updated {}.": (self.updated, "photo"),
            "Left {} unchanged.": (self.unchanged, "photo"),
            "Found no picture in {}.": (len(self.unlocated), "photo"),
            "Could not import {}.": (len(self.problems), "row"),
        }
        return import_summary(self.run, self.added, details)


def import_manifest(catalog: Catalog, path: Path, name: str) -> ManifestImport:
    """Import a manifest's photos. A photo that the run already has only gets its corrections."""
    check_name(name)
    manifest = read_manifest(path)
    result = ManifestImport(name, warnings=list(manifest.warnings))
    problems = [(problem.line, problem.message) for problem in manifest.problems]
    result.warnings += [f"{path}: {warning}" for warning in mark_warnings(manifest.rows)]
    if manifest.rows:
        run = _find_or_add_run(catalog, name)
        with run_lock(catalog, run):
            recover_arrivals(catalog, run)
            exposures = ManifestExposures(catalog, run)
            rows = exposures.originals(manifest.rows)
            problems += _import_rows(catalog, run, path, rows, result)
            result.warnings += [*exposures.finish(), *pose_warnings(catalog, run)]
            delete_unused_shots(catalog, run)
    result.problems = [f"{path}, line {line}: {text}" for line, text in sorted(problems)]
    return result


def _find_or_add_run(catalog: Catalog, name: str) -> Run:
    run = find_run(catalog, name)
    if run is not None and run.kind != RunKind.IMPORT:
        raise LabError(f"the run {name!r} is a {run.kind}, not an import. Choose another --name.")
    return run or add_run(catalog, name, RunKind.IMPORT, plan={}, bench={}, versions=versions())


def _import_rows(
    catalog: Catalog, run: Run, path: Path, rows: Sequence[Row], result: ManifestImport
) -> list[tuple[int, str]]:
    """Count each row in `result`, and return the line and the error of those that failed."""
    problems = []
    first_line: dict[str, int] = {}
    covers: dict[Path, Cover] = {}
    cover_pixels = lru_cache(_CACHED_COVERS)(lambda file: read_cover(read_file(file)))

    def read(row: Row) -> RowPhoto:
        photo = RowPhoto(row, cover_pixels)
        # The import repeats what fails here, and reports it in its place among the other checks.
        with suppress(CapturesError, MemoryError):
            if not _located_before(_known_capture(catalog, run, photo), row):
                photo.locate()
                photo.says_simulated()
        return photo

    for row, reading in zip(
        track(f"Importing {path.name}", rows), map_ahead(read, rows), strict=True
    ):
        try:
            photo = reading.result()
            if earlier := first_line.get(photo.sha256):
                raise CapturesError(
                    f"{row.photo} is the photo of line {earlier} again. Remove one."
                )
            if (file := row.full_size_cover or row.cover) not in covers:
                cover_id = add_cover(catalog, read_file(file), str(file), row.cover_name)
                covers[file] = get_cover(catalog, cover_id)
            change, capture_id = _import_row(catalog, run, photo, covers[file])
        except (CapturesError, MemoryError) as error:
            problems.append((row.line, str(error)))
        else:
            first_line[photo.sha256] = row.line
            setattr(result, change, getattr(result, change) + 1)
            if why_rejected := get_capture(catalog, capture_id).explanation:
                result.unlocated.append(f"{path}, line {row.line}: {why_rejected}")
    return problems


def _known_capture(catalog: Catalog, run: Run, photo: RowPhoto) -> Capture | None:
    return next(iter(captures_of_file(catalog, run, photo.sha256)), None)


def _details(row: Row) -> dict[str, object]:
    return {"corners": json.loads(json.dumps(row.corners))}


def _located_before(known: Capture | None, row: Row) -> bool:
    return bool(known and known.verdict != Verdict.UNCHECKED and known.details == _details(row))


def _import_row(
    catalog: Catalog, run: Run, photo: RowPhoto, cover: Cover
) -> tuple[Literal["added", "updated", "unchanged"], int]:
    """Add or correct the row's shot. Return which of them it was, and the capture's id."""
    row, data, details = photo.row, photo.data, _details(photo.row)
    mark = GivenMark(row.mark, cover) if row.mark else None
    known = _known_capture(catalog, run, photo)
    checked = known is not None and known.verdict != Verdict.UNCHECKED
    old = get_shot(catalog, known.shot_id) if known and _located_before(known, row) else None
    if old and (row.corners != "cover" or old.cover_id == cover.id):
        found, source, layout = None, old.corners_from, None
    else:
        # This comes before any write, so that a bad photo or bad corners change nothing.
        found, source, layout = photo.locate()
    simulated = _is_simulated(catalog, photo, known)
    labels = ShotLabels(cover.id, message_seed(0, cover.sha256), simulated, row.levels)
    if mark:
        mark.store(catalog)
        labels = labels._replace(message=mark.message, marked_by=mark.marked_by)
    if known is None:
        shot_id = add_imported_shot(catalog, run, labels, source)
        capture_id = add_capture(
            catalog, run, shot_id, [(row.photo.name, data)], simulated=simulated
        )
    else:
        shot_id, capture_id = known.shot_id, known.id
        catalog.keep(data, "photos", row.photo.name)  # repairs a damaged copy
    capture, shot = known or get_capture(catalog, capture_id), get_shot(catalog, shot_id)
    before = ShotLabels(shot.cover_id, shot.message, shot.simulated, shot.levels, shot.marked_by)
    if found is None and labels == before:
        return "unchanged", capture_id
    with catalog.transaction():
        if checked:
            _log_corrections(catalog, run, capture, before, labels, details["corners"])
        showing_id = capture.showing_id
        if layout and isinstance(found, Located):
            showing_id = add_showing(catalog, run.id, found.code or 0, layout)
        update_imported_shot(catalog, capture, labels, source, details, showing_id)
        if isinstance(found, Rejected):
            reject_capture(catalog, capture_id, found.reason, str(found))
            fail_shot(catalog, shot_id)
            log_not_located(catalog, run, shot_id, source)
        elif found:
            add_rectification(catalog, capture_id, found, source)
            accept_capture(catalog, capture_id)
            if source == CornersFrom.COVER:
                log_event(catalog, run, EventKind.ALIGNED, source, shot_id=shot_id)
    return "updated" if known else "added", capture_id


def _log_corrections(
    catalog: Catalog, run: Run, capture: Capture, old: ShotLabels, new: ShotLabels, corners: object
) -> None:
    """Log what a row changes in a shot that has an outcome, so that summaries can report it."""
    was, now = (each.levels.by_name() | {"simulated": each.simulated} for each in (old, new))
    changed = [key for key in was | now if was.get(key) != now.get(key)]
    changes = [f"{key} from {was.get(key)!r} to {now.get(key)!r}" for key in changed]
    if old.cover_id != new.cover_id:
        changes.append(f"cover from {get_cover(catalog, old.cover_id).name!r}")
    elif (old.message, old.marked_by) != (new.message, new.marked_by):
        changes.append("message, marked picture or method")
    old_corners = capture.details.get("corners")
    if old_corners not in (None, "cover", corners):  # The outcome of a search is kept.
        changes.append(f"corners from {old_corners!r} to {corners!r}")
    if changes:
        log_event(catalog, run, EventKind.CORRECTED, ", ".join(changes), shot_id=capture.shot_id)
    # The first release did not log a failed search, and the new corners would hide it.
    if old_corners is None and corners and not has_automatic_outcome(catalog, run, capture):
        log_not_located(catalog, run, capture.shot_id, CornersFrom.DETECTED)


def _is_simulated(catalog: Catalog, photo: RowPhoto, known: Capture | None) -> bool:
    """A manifest can declare a photo simulated, but cannot declare a simulated one real."""
    row = photo.row
    if row.simulated or is_simulated_elsewhere(catalog, photo.sha256, known.id if known else None):
        return True
    if known:
        was_simulated = get_shot(catalog, known.shot_id).simulated
        if row.simulated is None or not was_simulated:
            return was_simulated
    return photo.says_simulated()

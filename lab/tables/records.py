"""Results for programs: one flat record for each cell, and one for each capture."""

import math
from collections.abc import Iterator
from dataclasses import MISSING, asdict, fields
from typing import Any

from captures.catalog import Catalog
from lab.methods.photometry import corrections_of
from lab.scoring.summary import CORNERS_LABELS, Summary
from lab.tables.cells import FLAGS, Cell, fidelity
from lab.tables.data import lens_pose
from lab.tables.labels import AXES
from lab.tables.layout import Key
from lab.tables.results import ResultGrid

Record = dict[str, Any]

_POSE = ("pan_deg", "tilt_deg", "distance_cm")
# These come last, so that a script which reads the CSV by position finds the others in place.
_LAST_COLUMNS = [item.name for item in fields(Summary) if item.default is not MISSING]
_SHOTS = """
SELECT shots.id, captures.uid, captures.sha256, covers.name, covers.sha256 FROM shots
JOIN covers ON covers.id = cover_id LEFT JOIN captures ON captures.id = capture_id WHERE run_id = ?
"""


def cell_records(results: ResultGrid) -> list[Record]:
    """A missing cell has a record too, with n = 0."""
    grid = results.grid
    return [_record(results, (*row, column)) for row in grid.rows for column in grid.columns]


def _record(results: ResultGrid, key: Key) -> Record:
    values, cell = results.grid.values(key), results.cells.get(key)
    method = next(e.scores.method for e in results.evidence.entrants if e.label == values["method"])
    counts = {item.name: 0 if item.type is int else None for item in fields(Summary)}
    summary = asdict(cell.summary) if cell else counts
    low, high = cell.bounds if cell else (None, None)
    runs = dict.fromkeys(condition.run for condition in cell.conditions) if cell else {}
    record: Record = {
        "run": ", ".join(runs) or values.get("run"),
        **{name: values.get(name) for name in ("method", "display", "camera")},
        **{name: values.get(axis) for name, axis in zip(_POSE, AXES, strict=True)},
        "pooled": ", ".join(results.grid.pooled) or None,
        "corners_from": values["corners"],
        "alignment": CORNERS_LABELS[values["corners"]],
        **{name: value for name, value in summary.items() if name not in _LAST_COLUMNS},
        "simulated": values["simulated"] or method.simulated,
        "simulated_photos": values["simulated"],
        "ber_low": low,
        "ber_high": high,
        "covers": len(cell.covers) if cell else 0,
        "flags": ", ".join(FLAGS[flag] for flag in results.flags.get(key, "")) or None,
        "corrected": bool(cell and corrections_of(method).names(cell.conditions)),
        "method_hash": method.hash,
        "payload_bits": method.message_bits,
    }
    if results.layout.kind == "methods":
        psnr_db, ssim = fidelity([cell] if cell else [])
        record |= {"psnr_db": "inf" if psnr_db == math.inf else psnr_db, "ssim": ssim}
    if results.differences:
        found = results.differences.get(key)
        names = ("reference", "pairs", "difference", "difference_low", "difference_high")
        figures = (results.reference, found.n, *found.points) if found else (None,) * len(names)
        record |= dict(zip(names, figures, strict=True))
    return record | {name: summary[name] for name in _LAST_COLUMNS}


def capture_records(catalog: Catalog, results: ResultGrid) -> list[Record]:
    """Every shot behind the table, for each method, with those that failed or do not count."""
    shots = {
        row[0]: row[1:] for run in results.evidence.runs for row in catalog.rows(_SHOTS, [run.id])
    }
    return [record for cell in results.cells.values() for record in _shots(results, cell, shots)]


def _shots(results: ResultGrid, cell: Cell, shots: dict[int, Any]) -> Iterator[Record]:
    method = cell.entrant.scores.method
    for shot in cell.outcomes:
        condition = shot.condition
        uid, photo_sha256, cover, cover_sha256 = shots[shot.shot_id]
        wrong = results.evidence.wrong_poses.get(shot.shot_id)
        lens = wrong.seen if wrong else lens_pose(condition)
        yield {
            "run": condition.run,
            "method": cell.entrant.label,
            "display": condition.display,
            "camera": condition.camera,
            **dict(zip(_POSE, results.evidence.poses[condition].planned, strict=True)),
            **{f"lens_{n}": value for n, value in zip(_POSE, lens, strict=True)},
            "corners_from": condition.corners_from,
            "simulated": condition.simulated or method.simulated,
            "cover": cover,
            "picture": shot.original_id,
            "repeat": shot.repeat,
            "shot": shot.shot_id,
            "capture": shot.capture_id,
            "state": shot.state,
            "attempts": shot.attempts,
            "excluded": shot.excluded,
            "left_out": shot.left_out,
            "counted": shot.counts and shot.errors is not None,
            "errors": shot.errors,
            "payload_bits": method.message_bits,
            "ber": None if shot.errors is None else 100 * shot.errors / method.message_bits,
            "route": shot.route,
            "shown_width_mm": shot.shown_width_mm,
            "capture_uid": uid,
            "photo_sha256": photo_sha256,
            "cover_sha256": cover_sha256,
            "method_hash": method.hash,
            "lens_pose_from": "photo" if wrong else "plan",
            **{name: getattr(shot, name) for name in ("duplicate", "corners_added", "revised")},
        }

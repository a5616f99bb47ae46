"""Stored calibrations. The newest of a kind for a camera, or for a pair, is used."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from captures.catalog.database import Catalog, now
from captures.catalog.states import CalibrationKind


@dataclass(frozen=True)
class Calibration:
    hash: str
    data: Mapping[str, Any]


def calibration_hash(row: Mapping[str, Any]) -> str:
    named = {key: row[key] for key in ("kind", "camera", "display", "simulated", "data")}
    named["simulated"] = bool(row["simulated"])
    return hashlib.sha256(json.dumps(named).encode()).hexdigest()


def add_calibration(
    catalog: Catalog,
    kind: CalibrationKind,
    data: Mapping[str, Any],
    *,
    camera: str,
    display: str | None = None,
    simulated: bool,
) -> Calibration:
    row = {"kind": kind, "camera": camera, "display": display, "simulated": simulated}
    row |= {"data": json.dumps(data)}
    digest = calibration_hash(row)
    with catalog.transaction():
        catalog.insert("calibrations", row | {"hash": digest, "created_at": now()}, ignore=True)
        renew = "UPDATE calibrations SET created_at = ?, merged = 0 WHERE hash = ?"
        catalog.execute(renew, [now(), digest])
    return Calibration(digest, data)


def find_calibration(
    catalog: Catalog,
    kind: CalibrationKind,
    *,
    camera: str | None,
    display: str | None = None,
    simulated: bool,
) -> Calibration | None:
    """Return the newest calibration. Simulated and real cameras of one name never share one."""
    row = catalog.row(
        "SELECT hash, data FROM calibrations "
        "WHERE kind = ? AND camera = ? AND display IS ? AND simulated = ? AND NOT merged "
        "ORDER BY created_at DESC, id DESC LIMIT 1",
        [kind, camera, display, simulated],
    )
    return Calibration(row[0], json.loads(row[1])) if row else None


def calibrated_cameras(catalog: Catalog) -> list[tuple[str, bool]]:
    """Return each camera that has a lens calibration in force, and whether it is simulated."""
    sql = "SELECT DISTINCT camera, simulated FROM calibrations WHERE kind = ? AND NOT merged"
    rows = catalog.tuples(sql, [CalibrationKind.INTRINSICS])
    return [(camera, bool(simulated)) for camera, simulated in rows]

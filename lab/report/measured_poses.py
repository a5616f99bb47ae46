"""The pose that each photo was really taken from, as far as it is known."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from captures.catalog import Catalog
from captures.catalog.runs import Run

_MOST_ESTIMATES = 5_000
_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)

_PHOTOS = """
SELECT camera, captures.simulated, pan_deg, tilt_deg, distance_cm,
    measured_pan_deg, measured_tilt_deg, measured_distance_cm,
    corners, width_px, height_px, shown_width_mm, shown_height_mm,
    json_extract(exif, '$.focal_35mm') AS focal_35mm
FROM shots JOIN captures ON captures.id = shots.capture_id
JOIN rectifications ON rectifications.id = rectification_id
LEFT JOIN showings ON showings.id = showing_id
WHERE shots.run_id = ? AND coalesce(pan_deg, tilt_deg, distance_cm) IS NOT NULL
    AND (measured_pan_deg IS NOT NULL OR (focal_35mm > 0 AND shown_width_mm > 0))
"""


class Source(NamedTuple):
    camera: str | None
    simulated: bool
    calibrated: bool


def measured_poses(catalog: Catalog, runs: Sequence[Run]) -> dict[Source, list[Sequence[float]]]:
    """For each photo: the commanded pan, tilt and distance, then the measured ones."""
    poses: dict[Source, list[Sequence[float]]] = defaultdict(list)
    uncalibrated = []
    for row in (row for run in runs for row in catalog.rows(_PHOTOS, [run.id])):
        if row["measured_pan_deg"] is None:
            uncalibrated.append(row)
        else:
            poses[Source(row[0], bool(row[1]), True)].append(row[2:8])
    chosen = np.random.default_rng(0).permutation(len(uncalibrated))[:_MOST_ESTIMATES]
    for row in (uncalibrated[place] for place in sorted(chosen)):
        poses[Source(row[0], bool(row[1]), False)].append((*row[2:5], *_estimate(row)))
    return poses


def _estimate(row: sqlite3.Row) -> tuple[float, float, float]:
    """Through an ideal lens of the focal length in EXIF. Good for a look, and for nothing else."""
    size_px = np.array([row["width_px"], row["height_px"]])
    focal_px = row["focal_35mm"] * math.hypot(*size_px) / _FULL_FRAME_DIAGONAL_MM
    rays = (np.array(json.loads(row["corners"])) - size_px / 2) / focal_px
    x, y = row["shown_width_mm"] / 20, row["shown_height_mm"] / 20
    corners_cm = np.array([(-x, -y, 0), (x, -y, 0), (x, y, 0), (-x, y, 0)])
    _, turn, shift = cv2.solvePnP(corners_cm, rays, np.eye(3), np.zeros(5))
    right, down, behind = (-cv2.Rodrigues(turn)[0].T @ shift).ravel().tolist()
    pan, tilt = math.atan2(right, -behind), math.atan2(-down, math.hypot(right, behind))
    return math.degrees(pan), math.degrees(tilt), math.hypot(right, down, behind)

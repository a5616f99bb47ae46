"""The pose that each photo was really taken from, as far as it is known."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from captures.catalog import Catalog, PhotoGeometry, Run, photo_geometries

_MAX_ESTIMATES = 5_000
_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)


class PoseSource(NamedTuple):
    camera: str | None
    simulated: bool
    calibrated: bool


def measured_poses(catalog: Catalog, runs: Sequence[Run]) -> dict[PoseSource, NDArray[np.float64]]:
    """Return for each photo the commanded pan, tilt and distance, and then the measured ones."""
    poses: dict[PoseSource, list[Sequence[float | None]]] = defaultdict(list)
    uncalibrated = []
    for photo in (photo for run in runs for photo in photo_geometries(catalog, run)):
        if photo.measured.pan_deg is None:
            uncalibrated.append(photo)
        else:
            source = PoseSource(photo.camera, photo.simulated, calibrated=True)
            poses[source].append((*photo.commanded, *photo.measured))
    chosen = np.random.default_rng(0).permutation(len(uncalibrated))[:_MAX_ESTIMATES]
    for photo in (uncalibrated[index] for index in sorted(chosen)):
        source = PoseSource(photo.camera, photo.simulated, calibrated=False)
        poses[source].append((*photo.commanded, *_estimate_pose(photo)))
    return {source: np.array(rows, float) for source, rows in poses.items()}


def _estimate_pose(photo: PhotoGeometry) -> tuple[float, float, float]:
    """Assume an ideal lens of the focal length in EXIF. The result is good only for a plot."""
    focal_px = photo.focal_35mm * math.hypot(*photo.size_px) / _FULL_FRAME_DIAGONAL_MM
    rays = (np.array(json.loads(photo.corners_json)) - np.array(photo.size_px) / 2) / focal_px
    x, y = (side_mm / 20 for side_mm in photo.shown_mm)
    corners_cm = np.array([(-x, -y, 0), (x, -y, 0), (x, y, 0), (-x, y, 0)])
    _, rotation, translation = cv2.solvePnP(corners_cm, rays, np.eye(3), np.zeros(5))
    right, down, behind = (-cv2.Rodrigues(rotation)[0].T @ translation).ravel().tolist()
    pan, tilt = math.atan2(right, -behind), math.atan2(-down, math.hypot(right, behind))
    return math.degrees(pan), math.degrees(tilt), math.hypot(right, down, behind)

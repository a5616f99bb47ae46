"""Finds ArUco markers, and from them a first, rough mapping."""

import copy
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from captures.arrays import UNIT_SQUARE, Points, area_px
from captures.calibration import Intrinsics
from captures.frame import strip
from captures.frame.layout import Layout, Strips, marker_origins
from captures.locate.mapping import ScreenMap
from captures.photo import ScaledPhoto

_QUICK_SIDE_PX = 1100
_MAX_SIDE_PX = 4200
_MAX_MARKERS = 24
_MAX_ERROR_CELLS = 1.0
_MAX_LAYOUTS = 3
_MAX_PAIRS = 3
_MIN_MIRRORED = 3


class Marker(NamedTuple):
    id: int
    corners: Points

    @property
    def strips(self) -> Strips:
        return "top-bottom" if self.id >= 6 else "left-right"

    @property
    def side(self) -> int:
        return self.id // 3 % 2

    def same_as(self, other: Self) -> bool:
        limit_px = np.ptp(self.corners, axis=0).max() / 2
        return self.id == other.id and np.abs(self.corners - other.corners).max() < limit_px


def search_markers(photo: ScaledPhoto) -> Iterator[list[Marker]]:
    """Try ever slower detector settings, and yield all markers found so far after each."""
    longest = max(photo.grey.shape)
    quick = 1 / math.ceil(longest / _QUICK_SIDE_PX)
    full = min(1, _MAX_SIDE_PX / longest)
    # Smoothing finds markers that moiré has broken up. Enlarging finds those with 2 px cells.
    tries = [(quick, 0, (31,)), (full, 0, (15,)), (full, 1.5, (25, 75)), (quick / 2, 0.7, (11, 41))]
    tries += [(2, 0, (15, 41))] if 2 * longest <= _MAX_SIDE_PX else []
    found: list[Marker] = []
    for zoom, sigma_px, windows_px in tries:
        detected = _detect(photo, zoom, sigma_px, windows_px)
        new = [marker for marker in detected if not any(map(marker.same_as, found))]
        found = (found + new)[:_MAX_MARKERS]
        yield found


def is_mirrored(photo: ScaledPhoto, unflipped: int | None = None, tries: int = 3) -> bool:
    """Test whether the flipped photo shows several markers of a frame, and more than the photo.

    `unflipped` is the number that the photo shows, if that is known.
    """
    flipped = copy.copy(photo)
    flipped.grey = np.asarray(cv2.flip(photo.grey, 1))
    for markers in itertools.islice(search_markers(flipped), tries):
        ids = {marker.id for marker in markers}
        # One or two may be chance: some patterns in a picture read as a marker.
        count = max(sum(id_ < 6 for id_ in ids), sum(id_ >= 6 for id_ in ids))
        if count >= _MIN_MIRRORED:
            if unflipped is None:
                unflipped = max(map(len, search_markers(photo)))
            if count > unflipped:
                return True
    return False


def _detect(
    photo: ScaledPhoto, zoom: float, sigma_px: float, windows_px: tuple[int, ...]
) -> list[Marker]:
    if min(photo.grey.shape) * zoom < 2 * strip.MARKER_CELLS:
        return []
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    grey = cv2.resize(photo.grey, None, fx=zoom, fy=zoom, interpolation=method)
    if sigma_px:
        grey = cv2.GaussianBlur(grey, (0, 0), sigma_px)
    settings = cv2.aruco.DetectorParameters()
    settings.adaptiveThreshWinSizeMin = windows_px[0]
    settings.adaptiveThreshWinSizeMax = windows_px[-1]
    settings.adaptiveThreshWinSizeStep = max(windows_px[-1] - windows_px[0], 1)
    settings.minMarkerPerimeterRate = 40 / max(grey.shape)
    settings.polygonalApproxAccuracyRate = 0.04
    settings.minMarkerDistanceRate = 0.05  # The default drops a marker for its strip's outline.
    settings.perspectiveRemoveIgnoredMarginPerCell = 0.25
    settings.perspectiveRemovePixelPerCell = 8
    corners, ids, _ = cv2.aruco.ArucoDetector(strip.DICTIONARY, settings).detectMarkers(grey)
    markers = []
    for points, id_ in zip(corners, [] if ids is None else ids.ravel(), strict=True):
        if id_ < 12:
            outline = _outer_corners(points.reshape(4, 2).astype(float))
            markers.append(Marker(int(id_), photo.from_index((outline + 0.5) / zoom - 0.5)))
    return sorted(markers, key=lambda marker: -area_px(marker.corners))


def _outer_corners(corners: Points) -> Points:
    """Move the detector's outline, which runs through the last dark pixels, half a pixel out."""
    away = corners - np.array([np.roll(corners, step, axis=0) for step in (1, -1)])
    outward = (away / np.linalg.norm(away, axis=-1, keepdims=True)).sum(axis=0)
    return np.asarray(corners + outward / 2)


def initial_fits(
    markers: list[Marker], layouts: Sequence[Layout], lens: Intrinsics
) -> Iterator[tuple[Layout, ScreenMap]]:
    """Yield the layouts that best fit the markers of both strips, each with a rough mapping."""
    # Markers can distinguish layouts only by the gap between the strips.
    by_gap = {(layout.strips, round(gap_cells(layout))): layout for layout in reversed(layouts)}
    for group in _groups(markers):
        fits = [
            (fit[1], layout, fit[0])
            for layout in by_gap.values()
            if layout.strips == group[0].strips
            and (fit := rough_fit(group, layout, lens))
            and fit[1] < _MAX_ERROR_CELLS
        ]
        for _, layout, mapping in sorted(fits, key=lambda fit: fit[0])[:_MAX_LAYOUTS]:
            yield layout, mapping


def _groups(markers: list[Marker]) -> list[list[Marker]]:
    """Return all markers, then pairs across the picture: a cover or a reflection may add others."""
    combinations = itertools.product(markers, repeat=2)
    pairs = [[a, b] for a, b in combinations if a.strips == b.strips and a.side < b.side]
    # The real frame is larger than any frame that is drawn in its cover.
    pairs.sort(key=lambda pair: -area_px(pair[0].corners) * area_px(pair[1].corners))
    if not pairs:
        return []
    same_strips = [marker for marker in markers if marker.strips == pairs[0][0].strips]
    distinct = len({marker.id for marker in same_strips}) == len(same_strips) > 2
    return [same_strips, *pairs[:_MAX_PAIRS]] if distinct else pairs[:_MAX_PAIRS]


def gap_cells(layout: Layout) -> float:
    return layout.shown_px[layout.strips == "top-bottom"] / layout.cell_px


def rough_fit(
    markers: list[Marker], layout: Layout, lens: Intrinsics
) -> tuple[ScreenMap, float] | None:
    """Fit a mapping to the markers' corners. Also return its RMS error in cells."""
    origins = marker_origins(layout)
    square_px = UNIT_SQUARE * strip.MARKER_CELLS * layout.cell_px
    screen = np.array([origins[marker.id] + square_px for marker in markers])
    seen = np.array([marker.corners for marker in markers])
    mapping = ScreenMap.from_points(screen, seen, lens)
    if mapping is None:
        return None
    cells_px = np.sqrt([area_px(corners) for corners in seen]) / strip.MARKER_CELLS
    errors_px = np.linalg.norm(mapping(screen) - seen, axis=-1)
    return mapping, float(np.sqrt(np.mean((errors_px / cells_px[:, None]) ** 2)))

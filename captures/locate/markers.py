"""Finds ArUco markers, and from them a first, rough mapping."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from captures.calibration.intrinsics import Intrinsics
from captures.frame import strip
from captures.frame.layout import Layout, Strips, marker_origins
from captures.locate.mapping import Mapping
from captures.photo.scaled import Points, ScaledPhoto
from captures.rectify.warp import UNIT_SQUARE, area_px

_QUICK_SIDE_PX = 1100
_MAX_SIDE_PX = 4200
_MAX_MARKERS = 24
_MAX_ERROR_CELLS = 1.0
_MAX_LAYOUTS = 3
_MAX_PAIRS = 3
_MIN_MIRRORED = 3


@dataclass(frozen=True, eq=False)
class Marker:
    id: int
    corners: Points

    @property
    def strips(self) -> Strips:
        return "top-bottom" if self.id >= 6 else "left-right"

    @property
    def side(self) -> int:
        return self.id // 3 % 2


def search(photo: ScaledPhoto) -> Iterator[list[Marker]]:
    """The markers found so far, after each of a few ever more costly tries."""
    longest = max(photo.grey.shape)
    quick = 1 / -(-longest // _QUICK_SIDE_PX)
    full = min(1, _MAX_SIDE_PX / longest)
    # Smoothing rescues markers that moiré has broken up, and enlarging those with 2 px cells.
    tries = [(quick, 0, (31,)), (full, 0, (15,)), (full, 1.5, (25, 75)), (quick / 2, 0.7, (11, 41))]
    tries += [(2, 0, (15, 41))] if 2 * longest <= _MAX_SIDE_PX else []
    found: list[Marker] = []
    for zoom, sigma_px, windows_px in tries:
        new = _detect(photo, zoom, sigma_px, windows_px)
        found = (found + [m for m in new if not any(_same(m, old) for old in found)])[:_MAX_MARKERS]
        yield found


def is_mirrored(photo: ScaledPhoto, unflipped: int | None = None, tries: int = 3) -> bool:
    """Whether the flipped photo shows several markers of one frame, and more than the photo does.

    `unflipped` is the number that the photo shows, if that is known.
    """
    flipped = copy.copy(photo)
    flipped.grey = np.asarray(cv2.flip(photo.grey, 1))
    for markers in itertools.islice(search(flipped), tries):
        ids = {marker.id for marker in markers}
        # One or two may be chance: some patterns in a picture read as a marker.
        most = max(sum(id_ < 6 for id_ in ids), sum(id_ >= 6 for id_ in ids))
        if most >= _MIN_MIRRORED:
            if unflipped is None:
                unflipped = max(map(len, search(photo)))
            if most > unflipped:
                return True
    return False


def _detect(
    photo: ScaledPhoto, zoom: float, sigma_px: float, windows_px: tuple[int, ...]
) -> list[Marker]:
    if min(photo.grey.shape) * zoom < 2 * strip.MARKER_CELLS:
        return []
    how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    grey = cv2.resize(photo.grey, None, fx=zoom, fy=zoom, interpolation=how)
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
    markers = [
        Marker(
            int(id_),
            photo.from_index((_outer(points.reshape(4, 2).astype(float)) + 0.5) / zoom - 0.5),
        )
        for points, id_ in zip(corners, [] if ids is None else ids.ravel(), strict=True)
        if id_ < 12
    ]
    return sorted(markers, key=lambda marker: -area_px(marker.corners))


def _outer(corners: Points) -> Points:
    """The detector's outline runs through the last dark pixels, half a pixel inside the edge."""
    away = corners - np.array([np.roll(corners, step, axis=0) for step in (1, -1)])
    return np.asarray(
        corners + (away / np.linalg.norm(away, axis=-1, keepdims=True)).sum(axis=0) / 2
    )


def _same(a: Marker, b: Marker) -> bool:
    return a.id == b.id and bool(
        np.abs(a.corners - b.corners).max() < np.ptp(a.corners, axis=0).max() / 2
    )


def seeds(
    markers: list[Marker], layouts: Sequence[Layout], lens: Intrinsics
) -> Iterator[tuple[Layout, Mapping]]:
    """The layouts that fit markers on both sides best, each with its rough mapping."""
    # All that markers can tell apart is the gap between the strips.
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
    """All markers; then, as a cover or a reflection may hold strays, pairs across the picture."""
    pairs = [
        [a, b]
        for a, b in itertools.product(markers, repeat=2)
        if a.strips == b.strips and a.side < b.side
    ]
    # The real frame is larger than any that its cover depicts.
    pairs.sort(key=lambda pair: -area_px(pair[0].corners) * area_px(pair[1].corners))
    if not pairs:
        return []
    alike = [marker for marker in markers if marker.strips == pairs[0][0].strips]
    distinct = len({marker.id for marker in alike}) == len(alike) > 2
    return [alike] * distinct + pairs[:_MAX_PAIRS]


def gap_cells(layout: Layout) -> float:
    return layout.shown_px[layout.strips == "top-bottom"] / layout.cell_px


def rough_fit(
    markers: list[Marker], layout: Layout, lens: Intrinsics
) -> tuple[Mapping, float] | None:
    """The mapping through the markers' corners, and its RMS error in cells."""
    origins = marker_origins(layout)
    square_px = UNIT_SQUARE * strip.MARKER_CELLS * layout.cell_px
    screen = np.array([origins[marker.id] + square_px for marker in markers])
    seen = np.array([marker.corners for marker in markers])
    mapping = Mapping.through(screen, seen, lens)
    if mapping is None:
        return None
    cells_px = np.sqrt([area_px(corners) for corners in seen]) / strip.MARKER_CELLS
    errors_px = np.linalg.norm(mapping(screen) - seen, axis=-1)
    return mapping, float(np.sqrt(np.mean((errors_px / cells_px[:, None]) ** 2)))

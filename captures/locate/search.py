"""Searches a photo for a frame at ever larger scales."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from captures.arrays import Points
from captures.calibration import Intrinsics
from captures.frame.layout import Layout, marker_origins
from captures.locate.code import read_code
from captures.locate.edges import EdgeFit, refine
from captures.locate.markers import Marker, initial_fits, is_mirrored, rough_fit, search_markers
from captures.locate.rejections import Rejected, cut_off, mirrored, no_markers, reject_unreadable
from captures.photo import PhotoReader, ScaledPhoto
from captures.reasons import Reason

_FIRST_SIDE_PX = 900
_MAX_SEARCH_SIDE_PX = 4200


class FoundFrame(NamedTuple):
    photo: ScaledPhoto
    layout: Layout
    fit: EdgeFit
    code: int | None

    def to_photo(self, unit: Points) -> Points:
        return self.fit.mapping(unit * self.layout.shown_px + self.layout.origin_px)


def decode(reader: PhotoReader, reduce: int) -> ScaledPhoto:
    with reject_unreadable():
        return ScaledPhoto(reader, reduce)


def first_scale(reader: PhotoReader, max_reduce: int) -> int:
    scales = (scale for scale in (8, 4, 2) if scale <= max_reduce)
    return next((scale for scale in scales if max(reader.size_px) / scale >= _FIRST_SIDE_PX), 1)


def _searches(reader: PhotoReader, max_reduce: int) -> Iterator[tuple[ScaledPhoto, list[Marker]]]:
    longest, first = max(reader.size_px), first_scale(reader, max_reduce)
    if first > 2:
        # Twice the size costs a JPEG a sixth more, and saves a second decode if the frame is small.
        with reject_unreadable():
            reader.decode(first // 2)
    for scale in (8, 4, 2, 1):
        if scale == first or (scale < first and longest / scale <= _MAX_SEARCH_SIDE_PX):
            photo = decode(reader, scale)
            for markers in search_markers(photo):
                yield photo, markers


def find_frame(
    reader: PhotoReader, layouts: list[Layout], lens: Intrinsics, max_reduce: int
) -> FoundFrame:
    """Return the first fit with a readable code, or else any fit, or else raise `Rejected`."""
    without_code = None
    best: list[Marker] = []
    scales: dict[int, ScaledPhoto] = {}
    for photo, markers in _searches(reader, max_reduce):
        scales[photo.reduce] = photo
        best = max(best, markers, key=len)
        for layout, mapping in initial_fits(markers, layouts, lens):
            if fit := refine(photo, layout, mapping):
                found = FoundFrame(photo, layout, fit, read_code(photo, layout, fit.mapping))
                if found.code is not None:
                    return found
                without_code = without_code or found
    if any(is_mirrored(photo, len(best)) for photo in scales.values()):
        raise mirrored(reader.name)
    if without_code is None:
        raise _explain_failure(photo, best, layouts, lens, reader.name)
    return without_code


def _explain_failure(
    photo: ScaledPhoto, markers: list[Marker], layouts: list[Layout], lens: Intrinsics, name: str
) -> Rejected:
    if not markers:
        return no_markers(name)
    sides = {marker.side for marker in markers}
    for layout in layouts:
        origins = marker_origins(layout)
        known = [marker for marker in markers if marker.id in origins]
        if len(sides) == 1 and known and (fit := rough_fit(known, layout, lens)):
            others = np.array([xy for id_, xy in origins.items() if id_ // 3 % 2 not in sides])
            # The other strip's position is only a rough estimate, so keep a margin.
            expected = fit[0](others + 3 * layout.cell_px)
            if not photo.contains(expected, margin_px=-0.05 * min(photo.size_px)).all():
                return cut_off(name, "one strip of markers", None)
    problem = (
        "markers on one side of the picture only. Check for glare or something in the way."
        if len(sides) == 1
        else "markers that do not fit this frame. Check focus and glare, and that it is current."
    )
    return Rejected(Reason.NOTHING_FOUND, f"{name} shows {problem}")


def refuse_mirrored(reader: PhotoReader, tries: int = 3) -> None:
    """Raise `Rejected` if the photo shows a frame's markers mirrored. Fewer tries are faster."""
    if is_mirrored(decode(reader, first_scale(reader, 8)), tries=tries):
        raise mirrored(reader.name)

"""Finds the frame in a photo, reads its code and cuts out the picture."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np

from captures.calibration_intrinsics import Intrinsics
from captures.corners import as_corners
from captures.errors import CapturesError
from captures.frame import Layout, marker_origins
from captures.locate_code import read_code
from captures.locate_edges import Refined, refine
from captures.locate_mapping import Mapping
from captures.locate_markers import Marker, gap_cells, rough_fit, search, seeds
from captures.photo import MissingDecoder, PhotoFile
from captures.photo_scaled import Points, ScaledPhoto
from captures.quality import measure_quality
from captures.rectify import UNIT_SQUARE, Located, area_px, reduction_for, warp

__all__ = ["Located", "Reason", "Rejected", "locate"]

Reason = Literal["broken file", "nothing found", "picture cut off", "code unreadable"]

_FIRST_SIDE_PX = 900
_MAX_SEARCH_SIDE_PX = 4200
_BORDER = np.concatenate(
    [np.linspace(a, b, 8) for a, b in zip(UNIT_SQUARE, np.roll(UNIT_SQUARE, 1, 0), strict=True)]
)


class Rejected(CapturesError):
    """The photo does not show a whole, readable frame. `code` is set if it could be read."""

    def __init__(self, reason: Reason, message: str, code: int | None = None) -> None:
        super().__init__(reason, message, code)
        self.reason, self.code = reason, code

    def __str__(self) -> str:
        return str(self.args[1])


@dataclass(frozen=True, eq=False)
class _Found:
    photo: ScaledPhoto
    layout: Layout
    fit: Refined
    code: int | None

    def to_photo(self, unit: Points) -> Points:
        return self.fit.mapping(unit * self.layout.shown_px + self.layout.origin_px)


def locate(
    data: bytes,
    layouts: Sequence[Layout],
    *,
    name: str = "",
    intrinsics: Intrinsics | None = None,
    max_reduce: int = 8,
) -> Located:
    """Raises `Rejected` if the photo is of no use. `max_reduce=1` decodes at full scale.

    Markers cannot tell similar layouts apart. So of several `layouts`, trust only the code, and
    call again with the layout that it names.
    """
    layouts = [layout for layout in dict.fromkeys(layouts) if layout.markers]
    if not layouts:
        raise CapturesError("A frame without markers cannot be located. Give or detect corners.")
    with _broken_files():
        file = PhotoFile(data, name)
    unknown = Intrinsics.ideal(file.size_px, math.hypot(*file.size_px) / 2)
    lenses = intrinsics.turns_for(file.size_px, file.name) if intrinsics else [unknown]
    found = _find(file, layouts, lenses[0], max_reduce)
    _check_whole(found, layouts, file.name)
    if found.code is None:
        raise Rejected(
            "code unreadable",
            f"{file.name} shows the markers, but its code cannot be read. Check focus and glare, "
            "and wait longer after the display changes.",
        )
    reduce = min(reduction_for(found.to_photo(UNIT_SQUARE), file.size_px), max_reduce)
    if reduce < found.photo.reduce:
        photo = _decode(file, reduce)
        fit = refine(photo, found.layout, found.fit.mapping) or found.fit
        found = _Found(photo, found.layout, fit, found.code)
    pose = None
    if intrinsics:
        found, pose = _with_pose(found, lenses)
    outline = found.to_photo(UNIT_SQUARE)
    picture = warp(found.photo, found.to_photo)
    fit = found.fit
    quality = measure_quality(picture, area_px(outline), fit.blur_px, fit.reprojection_px)
    return Located(as_corners(outline), found.code, picture, quality, pose, file.size_px, file.exif)


@contextmanager
def _broken_files() -> Iterator[None]:
    try:
        yield
    except MissingDecoder:
        raise
    except CapturesError as error:
        raise Rejected("broken file", str(error)) from error


def _decode(file: PhotoFile, reduce: int) -> ScaledPhoto:
    with _broken_files():
        return ScaledPhoto(file, reduce)


def _searches(file: PhotoFile, max_reduce: int) -> Iterator[tuple[ScaledPhoto, list[Marker]]]:
    longest = max(file.size_px)
    scales = [scale for scale in (8, 4, 2, 1) if scale <= max(max_reduce, 1)]
    first = next((scale for scale in scales if longest / scale >= _FIRST_SIDE_PX), 1)
    if first > 2:
        # Half the scale costs a JPEG a sixth more, and spares a distant picture a second decode.
        with _broken_files():
            file.decode(first // 2)
    for scale in scales:
        if scale == first or (scale < first and longest / scale <= _MAX_SEARCH_SIDE_PX):
            photo = _decode(file, scale)
            for markers in search(photo):
                yield photo, markers


def _find(file: PhotoFile, layouts: list[Layout], lens: Intrinsics, max_reduce: int) -> _Found:
    """The first fit whose code reads, or else any fit."""
    unread = None
    most: list[Marker] = []
    for photo, markers in _searches(file, max_reduce):
        most = max(most, markers, key=len)
        for layout, mapping in seeds(markers, layouts, lens):
            if fit := refine(photo, layout, mapping):
                found = _Found(photo, layout, fit, read_code(photo, layout, fit.mapping))
                if found.code is not None:
                    return found
                unread = unread or found
    if unread is None:
        raise _why_not(photo, most, layouts, lens, file.name)
    return unread


def _why_not(
    photo: ScaledPhoto, markers: list[Marker], layouts: list[Layout], lens: Intrinsics, name: str
) -> Rejected:
    if not markers:
        return Rejected(
            "nothing found",
            f"{name} shows no markers. Check that the display is awake and in view, then focus "
            "and exposure. If the picture fills the photo, step back; if it is tiny, come closer.",
        )
    sides = {marker.side for marker in markers}
    for layout in layouts:
        origins = marker_origins(layout)
        known = [marker for marker in markers if marker.id in origins]
        if len(sides) == 1 and known and (fit := rough_fit(known, layout, lens)):
            others = np.array([at for id_, at in origins.items() if id_ // 3 % 2 not in sides])
            # A guess across the picture from one strip is rough, hence the margin.
            if not photo.shows(
                fit[0](others + 3 * layout.cell_px), -0.05 * min(photo.size_px)
            ).all():
                return _cut_off(name, "one strip of markers", None)
    trouble = (
        "markers on one side of the picture only. Check for glare or something in the way."
        if len(sides) == 1
        else "markers that do not fit this frame. Check focus and glare, and that it is current."
    )
    return Rejected("nothing found", f"{name} shows {trouble}")


def _check_whole(found: _Found, layouts: list[Layout], name: str) -> None:
    """With several layouts, the shortest picture that these strips could hold must be in view."""
    layout = found.layout
    along = int(layout.strips == "left-right")
    shortest = min(
        other.shown_px[along] / other.cell_px
        for other in layouts
        if other.strips == layout.strips and abs(gap_cells(other) / gap_cells(layout) - 1) < 0.2
    )
    border = _BORDER.copy()
    border[:, along] = (
        0.5 + (border[:, along] - 0.5) * shortest * layout.cell_px / layout.shown_px[along]
    )
    if not found.photo.shows(found.to_photo(border), margin_px=1).all():
        raise _cut_off(name, "part of the picture", found.code)


def _cut_off(name: str, what: str, code: int | None) -> Rejected:
    return Rejected(
        "picture cut off",
        f"{name} lacks {what}. Aim at the picture's centre, step back, or show it smaller.",
        code,
    )


def _with_pose(
    found: _Found, lenses: list[Intrinsics]
) -> tuple[_Found, tuple[float, float, float]]:
    """A photo's size leaves open which way up the camera was, so the better fit decides."""
    layout, edges = found.layout, found.fit.edges
    pose, misfit = found.fit.mapping.pose(layout, edges)
    for lens in lenses[1:] if lenses[0].rms_px is not None else []:
        mapping = Mapping.through(edges, found.fit.mapping(edges), lens)
        if mapping and (fit := refine(found.photo, layout, mapping)):
            other_pose, other_misfit = fit.mapping.pose(layout, fit.edges)
            if other_misfit < 0.7 * misfit:  # Clearly better: cameras seldom turn over.
                found = _Found(found.photo, layout, fit, found.code)
                pose, misfit = other_pose, other_misfit
    return found, pose

"""Finds the frame in a photo, reads its code and cuts out the picture."""

from collections.abc import Sequence

import numpy as np

from captures.calibration.intrinsics import Intrinsics
from captures.corners import as_corners
from captures.errors import CapturesError
from captures.frame.layout import Layout
from captures.locate.edges import refine
from captures.locate.mapping import Mapping
from captures.locate.markers import gap_cells
from captures.locate.search import Found, Rejected, broken_files, cut_off, decode, find
from captures.photo.reader import PhotoReader
from captures.reasons import Reason
from captures.rectify.quality import measure_quality
from captures.rectify.warp import (
    RECTIFIER_VERSION,
    UNIT_SQUARE,
    Located,
    area_px,
    reduction_for,
    warp,
)

_BORDER = np.concatenate(
    [np.linspace(a, b, 8) for a, b in zip(UNIT_SQUARE, np.roll(UNIT_SQUARE, 1, 0), strict=True)]
)


def locate(
    data: bytes,
    layouts: Sequence[Layout],
    *,
    name: str = "",
    intrinsics: Intrinsics | None = None,
    max_reduce: int = 8,
    version: int = RECTIFIER_VERSION,
) -> Located:
    """Raises `Rejected` if the photo is of no use. `max_reduce=1` decodes at full scale.

    Markers cannot tell similar layouts apart. So of several `layouts`, trust only the code, and
    call again with the layout that it names.
    """
    layouts = [layout for layout in dict.fromkeys(layouts) if layout.markers]
    if not layouts:
        raise CapturesError("A frame without markers cannot be located. Give or detect corners.")
    with broken_files():
        file = PhotoReader(data, name, colour_tags=version > 1)
    unknown = Intrinsics.ideal(file.size_px)
    lenses = intrinsics.turns_for(file.size_px, file.name) if intrinsics else [unknown]
    found = find(file, layouts, lenses[0], max_reduce)
    _check_whole(found, layouts, file.name)
    if found.code is None:
        raise Rejected(
            Reason.CODE_UNREADABLE,
            f"{file.name} shows the markers, but its code cannot be read. Check focus and glare, "
            "and wait longer after the display changes.",
        )
    reduce = min(reduction_for(found.to_photo(UNIT_SQUARE), file.size_px), max_reduce)
    if reduce < found.photo.reduce:
        photo = decode(file, reduce)
        fit = refine(photo, found.layout, found.fit.mapping) or found.fit
        found = Found(photo, found.layout, fit, found.code)
    pose = None
    if intrinsics and found.layout.screen_width_mm:  # An inferred layout has no true size.
        found, pose = _with_pose(found, lenses)
    outline = found.to_photo(UNIT_SQUARE)
    picture = warp(found.photo, found.to_photo)
    fit = found.fit
    quality = measure_quality(picture, area_px(outline), fit.blur_px, fit.reprojection_px)
    return Located(as_corners(outline), found.code, picture, quality, pose, file.size_px, file.exif)


def _check_whole(found: Found, layouts: list[Layout], name: str) -> None:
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
        raise cut_off(name, "part of the picture", found.code)


def _with_pose(found: Found, lenses: list[Intrinsics]) -> tuple[Found, tuple[float, float, float]]:
    """A photo's size leaves open which way up the camera was, so the better fit decides."""
    layout, edges = found.layout, found.fit.edges
    pose, misfit = found.fit.mapping.pose(layout, edges)
    for lens in lenses[1:] if lenses[0].rms_px is not None else []:
        mapping = Mapping.through(edges, found.fit.mapping(edges), lens)
        if mapping and (fit := refine(found.photo, layout, mapping)):
            other_pose, other_misfit = fit.mapping.pose(layout, fit.edges)
            if other_misfit < 0.7 * misfit:  # Clearly better: cameras seldom turn over.
                found = Found(found.photo, layout, fit, found.code)
                pose, misfit = other_pose, other_misfit
    return found, pose

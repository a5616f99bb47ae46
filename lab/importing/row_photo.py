"""Reading the photo of a manifest's row, and locating its picture as the row asks."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from captures.align import align_to_cover
from captures.arrays import Pixels
from captures.catalog import CornersFrom
from captures.frame import Layout
from captures.locate import Located, Rejected, locate_unknown_layout, locate_unmarked
from captures.manifest import Row
from captures.photo import read_file
from captures.reasons import UNREADABLE, Reason
from captures.rectify import rectify
from lab.importing.capture_files import exif_says_simulated


class RowLocation(NamedTuple):
    found: Located | Rejected
    corners_from: CornersFrom
    layout: Layout | None = None


class RowPhoto:
    """Its functions remember their results, so that a thread can call them ahead of the import."""

    def __init__(self, row: Row, read_cover: Callable[[Path], Pixels]) -> None:
        self.row, self.data = row, read_file(row.photo)
        self.sha256 = hashlib.sha256(self.data).hexdigest()
        cover = partial(read_cover, row.full_size_cover or row.cover)
        self.locate = cache(partial(_locate, self.data, row, cover))
        self.says_simulated = cache(partial(exif_says_simulated, self.data, str(row.photo)))


def _locate(data: bytes, row: Row, cover: Callable[[], Pixels]) -> RowLocation:
    """Use the row's corners, else our frame's markers, else the picture's outline."""
    name = str(row.photo)
    if row.corners == "cover":
        try:
            found = align_to_cover(data, cover(), name)
        except Rejected as error:
            return RowLocation(error, CornersFrom.COVER)
        return RowLocation(found, CornersFrom.COVER)
    if row.corners is not None:
        source = CornersFrom.WHOLE if row.corners == "whole" else CornersFrom.GIVEN
        return RowLocation(rectify(data, row.corners, name=name), source)
    height_px, width_px = cover().shape[:2]
    with suppress(Rejected):
        found, layout = locate_unknown_layout(data, (width_px, height_px), name=name)
        return RowLocation(found, CornersFrom.MARKERS, layout)
    try:
        return RowLocation(locate_unmarked(data, name), CornersFrom.DETECTED)
    except Rejected as error:
        if error.reason in UNREADABLE:
            raise
        has_markers = error.reason == Reason.MIRRORED
        return RowLocation(error, CornersFrom.MARKERS if has_markers else CornersFrom.DETECTED)

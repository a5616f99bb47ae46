"""Looks for a frame at ever larger scales, and says why if there is none."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from captures.calibration.intrinsics import Intrinsics
from captures.errors import CapturesError
from captures.frame.layout import Layout, marker_origins
from captures.locate.code import read_code
from captures.locate.edges import Refined, refine
from captures.locate.markers import Marker, is_mirrored, rough_fit, search, seeds
from captures.photo.errors import MissingDecoder, UnsupportedPhoto
from captures.photo.reader import PhotoReader
from captures.photo.scaled import Points, ScaledPhoto
from captures.reasons import Reason

_FIRST_SIDE_PX = 900
_MAX_SEARCH_SIDE_PX = 4200


class Rejected(CapturesError):
    """The photo does not show a whole, readable frame. `code` is set if it could be read."""

    def __init__(self, reason: Reason, message: str, code: int | None = None) -> None:
        super().__init__(reason, message, code)
        self.reason, self.code = reason, code

    def __str__(self) -> str:
        return str(self.args[1])


@dataclass(frozen=True, eq=False)
class Found:
    photo: ScaledPhoto
    layout: Layout
    fit: Refined
    code: int | None

    def to_photo(self, unit: Points) -> Points:
        return self.fit.mapping(unit * self.layout.shown_px + self.layout.origin_px)


@contextmanager
def broken_files() -> Iterator[None]:
    try:
        yield
    except MissingDecoder:
        raise
    except UnsupportedPhoto as error:
        raise Rejected(Reason.UNSUPPORTED_FILE, str(error)) from error
    except CapturesError as error:
        raise Rejected(Reason.BROKEN_FILE, str(error)) from error


def decode(file: PhotoReader, reduce: int) -> ScaledPhoto:
    with broken_files():
        return ScaledPhoto(file, reduce)


def first_scale(file: PhotoReader, max_reduce: int) -> int:
    scales = (scale for scale in (8, 4, 2) if scale <= max_reduce)
    return next((scale for scale in scales if max(file.size_px) / scale >= _FIRST_SIDE_PX), 1)


def _searches(file: PhotoReader, max_reduce: int) -> Iterator[tuple[ScaledPhoto, list[Marker]]]:
    longest, first = max(file.size_px), first_scale(file, max_reduce)
    if first > 2:
        # Half the scale costs a JPEG a sixth more, and spares a distant picture a second decode.
        with broken_files():
            file.decode(first // 2)
    for scale in (8, 4, 2, 1):
        if scale == first or (scale < first and longest / scale <= _MAX_SEARCH_SIDE_PX):
            photo = decode(file, scale)
            for markers in search(photo):
                yield photo, markers


def find(file: PhotoReader, layouts: list[Layout], lens: Intrinsics, max_reduce: int) -> Found:
    """The first fit whose code reads, or else any fit."""
    unread = None
    most: list[Marker] = []
    scales: dict[int, ScaledPhoto] = {}
    for photo, markers in _searches(file, max_reduce):
        scales[photo.reduce] = photo
        most = max(most, markers, key=len)
        for layout, mapping in seeds(markers, layouts, lens):
            if fit := refine(photo, layout, mapping):
                found = Found(photo, layout, fit, read_code(photo, layout, fit.mapping))
                if found.code is not None:
                    return found
                unread = unread or found
    if any(is_mirrored(photo, len(most)) for photo in scales.values()):
        raise mirrored(file.name)
    if unread is None:
        raise _why_not(photo, most, layouts, lens, file.name)
    return unread


def _why_not(
    photo: ScaledPhoto, markers: list[Marker], layouts: list[Layout], lens: Intrinsics, name: str
) -> Rejected:
    if not markers:
        return no_markers(name)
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
                return cut_off(name, "one strip of markers", None)
    trouble = (
        "markers on one side of the picture only. Check for glare or something in the way."
        if len(sides) == 1
        else "markers that do not fit this frame. Check focus and glare, and that it is current."
    )
    return Rejected(Reason.NOTHING_FOUND, f"{name} shows {trouble}")


def no_markers(name: str) -> Rejected:
    return Rejected(
        Reason.NOTHING_FOUND,
        f"{name} shows no markers. Check that the display is awake and in view, then focus "
        "and exposure. If the picture fills the photo, step back; if it is tiny, come closer.",
    )


def refuse_mirrored(file: PhotoReader, tries: int = 3) -> None:
    """Raises `Rejected` if the photo shows a frame's markers mirrored. Fewer tries are quicker."""
    if is_mirrored(decode(file, first_scale(file, 8)), tries=tries):
        raise mirrored(file.name)


def mirrored(name: str) -> Rejected:
    return Rejected(
        Reason.MIRRORED,
        f"{name} is mirrored: its markers read only when it is flipped. Turn off mirroring in the "
        "camera or its app (front cameras and webcams often mirror), or flip the photo back.",
    )


def cut_off(name: str, what: str, code: int | None) -> Rejected:
    return Rejected(
        Reason.CUT_OFF,
        f"{name} lacks {what}. Aim at the picture's centre, step back, or show it smaller.",
        code,
    )

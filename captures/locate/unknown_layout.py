"""Locates a frame whose layout was not kept, as in photos brought from another lab."""

import threading
from collections.abc import Iterator

import numpy as np

from captures.calibration import Intrinsics
from captures.frame import strip
from captures.frame.layout import DEFAULT_SURROUND, Layout, Size, Strips
from captures.locate.edges import refine
from captures.locate.known_layout import locate
from captures.locate.mapping import ScreenMap
from captures.locate.markers import gap_cells, search_markers
from captures.locate.rejections import no_markers, reject_unreadable
from captures.locate.search import FoundFrame, decode, find_frame, first_scale
from captures.photo import PhotoReader
from captures.rectify import Located

_CELL_PX = 1000  # Fine enough that whole pixels do not round the gap.
_GAPS_CELLS = np.geomspace(3, 150, 60)
_MAX_STEPS = 30
_STRIPS: tuple[Strips, ...] = ("left-right", "top-bottom")
# The fit is thousands of tiny NumPy calls. Two threads in it would only fight over the GIL.
_ONE_FIT_AT_A_TIME = threading.Lock()


def locate_unknown_layout(
    data: bytes, picture_px: Size, *, name: str = ""
) -> tuple[Located, Layout]:
    """Infer the layout from the gap between the strips and the cover's shape, and locate it.

    The layout is right in its proportions only. Its `screen_width_mm` is 0, for unknown.
    """
    with reject_unreadable():
        reader = PhotoReader(data, name)
    # Most of these photos have no frame, so stop before the slow search at every scale.
    if not any(search_markers(decode(reader, first_scale(reader, 8)))):
        raise no_markers(reader.name)
    guesses = [_layout(strips, gap, picture_px) for strips in _STRIPS for gap in _GAPS_CELLS]
    found = find_frame(reader, guesses, Intrinsics.ideal(reader.size_px), 8)
    with _ONE_FIT_AT_A_TIME:
        layout = _fit_gap(found, picture_px)
    return locate(data, [layout], name=name), layout


def _fit_gap(found: FoundFrame, picture_px: Size) -> Layout:
    step = 0.04
    for _ in range(_MAX_STEPS):
        best = min(_neighbours(found, step, picture_px), key=lambda each: each.fit.error_cells)
        step, found = step / 2 if best is found else step, best
        if step < 0.001:
            break
    return found.layout


def _layout(strips: Strips, gap: float, picture_px: Size) -> Layout:
    scale = gap * _CELL_PX / picture_px[strips == "top-bottom"]
    width, height = (max(2, 2 * round(side * scale / 2)) for side in picture_px)
    side_px = max(width, height) + strip.LENGTH_CELLS * _CELL_PX
    return Layout((side_px, side_px), 0.0, (width, height), DEFAULT_SURROUND, strips, _CELL_PX)


def _neighbours(found: FoundFrame, step: float, picture_px: Size) -> Iterator[FoundFrame]:
    """Yield the frame, and its fits with a gap that is narrower and wider by the share `step`."""
    yield found
    old = found.layout
    assert old.strips is not None
    across = int(old.strips == "top-bottom")
    for factor in (1 - step, 1 + step):
        new = _layout(old.strips, gap_cells(old) * factor, picture_px)
        # Start with the middle of each strip where it was.
        stretch = np.ones(2)
        depth_px = strip.DEPTH_CELLS * _CELL_PX
        stretch[across] = (old.shown_px[across] + depth_px) / (new.shown_px[across] + depth_px)
        to_old = np.diag([*stretch, 1])
        to_old[:2, 2] = (np.array(old.screen_px) - stretch * new.screen_px) / 2
        rough = found.fit.mapping
        start = ScreenMap(rough.homography @ to_old, rough.lens, rough.k1)
        if fit := refine(found.photo, new, start):
            yield found._replace(layout=new, fit=fit)

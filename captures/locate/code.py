"""Reads a frame's code from its strips."""

import itertools

import numpy as np

from captures.arrays import Floats
from captures.frame import strip
from captures.frame.layout import Layout, code_cells, strip_to_screen
from captures.locate.mapping import ScreenMap
from captures.photo import ScaledPhoto

_IN_CELL = np.array(list(itertools.product((0.3, 0.5, 0.7), repeat=2)))
_HALF_BITS = strip.CODE_ROWS * strip.MARKER_CELLS


def read_code(photo: ScaledPhoto, layout: Layout, mapping: ScreenMap) -> int | None:
    """Return the code if all readings that pass the checksum agree, or else None."""
    left, right = (_lightness(photo, layout, mapping, side) for side in (0, 1))
    copies = (left, right, left + right)
    readings = [np.append(a[0], b[1]) > 0 for a, b in itertools.product(copies, repeat=2)]
    codes = {strip.bits_to_code(bits) for bits in readings} - {None}
    return codes.pop() if len(codes) == 1 else None


def _lightness(photo: ScaledPhoto, layout: Layout, mapping: ScreenMap, side: int) -> Floats:
    """Return (2, 24): how far each cell of each half is above its dark/light threshold."""
    points = mapping(strip_to_screen(layout, side, code_cells()[:, None] + _IN_CELL))
    levels = photo.sample(points).mean(axis=1).reshape(2, _HALF_BITS)
    visible = photo.contains(points).all(axis=1).reshape(2, _HALF_BITS)
    # Glare and shading vary along a strip, so each cell's threshold comes from the markers'
    # borders and the quiet zones just above and below its own column.
    columns = code_cells()[: strip.MARKER_CELLS, 0] + 0.5
    share = (strip.QUIET_CELLS + np.arange(strip.CODE_ROWS)[:, None] + 0.5) / 7
    thresholds = []
    for start in strip.CODE_STARTS:
        end = start + strip.CODE_ROWS
        rows = (start - 2, start - 0.75, end + 0.75, end + 2)
        cells = np.stack(np.meshgrid(columns, rows), axis=-1)
        known = mapping(strip_to_screen(layout, side, cells[:, :, None] + (_IN_CELL - 0.5) / 2))
        before, after = photo.sample(known).mean(axis=2).reshape(2, 2, -1).mean(axis=1)
        thresholds.append((before * (1 - share) + after * share).ravel())
    return np.asarray((levels - np.array(thresholds)) * visible)

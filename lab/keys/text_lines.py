"""Finds what looks like lines of text: rows of vertical strokes with empty rows above and below."""

import cv2
import numpy as np
from numpy.typing import NDArray

from lab.keys.alignment import Plane

_COLUMNS = 64
_LINE_HEIGHTS_PX = (3, 5, 8, 12, 18, 27, 40)
_RULE_PX = 61
# A line has this many times the contrast of the rows beside it, and this many grey levels more.
_CONTRAST_RATIO = 3.0
_MIN_CONTRAST = 2.0


def text_mask(detail: Plane) -> NDArray[np.bool_]:
    """Return the pixels that lie in lines of text, for a picture's fine detail."""
    across, down = (np.abs(cv2.Sobel(detail, -1, *axis, ksize=1)) for axis in ((1, 0), (0, 1)))
    strokes = np.maximum(across - down / 3, 0)  # A sloping edge is no stroke.
    # Long vertical lines, such as a table's, would fill the empty rows.
    strokes -= cv2.morphologyEx(strokes, cv2.MORPH_OPEN, _box(_RULE_PX, 1))
    strokes = cv2.resize(strokes, (_COLUMNS, len(detail)), interpolation=cv2.INTER_AREA)
    found = np.zeros(strokes.shape, bool)
    for height in _LINE_HEIGHTS_PX:
        length, reach = (3 + height // 4) | 1, (height // 2 + 2) | 1
        line = cv2.blur(strokes, (1 + height // 9, height))
        # The weakest part counts too, so that one vertical edge is not a line.
        weakest = cv2.erode(line, _box(1, length), borderValue=(0,))
        inside = np.minimum(cv2.blur(line, (length, 1)), 2 * weakest)
        quiet = cv2.erode(cv2.blur(strokes, (length, (height // 5 + 1) | 1)), _box(reach, 1))
        offset = height // 2 + reach // 2 + 1
        quiet = np.pad(quiet, ((offset, offset), (0, 0)), constant_values=255)
        beside = np.maximum(quiet[: -2 * offset], quiet[2 * offset :])
        centres = inside > _CONTRAST_RATIO * beside + _MIN_CONTRAST
        found |= cv2.dilate(centres.astype(np.uint8), _box(height, length)) > 0
    return found.repeat(len(detail) // _COLUMNS, axis=1)


def looks_like_text(detail: Plane) -> bool:
    """Say whether a photographed picture is a page, slide or sheet. In doubt, say yes."""
    smooth = np.asarray(cv2.GaussianBlur(detail, (0, 0), 0.8), np.float32)  # against moiré
    strokes = np.square(cv2.Sobel(smooth, -1, 1, 0, ksize=1))[8:-8, 8:-8]
    if strokes[text_mask(2 * smooth)[8:-8, 8:-8]].sum() > 0.3 * strokes.sum():
        return True
    # Letters that are too small to see leave horizontal stripes.
    window = np.hanning(len(detail))
    power = np.abs(np.fft.rfft2(smooth * np.outer(window, window))) ** 2
    power = power[np.r_[12:200, -200:-12], :200]
    return bool(power[:, :3].sum() > 0.55 * power.sum())


def _box(height: int, width: int) -> NDArray[np.uint8]:
    return np.ones((height, width), np.uint8)

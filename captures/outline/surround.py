"""Tells a picture from the screen around it, whose outline is usually the clearer one."""

import cv2
import numpy as np

from captures.photo.colour import Pixels
from captures.photo.scaled import Points
from captures.rectify.warp import UNIT_SQUARE, area_px, transform

_SIDE_PX = 96
_SCREENS = 60
_SAME_PX = 2
_SCREEN_SLACK = 0.4
_MIN_INNER_SCORE = 0.45
_MAX_SKEW = 0.025
_MIN_MARGIN = 0.05
_MAX_BUSY_SHARE = 0.04


def inside_surround(pixels: Pixels, corners: Points, scores: Points) -> int:
    """The best outline that is centred on a plain surround within a good one, or else the first."""
    zoom = min(1.0, 640 / max(pixels.shape[:2]))
    sharp = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    small = np.asarray(cv2.GaussianBlur(sharp, (0, 0), 1.2), np.uint8)
    outlines = corners[scores > _MIN_INNER_SCORE] * zoom
    found = []
    for screen in _screens(outlines, scores):
        inner = _centred_in(small, outlines[screen], outlines)
        if inner is not None:
            # Of a screen and its bezel, the smaller is the one that the picture touches.
            size = np.log(area_px(outlines[screen]))
            found.append((scores[screen] + scores[inner] - size, inner))
    best = max(found)[1] if found else 0
    # What was found may be the screen inside its bezel.
    deeper = _centred_in(small, outlines[best], outlines) if found else None
    return best if deeper is None else deeper


def _screens(outlines: Points, scores: Points) -> list[int]:
    """Good, large outlines, without the near copies that each has."""
    chosen: list[int] = []
    for index, outline in enumerate(outlines):
        if len(chosen) == _SCREENS or scores[index] < scores[0] - _SCREEN_SLACK:
            break
        new = (np.abs(outlines[chosen] - outline).max(axis=(1, 2)) > _SAME_PX).all()
        if new and area_px(outline) > 0.7 * area_px(outlines[0]):
            chosen.append(index)
    return chosen


def _centred_in(small: Pixels, screen: Points, outlines: Points) -> int | None:
    to_unit = np.asarray(
        cv2.getPerspectiveTransform(screen.astype(np.float32), UNIT_SQUARE.astype(np.float32)),
        float,
    )
    insets = (transform(to_unit, outlines) - UNIT_SQUARE) * (1 - 2 * UNIT_SQUARE)
    margins = insets.mean(axis=1)
    centred = (np.ptp(insets, axis=1).max(axis=1) < _MAX_SKEW) & (margins.min(axis=1) > -_MAX_SKEW)
    inner = np.flatnonzero(centred & (margins.max(axis=1) > _MIN_MARGIN))
    flat = cv2.warpPerspective(small, np.diag([_SIDE_PX, _SIDE_PX, 1]) @ to_unit, (_SIDE_PX,) * 2)
    busy = _busy(np.asarray(flat))
    return next((int(index) for index in inner[:50] if _is_plain(busy, margins[index])), None)


def _busy(flat: Pixels) -> np.ndarray:
    # The median takes out moiré, and leaves edges where they are.
    calm = cv2.medianBlur(cv2.blur(flat, (2, 2)), 5)
    steps = cv2.morphologyEx(calm, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return np.asarray(steps.max(axis=-1) > 16)


def _is_plain(busy: np.ndarray, margins: Points) -> bool:
    """Whether the surround is plain, short of the blurred edges on either side of it."""
    ring = np.zeros_like(busy)
    ring[5:-5, 5:-5] = True
    left, top = np.maximum(margins * _SIDE_PX - 3, 0).astype(int)
    ring[top : _SIDE_PX - top, left : _SIDE_PX - left] = False
    return bool(ring.any() and busy[ring].mean() < _MAX_BUSY_SHARE)

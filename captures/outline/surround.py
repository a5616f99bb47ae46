"""Distinguishes a picture from the screen around it, whose outline is usually clearer."""

import cv2
import numpy as np

from captures import arrays
from captures.arrays import UNIT_SQUARE, Bools, Pixels, Points, area_px

_SIDE_PX = 96
_MAX_SCREENS = 60
_SAME_PX = 2
_MAX_SCORE_DROP = 0.4
_MIN_INNER_SCORE = 0.45
_MAX_SKEW = 0.025
_MIN_MARGIN = 0.05
_MAX_EDGE_SHARE = 0.04


def inside_surround(pixels: Pixels, corners: Points, scores: Points) -> int:
    """Return the index of the best outline that is centred on a plain screen, or else 0."""
    zoom = min(1.0, 640 / max(pixels.shape[:2]))
    sharp = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    small = np.asarray(cv2.GaussianBlur(sharp, (0, 0), 1.2), np.uint8)
    outlines = corners[scores > _MIN_INNER_SCORE] * zoom
    found = []
    for screen in _screen_candidates(outlines, scores):
        inner = _centred_in(small, outlines[screen], outlines)
        if inner is not None:
            # Of a screen and its bezel, the smaller is the one that the picture touches.
            size = np.log(area_px(outlines[screen]))
            found.append((scores[screen] + scores[inner] - size, inner))
    best = max(found)[1] if found else 0
    # What was found may be the screen inside its bezel.
    deeper = _centred_in(small, outlines[best], outlines) if found else None
    return best if deeper is None else deeper


def _screen_candidates(outlines: Points, scores: Points) -> list[int]:
    """Select the large outlines with good scores, without near duplicates."""
    chosen: list[int] = []
    for index, outline in enumerate(outlines):
        if len(chosen) == _MAX_SCREENS or scores[index] < scores[0] - _MAX_SCORE_DROP:
            break
        new = (np.abs(outlines[chosen] - outline).max(axis=(1, 2)) > _SAME_PX).all()
        if new and area_px(outline) > 0.7 * area_px(outlines[0]):
            chosen.append(index)
    return chosen


def _centred_in(small: Pixels, screen: Points, outlines: Points) -> int | None:
    to_unit = arrays.homography_between(screen, UNIT_SQUARE)
    insets = (arrays.transform(to_unit, outlines) - UNIT_SQUARE) * (1 - 2 * UNIT_SQUARE)
    margins = insets.mean(axis=1)
    centred = (np.ptp(insets, axis=1).max(axis=1) < _MAX_SKEW) & (margins.min(axis=1) > -_MAX_SKEW)
    inner = np.flatnonzero(centred & (margins.max(axis=1) > _MIN_MARGIN))
    flat = cv2.warpPerspective(small, np.diag([_SIDE_PX, _SIDE_PX, 1]) @ to_unit, (_SIDE_PX,) * 2)
    edges = _edge_mask(np.asarray(flat))
    return next((int(index) for index in inner[:50] if _is_plain(edges, margins[index])), None)


def _edge_mask(flat: Pixels) -> Bools:
    # The median removes moiré, and leaves edges where they are.
    smooth = cv2.medianBlur(cv2.blur(flat, (2, 2)), 5)
    steps = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return np.asarray(steps.max(axis=-1) > 16)


def _is_plain(edges: Bools, margins: Points) -> bool:
    """Test whether the surround is plain, apart from its blurred inner and outer edges."""
    ring = np.zeros_like(edges)
    ring[5:-5, 5:-5] = True
    left, top = np.maximum(margins * _SIDE_PX - 3, 0).astype(int)
    ring[top : _SIDE_PX - top, left : _SIDE_PX - left] = False
    return bool(ring.any() and edges[ring].mean() < _MAX_EDGE_SHARE)

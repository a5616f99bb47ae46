"""Finds a picture without markers: quadrilaterals whose sides run along edges of the photo."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from captures.arrays import Bools, Floats32, Pixels, Points
from captures.corners import Corners, as_corners
from captures.outline.lines import Lines, find_lines, running_sums
from captures.outline.surround import inside_surround

_WORK_PX = 640
_MARGIN_SHARE = 0.18
_MIN_SIDE_PX = 40
_MIN_AREA_SHARE = 0.015
_MAX_OUTSIDE_PX = 12
_MAX_OPPOSITE_DEG = 60
_MIN_CORNER_DEG = 35
_OVERSHOOT_PX = 16
_MIN_SCORE = 0.8


def candidate_outlines(pixels: Pixels, limit: int = 4000) -> tuple[Points, Points]:
    """Return corners (N, 4, 2) in the photo's pixels and their scores (N,), best first.

    Each runs clockwise from the corner that is top-left if the picture is about upright.
    """
    # A second search of only the middle finds a distant picture and skips a busy background.
    height, width = pixels.shape[:2]
    top, left = int(height * _MARGIN_SHARE), int(width * _MARGIN_SHARE)
    whole, whole_scores = _search(pixels, limit, 1)
    middle = pixels[top : height - top, left : width - left]
    inner, inner_scores = _search(middle, limit, middle.size / pixels.size)
    scores = np.concatenate([whole_scores, inner_scores])
    best = np.argsort(-scores, kind="stable")[:limit]
    return np.concatenate([whole, inner + np.array([left, top])])[best], scores[best]


def detect_outline(pixels: Pixels) -> Corners | None:
    """Return the likeliest outline, assumed upright within 45°, or None if all score too low."""
    corners, scores = candidate_outlines(pixels)
    if not len(scores) or scores[0] < _MIN_SCORE:
        return None
    return as_corners(corners[inside_surround(pixels, corners, scores)])


def _search(pixels: Pixels, limit: int, share_of_photo: float) -> tuple[Points, Points]:
    zoom = _WORK_PX / max(pixels.shape[:2])
    size = np.maximum(np.round(np.array(pixels.shape[1::-1]) * zoom), 1).astype(int)
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    small = np.asarray(cv2.resize(pixels, size.tolist(), interpolation=method), np.uint8)
    lines = find_lines(small) if size.min() >= _MIN_SIDE_PX else None
    if lines is None or len(lines.anchors) < 4:
        return np.empty((0, 4, 2)), np.empty(0)
    crossings = lines.crossings()
    points = lines.anchors[:, None] + crossings[..., None] * lines.directions[:, None]
    in_view = ((points > -_MAX_OUTSIDE_PX) & (points < size + _MAX_OUTSIDE_PX)).all(axis=-1)
    sides, areas = _clockwise(_quadrilaterals(lines, in_view), lines, crossings)
    before, after = np.roll(sides, 1, axis=1), np.roll(sides, -1, axis=1)
    side_scores = _side_scores(small, lines, crossings)[sides, before, after]
    shares = areas / size.prod()
    scores = 0.7 * side_scores.mean(axis=1) + 0.3 * side_scores.min(axis=1)
    scores += 0.05 * np.log(np.clip(shares * share_of_photo, 1e-6, 0.4) / 0.4)
    usable = np.flatnonzero((shares > _MIN_AREA_SHARE) & np.isfinite(scores))
    best = usable[np.argsort(-scores[usable], kind="stable")[:limit]]
    corners = points[sides[best], before[best]]
    return (_start_at_top_left(corners) + 0.5) * pixels.shape[1::-1] / size, scores[best]


def _quadrilaterals(lines: Lines, in_view: Bools) -> NDArray[np.intp]:
    """Return (N, 4) lines in order around an outline: two pairs of roughly parallel lines."""
    cosines = np.abs(lines.directions @ lines.directions.T)
    a, c = np.nonzero(np.triu(cosines > math.cos(math.radians(_MAX_OPPOSITE_DEG)), 1))
    meet = in_view & (cosines < math.cos(math.radians(_MIN_CORNER_DEG)))
    meets_both = meet[a] & meet[c]
    first, second = np.nonzero(np.triu(meets_both[:, a] & meets_both[:, c]))
    return np.column_stack([a[first], a[second], c[first], c[second]])


def _clockwise(
    sides: NDArray[np.intp], lines: Lines, crossings: Points
) -> tuple[NDArray[np.intp], Points]:
    """Return the convex outlines' lines, clockwise, and their areas. Side k starts at corner k."""
    count, sines = len(crossings), lines.normals @ lines.directions.T
    ring = np.ascontiguousarray(sides.T)
    ahead, behind = (ring * count + np.roll(ring, shift, axis=0) for shift in (-1, 1))
    lengths = crossings.take(ahead) - crossings.take(behind)
    turns = lengths * np.roll(lengths, -1, axis=0) * sines.take(ahead)
    backwards = turns.max(axis=0) < 0
    convex = backwards | (turns.min(axis=0) > 0)
    sides, backwards = sides[convex], backwards[convex, None]
    return np.where(backwards, sides[:, ::-1], sides), np.abs(turns.sum(axis=0)[convex]) / 4


def _side_scores(small: Pixels, lines: Lines, crossings: Points) -> Points:
    """Score at [i, j, k] line i, from line j to line k, as the side of a clockwise outline."""
    reach = math.ceil(math.hypot(*small.shape[:2]) / 2) + _MAX_OUTSIDE_PX + _OVERSHOOT_PX
    sums = running_sums(small, lines, reach)

    def summed(shift_px: int) -> Floats32:
        index = np.clip(np.round(crossings) + reach + shift_px, 0, 2 * reach).astype(int)
        return np.asarray(sums[np.arange(len(index))[:, None], index])

    lengths = crossings[:, None, :] - crossings[:, :, None]
    forward = lengths > 0
    totals = summed(0)
    divisors = np.where(np.abs(lengths) < 1, 1, lengths)[..., None]
    means = (totals[:, None, :] - totals[:, :, None]) / divisors
    edge, right_brighter, right_plain, left_plain = np.moveaxis(means, -1, 0)
    plain_inside = np.where(forward, right_plain, left_plain)
    plain_outside = np.where(forward, left_plain, right_plain)
    # A picture is bright, has detail up to its border, and has a plain surround. Its edges end at
    # its corners. An edge that continues past them is probably part of something else.
    ahead = (summed(_OVERSHOOT_PX) - summed(4))[..., 0] / (_OVERSHOOT_PX - 4)
    behind = (summed(-4) - summed(-_OVERSHOOT_PX))[..., 0] / (_OVERSHOOT_PX - 4)
    overshoot = np.where(
        forward, behind[:, :, None] + ahead[:, None, :], ahead[:, :, None] + behind[:, None, :]
    )
    score = edge + 0.15 * right_brighter * np.sign(lengths) + 0.25 * plain_outside
    score -= 0.15 * plain_inside + 0.15 * overshoot / 2
    return np.where(np.abs(lengths) >= _MIN_SIDE_PX, score, -np.inf)


def _start_at_top_left(corners: Points) -> Points:
    steps = np.roll(corners, -1, axis=1) - corners
    rightward = steps[..., 0] / np.linalg.norm(steps, axis=-1)
    first = (rightward - np.roll(rightward, 2, axis=1)).argmax(axis=1)
    return np.take_along_axis(corners, (first[:, None, None] + np.arange(4)[:, None]) % 4, axis=1)

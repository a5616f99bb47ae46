"""Finds the long straight edges of a photo, and measures the image along each."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from captures.arrays import Floats32, Pixels, Points, sample

_MAX_LINES = 72
# A striped cloth or a page of text must not use up all the lines.
_MAX_PARALLEL = 26
_MAX_SEGMENTS = 700
_MERGE_PX = 2.0
_BAND_PX = (4, 7, 10)


@dataclass(frozen=True, eq=False)
class Lines:
    """Positions along a line are measured from its anchor, its point nearest the photo's centre."""

    anchors: Points
    directions: Points

    @property
    def normals(self) -> Points:
        """They point to the right of each direction, and so into a clockwise outline."""
        return np.asarray(self.directions[:, ::-1] * (-1, 1))

    def crossings(self) -> Points:
        """Return at [i, j] the position along line i where line j crosses it."""
        gaps = ((self.anchors[None] - self.anchors[:, None]) * self.normals[None]).sum(axis=-1)
        sines = self.directions @ self.normals.T
        return np.asarray(gaps / np.where(np.abs(sines) < 1e-6, 1e-6, sines))


def find_lines(pixels: Pixels) -> Lines:
    segments, strengths = _segments(pixels)
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    headings = (segments[:, 1] - segments[:, 0]) / lengths[:, None]
    centre = (np.array(pixels.shape[1::-1]) - 1) / 2
    ends = np.ascontiguousarray(segments.swapaxes(0, 1))
    unused = np.ones(len(segments), bool)
    found = []
    for seed in range(len(segments)):
        if not unused[seed]:
            continue
        point, direction = segments[seed, 0], headings[seed]
        members = np.array([seed])
        for _ in range(2):  # The first fit is more exact than the seed, and finds more segments.
            normal = np.array([-direction[1], direction[0]])
            distances = np.maximum(*np.abs(ends @ normal - point @ normal))
            near = unused & (distances < _MERGE_PX) & (np.abs(headings @ direction) > 0.997)
            members = np.flatnonzero(near) if near.any() else members
            point, direction = _fit_line(segments[members], strengths[members] + 1)
        unused[members] = False
        anchor = point + direction * ((centre - point) @ direction)
        found.append((strengths[members].sum(), anchor, direction))
    chosen: list[tuple[Points, Points]] = []
    for _, anchor, direction in sorted(found, key=lambda line: -line[0]):
        if sum(abs(direction @ other) > 0.94 for _, other in chosen) < _MAX_PARALLEL:
            chosen.append((anchor, direction))
        if len(chosen) == _MAX_LINES:
            break
    anchors, directions = np.reshape(chosen, (-1, 2, 2)).transpose(1, 0, 2)
    return Lines(anchors, directions)


def _segments(pixels: Pixels) -> tuple[Points, Points]:
    """Detect line segments. Return their ends (N, 2, 2) and strengths, strongest first."""
    parts: list[NDArray[np.floating]] = [np.empty((0, 2, 2))]
    # Some edges differ only in colour. Those planes are read coarsely, as moiré is mostly colour.
    planes = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb))
    for plane, scale in zip(planes, (0.8, 0.5, 0.5), strict=True):
        found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD, scale, 0.8, 1.0).detect(plane)[0]
        if found is not None:
            parts.append(found.reshape(-1, 2, 2) + (0.5 / scale - 0.5))
    segments = np.concatenate(parts)
    segments = segments[np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1) > 8]
    steps = segments[:, 1] - segments[:, 0]
    lengths = np.linalg.norm(steps, axis=1)
    points = segments[:, :1] + np.linspace(0.1, 0.9, 7)[:, None] * steps[:, None]
    offsets = (2.5 * steps[:, ::-1] * (-1, 1) / lengths[:, None])[:, None]
    smooth, last = cv2.blur(pixels, (3, 3)), np.array(pixels.shape[1::-1]) - 1
    beside = np.clip(np.round([points + offsets, points - offsets]), 0, last).astype(int)
    x, y = np.moveaxis(beside, -1, 0)
    contrasts = np.abs(np.diff(smooth[y, x].mean(axis=2), axis=0)[0]).max(axis=-1)
    strengths = lengths**1.2 * np.sqrt(np.minimum(contrasts, 80))
    order = np.argsort(-strengths, kind="stable")[:_MAX_SEGMENTS]
    return segments[order], strengths[order]


def _fit_line(segments: Points, strengths: Points) -> tuple[Points, Points]:
    ends, weights = segments.reshape(-1, 2), np.repeat(strengths, 2)
    middle = weights @ ends / weights.sum()
    (xx, xy), (_, yy) = (((ends - middle).T * weights) @ (ends - middle)).tolist()
    angle = math.atan2(2 * xy, xx - yy) / 2
    return middle, np.array([math.cos(angle), math.sin(angle)])


def running_sums(pixels: Pixels, lines: Lines, reach_px: int) -> Floats32:
    """Sum four measures along each line, cumulatively: (lines, 2 * reach + 1, 4).

    The four measures go from 0 to 1: an edge runs along the line; the right is the brighter
    side (-1: the left); the right is plain; the left is plain.
    """
    smooth = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 1.0)
    steps = np.arange(-reach_px, reach_px + 1)[:, None]
    on_line = lines.anchors[:, None] + steps * lines.directions[:, None]

    def colours(right_px: float, ahead_px: float = 0) -> Floats32:
        shift = right_px * lines.normals + ahead_px * lines.directions
        x, y = (on_line + shift[:, None]).astype(np.float32).transpose(2, 0, 1)
        return sample(smooth, x, y)

    def change(a: Floats32, b: Floats32) -> Floats32:
        return np.asarray(np.sqrt(np.einsum("ijk,ijk->ij", a - b, a - b) / 3))

    def plainness(sign: int) -> Floats32:
        near, middle, far = (colours(sign * px, 6 * (px - 7) / 3) for px in _BAND_PX)
        return np.asarray(1 / (1 + ((change(near, middle) + change(middle, far)) / 8) ** 2))

    across = change(colours(1.5), colours(-1.5))
    along = change(colours(0, 1.5), colours(0, -1.5))
    edge = np.clip((across - 1.5 * along - 1) / 5, 0, 1)
    brighter = np.clip((colours(3) - colours(-3)).mean(axis=-1) / 10, -1, 1)
    inside = ((on_line >= 0) & (on_line <= np.array(pixels.shape[1::-1]) - 1)).all(axis=-1)
    values = np.stack([edge * inside, brighter, plainness(1), plainness(-1)], axis=-1)
    return np.cumsum(values, axis=1, dtype=np.float32)

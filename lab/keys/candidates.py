"""The outlines that a search will try. It needs no torch, so it can run while that loads."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from captures.outline import candidate_outlines
from captures.photo import Photo, Pixels, Points, read_reduced
from captures.rectify import UNIT_SQUARE, transform

LARGEST_PX = 1280
_MIN_DISTANCE = 0.03
_OUTLINES = 3000
_SLID_OUTLINES = 24
_SLIDES = [0.05 * step for step in range(-7, 8) if step]
_DARK_AND_BRIGHT = cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT
_MIN_INK_LEVELS = 20
# The widest gap between lines of one block, as a share of the photo.
_GAP_SHARES = 0.012, 0.025, 0.05
_BLOCKS_PER_GAP = 2
_MARGINS = 0.03, 0.06, 0.09, 0.13, 0.18, 0.25
_SCREENS = 4
_INSETS = [(x, y) for x, y in product(np.arange(10) * 0.04, repeat=2) if min(x, y) < 0.15]


@dataclass(frozen=True, eq=False)
class Candidates:
    photo: Photo
    outlines: Points


def find_candidates(data: bytes, name: str) -> Candidates:
    photo = read_reduced(data, LARGEST_PX, name)
    return Candidates(photo, _outlines(photo))


def _outlines(photo: Photo) -> Points:
    zoom = np.array(photo.size_px) / photo.pixels.shape[1::-1]
    outlines = candidate_outlines(photo.pixels, _OUTLINES)[0] * zoom
    # A dark side of a picture vanishes into a dark bezel, and only the other three are found.
    slides = np.zeros((4, len(_SLIDES), 4, 2))
    for side in range(4):
        for corner in (side, (side + 1) % 4):
            slides[side, :, corner, 1 - side % 2] = _SLIDES
    likeliest = distinct(outlines, _SLID_OUTLINES)
    slid = [moved(outline, slides.reshape(-1, 4, 2)) for outline in likeliest]
    # A white page on a white screen has no edge, so its margins are guessed from its text.
    margins = np.array(list(product(_MARGINS, repeat=2)))[:, None] * (2 * UNIT_SQUARE - 1)
    pages = [moved(block * zoom, margins) for block in _text_blocks(photo.pixels)]
    # Or it stands in the middle of a screen or window, whose edges do show.
    insets = np.array(_INSETS)[:, None] * (1 - 2 * UNIT_SQUARE)
    centred = [moved(screen, insets) for screen in likeliest[:_SCREENS]]
    return np.concatenate([UNIT_SQUARE[None] * photo.size_px, outlines, *slid, *pages, *centred])


def _text_blocks(pixels: Pixels) -> list[Points]:
    """Return clockwise outlines around the largest areas of dense, fine contrast."""
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (0, 0), 1)
    stroke = np.ones((9, 9), np.uint8)
    marks = np.maximum(*(cv2.morphologyEx(grey, how, stroke) for how in _DARK_AND_BRIGHT))
    ink = (marks > _MIN_INK_LEVELS).astype(np.uint8)
    blocks = []
    for gap in _GAP_SHARES:
        side_px = round(gap * max(grey.shape)) | 1
        joined = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((side_px, side_px), np.uint8))
        joined = cv2.morphologyEx(joined, cv2.MORPH_OPEN, stroke)  # drops the bezel's thin edges
        contours = cv2.findContours(joined, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        for contour in sorted(contours, key=cv2.contourArea)[-_BLOCKS_PER_GAP:]:
            hull = cv2.convexHull(contour)
            if len(hull) >= 4 and cv2.contourArea(hull) > max(0.01 * grey.size, 100):
                corners = np.asarray(cv2.approxPolyN(hull, 4), np.float32).reshape(-1, 2)
                clockwise = cv2.contourArea(corners, oriented=True) > 0
                blocks.append(np.asarray(corners if clockwise else corners[::-1], float))
    return [block for block in blocks if len(block) == 4]


def distinct(outlines: Points, count: int) -> Points:
    """Keep the first outlines that are far from all earlier ones. Near ones refine alike."""
    kept: list[Points] = []
    while len(outlines) and len(kept) < count:
        kept.append(first := outlines[0])
        near = _MIN_DISTANCE * np.linalg.norm(first[0] - first[2])
        outlines = outlines[np.abs(outlines - first).max(axis=(1, 2)) > near]
    return np.reshape(kept, (-1, 4, 2))


def moved(outline: Points, moves: Points) -> Points:
    """Move an outline's corners by (..., 4, 2), in sides of the picture inside it."""
    return transform(homography(UNIT_SQUARE, outline), UNIT_SQUARE + moves)


def homography(source: Points, target: Points) -> Points:
    matrix = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
    return np.asarray(matrix, float)

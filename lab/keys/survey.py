"""The outlines that a search will try. It needs no torch, so it can run while that loads."""

from dataclasses import dataclass

import cv2
import numpy as np

from captures.outline import candidate_outlines
from captures.photo import Photo
from captures.photo_scaled import Points
from captures.rectify import UNIT_SQUARE, transform
from lab.reduced import read_reduced

LARGEST_PX = 1280
_APART = 0.03
_OUTLINES = 3000
_SLID_OUTLINES = 24
_SLIDES = [0.05 * step for step in range(-7, 8) if step]


@dataclass(frozen=True, eq=False)
class Survey:
    photo: Photo
    outlines: Points


def survey_photo(data: bytes, name: str) -> Survey:
    photo = read_reduced(data, LARGEST_PX, name)
    return Survey(photo, _candidates(photo))


def _candidates(photo: Photo) -> Points:
    zoom = np.array(photo.size_px) / photo.pixels.shape[1::-1]
    outlines = candidate_outlines(photo.pixels, _OUTLINES)[0] * zoom
    # A dark side of a picture vanishes into a dark bezel, and only the other three are found.
    slides = np.zeros((4, len(_SLIDES), 4, 2))
    for side in range(4):
        for corner in (side, (side + 1) % 4):
            slides[side, :, corner, 1 - side % 2] = _SLIDES
    likeliest = distinct(outlines, _SLID_OUTLINES)
    slid = [moved(outline, slides.reshape(-1, 4, 2)) for outline in likeliest]
    return np.concatenate([UNIT_SQUARE[None] * photo.size_px, outlines, *slid])


def distinct(outlines: Points, count: int) -> Points:
    """The first ones that differ from all before them, as neighbours would refine alike."""
    kept: list[Points] = []
    while len(outlines) and len(kept) < count:
        kept.append(first := outlines[0])
        near = _APART * np.linalg.norm(first[0] - first[2])
        outlines = outlines[np.abs(outlines - first).max(axis=(1, 2)) > near]
    return np.reshape(kept, (-1, 4, 2))


def moved(outline: Points, moves: Points) -> Points:
    """The outline with its corners moved by (..., 4, 2) sides of the picture inside it."""
    return transform(homography(UNIT_SQUARE, outline), UNIT_SQUARE + moves)


def homography(source: Points, target: Points) -> Points:
    matrix = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
    return np.asarray(matrix, float)

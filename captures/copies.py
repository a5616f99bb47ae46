"""Distinguishes a resized or recompressed copy of a picture from a picture that is similar.

A fingerprint is too coarse for that: slides with one background have the same one.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain

import cv2
import numpy as np
from cv2.typing import MatLike

from captures.arrays import Floats32, Pixels, resize_by_area

_MAX_SIDE_PX = 2048
_THUMBNAIL_PX = 64
_NEAREST = 2
# Blur hides what JPEG and resampling do to single pixels. JPEG keeps far less of the colour.
_GREY_BLUR_PX, _COLOUR_BLUR_PX = 1.5, 6.0
# All in grey levels.
_MIN_TOLERANCE, _MAX_TOLERANCE, _COLOUR_TOLERANCE = 8.0, 24.0, 20.0
_MIN_EDGE = 2.0
_PEAK_TO_TYPICAL = 5.0
# These filters skip or repeat pixels, which changes fine text as much as an edit does.
_ROUGH_ENLARGING = (cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT, cv2.INTER_AREA)
_ROUGH_SHRINKING = (cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR, cv2.INTER_CUBIC)


def is_copy(first: Pixels, second: Pixels) -> bool:
    """Test whether two RGB pictures (H, W, 3) differ only as much as copying can explain."""
    small, large = sorted((first, second), key=lambda pixels: pixels.size)
    pairs: Iterable[tuple[Pixels, Pixels]] = [(large, small)]
    if small.shape != large.shape:
        shrunk = ((_resized(large, small, method), small) for method in _ROUGH_SHRINKING)
        enlarged = ((large, _resized(small, large, method)) for method in _ROUGH_ENLARGING)
        pairs = chain(pairs, shrunk, enlarged)
    height, width = np.minimum(first.shape[:2], second.shape[:2]).tolist()
    scale = min(1, _MAX_SIDE_PX / max(width, height))
    size_px = max(round(width * scale), 1), max(round(height * scale), 1)
    return any(_match(*(resize_by_area(each, size_px) for each in pair)) for pair in pairs)


def _resized(pixels: Pixels, like: Pixels, method: int) -> Pixels:
    return np.asarray(cv2.resize(pixels, like.shape[1::-1], interpolation=method), np.uint8)


def _match(*pair: Pixels) -> bool:
    one, other = (cv2.cvtColor(each.astype(np.float32), cv2.COLOR_RGB2YCrCb) for each in pair)
    colour = _blurred(one[..., 1:] - other[..., 1:], _COLOUR_BLUR_PX)
    grey, other_grey = (_blurred(levels[..., 0], _GREY_BLUR_PX) for levels in (one, other))
    difference = np.abs(grey - other_grey)
    # Copying disturbs every edge a little. An edit changes some places much and the others not.
    edges = np.abs(grey - _blurred(grey, 2 * _GREY_BLUR_PX)) > _MIN_EDGE
    typical = float(np.percentile(difference[edges], 75)) if edges.any() else 0.0
    tolerance = min(_MIN_TOLERANCE + _PEAK_TO_TYPICAL * typical, _MAX_TOLERANCE)
    return bool(difference.max() <= tolerance and np.abs(colour).max() <= _COLOUR_TOLERANCE)


def find_copies(pictures: Sequence[Callable[[], Pixels]]) -> list[int]:
    """Return for each picture the index of the one that it is a copy of, or else its own.

    Pictures are loaded when needed. Each is compared in full with the nearest few only, so the
    time grows with their number and not with its square.
    """
    load = lru_cache(2 * _NEAREST)(lambda index: pictures[index]())
    thumbnails = np.empty((len(pictures), _THUMBNAIL_PX**2), np.float32)
    areas = []
    for index in range(len(pictures)):
        pixels = load(index)
        areas.append(pixels.size)
        small = resize_by_area(pixels, (_THUMBNAIL_PX, _THUMBNAIL_PX))
        thumbnails[index] = small.astype(np.float32).mean(axis=2).ravel()
    originals: list[int] = []
    found = list(range(len(pictures)))
    # The largest first: a small copy may match two pictures, and must not make them one.
    for index in sorted(found, key=lambda index: -areas[index]):
        distances = np.square(thumbnails[originals] - thumbnails[index]).sum(axis=1)
        nearest = (originals[i] for i in np.argsort(distances, kind="stable")[:_NEAREST])
        found[index] = next((n for n in nearest if is_copy(load(n), load(index))), index)
        if found[index] == index:
            originals.append(index)
    return found


def _blurred(levels: MatLike, sigma_px: float) -> Floats32:
    return np.asarray(cv2.GaussianBlur(np.ascontiguousarray(levels), (0, 0), sigma_px), np.float32)

"""Which cover a photo shows. It aligns the two to compare them, but never tells the alignment."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from captures.fingerprint import fingerprint, same_picture
from captures.photo import Pixels

PHOTO_PX = 800
_COVER_PX = 480
_THUMB_PX = 48
_COVER_POINTS = 600
_PHOTO_POINTS = 1500
_NEIGHBOURS = 6
_SHORTLIST = 4
_RATIO = 0.8
_MIN_INLIERS = 8
_MIN_LIKENESS = 0.5
# A photo that is this like a cover as it stands is already cropped, and needs no search.
_CROPPED_LIKENESS = 0.8
_RIVAL_SHARE = 0.8

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Guess:
    """Covers by number, the likeliest first. `doubt` is None if the first is beyond doubt."""

    covers: list[int]
    doubt: str | None


@dataclass(frozen=True, eq=False)
class Cover:
    """All that is kept of a cover: about 90 kB."""

    fingerprint: str
    thumb: Floats
    points: Floats
    """In the unit square."""
    descriptors: NDArray[np.uint8]

    @classmethod
    def of(cls, pixels: Pixels) -> "Cover":
        grey = _grey(pixels, _COVER_PX)
        points, descriptors = _keypoints(grey, _COVER_POINTS)
        unit = (points + 0.5) / np.array(grey.shape[::-1], np.float32)
        return cls(fingerprint(pixels), _thumb(grey), unit, descriptors.astype(np.uint8))


class Matcher:
    """One index holds every cover's keypoints, so a photo costs little more for many covers."""

    def __init__(self, covers: list[Cover], are_copies: Callable[[int, int], bool]) -> None:
        self._are_copies = are_copies
        self._covers = covers
        self._thumbs = np.stack([cover.thumb for cover in covers])
        self._prints = [cover.fingerprint for cover in covers]
        self._owners = np.repeat(np.arange(len(covers)), [len(cover.points) for cover in covers])
        self._lock = threading.Lock()
        self._index: Any = None
        if len(covers) > _SHORTLIST and len(self._owners) > _NEIGHBOURS:
            self._indexed = np.concatenate([cover.descriptors for cover in covers], dtype="f4")
            cv2.setRNGSeed(0)
            self._index = cv2.flann.Index(self._indexed, {"algorithm": 1, "trees": 4})

    def guess(self, pixels: Pixels) -> Guess:
        grey = _grey(pixels, PHOTO_PX)
        likeness = self._thumbs @ _thumb(grey)
        if likeness.max() < _CROPPED_LIKENESS:
            points, descriptors = _keypoints(grey, _PHOTO_POINTS)
            for number in self._shortlist(descriptors):
                aligned = _align(self._covers[number], grey, points, descriptors)
                if aligned is not None:
                    likeness[number] = max(likeness[number], self._thumbs[number] @ _thumb(aligned))
        best = int(likeness.argmax())
        if likeness[best] < _MIN_LIKENESS:
            return Guess(
                [best] if likeness[best] > _MIN_LIKENESS / 2 else [], "no cover is like it"
            )
        close = np.flatnonzero(likeness > _RIVAL_SHARE * likeness[best])
        # Slides with one background share a fingerprint, so only their pixels prove a copy.
        alike = same_picture(self._prints[best], self._prints)
        others = (
            number
            for number in close[np.argsort(-likeness[close])].tolist()
            if number != best and not (alike[number] and self._are_copies(best, number))
        )
        rivals = list(islice(others, _SHORTLIST - 1))
        return Guess([best, *rivals], "several covers are like it" if rivals else None)

    def _shortlist(self, descriptors: Floats) -> list[int]:
        if self._index is None or not len(descriptors):
            return list(range(len(self._covers))) if len(descriptors) else []
        with self._lock:
            found, squares = self._index.knnSearch(descriptors, _NEIGHBOURS, params={"checks": 48})
        # Against the farthest neighbour, not the second: two covers may be the same picture.
        distinct = squares < _RATIO**2 * squares[:, -1:]
        votes = np.bincount(self._owners[found[distinct]], minlength=len(self._covers))
        return [int(n) for n in np.argsort(-votes, kind="stable")[:_SHORTLIST] if votes[n]]


def _align(cover: Cover, grey: Pixels, points: Floats, descriptors: Floats) -> Pixels | None:
    if min(len(cover.points), len(points)) < _MIN_INLIERS:
        return None
    # All descriptors have one length, so the nearest is the one with the largest product.
    products = _unit(cover.descriptors.astype(np.float32)) @ _unit(descriptors).T
    nearest = products.argmax(axis=1)
    second, first = np.partition(products, -2, axis=1)[:, -2:].T
    clear = 1 - first < _RATIO**2 * (1 - second)
    if clear.sum() < _MIN_INLIERS:
        return None
    side_px = 6 * _THUMB_PX
    pairs = cover.points[clear] * side_px - 0.5, points[nearest[clear]]
    matrix, inliers = cv2.findHomography(*pairs, cv2.USAC_MAGSAC, 3.0)
    if matrix is None or inliers.sum() < _MIN_INLIERS:
        return None
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpPerspective(grey, matrix, (side_px,) * 2, None, flags, cv2.BORDER_REPLICATE)
    return np.asarray(aligned)


def _grey(pixels: Pixels, longest_px: int) -> Pixels:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    zoom = min(longest_px / max(grey.shape), 1)
    size = [max(round(side * zoom), 1) for side in grey.shape[::-1]]
    return np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))


def _keypoints(grey: Pixels, limit: int) -> tuple[Floats, Floats]:
    found, descriptors = cv2.SIFT.create(limit, contrastThreshold=0.02).detectAndCompute(grey, None)
    points = np.array([point.pt for point in found], np.float32).reshape(-1, 2)
    return points, np.asarray(descriptors if found else np.empty((0, 128)), np.float32)


def _thumb(grey: Pixels) -> Floats:
    """Local contrast as a unit vector: the product of two is their likeness, up to 1."""
    size = _THUMB_PX, _THUMB_PX
    small = cv2.resize(grey.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    detail = cv2.GaussianBlur(small, (0, 0), 0.7) - cv2.GaussianBlur(small, (0, 0), 3)
    contrast = detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 3) + 9)
    return np.asarray(contrast.ravel() / max(float(np.linalg.norm(contrast)), 1), np.float32)


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1))

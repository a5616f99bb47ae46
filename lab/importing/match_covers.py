"""Finding the cover that a photo shows. The alignment used for this is never used to rectify."""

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
_THUMBNAIL_PX = 48
_COVER_POINTS = 600
_PHOTO_POINTS = 1500
_NEIGHBOURS = 6
_SHORTLIST = 4
_RATIO = 0.8
_MIN_INLIERS = 8
_MIN_SIMILARITY = 0.5
# A photo that is this similar to a cover without alignment is already cropped.
_CROPPED_SIMILARITY = 0.8
# Another cover makes a match doubtful if it reaches this share of the best similarity.
_RUNNER_UP_SHARE = 0.8

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class CoverMatch:
    """Covers by number, the most likely first. `doubt` is None if the first is certain."""

    covers: list[int]
    doubt: str | None


@dataclass(frozen=True, eq=False)
class CoverFeatures:
    """All that is kept of a cover: about 90 kB."""

    fingerprint: str
    thumbnail: Floats
    points: Floats
    """In the unit square."""
    descriptors: NDArray[np.uint8]

    @classmethod
    def of(cls, pixels: Pixels) -> "CoverFeatures":
        grey = _grey(pixels, _COVER_PX)
        points, descriptors = _keypoints(grey, _COVER_POINTS)
        unit = (points + 0.5) / np.array(grey.shape[::-1], np.float32)
        return cls(fingerprint(pixels), _thumbnail(grey), unit, descriptors.astype(np.uint8))


class CoverMatcher:
    """One index holds every cover's keypoints, so a photo costs little more for many covers."""

    def __init__(self, covers: list[CoverFeatures], are_copies: Callable[[int, int], bool]) -> None:
        self._are_copies = are_copies
        self._covers = covers
        self._thumbnails = np.stack([cover.thumbnail for cover in covers])
        self._fingerprints = [cover.fingerprint for cover in covers]
        point_counts = [len(cover.points) for cover in covers]
        self._cover_of_point = np.repeat(np.arange(len(covers)), point_counts)
        self._lock = threading.Lock()
        self._index: Any = None
        if len(covers) > _SHORTLIST and len(self._cover_of_point) > _NEIGHBOURS:
            self._indexed = np.concatenate([cover.descriptors for cover in covers], dtype="f4")
            cv2.setRNGSeed(0)
            self._index = cv2.flann.Index(self._indexed, {"algorithm": 1, "trees": 4})

    def match(self, pixels: Pixels) -> CoverMatch:
        grey = _grey(pixels, PHOTO_PX)
        similarity = self._thumbnails @ _thumbnail(grey)
        if similarity.max() < _CROPPED_SIMILARITY:
            points, descriptors = _keypoints(grey, _PHOTO_POINTS)
            for number in self._shortlist(descriptors):
                aligned = _align(self._covers[number], grey, points, descriptors)
                if aligned is not None:
                    score = self._thumbnails[number] @ _thumbnail(aligned)
                    similarity[number] = max(similarity[number], score)
        best = int(similarity.argmax())
        if similarity[best] < _MIN_SIMILARITY:
            candidates = [best] if similarity[best] > _MIN_SIMILARITY / 2 else []
            return CoverMatch(candidates, "no cover is like it")
        close = np.flatnonzero(similarity > _RUNNER_UP_SHARE * similarity[best])
        # Slides with one background share a fingerprint, so only their pixels prove a copy.
        alike = same_picture(self._fingerprints[best], self._fingerprints)
        others = (
            number
            for number in close[np.argsort(-similarity[close])].tolist()
            if number != best and not (alike[number] and self._are_copies(best, number))
        )
        runners_up = list(islice(others, _SHORTLIST - 1))
        return CoverMatch([best, *runners_up], "several covers are like it" if runners_up else None)

    def _shortlist(self, descriptors: Floats) -> list[int]:
        if self._index is None or not len(descriptors):
            return list(range(len(self._covers))) if len(descriptors) else []
        with self._lock:
            found, squares = self._index.knnSearch(descriptors, _NEIGHBOURS, params={"checks": 48})
        # The ratio test uses the farthest neighbour, since two covers may be the same picture.
        distinct = squares < _RATIO**2 * squares[:, -1:]
        votes = np.bincount(self._cover_of_point[found[distinct]], minlength=len(self._covers))
        return [int(n) for n in np.argsort(-votes, kind="stable")[:_SHORTLIST] if votes[n]]


def _align(
    cover: CoverFeatures, grey: Pixels, points: Floats, descriptors: Floats
) -> Pixels | None:
    if min(len(cover.points), len(points)) < _MIN_INLIERS:
        return None
    # All descriptors have one length, so the nearest is the one with the largest product.
    products = _unit(cover.descriptors.astype(np.float32)) @ _unit(descriptors).T
    nearest = products.argmax(axis=1)
    second, first = np.partition(products, -2, axis=1)[:, -2:].T
    clear = 1 - first < _RATIO**2 * (1 - second)
    if clear.sum() < _MIN_INLIERS:
        return None
    side_px = 6 * _THUMBNAIL_PX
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


def _thumbnail(grey: Pixels) -> Floats:
    """Return local contrast as a unit vector. The dot product of two is their similarity."""
    size = _THUMBNAIL_PX, _THUMBNAIL_PX
    small = cv2.resize(grey.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    detail = cv2.GaussianBlur(small, (0, 0), 0.7) - cv2.GaussianBlur(small, (0, 0), 3)
    contrast = detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 3) + 9)
    return np.asarray(contrast.ravel() / max(float(np.linalg.norm(contrast)), 1), np.float32)


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1))

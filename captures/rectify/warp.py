"""From a photo and an outline to the square picture that methods decode."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from captures.corners import Corners, as_corners, check_corners
from captures.errors import CapturesError
from captures.photo.colour import Pixels, to_srgb
from captures.photo.exif import Exif
from captures.photo.reader import PhotoReader
from captures.photo.scaled import Points, ScaledPhoto
from captures.rectify.quality import Quality, measure_quality

RECTIFIER_VERSION = 2
"""Goes up whenever the same photo and corners would give another picture.

Version 1 ignores a colour space that is marked without an ICC profile.
"""
PICTURE_PX = 512

# A reduced decode must leave the picture this many pixels a side.
_ENOUGH_PX = 384
# Up to this many photo pixels for each picture pixel, interpolation alone does not alias.
_NO_ALIASING = 1.25
_MAX_OUTSIDE_SHARE = 0.1
_GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 65)] * 2), axis=-1)
UNIT_SQUARE = np.array([(0.0, 0.0), (1, 0), (1, 1), (0, 1)])


@dataclass(frozen=True, eq=False)
class Located:
    """A cover, found in a photo."""

    corners: Corners
    code: int | None
    picture: Pixels
    """(512, 512, 3) sRGB: the cover as photographed, stretched to a square."""
    quality: Quality
    pose: tuple[float, float, float] | None
    """The measured pan_deg, tilt_deg and distance_cm."""
    size_px: tuple[int, int]
    exif: Exif


def square(pixels: Pixels) -> Pixels:
    """Stretches a whole picture to 512×512."""
    # One axis at a time: OpenCV averages areas only if no axis grows.
    for axis in (1, 0):
        if pixels.shape[axis] != PICTURE_PX:
            size = (PICTURE_PX, pixels.shape[0]) if axis else (pixels.shape[1], PICTURE_PX)
            how = cv2.INTER_AREA if pixels.shape[axis] > PICTURE_PX else cv2.INTER_CUBIC
            pixels = np.asarray(cv2.resize(pixels, size, interpolation=how))
    return pixels


def rectify(
    data: bytes,
    corners: Corners | Literal["whole"],
    *,
    name: str = "",
    version: int = RECTIFIER_VERSION,
) -> Located:
    """Cuts the cover out of a photo without markers, as that version of the rectifier does."""
    file = PhotoReader(data, name, colour_tags=version > 1)
    if isinstance(corners, str):
        # At full scale, so that a cover read as a photo is exactly the registered cover.
        photo = ScaledPhoto(file, 1)
        outline = UNIT_SQUARE * file.size_px
        picture = square(to_srgb(photo.pixels, photo.profile))
    else:
        check_corners(corners)
        outline = np.array(corners, float)
        _check_inside(outline, file)
        matrix = cv2.getPerspectiveTransform(
            UNIT_SQUARE.astype(np.float32), outline.astype(np.float32)
        )
        photo = ScaledPhoto(file, reduction_for(outline, file.size_px))
        picture = warp(photo, lambda points: transform(np.asarray(matrix, float), points))
    quality = measure_quality(picture, area_px(outline))
    return Located(as_corners(outline), None, picture, quality, None, file.size_px, file.exif)


def _check_inside(outline: Points, file: PhotoReader) -> None:
    outside = np.maximum(-outline, outline - file.size_px) / file.size_px
    if outside.max() > _MAX_OUTSIDE_SHARE:
        x, y = outline[outside.max(axis=1).argmax()]
        raise CapturesError(
            f"{file.name}: the corner ({x:g}, {y:g}) is far outside the photo, which is "
            f"{file.size_px[0]}×{file.size_px[1]} upright. Measure on the upright, full-size photo."
        )


def transform(homography: Points, points: Points) -> Points:
    flat = np.ascontiguousarray(points, float).reshape(-1, 1, 2)
    return np.asarray(cv2.perspectiveTransform(flat, homography), float).reshape(points.shape)


def area_px(outline: Points) -> float:
    return cv2.contourArea(outline.astype(np.float32))


def reduction_for(outline: Points, size_px: tuple[int, int]) -> int:
    side_px = math.sqrt(area_px(outline))
    # A sensor of 10 MP or more, behind its colour mosaic, resolves little beyond half scale.
    least = 2 if math.prod(size_px) >= 10e6 and side_px >= _ENOUGH_PX else 1
    return next((reduce for reduce in (8, 4, 2) if side_px / reduce >= _ENOUGH_PX), least)


def warp(photo: ScaledPhoto, to_photo: Callable[[Points], Points]) -> Pixels:
    """`to_photo` maps the unit square to the photo. Where that shrinks, samples are averaged."""
    grid = photo.to_index(to_photo(_GRID))
    # OpenCV cannot sample a source that is over 32,767 pixels wide, as a panorama may be.
    last = np.array(photo.pixels.shape[1::-1]) - 1
    left, top = np.clip(grid.min(axis=(0, 1)) - 3, 0, last).astype(int)
    right, bottom = np.clip(grid.max(axis=(0, 1)) + 4, 0, last).astype(int) + 1
    grid -= (left, top)
    height, width = (_samples(grid, axis) for axis in (0, 1))
    down, across = _interpolation(height), _interpolation(width)
    xs, ys = (down @ grid[..., axis].astype(np.float32) @ across.T for axis in (0, 1))
    source = photo.pixels[top:bottom, left:right]
    fine = cv2.remap(source, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    picture = cv2.resize(fine, (PICTURE_PX, PICTURE_PX), interpolation=cv2.INTER_AREA)
    return to_srgb(np.asarray(picture), photo.profile)


def _samples(grid: Points, axis: int) -> int:
    step_px = float(np.linalg.norm(np.diff(grid, axis=axis), axis=-1).max())
    stretch = step_px * (len(grid) - 1) / PICTURE_PX
    return PICTURE_PX * min(math.ceil(stretch / _NO_ALIASING), 8)


def _interpolation(samples: int) -> np.ndarray:
    """Weights that spread the coarse grid over the centres of that many pixels."""
    at = (np.arange(samples, dtype=np.float32) + 0.5) * ((len(_GRID) - 1) / samples)
    gaps = np.abs(at[:, None] - np.arange(len(_GRID), dtype=np.float32))
    return np.asarray(np.maximum(1 - gaps, 0))

"""This package's array types, and the basic operations on points and images."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Bools = NDArray[np.bool_]
Points = Floats

UNIT_SQUARE = np.array([(0.0, 0.0), (1, 0), (1, 1), (0, 1)])


def homography_between(source: Points, target: Points) -> Floats:
    matrix = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
    return np.asarray(matrix, float)


def transform(homography: Floats, points: Points) -> Points:
    flat = np.ascontiguousarray(points, float).reshape(-1, 1, 2)
    return np.asarray(cv2.perspectiveTransform(flat, homography), float).reshape(points.shape)


def area_px(outline: Points) -> float:
    return cv2.contourArea(outline.astype(np.float32))


def sample(image: NDArray[Any], x: Floats32, y: Floats32 | None = None) -> NDArray[Any]:
    """Interpolate an image at the given pixel indices. Without `y`, `x` holds (x, y) pairs."""
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def resize_by_area(image: NDArray[Any], size_px: tuple[int, int]) -> NDArray[Any]:
    # One axis at a time: OpenCV averages areas only if no axis grows.
    columns = cv2.resize(image, (size_px[0], len(image)), interpolation=cv2.INTER_AREA)
    return cv2.resize(columns, size_px, interpolation=cv2.INTER_AREA)


def linear_weights(positions: NDArray[Any], knots: int) -> NDArray[Any]:
    """Return the weights that interpolate linearly between knots at 0, 1, ..., knots - 1."""
    distances = np.abs(positions[..., None] - np.arange(knots, dtype=positions.dtype))
    return np.asarray(np.maximum(1 - distances, 0))

"""An upright photo at a reduced scale, addressed in the pixels of the full-size one."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from captures.photo.colour import Pixels
from captures.photo.reader import PhotoReader, upright

Points = NDArray[np.float64]


class ScaledPhoto:
    def __init__(self, file: PhotoReader, reduce: int) -> None:
        decoded = file.decode(reduce)
        self.size_px = file.size_px
        self.reduce = decoded.reduce
        self.profile = decoded.profile
        self.pixels = upright(decoded.pixels, file.orientation)
        # The last reduced pixel may overhang the photo, and a flip moves it to the front.
        flipped = np.array([file.orientation in (2, 3, 6, 7), file.orientation in (3, 4, 7, 8)])
        overhang = np.array(self.pixels.shape[1::-1]) * self.reduce - self.size_px
        self._shift = overhang * flipped

    @cached_property
    def grey(self) -> Pixels:
        return np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY))

    def to_index(self, points: Points) -> Points:
        """From full-size coordinates to OpenCV's, which count from the first pixel's centre."""
        matrix = np.column_stack([np.eye(2) / self.reduce, self._shift / self.reduce - 0.5])
        return np.asarray(cv2.transform(points.reshape(-1, 1, 2), matrix), float).reshape(
            points.shape
        )

    def from_index(self, points: Points) -> Points:
        return np.asarray((points + 0.5) * self.reduce - self._shift)

    def sample(self, points: Points) -> NDArray[np.float32]:
        """Grey levels at (N, ..., 2) full-size coordinates."""
        index = self.to_index(points).reshape(len(points), -1, 2).astype(np.float32)
        levels = cv2.remap(self.grey, index, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return np.asarray(levels, np.float32).reshape(points.shape[:-1])

    def shows(self, points: Points, margin_px: float = 0) -> NDArray[np.bool_]:
        """Whether each point is in the photo, or at most the margin outside."""
        x, y = points[..., 0], points[..., 1]
        width, height = self.size_px
        return (np.minimum(x, y) >= -margin_px) & (np.maximum(x - width, y - height) <= margin_px)

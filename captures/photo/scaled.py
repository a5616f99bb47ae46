"""An upright photo at a reduced scale, addressed in the pixels of the full-size one."""

from functools import cached_property

import cv2
import numpy as np

from captures.arrays import Bools, Floats32, Pixels, Points, sample
from captures.photo.reader import PhotoReader, upright


class ScaledPhoto:
    def __init__(self, reader: PhotoReader, reduce: int) -> None:
        decoded = reader.decode(reduce)
        self.size_px = reader.size_px
        self.reduce = decoded.reduce
        self.profile = decoded.profile
        self.pixels = upright(decoded.pixels, reader.orientation)
        # The last reduced pixel may overhang the photo, and a flip moves it to the front.
        flipped = np.array([reader.orientation in (2, 3, 6, 7), reader.orientation in (3, 4, 7, 8)])
        overhang = np.array(self.pixels.shape[1::-1]) * self.reduce - self.size_px
        self._shift = overhang * flipped

    @cached_property
    def grey(self) -> Pixels:
        return np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY))

    def to_index(self, points: Points) -> Points:
        """Convert full-size coordinates to OpenCV's, which start at the first pixel's centre."""
        matrix = np.column_stack([np.eye(2) / self.reduce, self._shift / self.reduce - 0.5])
        index = cv2.transform(points.reshape(-1, 1, 2), matrix)
        return np.asarray(index, float).reshape(points.shape)

    def from_index(self, points: Points) -> Points:
        return np.asarray((points + 0.5) * self.reduce - self._shift)

    def sample(self, points: Points) -> Floats32:
        """Return the grey levels at (N, ..., 2) full-size coordinates."""
        index = self.to_index(points).reshape(len(points), -1, 2).astype(np.float32)
        return np.asarray(sample(self.grey, index), np.float32).reshape(points.shape[:-1])

    def contains(self, points: Points, margin_px: float = 0) -> Bools:
        """Test whether each point is in the photo, or at most `margin_px` outside it."""
        x, y = points[..., 0], points[..., 1]
        width, height = self.size_px
        return (np.minimum(x, y) >= -margin_px) & (np.maximum(x - width, y - height) <= margin_px)

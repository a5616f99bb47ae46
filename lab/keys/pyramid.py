"""An image pyramid of one photo, for making thousands of small rectified views quickly."""

import math

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from captures.photo import Pixels, Points
from captures.rectify import UNIT_SQUARE, area_px
from lab.keys.candidates import LARGEST_PX, homography
from nimark.pictures import as_float, to_brightness

_LEVELS = 9


class Pyramid:
    """Outlines are (N, 4, 2), clockwise, in the units of `size_px`."""

    def __init__(self, pixels: Pixels, size_px: tuple[int, int]) -> None:
        self._size_px = np.array(size_px)
        self._zoom = min(LARGEST_PX, max(pixels.shape[:2])) / max(size_px)
        self._colour: list[Pixels] = []
        for level in range(_LEVELS):
            size = np.maximum(np.round(self._size_px * self._zoom / 2 ** (level / 2)), 1)
            source = self._colour[max(level - 2, 0)] if level else pixels
            small = cv2.resize(source, size.astype(int).tolist(), interpolation=cv2.INTER_AREA)
            self._colour.append(np.asarray(small))
        planes = (torch.from_numpy(level).permute(2, 0, 1)[None] for level in self._colour)
        self._grey = [to_brightness(as_float(each.contiguous()))[0, 0].numpy() for each in planes]

    def grey(self, outlines: Points, side_px: int) -> NDArray[np.float32]:
        """Return views (N, 1, side, side) in [0, 1]."""
        views = np.empty((len(outlines), 1, side_px, side_px), np.float32)
        for view, outline in zip(views, outlines, strict=True):
            view[0] = self._warp(self._grey[self._level(outline, side_px)], outline, side_px)
        return views

    def colour(self, outline: Points, side_px: int) -> Pixels:
        return self._warp(self._colour[self._level(outline, side_px)], outline, side_px)

    def _level(self, outline: Points, side_px: int) -> int:
        """Choose the level at which one step in the view is about one pixel, to avoid aliasing."""
        shrink = area_px(outline) * (self._zoom / side_px) ** 2
        return min(int(math.log2(max(shrink, 1))), _LEVELS - 1)

    def _warp(self, level: np.ndarray, outline: Points, side_px: int) -> np.ndarray:
        source = outline * (level.shape[1::-1] / self._size_px) - 0.5
        matrix = homography(UNIT_SQUARE * side_px - 0.5, source)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(level, matrix, (side_px,) * 2, None, flags, cv2.BORDER_REPLICATE)

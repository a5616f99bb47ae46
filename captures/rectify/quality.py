"""Measures the quality of a photo, without its cover."""

from dataclasses import dataclass

import cv2
import numpy as np

from captures.arrays import Pixels

_DARK, _BRIGHT = 2, 253  # JPEG noise moves a clipped value by a level or two.


@dataclass(frozen=True)
class Quality:
    """Lengths are in pixels of the rectified picture. Without markers, the last two are None."""

    clipped_dark: float
    """Share of the picture that is black in every channel."""
    clipped_bright: float
    """Share of the picture that is saturated in any channel."""
    brightness: float
    """Mean level, from 0 to 255."""
    camera_px_per_cover_px: float
    """The ratio of lengths, not of areas."""
    blur_px: float | None = None
    """Sigma of the markers' edges, in the more blurred direction."""
    reprojection_px: float | None = None
    """RMS distance of the markers' edges from where the fitted geometry puts them."""


def measure_quality(
    picture: Pixels, area_px: float, blur_px: float | None = None, error_px: float | None = None
) -> Quality:
    """Measure a rectified picture, whose area in the full-size photo is `area_px`."""
    red, green, blue = cv2.split(picture)
    brightest = cv2.max(cv2.max(red, green), blue)
    return Quality(
        clipped_dark=int(np.count_nonzero(brightest <= _DARK)) / brightest.size,
        clipped_bright=int(np.count_nonzero(brightest >= _BRIGHT)) / brightest.size,
        brightness=sum(cv2.mean(picture)[:3]) / 3,
        camera_px_per_cover_px=float(np.sqrt(area_px / brightest.size)),
        blur_px=blur_px,
        reprojection_px=error_px,
    )

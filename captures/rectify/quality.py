"""How good a photo is, judged without its cover."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

_DARK, _BRIGHT = 2, 253  # JPEG noise moves a clipped value by a level or two.


@dataclass(frozen=True)
class Quality:
    """Pixels are those of the 512×512 rectified picture. None where it needs markers."""

    clipped_dark: float
    """Share of the picture that is black in every channel."""
    clipped_bright: float
    """Share of the picture that is saturated in any channel."""
    brightness: float
    """Mean level, from 0 to 255."""
    camera_px_per_cover_px: float
    """Along a side, not by area."""
    blur_px: float | None = None
    """Sigma of the markers' edges, in the more blurred direction."""
    reprojection_px: float | None = None
    """RMS distance of the markers' edges from where the fitted geometry puts them."""


def measure_quality(
    picture: NDArray[np.uint8],
    area_px: float,
    blur_px: float | None = None,
    reprojection_px: float | None = None,
) -> Quality:
    """`area_px` is what the picture covers in the full-size photo."""
    red, green, blue = cv2.split(picture)
    top = cv2.max(cv2.max(red, green), blue)
    return Quality(
        clipped_dark=int(np.count_nonzero(top <= _DARK)) / top.size,
        clipped_bright=int(np.count_nonzero(top >= _BRIGHT)) / top.size,
        brightness=sum(cv2.mean(picture)[:3]) / 3,
        camera_px_per_cover_px=float(np.sqrt(area_px / top.size)),
        blur_px=blur_px,
        reprojection_px=reprojection_px,
    )

"""The check that every display applies to a frame."""

import numpy as np

from rigs.errors import DeviceError
from rigs.protocols import Pixels


def check_frame(label: str, frame: Pixels, width_px: int, height_px: int) -> None:
    """Refuse a frame that would have to be scaled or converted."""
    if frame.dtype != np.uint8 or frame.shape != (height_px, width_px, 3):
        raise DeviceError(
            f"{label} takes 8-bit RGB frames of {width_px}x{height_px} pixels, "
            f"not {frame.dtype} of shape {frame.shape}."
        )

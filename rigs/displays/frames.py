"""What every display demands of a frame."""

import numpy as np

from rigs.errors import DeviceError
from rigs.protocols import DisplayInfo, Pixels


def check_frame(name: str, frame: Pixels, info: DisplayInfo) -> None:
    """Refuse a frame that would have to be scaled or converted."""
    if frame.dtype != np.uint8 or frame.shape != (info.height_px, info.width_px, 3):
        raise DeviceError(
            f"display {name!r} takes 8-bit RGB frames of {info.width_px}x{info.height_px} pixels, "
            f"not {frame.dtype} of shape {frame.shape}."
        )

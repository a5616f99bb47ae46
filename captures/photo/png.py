"""Writing pictures as PNG."""

from collections.abc import Sequence

import cv2

from captures.arrays import Pixels


def encode_png(pixels: Pixels, options: Sequence[int] = ()) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1].tobytes()

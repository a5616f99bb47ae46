"""A picture's fine detail, and how a key stores it. Key files depend on the filter and format."""

import base64
import io

import cv2
import numpy as np
from PIL import Image

from captures.photo import Pixels
from captures.rectify import PICTURE_PX
from lab.errors import LabError
from lab.keys.alignment import Plane
from lab.keys.text_lines import text_mask
from nimark.key_file import MAX_DETAIL_BYTES, Detail, Key

_FINE_PX, _COARSE_PX = 0.6, 2.5
_ZERO = 128
# The strongest detail is stored as about this many levels, so that a faint picture keeps its own.
_STRONG_LEVELS = 60
_MAX_GAIN = 4.0
_TEXT_QUALITY, _OTHER_QUALITY = 90, 50
_MIN_TEXT_SHARE = 0.02


def fine_detail(picture: Pixels) -> Plane:
    """Return a difference of Gaussians of a 512×512 picture, in grey levels."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, coarse = (
        np.asarray(cv2.GaussianBlur(grey, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE))
        for sigma in (_FINE_PX, _COARSE_PX)
    )
    return np.asarray(fine - coarse, np.float32)


def pack_detail(picture: Pixels) -> Detail:
    """Compress a picture's detail. Lowering the gain loses less text than lowering the quality."""
    detail = fine_detail(picture)
    strong = float(np.percentile(np.abs(detail), 99.5))
    gain = min(max(_STRONG_LEVELS / (strong + 1e-3), 1), _MAX_GAIN)
    quality = _TEXT_QUALITY if text_mask(detail).mean() > _MIN_TEXT_SHARE else _OTHER_QUALITY
    while True:
        levels = np.clip(_ZERO + 0.5 + gain * detail, 0, 255).astype(np.uint8)
        Image.fromarray(levels).save(file := io.BytesIO(), "WEBP", quality=quality, method=2)
        if file.tell() <= MAX_DETAIL_BYTES:
            return Detail(gain=float(gain), webp=base64.b64encode(file.getvalue()).decode())
        gain *= min((MAX_DETAIL_BYTES / file.tell()) ** 1.3, 0.9)


def unpack_detail(key: Key) -> Plane | None:
    """Return the detail that a key stores, or None for a key of format 1."""
    if key.detail is None:
        return None
    try:
        image = Image.open(io.BytesIO(base64.b64decode(key.detail.webp)), formats=["WEBP"])
        if image.size != (PICTURE_PX, PICTURE_PX):
            raise ValueError("wrong size")
        levels = np.asarray(image.convert("L"), np.float32)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise LabError(
            f"the key of {key.image!r} is damaged. Use your backup of the key file."
        ) from error
    return np.asarray((levels - _ZERO) / key.detail.gain, np.float32)

"""Seeded crops and mirror images of a cover, as files that name the picture they came from.

The name is inside the file, so it goes with the cover into any lab, backup or export.
"""

import hashlib
import io
import re
from typing import NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

from captures.arrays import Pixels, resize_by_area
from captures.fingerprint import fingerprint
from captures.photo.reader import read_cover

MIN_CROP_SHARE = 0.6
_MAX_SIDE_PX = 1024
_KEYWORD = "nimark-crop-of"
_CHUNK = re.compile(rb"tEXt%s\0([0-9a-f]{64}) ([0-9a-f]{66})" % _KEYWORD.encode())
_HEADER_BYTES = 256


class CropSource(NamedTuple):
    sha256: str
    fingerprint: str

    def png_text(self) -> PngImagePlugin.PngInfo:
        text = PngImagePlugin.PngInfo()
        text.add_text(_KEYWORD, " ".join(self))
        return text


class Cropper:
    """Makes the crops of one cover file. A crop of a crop names the first source."""

    def __init__(self, data: bytes, name: str) -> None:
        self._pixels = read_cover(data, name)
        self._sha256 = hashlib.sha256(data).hexdigest()
        self._source = crop_source(data) or CropSource(self._sha256, fingerprint(self._pixels))

    def crop(self, seed: int, number: int) -> bytes:
        """Return a PNG with the source's aspect ratio, mirrored in neither, one or both axes."""
        random = np.random.default_rng([int(self._sha256, 16), seed, number])
        size_px = np.array(self._pixels.shape[:2])
        height, width = kept_px = np.ceil(size_px * random.uniform(MIN_CROP_SHARE, 1)).astype(int)
        top, left = random.integers(size_px - kept_px + 1)
        down, across = random.choice([1, -1], 2)
        part = self._pixels[top : top + height, left : left + width][::down, ::across]
        file, text = io.BytesIO(), self._source.png_text()
        Image.fromarray(_limited(part)).save(file, "PNG", pnginfo=text, compress_level=1)
        return file.getvalue()


def crop_source(data: bytes) -> CropSource | None:
    """Return the source that a cover's file names, or None if it is no crop."""
    found = _CHUNK.search(data, 0, _HEADER_BYTES)
    return CropSource(*map(bytes.decode, found.groups())) if found else None


def _limited(pixels: Pixels) -> Pixels:
    """Shrink a large crop: thousands of them at a camera's full size would fill the disk."""
    scale = min(1, _MAX_SIDE_PX / max(pixels.shape))
    height, width = (max(1, round(side_px * scale)) for side_px in pixels.shape[:2])
    return resize_by_area(np.ascontiguousarray(pixels), (width, height))

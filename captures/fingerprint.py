"""Recognises a picture after resizing or recompression. The result is stored, so it is fixed."""

from collections.abc import Sequence

import cv2
import numpy as np

from captures.arrays import Bools, Pixels, resize_by_area

_SIDE_PX = 64
_BANDS = 16
# Below this a coefficient is rounding noise, whose sign would change with every JPEG.
_NOISE_FLOOR = 1.0
_MAX_DIFFERENT_SHARE = 0.2
_MAX_GREY_DIFFERENCE = 12
# A ramp's few coefficients all have one sign; mixing the signs gives any ramp some set bits.
_SIGNS = np.where(np.add.outer(np.arange(_BANDS), np.arange(_BANDS)) % 4 < 2, 1.0, -1.0)


def fingerprint(pixels: Pixels) -> str:
    """Hash RGB pixels (H, W, 3) to 66 hex digits: the mean grey, and the signs of 256 DCT terms."""
    grey = cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = resize_by_area(grey, (_SIDE_PX, _SIDE_PX))
    terms = cv2.dct(small)[:_BANDS, :_BANDS] * _SIGNS
    terms[0, 0] = 0
    return f"{round(float(small.mean())):02x}" + np.packbits(terms > _NOISE_FLOOR).tobytes().hex()


def same_picture(fingerprint: str, others: Sequence[str]) -> Bools:
    """Test for each of `others` whether it is a fingerprint of the same picture."""
    one = np.frombuffer(bytes.fromhex(fingerprint), np.uint8)
    many = np.frombuffer(bytes.fromhex("".join(others)), np.uint8).reshape(len(others), one.size)
    bits, other_bits = one[1:].copy().view(np.uint64), many[:, 1:].copy().view(np.uint64)
    different = np.bitwise_count(other_bits ^ bits).sum(axis=1)
    # Relative to the bits set in either, so that two plain pictures do not match by their zeros.
    in_use = np.bitwise_count(other_bits | bits).sum(axis=1)
    as_bright = np.abs(many[:, 0].astype(int) - int(one[0])) <= _MAX_GREY_DIFFERENCE
    return np.asarray(as_bright & (different <= _MAX_DIFFERENT_SHARE * in_use))

"""The two strips beside a picture: where their markers and code cells are, and the code's bits.

A strip is 35 by 9 cells: marker, half the code, marker, the other half, marker. Each strip holds
the whole code, since glare or the edge of the photo often takes one of them.
"""

import functools

import cv2
import numpy as np
from numpy.typing import NDArray

CODE_BITS = 24
"""A frame's code is any number below 2**CODE_BITS. A checksum of as many bits goes with it."""

DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
LIGHT = 160  # White strips would outshine the cover and steer auto exposure.
LENGTH_CELLS = 35
DEPTH_CELLS = 9
QUIET_CELLS = 1.5
MARKER_CELLS = 6
MARKER_STARTS = (1.5, 14.5, 27.5)
CODE_STARTS = (9.0, 22.0)
CODE_ROWS = 4

_WORD_BITS = 2 * CODE_BITS
_CRC_24 = 0x1864CFB  # The polynomial of OpenPGP.
# Without it, small codes would be mostly blank, and a blank strip would be the valid code 0.
_MASK = 0x9A6C_53B4_E2D9


@functools.cache
def marker_cells(marker_id: int) -> NDArray[np.bool_]:
    """(6, 6), true where the marker is light."""
    return np.asarray(cv2.aruco.generateImageMarker(DICTIONARY, marker_id, MARKER_CELLS)) > 0


def code_to_bits(code: int) -> NDArray[np.bool_]:
    word = (code << CODE_BITS | _checksum(code)) ^ _MASK
    return np.array([word >> shift & 1 for shift in reversed(range(_WORD_BITS))], bool)


def bits_to_code(bits: NDArray[np.bool_]) -> int | None:
    word = int.from_bytes(np.packbits(bits).tobytes(), "big") ^ _MASK
    code, checksum = divmod(word, 1 << CODE_BITS)
    return code if checksum == _checksum(code) else None


def _checksum(code: int) -> int:
    for _ in range(CODE_BITS):
        code <<= 1
        if code >> CODE_BITS:
            code ^= _CRC_24
    return code

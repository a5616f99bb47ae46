"""The two strips beside a picture: where their markers and code cells are, and the code's bits.

A strip is 35 by 9 cells: marker, half the code, marker, the other half, marker. Each strip holds
the whole code, since glare or the edge of the photo often hides one of them.
"""

import functools

import cv2
import numpy as np

from captures.arrays import Bools

CODE_BITS = 24
"""A frame's code is any number below 2**CODE_BITS. Its checksum has the same length."""

DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
LIGHT = 160  # White strips would be brighter than the cover and change auto exposure.
LENGTH_CELLS = 35
DEPTH_CELLS = 9
QUIET_CELLS = 1.5
MARKER_CELLS = 6
MARKER_STARTS = (1.5, 14.5, 27.5)
CODE_STARTS = (9.0, 22.0)
CODE_ROWS = 4

_WORD_BITS = 2 * CODE_BITS
_CRC_24 = 0x1864CFB  # The polynomial of OpenPGP.
# Without this mask, small codes would be mostly blank, and a blank strip would be the code 0.
_MASK = 0x9A6C_53B4_E2D9


@functools.cache
def marker_cells(marker_id: int) -> Bools:
    """Return (6, 6) cells, true where the marker is light."""
    return np.asarray(cv2.aruco.generateImageMarker(DICTIONARY, marker_id, MARKER_CELLS)) > 0


def code_to_bits(code: int) -> Bools:
    word = (code << CODE_BITS | _checksum(code)) ^ _MASK
    return np.array([word >> shift & 1 for shift in reversed(range(_WORD_BITS))], bool)


def bits_to_code(bits: Bools) -> int | None:
    word = int.from_bytes(np.packbits(bits).tobytes(), "big") ^ _MASK
    code, checksum = divmod(word, 1 << CODE_BITS)
    return code if checksum == _checksum(code) else None


def _checksum(code: int) -> int:
    for _ in range(CODE_BITS):
        code <<= 1
        if code >> CODE_BITS:
            code ^= _CRC_24
    return code

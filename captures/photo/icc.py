"""Builds the ICC profile of an RGB colour space, so that one converter serves all files."""

import struct
from collections.abc import Sequence

import numpy as np

from captures.arrays import Floats

_D50 = np.array([0.9642, 1.0, 0.8249])
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
_HEADER_BYTES = 128


def rgb_profile(chromaticities: Sequence[float], curves: Floats) -> bytes:
    """Build it from x and y of white, red, green and blue, and (3, N) curves to linear light."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.array([x, y, 1 - x - y])
    white, primaries = xyz[:, 0] / y[0], xyz[:, 1:]
    to_xyz = primaries * np.linalg.solve(primaries, white)
    # A profile gives its colours as they would look under D50 light.
    gains = np.diag(_BRADFORD @ _D50 / (_BRADFORD @ white))
    colours = (np.linalg.solve(_BRADFORD, gains @ _BRADFORD) @ to_xyz).T
    tags = {b"wtpt": b"XYZ \0\0\0\0" + _fixed_point(_D50)}
    for channel, colour, curve in zip((b"r", b"g", b"b"), colours, curves, strict=True):
        levels = np.round(curve * 65535).astype(">u2")
        tags[channel + b"XYZ"] = b"XYZ \0\0\0\0" + _fixed_point(colour)
        tags[channel + b"TRC"] = struct.pack(">4s4xI", b"curv", len(levels)) + levels.tobytes()
    table, body = struct.pack(">I", len(tags)), b""
    start = _HEADER_BYTES + 4 + 12 * len(tags)
    for name, content in tags.items():
        table += struct.pack(">4sII", name, start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    header = struct.pack(
        ">I4xI12s12x4s28x", start + len(body), 0x0210_0000, b"mntrRGB XYZ ", b"acsp"
    )
    return (header + _fixed_point(_D50)).ljust(_HEADER_BYTES, b"\0") + table + body


def _fixed_point(values: Floats) -> bytes:
    return struct.pack(">3i", *(round(value * 65536) for value in values))

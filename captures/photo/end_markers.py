"""Finds where a picture ends in its file. An end marker may be missing, and anything may follow."""

import io
import re
import zlib

from PIL.JpegImagePlugin import JpegImageFile

_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_START, _END, _SCAN = 0xD8, 0xD9, 0xDA
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE = (0xC2, 0xCA)
_END_MARKER = b"\xff\xd9"
# Test data that differs from the zeros which a decoder assumes after the end of a file. It has
# every restart marker, because a decoder that expects one skips all other data.
_FILLER = b"".join(
    bytes(range(0xB5, 0xFF)) + bytes([0xFF, restart]) for restart in range(0xD0, 0xD8)
)
_PADDING = bytes(1024)


def complete_jpeg(data: bytes) -> bytes | None:
    """Return the file in a form that decoders accept, or None if pixels are missing.

    Decoders do not report missing pixels. They fill them with grey.
    """
    missing: set[tuple[int, int]] = set()  # (component, coefficient)
    offset, scanned, progressive = 2, False, False
    while match := _MARKER.search(data, offset):
        marker, start = data[match.start() + 1], match.end()
        if marker == _END:
            return data
        if marker == _START or (scanned and not missing):
            break
        offset = start + int.from_bytes(data[start : start + 2], "big")
        segment = data[start + 2 : offset]
        if marker in _FRAMES:
            progressive = marker in _PROGRESSIVE
            missing = {(component, n) for component in segment[6::3] for n in range(64)}
        elif marker == _SCAN and len(segment) > 3:
            scanned = True
            first, last, precision = segment[-3:] if progressive else (0, 63, 0)
            if precision & 0xF == 0:
                missing -= {(c, n) for c in segment[1:-3:2] for n in range(first, last + 1)}
    if missing or not scanned:
        return None
    return _add_end_marker(data[:offset], data[offset : match.start() if match else None])


def _add_end_marker(start: bytes, last_scan: bytes) -> bytes | None:
    """Return None unless the last scan is complete, which is when more data changes no pixel."""
    if last_scan.endswith(bytes(3)) or _PADDING in last_scan:
        # A failed copy may be padded with zeros, which would decode as pixels.
        last_scan = last_scan.partition(_PADDING)[0].rstrip(b"\0")
    picture = start + last_scan.rstrip(b"\xff")
    try:
        same = _checksum(picture + _END_MARKER) == _checksum(picture + 2 * _FILLER + _END_MARKER)
    except OSError:
        return None
    return picture + _END_MARKER if same else None


def _checksum(jpeg: bytes) -> int:
    return zlib.crc32(JpegImageFile(io.BytesIO(jpeg)).tobytes())


def png_chunks(data: bytes) -> dict[bytes, slice]:
    """Locate the content of the last complete chunk of each kind, up to the end marker."""
    chunks: dict[bytes, slice] = {}
    offset = 8
    while b"IEND" not in chunks:
        kind = data[offset + 4 : offset + 8]
        end = offset + 8 + int.from_bytes(data[offset : offset + 4], "big")
        if end > len(data) or not kind.isalpha():
            break
        chunks[kind] = slice(offset + 8, end)
        offset = end + 4
    return chunks


def trim_png(data: bytes) -> bytes:
    """Drop what follows the last complete chunk. The decoder notices if pixels are missing."""
    chunks = png_chunks(data)
    if b"IEND" in chunks or b"IDAT" not in chunks:
        return data
    end = max(chunk.stop for chunk in chunks.values()) + 4
    return data if data[end + 4 : end + 8] == b"IDAT" else data[:end]

"""Tells a photo's format from its bytes: extensions lie, and browsers send none."""

import struct

_SIGNATURES = {
    b"\xff\xd8\xff": "jpeg",
    b"\x89PNG\r\n\x1a\n": "png",
    b"GIF87a": "gif",
    b"GIF89a": "gif",
    b"FUJIFILMCCD-RAW": "raw",
    b"IIRO": "raw",  # Olympus
    b"IIRS": "raw",
    b"MMOR": "raw",
    b"IIU\0": "raw",  # Panasonic
    b"II\x1a\0\0\0HEAPCCDR": "raw",  # old Canon
    b"II+\0": "tiff",
    b"MM\0+": "tiff",
}
_BMP_HEADER_SIZES = (12, 40, 52, 56, 64, 108, 124)
_BRANDS = {
    b"crx ": "raw",
    b"avif": "avif",
    **dict.fromkeys((b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1"), "heic"),
}
_PHOTOMETRIC, _SUB_IFDS, _DNG_VERSION = 262, 330, 50706
_SENSOR_DATA = (32803, 34892)


def sniff(data: bytes) -> str | None:
    """One of jpeg, png, webp, tiff, bmp, gif, avif, heic and raw, or None for anything else."""
    for signature, name in _SIGNATURES.items():
        if data.startswith(signature):
            return name
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "webp"
    if data[:2] == b"BM" and int.from_bytes(data[14:18], "little") in _BMP_HEADER_SIZES:
        return "bmp"
    if data[4:8] == b"ftyp":
        box = data[8 : min(int.from_bytes(data[:4], "big"), 256)]
        return next((name for brand, name in _BRANDS.items() if brand in box), None)
    if data[:4] in (b"II*\0", b"MM\0*"):
        return "raw" if data[8:10] == b"CR" or _holds_sensor_data(data) else "tiff"
    return None


def _holds_sensor_data(tiff: bytes) -> bool:
    """Most RAW files are TIFFs whose first picture is only a thumbnail."""
    order = "<" if tiff.startswith(b"II") else ">"
    try:
        first = _directory(tiff, order, struct.unpack_from(order + "I", tiff, 4)[0])
        directories = [first]
        if _SUB_IFDS in first:
            count, value = first[_SUB_IFDS]
            many = f"{order}{min(count, 16)}I"
            offsets = (value,) if count == 1 else struct.unpack_from(many, tiff, value)
            directories += [_directory(tiff, order, offset) for offset in offsets]
    except struct.error:
        return False
    return _DNG_VERSION in first or any(
        tags.get(_PHOTOMETRIC, (0, 0))[1] in _SENSOR_DATA for tags in directories
    )


def _directory(tiff: bytes, order: str, offset: int) -> dict[int, tuple[int, int]]:
    """Each tag's count and its value or offset."""
    tags = {}
    for index in range(struct.unpack_from(order + "H", tiff, offset)[0]):
        at = offset + 2 + 12 * index
        tag, kind, count = struct.unpack_from(order + "HHI", tiff, at)
        (value,) = struct.unpack_from(order + ("H" if kind == 3 else "I"), tiff, at + 8)
        tags[tag] = (count, value)
    return tags


def jpeg_is_whole(data: bytes) -> bool:
    """Whether the main picture has its end marker. Decoders paint over a missing half.

    The header is skipped because its thumbnail has an end marker too. Whatever follows the
    marker (padding, a depth map, a motion photo's video) does not matter.
    """
    at = 2
    while 0 <= at < len(data) - 3:
        marker = data[at + 1]
        if data[at] != 0xFF or marker == 0xFF:
            at = data.find(b"\xff", at + 1)
        elif marker == 0xDA:
            return data.rfind(b"\xff\xd9", at) >= 0
        else:
            at += 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return False

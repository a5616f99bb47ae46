"""Detects a photo's format from its bytes. Extensions can be wrong, and browsers send none."""

import re
import struct

_SIGNATURES = {
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG\r\n\x1a\n",
    "gif": rb"GIF8[79]a",
    "webp": rb"(?s)RIFF.{4}WEBP",
    "tiff": rb"II\+\0|MM\0\+",  # BigTIFF
    # Fujifilm, Olympus (two), Panasonic and old Canon
    "raw": rb"FUJIFILMCCD-RAW|IIR[OS]|MMOR|IIU\0|II\x1a\0\0\0HEAPCCDR",
}
_BMP_HEADER_SIZES = (12, 40, 52, 56, 64, 108, 124)
_BRANDS = {
    b"crx ": "raw",
    b"avif": "avif",
    **dict.fromkeys((b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1"), "heic"),
}
_OTHER_FORMATS = {
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "JPEG XR": rb"II\xbc",
    "PPM or other Netpbm": rb"P[1-7Ff]\s+(#|\d|WIDTH)",
    "Photoshop": rb"8BPS",
    "GIMP": rb"gimp xcf",
    "OpenEXR": rb"\x76\x2f\x31\x01",
    "Radiance HDR": rb"#\?(RADIANCE|RGBE)",
    "QOI": rb"qoif",
    "Sigma RAW": rb"FOVb",
    "PDF": rb"%PDF-",
    "vector (SVG)": rb"(?s)(<\?xml.{0,400})?<svg",
    "video": rb"(?s).{4}(ftyp|moov|mdat|wide)|RIFF.{4}AVI |\x1a\x45\xdf\xa3|\0\0\x01\xba",
}
_JPEG_CODINGS = {
    0xF7: "JPEG-LS",
    **dict.fromkeys((0xC3, 0xCB), "lossless"),
    **dict.fromkeys((0xC5, 0xC6, 0xC7, 0xCD, 0xCE, 0xCF, 0xDE), "hierarchical"),
}
_TIFF = (b"II*\0", b"MM\0*")
_COMPRESSION, _PHOTOMETRIC, _SAMPLES, _SUB_IFDS, _SAMPLE_FORMAT = 259, 262, 277, 330, 339
_DNG_VERSION = 50706
_FLOAT = 3
_COMPRESSIONS = {
    34887: "LERC",
    50001: "WebP",
    **dict.fromkeys((33003, 33005, 34712), "JPEG 2000"),
    **dict.fromkeys((50002, 52546), "JPEG XL"),
}
_SENSOR_DATA = (32803, 34892)


def sniff(data: bytes) -> str | None:
    """Return jpeg, png, webp, tiff, bmp, gif, avif, heic or raw, or None for anything else."""
    if data[:2] == b"BM" and int.from_bytes(data[14:18], "little") in _BMP_HEADER_SIZES:
        return "bmp"
    if data[4:8] == b"ftyp":
        box = data[8 : min(int.from_bytes(data[:4], "big"), 256)]
        return next((name for brand, name in _BRANDS.items() if brand in box), None)
    if data[:4] in _TIFF:
        return "raw" if data[8:10] == b"CR" or _holds_sensor_data(data) else "tiff"
    return _match(_SIGNATURES, data)


def other_format(data: bytes) -> str | None:
    """Name the format of a picture or video that this package cannot read."""
    return _match(_OTHER_FORMATS, data)


def _match(signatures: dict[str, bytes], data: bytes) -> str | None:
    return next((name for name, start in signatures.items() if re.match(start, data)), None)


def unsupported_variant(data: bytes, format_: str) -> str | None:
    """Name the feature in a file's header that explains why a decoder refused the file."""
    if format_ == "jpeg":
        return _jpeg_variant(data)
    if format_ == "png":
        return "Apple's CgBI variant" if data[12:16] == b"CgBI" else None
    for tags in _directories(data) if data[:4] in _TIFF else []:
        if compression := _COMPRESSIONS.get(tags.get(_COMPRESSION, 1)):
            return f"{compression} compression"
        if tags.get(_SAMPLE_FORMAT) == _FLOAT and tags.get(_SAMPLES, 1) > 1:
            return "floating-point colour"
    return None


def _jpeg_variant(data: bytes) -> str | None:
    offset = 2
    while offset + 4 < len(data) and data[offset] == 0xFF:
        marker = data[offset + 1]
        if marker in _JPEG_CODINGS:
            return f"{_JPEG_CODINGS[marker]} coding"
        if marker in (0xC0, 0xC1, 0xC2):
            return "12 bits per channel" if data[offset + 4] == 12 else None
        offset += 2 + int.from_bytes(data[offset + 2 : offset + 4], "big")
    return None


def _holds_sensor_data(tiff: bytes) -> bool:
    """Look in all directories: most RAW files are TIFFs whose first picture is a thumbnail."""
    return any(
        _DNG_VERSION in tags or tags.get(_PHOTOMETRIC) in _SENSOR_DATA
        for tags in _directories(tiff)
    )


def _directories(tiff: bytes) -> list[dict[int, int]]:
    """Read the first directory and its children, with the first value of each tag."""
    order = "<" if tiff.startswith(b"II") else ">"
    try:
        first = _directory(tiff, order, struct.unpack_from(order + "I", tiff, 4)[0])
        found = [first, *(_directory(tiff, order, offset) for offset in first.get(_SUB_IFDS, ()))]
    except struct.error:
        return []
    return [{tag: values[0] for tag, values in tags.items() if values} for tags in found]


def _directory(tiff: bytes, order: str, offset: int) -> dict[int, tuple[int, ...]]:
    """Read up to 16 values of each tag that this module uses."""
    tags = {}
    for index in range(struct.unpack_from(order + "H", tiff, offset)[0]):
        entry = offset + 2 + 12 * index
        tag, kind, count, pointer = struct.unpack_from(order + "HHII", tiff, entry)
        if tag in (_COMPRESSION, _PHOTOMETRIC, _SAMPLES, _SUB_IFDS, _SAMPLE_FORMAT, _DNG_VERSION):
            unit = {1: "B", 3: "H"}.get(kind, "I")
            start = entry + 8 if count * struct.calcsize(order + unit) <= 4 else pointer
            tags[tag] = struct.unpack_from(f"{order}{min(count, 16)}{unit}", tiff, start)
    return tags

"""Reads a colour space that is given without an ICC profile: in EXIF, TIFF, PNG or nclx tags."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from captures.arrays import Floats
from captures.photo.end_markers import png_chunks
from captures.photo.exif import INTEROPERABILITY, Tags
from captures.photo.icc import rgb_profile

HEADER_BYTES = 65_536

_D65 = (0.3127, 0.3290)
_SRGB = (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
_ADOBE_RGB = (*_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
_ADOBE_GAMMA = 563 / 256
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
_SMPTE_C = (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)
# The code points of ITU-T H.273, which HEIC, AVIF and PNG share. 2 is "unspecified".
_PRIMARIES = {
    1: ("sRGB", _SRGB),
    2: ("sRGB", _SRGB),
    5: ("BT.601", (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06)),
    6: ("BT.601", _SMPTE_C),
    7: ("SMPTE 240M", _SMPTE_C),
    9: ("BT.2020", (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046)),
    11: ("DCI-P3", (0.314, 0.351, *_P3)),
    12: ("Display P3", (*_D65, *_P3)),
}
# Viewers show the video curves (1, 6, 14 and 15) of a still picture as sRGB's.
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0} | dict.fromkeys((1, 2, 6, 13, 14, 15))
_HDR = {16: "HDR (PQ)", 18: "HDR (HLG)"}
_LEVELS = np.linspace(0, 1, 256)
_SRGB_CURVE = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
_UNNAMED = "a colour space of its own"
_TAG_BYTES = (
    *(b"R03", b"gAMA", b"cHRM", b"cICP", b"eXIf"),
    *(struct.pack(f"{order}HHIH", Base.ColorSpace, 3, 1, 2) for order in "<>"),
    *(
        struct.pack(f"{order}HHI", tag, 5, count)
        for order in "<>"
        for tag, count in [(Base.WhitePoint, 2), (Base.PrimaryChromaticities, 6), (Base.Gamma, 1)]
    ),
)


class TaggedSpace(NamedTuple):
    name: str
    profile: bytes | None
    """None if the space cannot be converted to sRGB."""


def tagged_space(image: Image.Image, tags: Tags, data: bytes, format_: str) -> TaggedSpace | None:
    """Return None for sRGB, for no tag, and if there is an ICC profile, which has priority."""
    if image.info.get("icc_profile") or image.mode in ("CMYK", "LAB"):
        return None
    try:
        in_exif = _from_exif(tags)
        if (codes := _code_points(image, data, format_)) and codes != (2, 2):
            space = _from_code_points(*codes)
        elif format_ == "bmp":
            space = _from_bmp(data)
        elif "srgb" in image.info:
            space = None
        elif format_ == "png" and {"gamma", "chromaticity"} & image.info.keys():
            gamma = 1 / image.info["gamma"] if image.info.get("gamma") else None
            space = _space(_UNNAMED, image.info.get("chromaticity", _SRGB), _curve(gamma))
        else:
            return in_exif
    except (ArithmeticError, ValueError, TypeError, struct.error):
        return TaggedSpace("a colour space with impossible values", None)
    # A converter copies EXIF and writes sRGB, whether or not it converts the pixels.
    return TaggedSpace(f"both sRGB and {in_exif.name}", None) if in_exif and not space else space


def may_have_colour_tags(head: bytes, format_: str | None) -> bool:
    """Test a file's first `HEADER_BYTES` quickly, so that most photos need not be opened."""
    if format_ in ("jpeg", "png"):
        return any(tag in head for tag in _TAG_BYTES)
    return format_ in ("tiff", "webp", "avif", "heic") and b"colrprof" not in head


def _code_points(image: Image.Image, data: bytes, format_: str) -> tuple[int, int] | None:
    """Return the H.273 codes of the primaries and of the transfer curve."""
    if nclx := image.info.get("nclx_profile"):
        return nclx["color_primaries"], nclx["transfer_characteristics"]
    if format_ == "png" and (chunk := png_chunks(data).get(b"cICP")):
        return struct.unpack_from("BB", data[chunk])
    if format_ == "avif" and (offset := data.find(b"colrnclx", 0, HEADER_BYTES)) > 0:
        return struct.unpack_from(">HH", data, offset + 8)
    return None


def _from_code_points(primaries: int, transfer: int) -> TaggedSpace | None:
    if primaries not in _PRIMARIES or transfer not in _GAMMAS:
        unknown = f"the H.273 primaries {primaries} with the transfer curve {transfer}"
        return TaggedSpace(_HDR.get(transfer, unknown), None)
    name, chromaticities = _PRIMARIES[primaries]
    gamma = _GAMMAS[transfer]
    return _space(f"{name} with gamma {gamma:g}" if gamma else name, chromaticities, _curve(gamma))


def _from_bmp(data: bytes) -> TaggedSpace | None:
    """Name a BMP's colour space, but give no profile: programs disagree on its units."""
    has_space = int.from_bytes(data[14:18], "little") >= 108
    kind, primaries = data[70:74], data[74:110]
    if has_space and (kind in (b"DEBM", b"KNIL") or (kind == bytes(4) and any(primaries))):
        return TaggedSpace(_UNNAMED, None)
    return None


def _from_exif(tags: Tags) -> TaggedSpace | None:
    if tags.get(Base.ColorSpace) == 1:
        return None
    # The standard's tag is R03. Some cameras write the colour space 2 instead.
    if tags.get(INTEROPERABILITY) == "R03" or tags.get(Base.ColorSpace) == 2:
        return _space("Adobe RGB", _ADOBE_RGB, _curve(_ADOBE_GAMMA))
    white = tags.get(Base.WhitePoint, _D65)
    primaries = tags.get(Base.PrimaryChromaticities, _SRGB[2:])
    curves = _curve(float(tags.get(Base.Gamma, 0)) or None)
    if table := tags.get(Base.TransferFunction):
        curves = np.reshape(table, (1 if len(table) % 3 else 3, -1)) / 65535
    return _space(_UNNAMED, [float(v) for v in (*white, *primaries)], curves)


def _curve(gamma: float | None) -> Floats:
    """Return a gamma curve. 2.2 gives sRGB's curve, as programs write it into sRGB files."""
    if gamma is None or (gamma != _ADOBE_GAMMA and abs(gamma - 2.2) < 0.03):
        return _SRGB_CURVE
    if not 0.1 < gamma < 10:
        raise ValueError(gamma)
    return _LEVELS**gamma


def _space(name: str, chromaticities: Sequence[float], curves: Floats) -> TaggedSpace | None:
    xy = np.reshape(chromaticities, 8)
    if curves is _SRGB_CURVE and np.abs(xy - _SRGB).max() < 0.003:
        return None
    if not ((np.abs(xy) <= 1).all() and xy[1] > 0):
        raise ValueError(chromaticities)
    curves = np.broadcast_to(curves, (3, curves.shape[-1]))
    return TaggedSpace(name, rgb_profile(chromaticities, curves))

"""Reads the EXIF fields that are needed to compare cameras. The location is never read."""

import math
from contextlib import suppress
from datetime import datetime
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

Exif = dict[str, str | float]
Tags = dict[int, Any]

INTEROPERABILITY = 1

_TEXTS = {"make": Base.Make, "model": Base.Model, "lens": Base.LensModel}
_NUMBERS = {
    "focal_mm": Base.FocalLength,
    "focal_35mm": Base.FocalLengthIn35mmFilm,
    "digital_zoom": Base.DigitalZoomRatio,
    "exposure_s": Base.ExposureTime,
    "f_number": Base.FNumber,
    "iso": Base.ISOSpeedRatings,
}


def read_tiff_exif(data: bytes) -> Exif:
    """Read the fields of a RAW file with the structure of a TIFF, which most have."""
    return exif_fields(read_tags(data))


def read_tags(source: Image.Image | bytes) -> Tags:
    """Read as many of the picture's and the camera's tags as possible."""
    tags: Tags = {}
    with suppress(Exception):  # Editors damage EXIF in many ways, and the pixels are still good.
        if isinstance(source, bytes):
            (exif := Image.Exif()).load(source)
        else:
            exif = source.getexif()
        tags.update(exif)
        tags.update(exif.get_ifd(IFD.Exif))
        tags[INTEROPERABILITY] = _text(exif.get_ifd(IFD.Interop).get(INTEROPERABILITY))
    return tags


def exif_orientation(tags: Tags) -> int:
    orientation = tags.get(Base.Orientation)
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def exif_fields(tags: Tags) -> Exif:
    """Return the fields that are present and valid."""
    fields: dict[str, str | float | None] = {
        **{key: _text(tags.get(tag)) for key, tag in _TEXTS.items()},
        **{key: _number(tags.get(tag)) for key, tag in _NUMBERS.items()},
        "taken_at": _time(tags.get(Base.DateTimeOriginal) or tags.get(Base.DateTime)),
    }
    return {key: value for key, value in fields.items() if value}


def _text(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode("utf-8", "replace")
    return value.split("\0")[0].strip()[:200] if isinstance(value, str) else ""


def _number(value: Any) -> float | None:
    try:
        number = float(value[0] if isinstance(value, tuple) else value)
    except (TypeError, ValueError, IndexError, ZeroDivisionError):
        return None
    if not (math.isfinite(number) and number > 0):
        return None
    return int(number) if number.is_integer() else float(f"{number:.6g}")


def _time(value: object) -> str | None:
    try:
        return datetime.strptime(_text(value), "%Y:%m:%d %H:%M:%S").isoformat()
    except ValueError:
        return None

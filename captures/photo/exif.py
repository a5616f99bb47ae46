"""The few EXIF fields that make two cameras comparable. Never the location."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

Exif = dict[str, str | float]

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


def read_exif(image: Image.Image) -> tuple[Exif, int]:
    """The fields that are present and sane, and the orientation (1 to 8)."""
    tags = read_tags(image.getexif)
    orientation = tags.get(Base.Orientation)
    return _fields(tags), orientation if isinstance(orientation, int) and 0 < orientation < 9 else 1


def read_tiff_exif(data: bytes) -> Exif:
    """The fields of a RAW file that is built like a TIFF, as most are."""

    def load() -> Image.Exif:
        exif = Image.Exif()
        exif.load(data)
        return exif

    return _fields(read_tags(load))


def read_tags(load: Callable[[], Image.Exif]) -> dict[int, Any]:
    """The picture's and the camera's tags, as far as they can be read."""
    tags: dict[int, Any] = {}
    with suppress(Exception):  # Editors damage EXIF in endless ways, and the pixels are still good.
        exif = load()
        tags.update(exif)
        tags.update(exif.get_ifd(IFD.Exif))
        tags[INTEROPERABILITY] = _text(exif.get_ifd(IFD.Interop).get(INTEROPERABILITY))
    return tags


def _fields(tags: dict[int, Any]) -> Exif:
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

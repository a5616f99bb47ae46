"""The properties by which photo files are compared. Each is read once, on first use."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from captures.errors import CapturesError
from captures.photo import Exif, PhotoReader, read_file, read_tiff_exif, sniff, upright
from rigs.cameras.naming import RAW_SUFFIXES, exposure_of, is_edit

_THUMB_PX = 64
# A reduced JPEG decode rounds its size up. At this size, that hardly shifts the thumbnail.
_DECODED_PX = 512


@dataclass(frozen=True)
class PhotoHeader:
    format: str | None = None
    size_px: tuple[int, int] = (0, 0)
    """Zero for a RAW file, and for one that does not open."""
    exif: Exif = field(default_factory=dict)


@dataclass(eq=False)
class PhotoFacts:
    """A file that does not open has empty facts. Whoever uses the photo reports the cause."""

    path: Path
    read: Callable[[], bytes]
    labels: Mapping[str, object] = field(default_factory=dict)
    """The levels of factors that the user gave for it, by column."""
    capture_id: int | None = None
    """The capture whose decoded file it is."""
    goes_with: str | None = None
    """The hash of a file of its exposure, which may be stored under another name."""

    @classmethod
    def of(cls, path: Path, labels: Mapping[str, object] | None = None) -> "PhotoFacts":
        return cls(path, partial(read_file, path), labels or {})

    @cached_property
    def sha256(self) -> str | None:
        with suppress(CapturesError):
            return hashlib.sha256(self.read()).hexdigest()
        return None

    @cached_property
    def exposure(self) -> str:
        return exposure_of(self.path.name)

    @cached_property
    def is_edit(self) -> bool:
        return is_edit(self.path.name)

    @cached_property
    def is_raw(self) -> bool:
        return self.path.suffix.lower() in RAW_SUFFIXES or self.header.format == "raw"

    @cached_property
    def header(self) -> PhotoHeader:
        with suppress(CapturesError):
            data = self.read()
            if sniff(data) == "raw":  # Opening it would develop it, which takes seconds.
                return PhotoHeader("raw", exif=read_tiff_exif(data))
            file = PhotoReader(data)
            return PhotoHeader(file.format, file.size_px, file.exif)
        return PhotoHeader()

    @cached_property
    def camera(self) -> str | None:
        """The model in EXIF, which messengers remove."""
        return str(self.header.exif.get("model") or self.header.exif.get("make") or "") or None

    @cached_property
    def taken_at(self) -> datetime | None:
        """Without a camera's name, the time in EXIF may be that of the copy."""
        time = self.header.exif.get("taken_at")
        return datetime.fromisoformat(str(time)) if time and self.camera else None

    @cached_property
    def developed_side_px(self) -> int:
        """The longer side, also of a RAW file."""
        with suppress(CapturesError):
            return max(PhotoReader(self.read()).size_px)
        return 0

    @cached_property
    def thumbnail(self) -> NDArray[np.float32] | None:
        """Upright and grey. Colours are not converted, since a copy may have lost its profile."""
        with suppress(CapturesError):
            file = PhotoReader(self.read())
            pixels = file.decode(max(file.size_px) // _DECODED_PX).pixels
            grey = upright(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)), file.orientation)
            small = cv2.resize(grey, (_THUMB_PX, _THUMB_PX), interpolation=cv2.INTER_AREA)
            return np.asarray(small, np.float32)
        return None

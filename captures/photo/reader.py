"""The one reader of photos and covers: any format in, upright 8-bit sRGB out."""

import importlib
import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from captures.errors import CapturesError
from captures.photo.colour import Pixels, to_rgb, to_srgb
from captures.photo.colour_tags import TaggedSpace, tagged_space
from captures.photo.end_markers import trimmed_png, whole_jpeg
from captures.photo.errors import (
    MissingDecoder,
    NotEnoughMemory,
    has_room,
    truncated,
    unknown_format,
    why_unreadable,
)
from captures.photo.exif import Exif, read_exif, read_tiff_exif
from captures.photo.formats import sniff

_log = logging.getLogger(__name__)

MAX_PIXELS = 250_000_000
MAX_BYTES = 1_000_000_000

# Pillow's own limit would refuse a 200-megapixel phone photo.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
# Pillow warns of odd metadata, which we skip, and of sizes, which we refuse in our own words.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.\w+ImagePlugin")

_PLUGINS = {
    "jpeg": "Jpeg", "png": "Png", "webp": "WebP", "tiff": "Tiff", "bmp": "Bmp", "gif": "Gif",
    "avif": "Avif",
}  # fmt: skip
_JPEG_SCALES = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


@dataclass(frozen=True, eq=False)
class Photo:
    pixels: Pixels
    """Upright sRGB, (H, W, 3); smaller than `size_px` if it was read with `reduce`."""
    size_px: tuple[int, int]
    format: str
    exif: Exif


@dataclass(frozen=True, eq=False)
class Decoded:
    """Pixels as the file stores them: turning and colour conversion cost less after a warp."""

    pixels: Pixels
    reduce: int
    profile: bytes | None


def read_photo(source: Path | bytes, *, name: str = "", reduce: int = 1) -> Photo:
    """Reads a file or its bytes. `reduce` (2, 4 or 8) allows a faster, smaller decode."""
    return _open(source, name, colour_tags=True).read(reduce)


def read_cover(source: Path | bytes, name: str = "") -> Pixels:
    """Reads a cover that a lab shows and keeps keys for.

    A colour space without an ICC profile is named in a warning and not applied: stored keys and
    photos were made from the cover's pixels without it.
    """
    return _open(source, name, colour_tags=False).read().pixels


def _open(source: Path | bytes, name: str, *, colour_tags: bool) -> "PhotoReader":
    if not isinstance(source, bytes):
        name = name or str(source)
        source = read_file(Path(source), name)
    return PhotoReader(source, name, colour_tags=colour_tags)


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Applies an EXIF orientation."""
    turned: Any = cv2.transpose(pixels) if orientation > 4 else pixels
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return np.asarray(turned if flip is None else cv2.flip(turned, flip))


class PhotoReader:
    """A photo whose header has been read and checked, and which can be decoded at any scale."""

    def __init__(self, data: bytes, name: str = "", *, colour_tags: bool = True) -> None:
        """Without `colour_tags`, only an ICC profile converts the colours."""
        self.name = name or "The photo"
        self._data = data
        self.format = self._checked_format()
        self.exif: Exif = {}
        self.orientation = 1
        self.tagged_space: TaggedSpace | None = None
        self._finest: Decoded | None = None
        self._seen_px: tuple[int, int] | None = None
        with self._reading():
            self.stored_px = self._raw_header() if self.format == "raw" else self._header()
        width, height = self.stored_px
        if width * height > MAX_PIXELS:
            raise CapturesError(
                f"{self.name} has {width}×{height} pixels, and the limit is "
                f"{MAX_PIXELS // 10**6} megapixels. Save a smaller copy."
            )
        self.size_px = (height, width) if self.orientation > 4 else (width, height)
        space = self.tagged_space
        self._marked_profile = space.profile if space and colour_tags else None
        if space and name and not self._marked_profile:
            _log.warning(
                "%s is marked as %s without an ICC profile, and is read as sRGB. If its colours "
                "matter, save it as sRGB or with its profile.",
                name,
                space.name,
            )

    def decode(self, reduce: int = 1) -> Decoded:
        """Each decoded pixel stands for `Decoded.reduce` stored ones along each axis."""
        reduce = max(scale for scale in _JPEG_SCALES if scale <= max(reduce, 1))
        with self._reading():
            if self._finest is None or self._finest.reduce > reduce:
                scalable = self.format == "jpeg" and self._image.mode == "RGB"
                self._finest = self._decode_jpeg(reduce) if scalable else self._decode_full()
            pixels = _shrink(self._finest.pixels, reduce // self._finest.reduce)
        return Decoded(pixels, reduce, self._finest.profile)

    def read(self, reduce: int = 1) -> Photo:
        decoded = self.decode(reduce)
        with self._reading():
            pixels = upright(to_srgb(decoded.pixels, decoded.profile), self.orientation)
        return Photo(pixels, self.size_px, self.format, self.exif)

    def _checked_format(self) -> str:
        if not self._data:
            raise CapturesError(f"{self.name} is empty (0 bytes). Copy it or take it again.")
        _check_length(len(self._data), self.name)
        found = sniff(self._data)
        if found is None:
            raise unknown_format(self._data, self.name)
        return found

    def _open_image(self, data: bytes) -> Image.Image:
        stream = io.BytesIO(trimmed_png(data) if self.format == "png" else data)
        if self.format == "heic":
            self._extra("pillow_heif", "pillow-heif").register_heif_opener()
            return Image.open(stream, formats=["HEIF"])
        # The plug-in's own class skips Pillow's size check, whose text names no size or cure,
        # and takes a phone's multi-picture JPEG for the plain one that it starts with.
        plugin = _PLUGINS[self.format]
        module = importlib.import_module(f"PIL.{plugin}ImagePlugin")
        image: Image.Image = getattr(module, f"{plugin}ImageFile")(stream)
        return image

    def _header(self) -> tuple[int, int]:
        self._image = self._open_image(self._data)
        self._seen_px = self._image.size
        if self._image.width * self._image.height <= MAX_PIXELS:  # A PNG is decoded for its EXIF.
            if self.format == "png":
                self._image.load()
            self.exif, orientation = read_exif(self._image)
            self.tagged_space = tagged_space(self._image, self._data, self.format)
            # These two decoders turn the picture by themselves.
            self.orientation = 1 if self.format in ("heic", "tiff") else orientation
        return self._image.size

    def _raw_header(self) -> tuple[int, int]:
        with self._extra("rawpy", "rawpy").imread(io.BytesIO(self._data)) as raw:
            sizes = raw.sizes
            if sizes.width * sizes.height > MAX_PIXELS:
                return int(sizes.width), int(sizes.height)
            self._seen_px = int(sizes.width), int(sizes.height)
            # Only developing tells the final size. Auto brightness would undo the exposure.
            pixels = raw.postprocess(use_camera_wb=True, no_auto_bright=True, gamma=(2.4, 12.92))
        self._finest = Decoded(pixels, 1, None)
        self.exif = read_tiff_exif(self._data)
        return pixels.shape[1], pixels.shape[0]

    def _decode_jpeg(self, reduce: int) -> Decoded:
        flags = _JPEG_SCALES[reduce] | cv2.IMREAD_IGNORE_ORIENTATION
        flags = flags & ~cv2.IMREAD_COLOR_BGR | cv2.IMREAD_COLOR_RGB
        pixels = cv2.imdecode(np.frombuffer(self._whole_jpeg(), np.uint8), flags)
        if pixels is None:
            raise OSError("its data is corrupt")
        profile = self._image.info.get("icc_profile")
        return Decoded(np.asarray(pixels), reduce, profile or self._marked_profile)

    def _decode_full(self) -> Decoded:
        image = self._open_image(self._whole_jpeg()) if self.format == "jpeg" else self._image
        image.load()
        pixels, profile = to_rgb(image)
        return Decoded(pixels, 1, profile or self._marked_profile)

    def _whole_jpeg(self) -> bytes:
        if whole := whole_jpeg(self._data):
            return whole
        raise truncated(self.name, self.format, "it ends early")

    def _extra(self, module: str, library: str) -> Any:
        try:
            return importlib.import_module(module)
        except ImportError as error:
            if not isinstance(error, ModuleNotFoundError) and not has_room():
                raise NotEnoughMemory(self.name) from error
            raise MissingDecoder(
                f"{self.name} is a {self.format.upper()} file. To read it: pip install {library}"
            ) from None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except CapturesError:
            raise
        except Exception as error:  # Each decoder has its own errors.
            raise why_unreadable(
                error, self._data, self.name, self.format, self._seen_px
            ) from error


def _shrink(pixels: Pixels, factor: int) -> Pixels:
    """Like a reduced JPEG decode, it rounds the size up."""
    if factor == 1:
        return pixels
    below, right = (-side % factor for side in pixels.shape[:2])
    if below or right:
        pixels = np.asarray(cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REPLICATE))
    size = pixels.shape[1] // factor, pixels.shape[0] // factor
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def read_file(path: Path, name: str = "") -> bytes:
    """A photo's bytes; one over the limit is refused unread."""
    name = name or str(path)
    try:
        if path.exists() and not path.is_file():
            raise CapturesError(f"{name} is not a file. Name one photo.")
        _check_length(path.stat().st_size, name)
        return path.read_bytes()
    except MemoryError as error:
        raise NotEnoughMemory(name) from error
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CapturesError(f"{name} cannot be read: {reason}. Check the path.") from error


def _check_length(length: int, name: str) -> None:
    if length > MAX_BYTES:
        raise CapturesError(
            f"{name} has {length / 1e6:.0f} MB, and the limit is {MAX_BYTES // 10**6} MB. "
            "Save a smaller copy."
        )


def read_reduced(data: bytes, longest_px: int, name: str) -> Photo:
    """Read a JPEG at a smaller scale that still has `longest_px`. Other formats are read whole."""
    file = PhotoReader(data, name)
    return file.read(max(file.size_px) // longest_px if file.format == "jpeg" else 1)

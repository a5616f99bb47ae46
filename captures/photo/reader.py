"""Reads photos and covers of any format as upright 8-bit sRGB."""

import importlib
import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from captures.arrays import Pixels
from captures.errors import CapturesError
from captures.photo import errors
from captures.photo.colour import to_rgb, to_srgb
from captures.photo.colour_tags import TaggedSpace, tagged_space
from captures.photo.end_markers import complete_jpeg, trim_png
from captures.photo.exif import Exif, exif_fields, exif_orientation, read_tags, read_tiff_exif
from captures.photo.formats import sniff

_log = logging.getLogger(__name__)

Source = str | Path | bytes

MAX_PIXELS = 250_000_000
MAX_BYTES = 1_000_000_000

# Pillow's own limit would refuse a 200-megapixel phone photo.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
# Pillow warns of odd metadata, which we skip, and of sizes, which we refuse with our own message.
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


class StoredPixels(NamedTuple):
    """Pixels as the file stores them. Rotation and colour conversion cost less after a warp."""

    pixels: Pixels
    reduce: int
    profile: bytes | None


def read_photo(source: Source, *, name: str = "", reduce: int = 1) -> Photo:
    """Read a file or its bytes. `reduce` (2, 4 or 8) allows a faster, smaller decode."""
    return PhotoReader(source, name).read(reduce)


def read_cover(source: Source, name: str = "") -> Pixels:
    """Read a cover that a lab shows and keeps keys for.

    A colour space without an ICC profile is named in a warning and not applied: stored keys and
    photos were made from the cover's pixels without it.
    """
    return PhotoReader(source, name, colour_tags=False).read().pixels


def read_reduced(data: bytes, longest_px: int, name: str) -> Photo:
    """Read a JPEG at a smaller scale that still has `longest_px`. Other formats are read whole."""
    reader = PhotoReader(data, name)
    return reader.read(max(reader.size_px) // longest_px if reader.format == "jpeg" else 1)


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Apply an EXIF orientation."""
    transposed: Any = cv2.transpose(pixels) if orientation > 4 else pixels
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return np.asarray(transposed if flip is None else cv2.flip(transposed, flip))


class PhotoReader:
    """A photo whose header has been read and checked, and which can be decoded at any scale."""

    def __init__(self, source: Source, name: str = "", *, colour_tags: bool = True) -> None:
        """Read the header. Without `colour_tags`, only an ICC profile converts the colours."""
        if isinstance(source, str | PathLike):
            name = name or str(source)
            source = read_file(Path(source), name)
        self.name = name or "The photo"
        self._data = source
        self.format = _check_format(source, self.name)
        self.exif: Exif = {}
        self.orientation = 1
        self.tagged_space: TaggedSpace | None = None
        self._largest: StoredPixels | None = None
        self._header_px: tuple[int, int] | None = None
        with self._explain_errors():
            width, height = self._read_raw() if self.format == "raw" else self._read_header()
        if width * height > MAX_PIXELS:
            raise CapturesError(
                f"{self.name} has {width}×{height} pixels, and the limit is "
                f"{MAX_PIXELS // 10**6} megapixels. Save a smaller copy."
            )
        self.size_px = (height, width) if self.orientation > 4 else (width, height)
        space = self.tagged_space
        self._tagged_profile = space.profile if space and colour_tags else None
        if space and name and not self._tagged_profile:
            _log.warning(
                f"{name} is marked as {space.name} without an ICC profile, and is read as sRGB. "
                "If its colours matter, save it as sRGB or with its profile."
            )

    def decode(self, reduce: int = 1) -> StoredPixels:
        """Decode the photo so that one pixel replaces up to `reduce` pixels along each axis."""
        reduce = max(scale for scale in _JPEG_SCALES if scale <= max(reduce, 1))
        with self._explain_errors():
            if self._largest is None or self._largest.reduce > reduce:
                scalable = self.format == "jpeg" and self._image.mode == "RGB"
                self._largest = self._decode_jpeg(reduce) if scalable else self._decode_full()
            pixels = _shrink(self._largest.pixels, reduce // self._largest.reduce)
        return StoredPixels(pixels, reduce, self._largest.profile or self._tagged_profile)

    def read(self, reduce: int = 1) -> Photo:
        decoded = self.decode(reduce)
        with self._explain_errors():
            pixels = upright(to_srgb(decoded.pixels, decoded.profile), self.orientation)
        return Photo(pixels, self.size_px, self.format, self.exif)

    def _open_image(self, data: bytes) -> Image.Image:
        stream = io.BytesIO(trim_png(data) if self.format == "png" else data)
        if self.format == "heic":
            self._import_extra("pillow_heif", "pillow-heif").register_heif_opener()
            return Image.open(stream, formats=["HEIF"])
        # The plug-in's own class skips Pillow's size check, whose message does not help.
        # It also reads a phone's multi-picture JPEG as the plain JPEG that it starts with.
        plugin = _PLUGINS[self.format]
        module = importlib.import_module(f"PIL.{plugin}ImagePlugin")
        image: Image.Image = getattr(module, f"{plugin}ImageFile")(stream)
        return image

    def _read_header(self) -> tuple[int, int]:
        self._image = self._open_image(self._data)
        self._header_px = self._image.size
        if self._image.width * self._image.height <= MAX_PIXELS:
            if self.format == "png":  # Its EXIF may follow the pixels.
                self._image.load()
            tags = read_tags(self._image)
            self.exif = exif_fields(tags)
            self.tagged_space = tagged_space(self._image, tags, self._data, self.format)
            # These two decoders apply the orientation themselves.
            self.orientation = 1 if self.format in ("heic", "tiff") else exif_orientation(tags)
        return self._image.size

    def _read_raw(self) -> tuple[int, int]:
        with self._import_extra("rawpy", "rawpy").imread(io.BytesIO(self._data)) as raw:
            self._header_px = width, height = int(raw.sizes.width), int(raw.sizes.height)
            if width * height > MAX_PIXELS:
                return width, height
            # Only developing gives the final size. Auto brightness would undo the exposure.
            pixels = raw.postprocess(use_camera_wb=True, no_auto_bright=True, gamma=(2.4, 12.92))
        self._largest = StoredPixels(pixels, 1, None)
        self.exif = read_tiff_exif(self._data)
        return pixels.shape[1], pixels.shape[0]

    def _decode_jpeg(self, reduce: int) -> StoredPixels:
        flags = _JPEG_SCALES[reduce] | cv2.IMREAD_IGNORE_ORIENTATION
        flags = flags & ~cv2.IMREAD_COLOR_BGR | cv2.IMREAD_COLOR_RGB
        pixels = cv2.imdecode(np.frombuffer(self._complete_jpeg(), np.uint8), flags)
        if pixels is None:
            raise OSError("its data is corrupt")
        return StoredPixels(np.asarray(pixels), reduce, self._image.info.get("icc_profile"))

    def _decode_full(self) -> StoredPixels:
        image = self._open_image(self._complete_jpeg()) if self.format == "jpeg" else self._image
        image.load()
        pixels, profile = to_rgb(image)
        return StoredPixels(pixels, 1, profile)

    def _complete_jpeg(self) -> bytes:
        if complete := complete_jpeg(self._data):
            return complete
        raise errors.truncated(self.name, self.format, "it ends early")

    def _import_extra(self, module: str, library: str) -> Any:
        try:
            return importlib.import_module(module)
        except ImportError as error:
            if not isinstance(error, ModuleNotFoundError) and not errors.has_free_memory():
                raise errors.NotEnoughMemory(self.name) from error
            raise errors.MissingDecoder(
                f"{self.name} is a {self.format.upper()} file. To read it: pip install {library}"
            ) from None

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            yield
        except CapturesError:
            raise
        except Exception as error:  # Each decoder has its own errors.
            raise errors.explain_decoder_error(
                error, self._data, self.name, self.format, self._header_px
            ) from error


def _shrink(pixels: Pixels, factor: int) -> Pixels:
    """Shrink by a whole factor, and round the size up as a reduced JPEG decode does."""
    if factor == 1:
        return pixels
    below, right = (-side % factor for side in pixels.shape[:2])
    if below or right:
        pixels = np.asarray(cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REPLICATE))
    size = pixels.shape[1] // factor, pixels.shape[0] // factor
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def read_file(path: Path, name: str = "") -> bytes:
    """Read a photo's bytes. A file over the size limit is refused before it is read."""
    name = name or str(path)
    try:
        if path.exists() and not path.is_file():
            raise CapturesError(f"{name} is not a file. Name one photo.")
        _check_length(path.stat().st_size, name)
        return path.read_bytes()
    except MemoryError as error:
        raise errors.NotEnoughMemory(name) from error
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CapturesError(f"{name} cannot be read: {reason}. Check the path.") from error


def _check_format(data: bytes, name: str) -> str:
    if not data:
        raise CapturesError(f"{name} is empty (0 bytes). Copy it or take it again.")
    _check_length(len(data), name)
    if format_ := sniff(data):
        return format_
    raise errors.unknown_format(data, name)


def _check_length(length: int, name: str) -> None:
    if length > MAX_BYTES:
        raise CapturesError(
            f"{name} has {length / 1e6:.0f} MB, and the limit is {MAX_BYTES // 10**6} MB. "
            "Save a smaller copy."
        )

"""Reading photos and covers of any format as upright 8-bit sRGB."""

from captures.arrays import Pixels, Points
from captures.photo.colour import to_srgb
from captures.photo.colour_tags import HEADER_BYTES, may_have_colour_tags
from captures.photo.crops import Cropper, CropSource, crop_source
from captures.photo.errors import MissingDecoder, NotEnoughMemory, UnsupportedPhoto
from captures.photo.exif import Exif, read_tiff_exif
from captures.photo.formats import other_format, sniff
from captures.photo.png import encode_png
from captures.photo.reader import (
    MAX_BYTES,
    MAX_PIXELS,
    Photo,
    PhotoReader,
    read_cover,
    read_file,
    read_photo,
    read_reduced,
    upright,
)
from captures.photo.scaled import ScaledPhoto

__all__ = [
    "MAX_BYTES",
    "MAX_PIXELS",
    "CropSource",
    "Cropper",
    "MissingDecoder",
    "NotEnoughMemory",
    "Photo",
    "crop_source",
    "read_cover",
    "read_photo",
    "sniff",
]  # fmt: skip

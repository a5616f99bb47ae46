"""Small files of the kinds that cameras and messengers write."""

import io
import struct

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

from tests.captures.pinhole import encode

SRGB_TO_ADOBE = [[0.7152, 0.2848, 0], [0, 1, 0], [0, 0.0412, 0.9588]]


def linear(pixels):
    level = pixels / 255
    return np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)


def levels(share):
    return np.round(255 * share).astype(np.uint8)


def adobe_rgb(pixels, kind="JPEG", **options):
    """Convert an sRGB picture to Adobe RGB, and state that only in its EXIF."""
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ColorSpace: 0xFFFF, IFD.Interop: {1: "R03"}}
    converted = levels((linear(pixels) @ np.transpose(SRGB_TO_ADOBE)) ** (1 / 2.2))
    return encode(converted, kind, exif=exif.tobytes(), **options)


def camera_jpeg(pixels, second=0):
    exif = Image.Exif()
    exif.update({Base.Model: "Camera 1", Base.DateTime: f"2030:01:01 10:00:{second:02}"})
    return encode(pixels, exif=exif)


def shrunk(data, side_px, *, keep_exif=False):
    image = Image.open(io.BytesIO(data))
    options = {"exif": image.info["exif"]} if keep_exif else {}
    image.thumbnail((side_px, side_px))
    return encode(np.array(image), quality=70, **options)


def with_tag(tiff, tag, old, new):
    """Change a tag with one short value, which Pillow would not write."""
    entry = struct.pack("<HHIH", tag, 3, 1, old)
    assert entry in tiff
    return tiff.replace(entry, entry[:-2] + struct.pack("<H", new))


def dng(pixels, second=None):
    """Make a DNG of the picture as an RGGB sensor would record it."""
    rows, columns = np.indices(pixels.shape[:2])
    sensor = linear(pixels)[rows, columns, rows % 2 + columns % 2]
    tags = {Base.DNGVersion: b"\1\4\0\0", Base.Make: "Maker", Base.Model: "Camera 1"}
    tags |= {Base.CFARepeatPatternDim: (2, 2), 33422: b"\0\1\1\2"}
    tags |= {} if second is None else {Base.DateTime: f"2030:01:01 10:00:{second:02}"}
    tiff = encode((sensor * 65535).astype(np.uint16), "TIFF", tiffinfo=tags)
    return with_tag(tiff, Base.PhotometricInterpretation, 1, 32803)


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder

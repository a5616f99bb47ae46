"""Colour spaces that a file gives in tags, without an ICC profile."""

import struct

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo

from captures.photo import may_have_colour_tags, read_cover, read_photo
from captures.rectify import rectify
from tests.captures.device_files import adobe_rgb, levels, linear
from tests.captures.pinhole import encode

pillow_heif.register_heif_opener()
PATCHES = np.uint8([[(220, 60, 60), (60, 200, 70)], [(60, 160, 220), (128, 128, 128)]])
PIXELS = PATCHES.repeat(32, 0).repeat(32, 1)
SRGB_TO_P3 = [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]
P3 = levels(1.055 * (linear(PIXELS) @ np.transpose(SRGB_TO_P3)) ** (1 / 2.4) - 0.055)
P3_XY = (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
SRGB_XY = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)


def png(pixels, **chunks):
    info = PngInfo()
    for name, content in chunks.items():
        if not isinstance(content, bytes):
            content = b"".join(struct.pack(">I", round(value * 1e5)) for value in content)
        info.add(name.encode(), content)
    return encode(pixels, "PNG", pnginfo=info)


def tiff(pixels, xy):
    return encode(pixels, "TIFF", tiffinfo={Base.WhitePoint: xy[:2], 319: xy[2:]})


def heic(pixels, primaries, transfer):
    codes = {"color_primaries": primaries, "transfer_characteristics": transfer}
    return encode(pixels, "HEIF", save_nclx_profile=True, matrix_coefficients=6, **codes)


def error(pixels):
    return np.abs(pixels[16::32, 16::32].astype(int) - PATCHES).max()


MARKED = {
    "JPEG": adobe_rgb(PIXELS),
    "WebP": adobe_rgb(PIXELS, "WEBP", lossless=True),
    "PNG with EXIF": adobe_rgb(PIXELS, "PNG"),
    "PNG with cHRM": png(P3, cHRM=P3_XY),
    "PNG with gAMA": png(levels(linear(PIXELS) ** (1 / 1.6)), gAMA=[1 / 1.6]),
    "PNG with cICP": png(P3, cICP=bytes([12, 13, 0, 1]), gAMA=[1]),
    "TIFF": tiff(P3, P3_XY),
    "HEIC": heic(P3, 12, 13),
    "AVIF": encode(P3, "AVIF").replace(b"nclx\0\1", b"nclx\0\x0c"),
}


@pytest.mark.parametrize("kind", MARKED)
def test_a_tagged_colour_space_is_converted(kind, caplog):
    photo = read_photo(MARKED[kind], name="a")
    assert error(photo.pixels) <= 6
    assert not caplog.text
    assert may_have_colour_tags(MARKED[kind], photo.format)
    assert error(read_cover(MARKED[kind], "cover.x")) > 15
    assert "cover.x is marked as" in caplog.text


def test_version_1_of_the_rectifier_keeps_its_pixels():
    old, new = (rectify(MARKED["JPEG"], "whole", version=v).picture[128, 384] for v in (1, 2))
    assert np.abs(new.astype(int) - PATCHES[0, 1]).max() <= 6
    assert old[0] > 110


def test_tags_change_no_pixel_if_they_mean_srgb_or_there_is_a_profile(caplog):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ColorSpace: 0xFFFF, IFD.Interop: {1: "R98"}}
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for data in [
        png(PIXELS, gAMA=[0.45455], cHRM=SRGB_XY),
        png(PIXELS, gAMA=[0.45]),
        png(PIXELS, sRGB=b"\0", gAMA=[1]),
        png(PIXELS, cICP=bytes([1, 13, 0, 1])),
        tiff(PIXELS, SRGB_XY),
        encode(PIXELS, exif=exif),
        heic(PIXELS, 1, 1),
        adobe_rgb(PIXELS, icc_profile=profile),
    ]:
        assert np.array_equal(read_photo(data, name="a").pixels, read_cover(data, "a"))
    assert not caplog.text


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (png(PIXELS, cICP=bytes([9, 16, 0, 1])), "HDR (PQ)"),
        (png(PIXELS, cHRM=[0] * 8), "impossible values"),
        (adobe_rgb(PIXELS, "AVIF"), "both sRGB and Adobe RGB"),
    ],
    ids=["HDR", "impossible", "contradictory"],
)
def test_a_space_that_cannot_be_converted_is_named(data, said, caplog):
    assert read_photo(data, name="odd.x").pixels.shape == PIXELS.shape
    assert "odd.x is marked as" in caplog.text
    assert said in caplog.text


@given(st.lists(st.floats(0, 2), min_size=8, max_size=8), st.floats(0, 20))
def test_a_photo_is_read_whatever_its_tags_say(xy, gamma):
    assert read_photo(png(PIXELS, cHRM=xy, gAMA=[gamma])).pixels.shape == PIXELS.shape

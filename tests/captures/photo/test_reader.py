import json
import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from captures.errors import CapturesError
from captures.photo import read_photo, sniff
from tests.captures.pinhole import blotches, encode

pillow_heif.register_heif_opener()
PIXELS = blotches(0, (96, 64), detail=4)
KINDS = {"JPEG": "jpeg", "PNG": "png", "WEBP": "webp", "TIFF": "tiff", "BMP": "bmp", "HEIF": "heic"}
FILES = {kind: encode(PIXELS, kind) for kind in KINDS}


def close(a, b):
    return a.shape == b.shape and np.abs(a.astype(int) - b).mean() < 4


@pytest.mark.parametrize("kind", KINDS)
def test_format_comes_from_the_content(tmp_path, kind):
    (tmp_path / "photo.txt").write_bytes(FILES[kind])
    photo = read_photo(tmp_path / "photo.txt")
    assert photo.format == sniff(FILES[kind]) == KINDS[kind]
    assert photo.size_px == (96, 64)
    assert close(photo.pixels, PIXELS)
    assert read_photo(FILES[kind], reduce=4).pixels.shape == (16, 24, 3)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(kind, orientation):
    tagged = Image.fromarray(PIXELS)
    tagged.getexif()[0x0112] = orientation
    expected = ImageOps.exif_transpose(tagged)
    photo = read_photo(encode(PIXELS, kind, orientation))
    assert photo.size_px == expected.size
    assert close(photo.pixels, np.asarray(expected))


def test_grey_16_bit_palette_and_cmyk_pictures_become_rgb():
    image = Image.fromarray(PIXELS)
    grey = np.asarray(image.convert("L"))
    as_rgb = np.dstack([grey] * 3)
    assert close(read_photo(encode(grey)).pixels, as_rgb)
    for kind in ("PNG", "TIFF"):
        assert np.array_equal(read_photo(encode(grey.astype(np.uint16) * 257, kind)).pixels, as_rgb)
    assert close(
        read_photo(encode(image.convert("P"), "PNG")).pixels,
        np.array(image.convert("P").convert("RGB")),
    )
    assert close(read_photo(encode(image.convert("CMYK"))).pixels, PIXELS)


def test_transparent_pixels_become_white():
    clear = np.dstack([PIXELS, np.full((64, 96), 255, np.uint8)])
    clear[:10, :, 3] = 0
    pixels = read_photo(encode(clear, "PNG")).pixels
    assert (pixels[:10] == 255).all()
    assert np.array_equal(pixels[10:], PIXELS[10:])


def test_profiles_are_applied_and_broken_ones_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    for kind in ("JPEG", "PNG"):
        assert close(
            read_photo(encode(PIXELS, kind, icc_profile=swapped)).pixels, PIXELS[..., ::-1]
        )
        assert close(read_photo(encode(PIXELS, kind, icc_profile=b"junk" * 50)).pixels, PIXELS)


def test_whatever_follows_a_jpeg_is_ignored():
    two = encode(PIXELS, "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))])
    for data in (two, FILES["JPEG"] + bytes(5000), FILES["JPEG"] + b"\0\0\0\x18ftypmp42\xff\xd8"):
        assert close(read_photo(data).pixels, PIXELS)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_truncated_files_are_refused_by_name(kind, share):
    with pytest.raises(CapturesError, match=r"half\.bin"):
        read_photo(FILES[kind][: int(len(FILES[kind]) * share)], name="half.bin")


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_half_a_jpeg_padded_to_full_length_is_refused(mode):
    data = encode(Image.fromarray(blotches()).convert(mode), comment=b"a thumbnail's \xff\xd9")
    with pytest.raises(CapturesError, match="truncated"):
        read_photo(data[: len(data) // 2].ljust(2 * len(data), b"\0"))


def test_empty_missing_and_non_image_files_are_refused(tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "page.jpg").write_text("<html>")
    for name, text in [
        ("empty.jpg", "is empty"), ("page.jpg", "not a picture"), ("gone.jpg", "cannot be read"),
    ]:  # fmt: skip
        with pytest.raises(CapturesError, match=f"{name}.*{text}"):
            read_photo(tmp_path / name)
    with pytest.raises(CapturesError, match="not a file"):
        read_photo(tmp_path)


def test_oversized_is_refused_from_the_header():
    header = b"IHDR" + struct.pack(">II", 60_000, 50_000) + FILES["PNG"][24:29]
    data = FILES["PNG"][:12] + header + struct.pack(">I", zlib.crc32(header)) + FILES["PNG"][33:]
    with pytest.raises(CapturesError, match=r"60000×50000.*250 megapixels"):
        read_photo(data)


def test_200_megapixels_open():
    """Every block of a mid-grey JPEG is the same four bytes, so one can be had without encoding."""
    small = encode(np.full((16, 16, 3), 128, np.uint8))
    size_at = small.index(b"\xff\xc0") + 5
    header = small[:size_at] + struct.pack(">HH", 12_240, 16_320) + small[size_at + 4 : -6]
    photo = read_photo(header + small[-6:-2] * (765 * 1020) + small[-2:], reduce=8)
    assert photo.size_px == (16_320, 12_240)
    assert photo.pixels.shape == (1530, 2040, 3)
    assert (photo.pixels == 128).all()


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(CapturesError, match="pip install pillow-heif"):
        read_photo(FILES["HEIF"])


@given(st.sampled_from(list(KINDS)), st.integers(0, 300), st.binary(min_size=1, max_size=3))
def test_damage_gives_pixels_or_a_clear_error(kind, at, junk):
    try:
        photo = read_photo(FILES[kind][:at] + junk + FILES[kind][at + len(junk) :], reduce=8)
    except CapturesError:
        return
    assert (photo.pixels.dtype, photo.pixels.shape[2]) == (np.uint8, 3)


@pytest.mark.parametrize(
    ("name", "size_px", "make"),
    [
        ("canon-rotated.jpg", (1536, 2048), "Canon"),
        ("canon.dng", (1734, 1156), "Canon"),
        ("display-p3.jpeg", (4080, 2296), "Nothing"),
        ("iphone-11.HEIC", (2566, 3313), "Apple"),
        ("iphone-8-rotated.heic", (3024, 4032), "Apple"),
        ("orientation-6.jpg", (600, 450), None),
        ("orientation-8.jpg", (450, 600), None),
        ("xiaomi.heic", (2592, 1944), "Xiaomi"),
    ],
)
def test_camera_files_open_upright(data, name, size_px, make):
    photo = read_photo(data / "camera-files" / name)
    assert photo.size_px == photo.pixels.shape[1::-1] == size_px
    assert json.loads(json.dumps(photo.exif)).get("make") == make

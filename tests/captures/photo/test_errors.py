"""A photo with all its pixels opens. For any other, the error names the true cause."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import Base

from captures.errors import CapturesError
from captures.frame import lay_out, render_frame
from captures.locate import Rejected, locate
from captures.photo import read_photo
from rigs import Pose
from tests.captures.device_files import dng, with_tag
from tests.captures.pinhole import Pinhole, blotches, encode

PIXELS = blotches(0, (96, 64), detail=12)
JPEGS = [
    encode(PIXELS),
    encode(PIXELS, progressive=True),
    encode(PIXELS, restart_marker_blocks=2),
    encode(PIXELS[..., 0], optimize=True),
    encode(Image.fromarray(PIXELS).convert("CMYK")),
]
VIDEO = b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(3000)
TRAILERS = [b"", b"\xff", bytes(5000), VIDEO, VIDEO + b"\xff\xd9", JPEGS[0]]
LAYOUT = lay_out((1280, 800), 345.0, (512, 512))


@pytest.mark.parametrize("trailer", range(len(TRAILERS)))
def test_neither_a_trailer_nor_a_missing_end_marker_changes_a_pixel(trailer):
    for data, end in [*((jpeg, 2) for jpeg in JPEGS), (encode(PIXELS, "PNG"), 12)]:
        for kept in (data, data[:-end]):
            pixels = read_photo(kept + TRAILERS[trailer]).pixels
            assert np.array_equal(pixels, read_photo(data).pixels)


@given(st.sampled_from(JPEGS), st.integers(4, 600), st.sampled_from([b"", bytes(5000), JPEGS[0]]))
def test_a_jpeg_that_lacks_pixels_is_refused_whatever_follows(data, missing, trailer):
    # Cut within the last scan, since a cut in a header would take the trailer for its rest.
    kept = max(len(data) - missing, data.rindex(b"\xff\xda") + 16)
    with pytest.raises(CapturesError, match="truncated"):
        read_photo(data[:kept] + trailer)


def test_a_jpeg_cut_between_scans_or_restart_intervals_is_refused():
    for data, marker in [(JPEGS[1], b"\xff\xc4"), (JPEGS[2], b"\xff\xd2")]:
        with pytest.raises(CapturesError, match="truncated"):
            read_photo(data[: data.rindex(marker)])


FRAME = JPEGS[0].index(b"\xff\xc0")
UNSUPPORTED = {
    "floating-point": cv2.imencode(".tiff", PIXELS.astype(np.float32))[1].tobytes(),
    "JPEG XL compression": with_tag(dng(PIXELS), Base.Compression, 1, 52546),
    "JPEG 2000 compression": with_tag(encode(PIXELS, "TIFF"), Base.Compression, 1, 34712),
    "12 bits": JPEGS[0][: FRAME + 4] + b"\x0c" + JPEGS[0][FRAME + 5 :],
    "lossless": JPEGS[0][: FRAME + 1] + b"\xc3" + JPEGS[0][FRAME + 2 :],
    "JPEG-LS": JPEGS[0][: FRAME + 1] + b"\xf7" + JPEGS[0][FRAME + 2 :],
    "JPEG XL file": b"\xff\x0a" + bytes(50),
    "JPEG 2000 file": encode(PIXELS, "JPEG2000"),
    "PPM": encode(PIXELS, "PPM"),
    "video": VIDEO,
}


@pytest.mark.parametrize("cause", UNSUPPORTED)
def test_an_unsupported_variant_is_named_and_not_called_damaged(cause):
    with pytest.raises(Rejected, match=f"a.bin .*{cause}") as raised:
        locate(UNSUPPORTED[cause], [LAYOUT], name="a.bin")
    assert raised.value.reason == "unsupported file"
    assert "damaged" not in str(raised.value)


WITH_LITTLE_MEMORY = """
import resource, sys
from pathlib import Path
from captures.locate.unmarked import locate_unmarked
paths = [Path(name) for name in sys.argv[1:]]
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 40_000_000,) * 2)
for path in paths:
    try:
        locate_unmarked(path.read_bytes(), path.name)
    except Exception as error:
        print(isinstance(error, MemoryError), error)
"""


@pytest.mark.linux("a limit on the address space")
def test_lack_of_memory_is_reported_and_does_not_reject_the_photo(tmp_path):
    image = Image.new("RGB", (4000, 4000), "teal")
    options = {"a.jpg": {}, "b.jpg": {"progressive": True}, "c.png": {"compress_level": 1}}
    options["d.webp"] = {"method": 0}
    for name, chosen in options.items():
        image.save(tmp_path / name, **chosen)
    command = [
        sys.executable,
        "-Xutf8",
        "-c",
        WITH_LITTLE_MEMORY,
        *(tmp_path / name for name in options),
    ]
    lines = subprocess.run(command, capture_output=True, encoding="utf-8").stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [["True", name] for name in options], lines
    assert all("needs more memory" in line for line in lines)


@pytest.mark.parametrize(("axis", "pan_deg", "distance_cm"), [(1, 0, 35), (0, 45, 45)])
def test_a_mirrored_frame_is_named(axis, pan_deg, distance_cm):
    pixels = Pinhole(Pose(pan_deg, 0, distance_cm)).pixels(render_frame(blotches(), LAYOUT, 7))
    with pytest.raises(Rejected, match="is mirrored") as raised:
        locate(encode(np.flip(pixels, axis)), [LAYOUT])
    assert raised.value.reason == "mirrored"

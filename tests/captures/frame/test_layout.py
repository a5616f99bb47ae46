import hashlib
import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from captures.errors import CapturesError
from captures.frame import CODE_BITS, Layout, lay_out, render_frame
from captures.frame.strip import bits_to_code, code_to_bits
from tests.captures.pinhole import blotches

codes = st.integers(0, 2**CODE_BITS - 1)


@given(
    screen_px=st.tuples(st.integers(400, 1400), st.integers(400, 1400)),
    picture_px=st.tuples(st.integers(200, 1500), st.integers(200, 1500)),
    width_mm=st.floats(50, 1500),
    code=codes,
)
def test_frame_fits_the_screen_and_keeps_the_picture_unchanged(
    screen_px, picture_px, width_mm, code
):
    layout = lay_out(screen_px, width_mm, picture_px, surround=7)
    (left, top), (width, height) = layout.origin_px, layout.shown_px
    picture = blotches(0, layout.shown_px).clip(20)
    screen = render_frame(picture, layout, code)
    assert screen.shape == (screen_px[1], screen_px[0], 3)
    assert np.array_equal(screen[top : top + height, left : left + width], picture)
    assert (screen[..., 0] != 7).sum() == width * height + 2 * 35 * 9 * layout.cell_px**2
    assert height == pytest.approx(width * picture_px[1] / picture_px[0], abs=0.51)
    assert {Layout.from_json(json.loads(json.dumps(layout.to_json())))} == {layout}


def test_native_physical_and_markerless_sizes():
    def shown(**options):
        return lay_out((2560, 1600), 345, (600, 400), **options)

    assert shown(size="native").shown_px == (600, 400)
    assert shown(size=12).shown_mm == pytest.approx((120, 80), abs=0.1)
    assert shown(markers=False).shown_px == (2400, 1600)


def test_without_markers_there_is_only_the_surround():
    layout = lay_out((100, 60), 100, (20, 20), size="native", surround=9, markers=False)
    screen = render_frame(np.full((20, 20, 3), 200, np.uint8), layout, 3)
    assert set(np.unique(screen)) == {9, 200}


def test_a_refusal_names_a_size_that_fits():
    with pytest.raises(CapturesError, match=r"at most 21\.5 cm"):
        lay_out((2560, 1600), 345, (512, 512), size=30)
    assert lay_out((2560, 1600), 345, (512, 512), size=21.5).shown_mm[0] > 214


@pytest.mark.parametrize("size", [0, -3, float("nan"), float("inf"), 0.01, "big"])
def test_impossible_sizes_are_refused(size):
    with pytest.raises(CapturesError, match="size"):
        lay_out((2560, 1600), 345, (512, 512), size=size)


def test_tiny_screens_large_codes_and_newer_layouts_are_refused():
    layout = lay_out((800, 600), 300, (512, 512))
    with pytest.raises(CapturesError, match="larger screen"):
        lay_out((100, 100), 30, (512, 512))
    with pytest.raises(CapturesError, match="frame code"):
        render_frame(blotches(), layout, 2**CODE_BITS)
    with pytest.raises(CapturesError, match="Update"):
        Layout.from_json(layout.to_json() | {"version": 2})


def test_stored_layouts_render_the_same_pixels():
    """Photos of version 1 frames exist, so its pixels must never change."""
    layout = Layout((400, 240), 100.0, (210, 210), 118, "left-right", 6)
    screen = render_frame(np.zeros((210, 210, 3), np.uint8), layout, 123456)
    assert hashlib.sha256(screen.tobytes()).hexdigest()[:16] == "2bf097c38de5e170"


@given(codes)
def test_codes_round_trip(code):
    assert bits_to_code(code_to_bits(code)) == code


def test_the_checksum_detects_up_to_five_wrong_cells():
    """The checksum is linear, so it is enough that codes up to five bits from 0 are far from it."""
    zero = code_to_bits(0)
    singles = [
        int("".join("01"[int(b)] for b in code_to_bits(1 << n) ^ zero), 2) for n in range(24)
    ]
    for count in range(1, 6):
        words = np.bitwise_xor.reduce(list(itertools.combinations(singles, count)), axis=1)
        assert np.bitwise_count(words).min() > 5


@pytest.mark.parametrize("level", [False, True])
def test_a_blank_strip_has_no_valid_code(level):
    assert bits_to_code(np.full(48, level)) is None

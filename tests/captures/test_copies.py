import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from captures.copies import find_copies, is_copy
from captures.photo import read_photo
from rigs.virtual.covers import builtin_cover
from tests.captures.pinhole import encode


def written(image, lines, size_px, colour):
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(size_px)
    for number, line in enumerate(lines):
        draw.text((20, 20 + 1.6 * size_px * number), line, fill=colour, font=font)
    return np.array(image)


def slide(line):
    return written(Image.fromarray(builtin_cover(1, 128)).resize((480, 270)), [line], 20, "white")


def page(line):
    body = [f"Line {n} of the terms that every copy of this contract has" for n in range(11)]
    return written(Image.new("RGB", (400, 300), "white"), [*body, line], 13, "black")


def copied(pixels, scale=1.0, way=cv2.INTER_AREA, quality=70):
    size_px = round(pixels.shape[1] * scale), round(pixels.shape[0] * scale)
    resized = cv2.resize(pixels, size_px, interpolation=way)
    return read_photo(encode(resized, quality=quality)).pixels


@settings(max_examples=25)
@given(
    st.sampled_from([slide, page]),
    st.floats(0.5, 1.5),
    st.sampled_from([cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_NEAREST]),
    st.integers(40, 95),
)
def test_a_copy_matches_its_original_but_not_an_edited_picture(draw, scale, way, quality):
    copy = copied(draw("Due in March"), scale, way, quality)
    assert is_copy(draw("Due in March"), copy)
    assert not is_copy(copy, draw("Paid in full"))


@pytest.mark.parametrize("draw", [slide, page])
def test_a_picture_with_one_changed_digit_is_not_a_copy(draw):
    assert not is_copy(draw("Total: 120"), copied(draw("Total: 170")))


def test_a_picture_with_another_colour_is_not_a_copy():
    red, green = (np.full((1, 40, 3), rgb, np.uint8) for rgb in ((200, 0, 0), (0, 102, 0)))
    assert not is_copy(red, green)
    assert is_copy(red, red[:, :3])


def test_copies_are_found_among_many_similar_pictures():
    pictures = [slide(f"Slide {number}") for number in range(12)]
    pictures = [copied(pictures[7], 0.6), *pictures, copied(pictures[2], 0.8)]
    found = find_copies([lambda picture=picture: picture for picture in pictures])
    assert found == [8, *range(1, 13), 3]

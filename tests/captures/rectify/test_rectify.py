import numpy as np
import pytest

from captures.errors import CapturesError
from captures.frame import lay_out, render_frame
from captures.rectify import rectify, square
from rigs.pose import Pose
from tests.captures.pinhole import Pinhole, blotches, encode


def test_given_corners_recover_the_cover():
    camera = Pinhole(Pose(35, -20, 45), roll_deg=120)
    layout = lay_out(camera.screen_px, 345, (512, 512), markers=False)
    data = camera.shoot(render_frame(blotches(), layout, 0))
    found = rectify(data, tuple(map(tuple, camera.corners(layout))))
    assert np.abs(found.picture.astype(int) - blotches()).mean() < 4
    assert (found.code, found.pose, found.quality.blur_px) == (None, None, None)


def test_whole_stretches_the_photo_like_a_cover():
    pixels = blotches(1, (1700, 300))
    found = rectify(encode(pixels, "PNG"), "whole")
    assert np.array_equal(found.picture, square(pixels))
    assert found.corners == ((0, 0), (1700, 0), (1700, 300), (0, 300))


def test_the_outer_corners_leave_a_square_photo_as_it_is():
    found = rectify(encode(blotches(), "PNG"), ((0, 0), (512, 0), (512, 512), (0, 512)))
    assert np.array_equal(found.picture, blotches())


@pytest.mark.parametrize("corners", ["whole", ((0, 0), (1900, 0), (1900, 250), (0, 250))])
def test_fine_stripes_do_not_alias(corners):
    stripes = np.zeros((250, 1900, 3), np.uint8)
    stripes[:, ::2] = 255
    assert rectify(encode(stripes, "PNG"), corners).picture[:, 2:-2].std() < 25


def test_quality_reports_the_shares_of_clipped_pixels():
    pixels = np.full((512, 512, 3), 100, np.uint8)
    pixels[:128], pixels[256:, :, 1] = 0, 255
    quality = rectify(encode(pixels, "PNG"), "whole").quality
    assert (quality.clipped_dark, quality.clipped_bright) == (0.25, 0.5)


def test_corners_of_another_photo_are_refused():
    with pytest.raises(CapturesError, match=r"a\.jpg.*\(900, 0\).*512×512"):
        rectify(encode(blotches()), ((0, 0), (900, 0), (500, 500), (0, 500)), name="a.jpg")

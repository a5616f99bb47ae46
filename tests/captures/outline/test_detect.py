import numpy as np
import pytest

from captures.frame import lay_out, render_frame
from captures.manifest import parse_corners, read_manifest
from captures.outline import candidate_outlines, detect_outline
from captures.photo import read_photo
from rigs.pose import Pose
from rigs.virtual.covers import builtin_cover
from tests.captures.pinhole import Pinhole, error_px


@pytest.mark.parametrize(("size", "surround"), [("fit", 118), (12.0, 118), ("fit", 0)])
def test_detects_the_picture_and_not_its_screen(size, surround):
    camera = Pinhole(Pose(-30, 10, 45), roll_deg=12)
    layout = lay_out(camera.screen_px, 345, (512, 512), size=size, surround=surround, markers=False)
    corners = detect_outline(camera.pixels(render_frame(builtin_cover(1), layout, 0)))
    assert error_px(corners, camera.corners(layout)) < 5


def test_candidates_are_valid_outlines_best_first():
    corners, scores = candidate_outlines(builtin_cover(5), limit=50)
    assert corners.shape == (50, 4, 2)
    assert (np.diff(scores) <= 0).all()
    for outline in corners:
        assert np.allclose(parse_corners(" ".join(map(str, outline.ravel()))), outline)


@pytest.mark.parametrize("shape", [(1, 1, 3), (300, 400, 3), (5, 3000, 3)])
def test_a_blank_photo_has_no_outline(shape):
    assert detect_outline(np.full(shape, 90, np.uint8)) is None


def test_outlines_are_found_in_most_real_handheld_photos(data):
    errors_px = []
    for row in read_manifest(data / "handheld" / "pairs.csv").rows[::3]:
        found = detect_outline(read_photo(row.photo).pixels)
        errors_px.append(min(error_px(np.roll(found, k, 0), row.corners) for k in range(4)))
    assert np.mean(np.array(errors_px) < 0.03 * 512) > 0.8

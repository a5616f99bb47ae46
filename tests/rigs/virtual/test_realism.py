from itertools import product

import numpy as np
import pdqhash
import pytest

from captures.calibration import find_board, fit_intrinsics, render_board
from captures.frame import lay_out, render_frame
from captures.locate import locate
from captures.photo import read_photo
from rigs.pose import Pose
from rigs.virtual.covers import builtin_cover
from rigs.virtual.models import CAMERAS, DISPLAYS
from rigs.virtual.optics import photograph


def shoot(cover, display, camera, pose, intrinsics=None):
    model = DISPLAYS[display]
    layout = lay_out((model.width_px, model.height_px), model.width_mm, cover.shape[1::-1])
    photo = photograph(render_frame(cover, layout, 77), display, camera, pose)
    located = locate(photo, [layout], intrinsics=intrinsics)
    assert located.code == 77
    return located


@pytest.mark.parametrize(("display", "camera"), list(product(DISPLAYS, CAMERAS)))
def test_pdq_hashes_change_about_as_much_as_in_real_photos(data, display, camera):
    changed = []
    for path in sorted((data / "coco/test").iterdir())[:8]:
        cover = read_photo(path).pixels
        picture = shoot(cover, display, camera, Pose(0, 0, 30)).picture
        changed.append(pdqhash.compute(cover)[0] != pdqhash.compute(picture)[0])
    assert 0.04 <= np.mean(changed) <= 0.10


@pytest.mark.parametrize(("display", "camera"), list(zip(DISPLAYS, CAMERAS, strict=True)))
def test_calibration_recovers_the_true_pose(display, camera):
    model = DISPLAYS[display]
    screen, board = render_board((model.width_px, model.height_px), model.width_mm)
    poses = [Pose(0, 0, 22), Pose(-35, 0, 25), Pose(35, 15, 25), Pose(0, -35, 25)]
    lens = fit_intrinsics(
        [find_board(photograph(screen, display, camera, p), board) for p in poses]
    )
    for pose in (Pose(0, 0, 30), Pose(-60, 20, 60)):
        found = Pose(*shoot(builtin_cover(0), display, camera, pose, lens).pose)
        assert found.pan_deg == pytest.approx(pose.pan_deg, abs=0.5)
        assert found.tilt_deg == pytest.approx(pose.tilt_deg, abs=0.5)
        assert found.distance_cm == pytest.approx(pose.distance_cm, rel=0.01)

import json
from dataclasses import astuple, replace

import numpy as np
import pytest

from captures.calibration import Intrinsics, find_board, fit_intrinsics, render_board
from captures.errors import CapturesError
from captures.frame import lay_out, render_frame
from captures.locate import Rejected, locate
from rigs.pose import Pose
from tests.captures.pinhole import Pinhole, blotches, encode, error_px

CAMERA = Pinhole(Pose(0, 0, 35), k1=-0.12, off_centre_px=(22, -15))
SCREEN, BOARD = render_board(CAMERA.screen_px, 345)
LAYOUT = lay_out(CAMERA.screen_px, 345, (512, 512))
FRAME = render_frame(blotches(), LAYOUT, 5)


def view_from(pan_deg, tilt_deg, distance_cm=33):
    camera = replace(CAMERA, pose=Pose(pan_deg, tilt_deg, distance_cm))
    return find_board(camera.shoot(SCREEN), BOARD)


@pytest.fixture(scope="module")
def views():
    return [view_from(*angles) for angles in [(0, 0), (-30, 0), (30, 0), (0, 30), (0, -30)]]


@pytest.fixture(scope="module")
def intrinsics(views):
    return fit_intrinsics(views)


def test_finds_the_true_lens(intrinsics):
    matrix = np.array(intrinsics.matrix)
    assert matrix[0, 0] == pytest.approx(CAMERA.focal_px, rel=0.002)
    assert matrix[:2, 2] + 0.5 == pytest.approx(CAMERA.centre_px, abs=1)
    assert intrinsics.distortion[0] == pytest.approx(CAMERA.k1, abs=0.01)


def test_a_rig_that_only_pans_can_calibrate(views):
    matrix = fit_intrinsics([*views[:3], view_from(15, 0)]).matrix
    assert matrix[0][0] == pytest.approx(CAMERA.focal_px, rel=0.003)


@pytest.mark.parametrize(
    ("pose", "quarter_turns"),
    [(Pose(0, 0, 60), 0), (Pose(-60, 0, 40), 1), (Pose(25, 40, 40), 2), (Pose(0, -60, 50), 3)],
)
def test_pose_is_measured_whichever_way_up_the_photo_is(intrinsics, pose, quarter_turns):
    camera = replace(CAMERA, pose=pose, roll_deg=8, aim_cm=(2, 1))
    data = encode(np.rot90(camera.pixels(FRAME), quarter_turns).copy())
    found = locate(data, [LAYOUT], intrinsics=intrinsics)
    assert found.pose[:2] == pytest.approx(astuple(pose)[:2], abs=0.5)
    assert found.pose[2] == pytest.approx(pose.distance_cm, rel=0.01)
    if not quarter_turns:
        assert error_px(found.corners, camera.corners(LAYOUT)) < 0.3


def test_another_resolution_is_an_error_but_not_a_rejection(intrinsics):
    with pytest.raises(CapturesError, match=r"1280×800.*calibrated at 1200×900") as caught:
        locate(encode(FRAME), [LAYOUT], intrinsics=intrinsics)
    assert not isinstance(caught.value, Rejected)


def test_poor_sets_of_views_are_refused(views):
    with pytest.raises(CapturesError, match="needs 4 photos"):
        fit_intrinsics(views[:3])
    with pytest.raises(CapturesError, match="too much alike"):
        fit_intrinsics([views[1]] * 5)
    with pytest.raises(CapturesError, match="too much alike"):
        fit_intrinsics([views[0], view_from(0, 0, 45)] * 2)
    with pytest.raises(CapturesError, match="differ in size"):
        fit_intrinsics([*views, replace(views[0], size_px=(900, 1200))])


def test_a_frame_is_not_a_board():
    assert find_board(encode(FRAME), BOARD) is None


@pytest.mark.parametrize("screen_px", [(390, 844), (2560, 720), (600, 600)])
def test_the_board_fits_any_screen(screen_px):
    screen, board = render_board(screen_px, 100)
    view = find_board(encode(screen, "PNG"), board)
    spans_mm, spans_px = np.ptp(view.board_mm, axis=0), np.ptp(view.photo_px, axis=0)
    assert spans_mm == pytest.approx(spans_px * 100 / screen_px[0], rel=0.003)


def test_intrinsics_round_trip_through_json_and_damaged_ones_are_refused(intrinsics):
    stored = json.loads(json.dumps(intrinsics.to_json()))
    assert Intrinsics.from_json(stored) == intrinsics
    for damage in ({"version": 2}, {"matrix": [1]}, {"size_px": None}, {"distortion": [None] * 5}):
        with pytest.raises(CapturesError, match="Calibrate"):
            Intrinsics.from_json(stored | damage)


def test_no_guess_without_a_focal_length():
    assert Intrinsics.guess((40, 30), {"focal_mm": 4}) is None

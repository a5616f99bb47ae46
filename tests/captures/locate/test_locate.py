import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from captures.calibration import Intrinsics
from captures.errors import CapturesError
from captures.frame import lay_out, render_frame
from captures.locate import Reason, Rejected, locate, locate_unknown_layout
from rigs.pose import Pose
from rigs.virtual.models import DISPLAYS
from rigs.virtual.optics import photograph, project
from tests.captures.pinhole import Pinhole, blotches, encode, error_px

SCREEN = (1280, 800)
COVER = blotches()
LAYOUT = lay_out(SCREEN, 345, (512, 512))
CODE = 0xBEEF42
FRAME = render_frame(COVER, LAYOUT, CODE)
FRONT = Pinhole(Pose(0, 0, 40))


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


def rejection(data, layout=LAYOUT):
    with pytest.raises(Rejected, match=r"shot\.jpg") as caught:
        locate(data, [layout], name="shot.jpg")
    return caught.value


@pytest.mark.parametrize(
    ("pose", "roll_deg", "k1"),
    [
        (Pose(0, 0, 30), 0, 0.05),
        (Pose(0, 0, 35), 180, -0.1),
        (Pose(-60, 0, 35), 0, -0.05),
        (Pose(60, 0, 60), 90, 0.05),
        (Pose(0, 60, 35), 180, 0.05),
        (Pose(0, -60, 60), 270, -0.05),
        (Pose(40, -40, 50), 37, 0),
    ],
)
def test_rectifies_within_a_pixel_at_any_angle_and_roll(pose, roll_deg, k1):
    camera = Pinhole(pose, roll_deg=roll_deg, k1=k1, aim_cm=(1, -0.5))
    found = locate(camera.shoot(FRAME), [LAYOUT])
    assert found.code == CODE
    assert error_px(found.corners, camera.corners(LAYOUT)) < 0.5
    assert difference(found.picture, COVER) < 5
    assert found.pose is None


@pytest.mark.parametrize(
    ("display", "camera", "pose"),
    [
        ("tn", "webcam", Pose(60, 0, 60)),
        ("ips", "compact", Pose(0, -60, 60)),
        ("oled", "phone", Pose(0, 0, 30)),
    ],
)
def test_finds_frames_through_moire_and_glare(display, camera, pose):
    panel = DISPLAYS[display]
    screen_px = panel.width_px, panel.height_px
    layout = lay_out(screen_px, panel.width_mm, (512, 512))
    found = locate(photograph(render_frame(COVER, layout, 7), display, camera, pose), [layout])
    outline = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * layout.shown_px + layout.origin_px
    assert found.code == 7
    assert (
        error_px(found.corners, project(outline - 0.5, screen_px, display, camera, pose) + 0.5) < 1
    )


@pytest.mark.parametrize(
    ("screen_px", "picture_px", "size"),
    [
        ((800, 1280), (512, 512), "fit"),
        ((1280, 800), (900, 150), "fit"),
        ((1280, 800), (200, 700), "fit"),
        ((1280, 800), (600, 400), 10.0),
    ],
)
def test_any_screen_and_cover_shape(screen_px, picture_px, size):
    layout = lay_out(screen_px, 0.27 * screen_px[0], picture_px, size=size)
    camera = Pinhole(Pose(20, 10, 48), screen_px, layout.screen_width_mm)
    found = locate(camera.shoot(render_frame(blotches(0, picture_px), layout, 0)), [layout])
    assert found.code == 0
    assert error_px(found.corners, camera.corners(layout)) < 1


def test_a_screenshot_is_located_exactly():
    left, top = LAYOUT.origin_px
    found = locate(encode(FRAME, "PNG"), [LAYOUT])
    assert np.allclose(found.corners[0], (left, top), atol=0.2)
    assert difference(found.picture, COVER) < 1


def test_reduced_decode_of_a_turned_photo_agrees_with_the_full_one():
    camera = Pinhole(Pose(15, 0, 33), size_px=(2001, 1499))
    data = encode(np.rot90(camera.pixels(FRAME)).copy(), orientation=6)
    quick, full = locate(data, [LAYOUT]), locate(data, [LAYOUT], max_reduce=1)
    assert quick.size_px == (2001, 1499)
    assert np.allclose(quick.corners, camera.corners(LAYOUT), atol=0.4)
    assert np.allclose(full.corners, camera.corners(LAYOUT), atol=0.4)
    assert 0 < difference(quick.picture, full.picture) < 2


def test_a_small_frame_in_a_large_photo_is_found_at_a_larger_scale():
    camera = Pinhole(Pose(0, 0, 300), size_px=(2400, 1800))
    assert locate(camera.shoot(FRAME, blur_px=0.5), [LAYOUT]).code == CODE


def test_code_is_read_among_many_layouts():
    layouts = [lay_out(SCREEN, 345, (w, 500)) for w in range(100, 2500, 23)]
    for layout in layouts[3::25]:
        data = FRONT.shoot(render_frame(COVER, layout, CODE))
        assert locate(data, layouts).code == CODE


@pytest.mark.parametrize(
    ("screen_px", "picture_px"),
    [((1280, 800), (512, 512)), ((1280, 800), (300, 700)), ((800, 1280), (600, 400))],
)
def test_an_unknown_layout_is_inferred_from_the_covers_shape(screen_px, picture_px):
    layout = lay_out(screen_px, 0.27 * screen_px[0], picture_px)
    camera = Pinhole(Pose(30, -20, 45), screen_px, layout.screen_width_mm, k1=0.04)
    data = camera.shoot(render_frame(COVER, layout, CODE))
    found, inferred = locate_unknown_layout(data, picture_px)
    assert found.code == CODE
    assert error_px(found.corners, camera.corners(layout)) < 1
    assert locate(data, [inferred]).corners == found.corners


def test_no_layout_is_inferred_without_markers():
    with pytest.raises(Rejected, match="no markers"):
        locate_unknown_layout(encode(COVER), (512, 512))


def test_a_frame_drawn_in_the_cover_is_ignored():
    inner = render_frame(COVER, LAYOUT, 1)[:, 30:-30]
    found = locate(FRONT.shoot(render_frame(inner.copy(), LAYOUT, CODE)), [LAYOUT])
    assert found.code == CODE
    assert error_px(found.corners, FRONT.corners(LAYOUT)) < 1


def test_a_frame_is_found_when_glare_hides_half_of_each_strip():
    frame = FRAME.copy()
    frame[:330, :240] = frame[470:, 1040:] = 255
    found = locate(FRONT.shoot(frame), [LAYOUT])
    assert found.code == CODE
    assert error_px(found.corners, FRONT.corners(LAYOUT)) < 1


@pytest.mark.parametrize("torn", [np.s_[400:], np.s_[:, 640:]])
def test_a_photo_of_two_frames_gives_neither_code(torn):
    frame = FRAME.copy()
    frame[torn] = render_frame(COVER, LAYOUT, CODE + 1)[torn]
    assert rejection(FRONT.shoot(frame)).reason == Reason.CODE_UNREADABLE


def test_rejections_give_their_reason():
    whole = FRONT.shoot(FRAME)
    assert rejection(whole[: len(whole) // 2]).reason == Reason.BROKEN_FILE
    assert rejection(b"").reason == Reason.BROKEN_FILE
    assert rejection(encode(COVER)).reason == Reason.NOTHING_FOUND
    assert rejection(encode(COVER[:1, :1])).reason == Reason.NOTHING_FOUND
    assert rejection(encode(FRONT.pixels(FRAME)[:, ::-1].copy())).reason == Reason.MIRRORED
    assert rejection(Pinhole(Pose(0, 0, 35), aim_cm=(17, 0)).shoot(FRAME)).reason == Reason.CUT_OFF


def test_the_rejection_of_a_cut_off_picture_has_the_frames_code():
    error = rejection(Pinhole(Pose(0, 0, 35), aim_cm=(0, 9)).shoot(FRAME))
    assert (error.reason, error.code) == (Reason.CUT_OFF, CODE)
    copied = pickle.loads(pickle.dumps(error))
    assert (copied.reason, str(copied)) == (error.reason, str(error))


def test_a_photo_too_near_to_show_markers_gets_advice_to_step_back():
    assert "step back" in str(rejection(Pinhole(Pose(0, 0, 15)).shoot(FRAME)))


def test_quality_follows_blur_clipping_and_distance():
    pixels = FRONT.pixels(FRAME)
    sharp = locate(encode(pixels), [LAYOUT]).quality
    soft = locate(FRONT.shoot(FRAME, blur_px=2.5), [LAYOUT]).quality
    bright = locate(encode(cv2.convertScaleAbs(pixels, alpha=1.6)), [LAYOUT]).quality
    scale = FRONT.focal_px * LAYOUT.shown_mm[0] / 400 / 512
    assert sharp.camera_px_per_cover_px == pytest.approx(scale, rel=0.01)
    assert sharp.blur_px < 1.2
    assert soft.blur_px == pytest.approx(2.5 / scale, rel=0.25)
    assert sharp.clipped_bright < 0.02 < 0.3 < bright.clipped_bright
    assert sharp.reprojection_px < 0.2


def test_heavy_blur_is_not_underestimated():
    quality = locate(FRONT.shoot(FRAME, blur_px=5), [LAYOUT]).quality
    assert quality.blur_px == pytest.approx(5 / quality.camera_px_per_cover_px, rel=0.15)


def test_a_guessed_lens_gives_a_rough_pose():
    camera = Pinhole(Pose(-30, 20, 45), roll_deg=100, k1=0.04)
    guess = Intrinsics.guess(camera.size_px, {"focal_35mm": 26})
    assert locate(camera.shoot(FRAME), [LAYOUT], intrinsics=guess).pose == pytest.approx(
        (-30, 20, 45), abs=1
    )


def test_a_layout_without_markers_is_refused():
    with pytest.raises(CapturesError, match="without markers"):
        locate(encode(FRAME), [lay_out(SCREEN, 345, (512, 512), markers=False)])


def test_threads_get_the_same_answer():
    data = FRONT.shoot(FRAME)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: locate(data, [LAYOUT]).corners, range(8)))) == 1

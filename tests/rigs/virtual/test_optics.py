import io
from itertools import product

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from rigs.errors import SettingsError
from rigs.pose import Pose
from rigs.virtual.models import CAMERAS, DISPLAYS
from rigs.virtual.optics import photograph, project

STANDARD = Pose(0, 0, 30)
SIZE = (1366, 768)


def flat(level, size=SIZE):
    return np.full((size[1], size[0], 3), level, np.uint8)


def pixels(data):
    return np.array(Image.open(io.BytesIO(data)), np.float32)


def exif(data):
    return Image.open(io.BytesIO(data)).getexif().get_ifd(ExifTags.IFD.Exif)


def exposure(data):
    return float(exif(data)[ExifTags.Base.ExposureTime]) * exif(data)[ExifTags.Base.ISOSpeedRatings]


def middle(photo, half_px=100):
    y, x = photo.shape[0] // 2, photo.shape[1] // 2
    return photo[y - half_px : y + half_px, x - half_px : x + half_px]


def test_only_the_seed_changes_a_photo():
    first, again, other = (photograph(flat(120), "tn", "webcam", STANDARD, s) for s in (1, 1, 2))
    assert first == again
    assert 0.3 < np.abs(pixels(first) - pixels(other)).mean() < 8


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_pinhole_solver_recovers_the_pose_from_the_pixels(camera):
    pose, model, pitch_mm = Pose(35, -20, 32), CAMERAS[camera], 256 / SIZE[0]
    frame = flat(170)
    corners = np.array(list(product(range(150, 1300, 200), range(120, 700, 130))))
    for x, y in corners:
        frame[y - 45 : y, x - 45 : x] = frame[y : y + 45, x : x + 45] = 60
    grey = pixels(photograph(frame, "tn", camera, pose)).mean(axis=2)
    truth = project(corners - 0.5, SIZE, "tn", camera, pose)
    stop = (cv2.TERM_CRITERIA_COUNT, 30, 0)
    found = cv2.cornerSubPix(grey, (truth + 1).astype(np.float32), (6, 6), (-1, -1), stop)
    assert np.linalg.norm(found.reshape(-1, 2) - truth, axis=1).mean() < 0.3

    world_mm = np.column_stack([(corners - np.array(SIZE) / 2) * pitch_mm, np.zeros(len(corners))])
    centre = (np.array([model.width_px, model.height_px]) - 1) / 2
    matrix = np.array([[model.focal_px, 0, centre[0]], [0, model.focal_px, centre[1]], [0, 0, 1]])
    _, turn, shift = cv2.solvePnP(world_mm, found, matrix, np.array([model.k1, model.k2, 0, 0]))
    lens_cm = (-cv2.Rodrigues(turn)[0].T @ shift).ravel() * (0.1, -0.1, -0.1)
    assert lens_cm == pytest.approx(pose.lens_cm(), abs=0.1)


@pytest.mark.parametrize(("display", "camera"), list(product(DISPLAYS, CAMERAS)))
def test_the_whole_screen_is_in_view_up_to_60_degrees(display, camera):
    size = DISPLAYS[display].width_px, DISPLAYS[display].height_px
    corners = list(product((0, size[0]), (0, size[1])))
    for pan, tilt in [(0, 0), (-60, 0), (60, 0), (0, -60), (0, 60)]:
        seen = project(corners, size, display, camera, Pose(pan, tilt, 30))
        assert (seen > 0).all()
        assert (seen < (CAMERAS[camera].width_px, CAMERAS[camera].height_px)).all()


def test_moire_colours_a_grey_screen_until_the_grid_is_too_fine():
    def fringes(distance_cm):
        photo = middle(pixels(photograph(flat(150), "tn", "phone", Pose(0, 0, distance_cm))), 50)
        colour = photo[..., 0] - photo[..., 2]
        return (colour - cv2.GaussianBlur(colour, (0, 0), 15)).std()

    assert fringes(30) > 3 * fringes(80)


def test_auto_exposure_makes_up_for_a_dark_frame_and_for_the_viewing_angle():
    bright, dark = (photograph(flat(level), "tn", "webcam", STANDARD) for level in (220, 110))
    assert exposure(dark) > 2.5 * exposure(bright)
    assert middle(pixels(dark)).mean() == pytest.approx(middle(pixels(bright)).mean(), rel=0.2)
    aside = photograph(flat(220), "tn", "webcam", Pose(50, 0, 30))
    assert exposure(aside) > 2 * exposure(bright)


def test_a_black_glossy_screen_mirrors_the_room():
    screen = middle(pixels(photograph(flat(0), "oled", "webcam", STANDARD)), 250).mean(axis=2)
    smooth = cv2.blur(screen, (15, 15))
    assert smooth.max() > 2 * smooth.min()


def test_the_file_says_that_it_is_simulated():
    data = photograph(flat(120, (640, 480)), "ips", "phone", STANDARD)
    tags = Image.open(io.BytesIO(data)).getexif()
    assert tags[ExifTags.Base.Make] == "nimark-lab simulator"
    assert tags[ExifTags.Base.Model] == "simulated phone"
    assert exif(data)[ExifTags.Base.FocalLengthIn35mmFilm] == 26


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "pose", [Pose(89, 0, 1), Pose(120, 0, 30), Pose(0, 90, 30), Pose(0, 0, 1e3)]
)
def test_any_pose_gives_a_photo(pose):
    assert pixels(photograph(flat(255, (64, 48)), "tn", "webcam", pose)).shape == (960, 1280, 3)


@pytest.mark.parametrize(
    ("frame", "display", "pose", "message"),
    [
        (flat(0)[..., 0], "tn", STANDARD, "height, width, 3"),
        (flat(0)[:0], "tn", STANDARD, "each side"),
        (flat(0), "oeld", STANDARD, "Did you mean 'oled'"),
        (flat(0), "tn", Pose(0, 0, 0), "at least 1 cm"),
    ],
)
def test_bad_arguments_are_explained(frame, display, pose, message):
    with pytest.raises(SettingsError, match=message):
        photograph(frame, display, "phone", pose)

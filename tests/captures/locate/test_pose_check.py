import math
from dataclasses import astuple, dataclass

import numpy as np
import pytest

from captures.locate import PoseObservation, PoseTolerance, find_wrong_poses, outside_tolerance
from rigs.pose import Pose
from tests.captures.pinhole import Pinhole

SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


@dataclass
class Zoom(Pinhole):
    focal_35mm: float = 26

    @property
    def focal_px(self):
        return super().focal_px * self.focal_35mm / 26


def observe(camera, planned, width_px=500, aspect=1.0, focal_35mm=26):
    corners = camera.project(SQUARE * (width_px / 2, width_px / 2 / aspect) + (640, 400))
    width_cm = width_px * camera.screen_width_mm / camera.screen_px[0] / 10
    return PoseObservation(planned, corners, camera.size_px, aspect, width_cm, focal_35mm)


def check(photo, tolerance=None):
    return find_wrong_poses([photo], tolerance or PoseTolerance())[0]


@pytest.fixture(scope="module")
def photos():
    """Any pose, roll and aim, through lenses that are a little unlike what their EXIF says."""
    random, found = np.random.default_rng(0), []
    while len(found) < 600:
        pan, tilt = random.uniform((-75, -60), (75, 60)) * (random.random(2) < 0.6)
        pose = Pose(pan, tilt, random.uniform(20, 150))
        size_px = [(4000, 3000), (3000, 4000), (1920, 1080), (1280, 720)][random.integers(4)]
        stated = random.choice([13, 24, 26, 50, 77, 120])
        camera = Zoom(
            pose,
            size_px=size_px,
            roll_deg=random.uniform(-180, 180),
            aim_cm=random.normal(0, pose.distance_cm / 4, 2),
            off_centre_px=random.normal(0, size_px[0] / 200, 2),
            focal_35mm=stated * random.uniform(0.96, 1.08),
        )
        shape = random.uniform(250, 700), random.choice([1, 1.5, 0.67, 2.5]), stated
        straight = observe(camera, None, *shape).corners
        camera.k1 = random.uniform(-0.1, 0.06) * (2 * camera.focal_px / math.hypot(*size_px)) ** 2
        photo = observe(camera, astuple(pose), *shape)
        side_px = np.linalg.norm(straight - np.roll(straight, 1, 0), axis=1).min()
        if side_px > 80 and (straight > 0).all() and (straight < size_px).all():
            noise = random.normal(0, 0.15 + side_px / 1250, (4, 2))
            found.append(photo._replace(corners=photo.corners + noise))
    return found


def replanned(photos, exif, change):
    photos = [photo._replace(planned=change(*photo.planned)) for photo in photos]
    photos = photos if exif else [photo._replace(focal_35mm=None) for photo in photos]
    return find_wrong_poses(photos, PoseTolerance())


@pytest.mark.parametrize("exif", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda *pose: pose,
        lambda pan, tilt, distance: (pan + 6, tilt - 6, distance * 1.1),
        lambda pan, tilt, distance: (pan - 6, tilt + 6, distance / 1.1),
        lambda pan, tilt, distance: (pan, None, None),
        lambda pan, tilt, distance: (None, tilt, None),
    ],
)
def test_no_correct_photo_is_flagged(photos, exif, change):
    assert not any(replanned(photos, exif, change))


@pytest.mark.parametrize(("exif", "share"), [(True, 0.95), (False, 0.9)])
@pytest.mark.parametrize(
    "change",
    [
        lambda pan, tilt, distance: (pan - math.copysign(30, pan), tilt, distance),
        lambda pan, tilt, distance: (pan, tilt - math.copysign(30, tilt), distance),
    ],
)
def test_thirty_degrees_are_noticed_and_the_true_angles_given(photos, exif, share, change):
    found = zip(replanned(photos, exif, change), photos, strict=True)
    errors = [abs(np.subtract(seen[:2], photo.planned[:2])).max() for seen, photo in found if seen]
    assert len(errors) > share * len(photos)
    assert np.percentile(errors, 90) < 3


@pytest.mark.parametrize("factor", [1.6, 1 / 1.5])
def test_a_wrong_distance_shows_only_with_a_focal_length(photos, factor):
    def change(pan, tilt, distance):
        return pan, tilt, distance * factor

    assert sum(map(bool, replanned(photos, True, change))) > 0.98 * len(photos)
    assert not any(replanned(photos, False, change))


@pytest.mark.parametrize(("focal_35mm", "distance_cm"), [(26, 30), (None, None)])
@pytest.mark.parametrize("planned_deg", [30, 50, 0])
def test_left_and_right_are_distinguished(planned_deg, focal_35mm, distance_cm):
    photo = observe(Pinhole(Pose(-50, 0, 30)), (planned_deg, 0, 30), focal_35mm=focal_35mm)
    assert check(photo) == (-50, 0, distance_cm)


def test_a_zoom_is_not_flagged_if_exif_or_the_perspective_shows_it():
    frontal = observe(Zoom(Pose(0, 0, 60), focal_35mm=52), (0, 0, 60))
    assert check(frontal) == (0, 0, 30)
    assert check(frontal._replace(digital_zoom=2)) is None
    assert check(observe(Zoom(Pose(45, 0, 60), focal_35mm=52), (45, 0, 60))) is None


def test_a_wider_tolerance_accepts_a_larger_error():
    photo = observe(Pinhole(Pose(25, 0, 45)), (0, 0, 30))
    assert check(photo, PoseTolerance(30, 20))
    assert check(photo, PoseTolerance(10, 60))
    assert not check(photo, PoseTolerance(30, 60))


@pytest.mark.parametrize("corners", [np.zeros((4, 2)), [(0, 0), (1, 1), (2, 2), (3, 3)]])
def test_degenerate_corners_are_not_flagged(corners):
    assert check(PoseObservation((30, 0, 30), corners, (100, 100), 1.0, 10, 26)) is None


def test_measured_poses_have_the_same_tolerance():
    planned = [(39, -9, 35), (41, 0, 30), (30, 11, 30), (30, 0, 37), (30, None, None)]
    assert outside_tolerance([(30, 0, 30)] * 5, planned, PoseTolerance()) == [
        False,
        True,
        True,
        True,
        False,
    ]
    assert outside_tolerance([], [], PoseTolerance()) == []

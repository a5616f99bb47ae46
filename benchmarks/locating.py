"""Accuracy of `locate` on the virtual bench, and its speed on a 12 MP JPEG.

python benchmarks/locating.py
"""

import itertools
import tempfile
import time
from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from captures.calibration import find_board, fit_intrinsics, render_board
from captures.frame import lay_out, render_frame
from captures.locate import Rejected, locate
from captures.rectify import UNIT_SQUARE, transform
from rigs.pose import Pose
from rigs.virtual.covers import builtin_cover
from rigs.virtual.models import CAMERAS, DISPLAYS
from rigs.virtual.optics import photograph, project

ANGLES = [(0, 0), *[pair for a in (-60, -30, 30, 60) for pair in ((a, 0), (0, a))]]
POSES = [Pose(*angles, distance_cm) for angles in ANGLES for distance_cm in (30, 45, 60)]
BOARD_POSES = [Pose(*angles, 28) for angles in ANGLES if max(np.abs(angles)) <= 30]


def accuracy(display: str, camera: str) -> str:
    panel = DISPLAYS[display]
    screen_px = panel.width_px, panel.height_px
    layout = lay_out(screen_px, panel.width_mm, (512, 512))
    chart, board = render_board(screen_px, panel.width_mm)
    views = [find_board(photograph(chart, display, camera, pose), board) for pose in BOARD_POSES]
    intrinsics = fit_intrinsics([view for view in views if view])
    outline = UNIT_SQUARE * layout.shown_px + layout.origin_px
    errors = []
    for code, pose in enumerate(POSES):
        data = photograph(render_frame(builtin_cover(code), layout, code), display, camera, pose)
        try:
            found, measured = locate(data, [layout]), locate(data, [layout], intrinsics=intrinsics)
        except Rejected:
            continue
        assert found.code == code
        truth = project(outline - 0.5, screen_px, display, camera, pose) + 0.5
        to_cover = cv2.getPerspectiveTransform(np.float32(truth), np.float32(UNIT_SQUARE * 512))
        off_px = transform(to_cover, np.array(found.corners)) - UNIT_SQUARE * 512
        off = np.abs(np.subtract(measured.pose, astuple(pose)))
        errors.append((np.hypot(*off_px.T).mean(), off[:2].max(), 100 * off[2] / pose.distance_cm))
    worst_px, worst_deg, worst_percent = np.max(errors, axis=0)
    return (
        f"{display:5}{camera:8} found {len(errors)}/{len(POSES)}, corners off by "
        f"{np.mean(errors, axis=0)[0]:.2f} px (worst photo {worst_px:.2f}), "
        f"pose at worst {worst_deg:.2f}° and {worst_percent:.2f}%"
    )


def cpu_s(work: Callable[[], object]) -> float:
    times = []
    for _ in range(7):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times))


def speed(pose: Pose, folder: Path) -> str:
    """Time `locate` on the virtual phone's photo, enlarged to 12 MP with new noise."""
    layout = lay_out((1920, 1080), DISPLAYS["ips"].width_mm, (512, 512))
    small = photograph(render_frame(builtin_cover(0), layout, 0), "ips", "phone", pose)
    large = cv2.resize(cv2.imdecode(np.frombuffer(small, np.uint8), 1), (4032, 3024))
    noise = np.random.default_rng(0).integers(0, 7, (3024, 4032, 1), np.uint8)
    path = folder / "photo.jpg"
    cv2.imwrite(str(path), cv2.add(large, noise.repeat(3, 2)), [cv2.IMWRITE_JPEG_QUALITY, 92])
    baseline_s = cpu_s(partial(cv2.imread, str(path)))
    ours_s = cpu_s(lambda: locate(path.read_bytes(), [layout]))
    return (
        f"{pose}: {path.stat().st_size / 1e6:.1f} MB, cv2.imread {baseline_s * 1e3:.0f} ms, "
        f"locate {ours_s * 1e3:.0f} ms ({ours_s / baseline_s:.2f}×)"
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        for pose in (
            Pose(0, 0, 25),
            Pose(0, 0, 30),
            Pose(60, 0, 30),
            Pose(0, 0, 60),
            Pose(60, 0, 60),
        ):
            print(speed(pose, Path(scratch)))
    for pair in itertools.product(DISPLAYS, CAMERAS):
        print(accuracy(*pair), flush=True)

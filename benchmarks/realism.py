"""Compares how much virtual and real photos differ from their covers.

    python benchmarks/realism.py $NIMARK_TEST_DATA [--covers coco/val] [--count 20]

Exits with 1 if a pair's mean PDQ distance is outside 4 to 10%, or a frame is not located.
"""

import argparse
import csv
import sys
import time
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pdqhash

from captures.frame import lay_out, render_frame
from captures.locate import Rejected, locate
from captures.photo import read_photo
from captures.rectify import square
from rigs.pose import Pose
from rigs.virtual.models import CAMERAS, DISPLAYS
from rigs.virtual.optics import photograph

STANDARD = Pose(0, 0, 30)
HARD_POSES = [
    Pose(pan, tilt, distance)
    for pan, tilt in [(-60, 0), (60, 0), (0, -60), (0, 60)]
    for distance in (30, 60)
]


def pdq_percent(one, other):
    return 100 * (pdqhash.compute(one)[0] != pdqhash.compute(other)[0]).mean()


def shoot(cover, display, camera, pose, code):
    """Return the located photo, and the CPU seconds that the simulator took."""
    model = DISPLAYS[display]
    layout = lay_out((model.width_px, model.height_px), model.width_mm, cover.shape[1::-1])
    frame = render_frame(cover, layout, code)
    started_s = time.process_time()
    photo = photograph(frame, display, camera, pose)
    taken_s = time.process_time() - started_s
    return locate(photo, [layout]), taken_s


def measure_pair(covers, display, camera):
    rows = []
    for code, cover in enumerate(covers):
        located, taken_s = shoot(cover, display, camera, STANDARD, code)
        blurred = cv2.GaussianBlur(cover, (0, 0), max(located.quality.blur_px, 0.1))
        distances = pdq_percent(cover, located.picture), pdq_percent(cover, blurred)
        rows.append((*distances, cv2.PSNR(cover, located.picture), taken_s))
    found = 0
    for code, pose in enumerate(HARD_POSES):
        try:
            found += shoot(covers[code % len(covers)], display, camera, pose, code)[0].code == code
        except Rejected as error:
            print(f"{display}, {camera}, {pose}: {error}", file=sys.stderr)
    pdq, blur_alone, psnr_db, taken_s = np.mean(rows, axis=0)
    print(
        f"| `{display}` | `{camera}` | {pdq:.1f} | {blur_alone:.1f} | {psnr_db:.1f} "
        f"| {found} of {len(HARD_POSES)} | {taken_s:.2f} |",
        flush=True,
    )
    return 4 <= pdq <= 10 and found == len(HARD_POSES)


def measure_real(folder):
    with (folder / "pairs.csv").open(newline="") as file:
        pairs = [
            [read_photo(folder / row[column]).pixels for column in ("cover", "photo")]
            for row in csv.DictReader(file)
        ]
    pdq, psnr_db = np.mean([(pdq_percent(*pair), cv2.PSNR(*pair)) for pair in pairs], axis=0)
    print(f"| real | cropped/{folder.name}, n = {len(pairs)} | {pdq:.1f} | | {psnr_db:.1f} | | |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--covers", default="coco/test")
    parser.add_argument("--count", type=int, default=100)
    arguments = parser.parse_args()
    paths = sorted((arguments.data / arguments.covers).iterdir())[: arguments.count]
    covers = [square(read_photo(path).pixels) for path in paths]
    print("| display | camera | PDQ % | by blur alone % | PSNR dB | hard poses located | CPU s |")
    print("|---|---|--:|--:|--:|--:|--:|")
    passed = [measure_pair(covers, *pair) for pair in product(DISPLAYS, CAMERAS)]
    for part in ("train", "test"):
        measure_real(arguments.data / "cropped" / part)
    sys.exit(0 if all(passed) else 1)

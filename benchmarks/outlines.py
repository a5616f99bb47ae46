"""How often a picture without markers is found from the photo alone.

NIMARK_TEST_DATA=... python benchmarks/outlines.py
"""

import itertools
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from captures.frame import lay_out, render_frame
from captures.manifest import read_manifest
from captures.outline import candidate_outlines, detect_outline
from captures.photo import read_photo
from captures.rectify import UNIT_SQUARE, area_px
from rigs.pose import Pose
from rigs.virtual.models import CAMERAS, DISPLAYS
from rigs.virtual.optics import photograph, project

POSES = [Pose(0, 0, 30), Pose(-60, 0, 30), Pose(0, 30, 30), Pose(0, 0, 60)]
CLOSE_SHARE = 0.03

Cases = Iterator[tuple[np.ndarray, np.ndarray]]


def handheld(data: Path) -> Cases:
    for row in read_manifest(data / "handheld" / "pairs.csv").rows:
        yield read_photo(row.photo).pixels, np.array(row.corners)


def virtual(data: Path) -> Cases:
    covers = sorted((data / "coco" / "test").glob("*.*g"))
    setups = itertools.product(DISPLAYS, CAMERAS, POSES)
    for cover, (display, camera, pose) in zip(covers, setups, strict=False):
        panel = DISPLAYS[display]
        screen_px = panel.width_px, panel.height_px
        layout = lay_out(screen_px, panel.width_mm, (512, 512), markers=False)
        photo = photograph(render_frame(read_photo(cover).pixels, layout, 0), display, camera, pose)
        outline = UNIT_SQUARE * layout.shown_px + layout.origin_px
        yield (
            read_photo(photo).pixels,
            project(outline - 0.5, screen_px, display, camera, pose) + 0.5,
        )


def any_close(outlines: np.ndarray, truth: np.ndarray) -> bool:
    """Test whether an outline is near the true one, in any rotation, since that is unknown."""
    turns = np.array([np.roll(truth, turn, axis=0) for turn in range(4)])
    errors_px = np.linalg.norm(outlines[:, None] - turns, axis=-1).mean(axis=-1)
    return bool((errors_px < CLOSE_SHARE * area_px(truth) ** 0.5).any())


def report(name: str, cases: Cases) -> None:
    results = []
    for pixels, truth in cases:
        start = time.process_time()
        best = detect_outline(pixels)
        cpu_s = time.process_time() - start
        right = best is not None and any_close(np.array([best]), truth)
        results.append((right, any_close(candidate_outlines(pixels)[0], truth), cpu_s))
    right, listed, cpu_s = np.sum(results, axis=0)
    count = len(results)
    print(f"{name}: detected {right:.0f}/{count}, listed {listed:.0f}, {cpu_s / count:.2f} s each")


if __name__ == "__main__":
    folder = Path(os.environ["NIMARK_TEST_DATA"])
    report("handheld", handheld(folder))
    report("virtual", virtual(folder))
    plain = [read_photo(path).pixels for path in sorted(folder.glob("coco/test/*.*g"))[:30]]
    print(f"no screen: an outline in {sum(detect_outline(p) is not None for p in plain)}/30")

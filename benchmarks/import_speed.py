"""Times importing and rectifying 12 MP JPEGs on two cores, against one core. It needs Linux.

python -m benchmarks import_speed
"""

import importlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.large_photos import SIZE_PX, large_photo
from benchmarks.slides import show_slides
from captures.calibration import Intrinsics
from captures.catalog import CalibrationKind, Catalog, add_calibration, get_run
from captures.locate import locate_unknown_layout
from captures.photo import encode_png
from lab import Lab
from lab.scoring.update import apply_calibrations
from rigs import DisplayInfo, Pose, settings
from rigs.protocols import Pixels
from rigs.virtual.covers import builtin_cover

PHOTOS, ROUNDS = 60, 3
WORK = {
    "slideshow": "a slideshow's folder",
    "markers": "a manifest, finding the markers",
    "corners": "a manifest with corners",
    "rectify": "rectifying again after a calibration",
}
TIMED = """
import os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
from benchmarks.import_speed import time_s
print(time_s(*sys.argv[2:]))
"""


class Screen:
    """It saves a 12 MP photo of each frame."""

    Settings = settings.Settings

    def __init__(self, _, context) -> None:
        self._photos, self._count = context.folder / "photos", 0

    def open(self) -> DisplayInfo:
        self._photos.mkdir()
        return DisplayInfo("file", True, width_px=1920, height_px=1080, width_mm=276.0)

    def show(self, frame: Pixels) -> None:
        (self._photos / f"{self._count}.jpg").write_bytes(large_photo(frame, Pose(0, 0, 30)))
        self._count += 1

    def close(self) -> None:
        pass


def prepare(folder: Path) -> None:
    show_slides(folder, "slides", PHOTOS, "benchmarks.import_speed:Screen")
    photos = sorted((folder / "photos").iterdir(), key=lambda path: int(path.stem))
    found, _ = locate_unknown_layout(photos[PHOTOS // 2].read_bytes(), (512, 512))
    corners = " ".join(map(str, np.ravel(found.corners)))
    for number in range(len(photos)):
        (folder / f"{number}.png").write_bytes(encode_png(builtin_cover(number)))
    for name, given in (("markers", ""), ("corners", corners)):
        rows = [f"photos/{path.name},{path.stem}.png,{given}" for path in photos]
        (folder / f"{name}.csv").write_text("\n".join(["photo,cover,corners", *rows]))
    with Lab(shutil.copytree(folder / "lab", folder / "imported")) as lab:
        lab.import_photos(folder / "photos", "slides")
    with Catalog(folder / "imported") as catalog:
        camera, lens = catalog.value("SELECT camera FROM shots"), Intrinsics.ideal(SIZE_PX, 3017)
        kind = CalibrationKind.INTRINSICS
        add_calibration(catalog, kind, lens.to_json(), camera=camera, simulated=True)


def time_s(work: str, folder_name: str) -> float:
    for module in ("lab.importing.manifest", "lab.slideshow.match", "sqlite_utils"):
        importlib.import_module(module)  # Loading code is not part of the work.
    folder = Path(folder_name)
    copy = shutil.copytree(folder / ("imported" if work == "rectify" else "lab"), folder / "copy")
    os.sync()
    with Lab(copy) as opened, Catalog(copy) as catalog:
        run = {
            "slideshow": partial(opened.import_photos, folder / "photos", "slides"),
            "rectify": partial(apply_calibrations, catalog, get_run(catalog, "slides")),
        }.get(work, partial(opened.import_photos, folder / f"{work}.csv", work))
        began = time.perf_counter()
        run()
        seconds = time.perf_counter() - began
        assert catalog.value("SELECT count(*) FROM rectifications") >= PHOTOS * (
            1 + (work == "rectify")
        )
    shutil.rmtree(copy)
    return seconds


def compare_cores(work: str, folder: Path) -> str:
    def on(cores: int) -> float:
        command = [sys.executable, "-c", TIMED, str(cores), work, folder]
        return float(subprocess.check_output(command))

    one_s, two_s = np.median([[on(1), on(2)] for _ in range(ROUNDS)], axis=0)
    return (
        f"{WORK[work]}: {PHOTOS / two_s:.0f} photos a second, {one_s / two_s:.2f}× one core's rate"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        prepare(Path(scratch))
        for name in WORK:
            print(compare_cores(name, Path(scratch)), flush=True)

"""The import of a minute of 1080p video: its time, its memory, and its BER beside stills.

python -m benchmarks.video_import [FOLDER [FPS]]

The slideshow and its film are made in FOLDER, or used again if they are there. The film is made
from the virtual phone's photos, with hand shake, motion blur, noise and a panel's slow response.
"""

import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.slides import show_slides
from captures.photo import read_photo
from lab import Lab
from rigs import DisplayInfo, Pose
from rigs import settings as base
from rigs.protocols import Pixels
from rigs.virtual.optics import photograph

LENGTH_S, SHOTS, SIZE_PX = 60, 30, (1920, 1080)
BITS_PER_S = {30: 17_000_000, 60: 28_000_000}  # As Android phones write.
METHODS = ("paper", "wide")
EXPOSURE_S, RESPONSE_S = 1 / 60, 0.03


class Screen:
    """The virtual "ips" panel. It saves the virtual phone's photo of each frame."""

    Settings = base.Settings

    def __init__(self, settings, context) -> None:
        self._stills = context.folder / "stills"

    def open(self) -> DisplayInfo:
        self._stills.mkdir()
        return DisplayInfo("file", True, width_px=1920, height_px=1080, width_mm=276.0)

    def show(self, frame: Pixels) -> None:
        photo = photograph(frame, "ips", "phone", Pose(0, 0, 30))
        (self._stills / f"{time.time_ns()}.jpg").write_bytes(photo)

    def close(self) -> None:
        pass


def hand_px(time_s: float) -> np.ndarray:
    """Return how far the hand has moved the image: a slow drift, and a tremor near 9 Hz."""
    waves = [(25, 0.21, 0.27), (7, 1.3, 1.1), (2.5, 8.3, 9.7)]
    return sum(px * np.sin(2 * np.pi * np.array(hz) * time_s + px) for px, *hz in waves)


def film_frames(stills: list[Path], fps: int) -> Iterator[Pixels]:
    rng, (width, height) = np.random.default_rng(0), SIZE_PX
    noise = rng.normal(0, 2, (height + 64, width + 64, 3)).round().astype(np.int8)
    panel, old = None, math.exp(-1 / fps / RESPONSE_S)
    for index, still in enumerate(stills):
        photo = cv2.resize(
            read_photo(still).pixels, (width, width * 3 // 4), interpolation=cv2.INTER_CUBIC
        )
        for number in range(fps * LENGTH_S // SHOTS):
            time_s = index * LENGTH_S / SHOTS + number / fps
            changing = panel is not None and number < fps // 5
            panel = cv2.addWeighted(panel, old, photo, 1 - old, 0) if changing else photo
            shifts = [hand_px(time_s + share * EXPOSURE_S) for share in np.linspace(0, 1, 8)]
            (x, y), smear = np.round(shifts[4]).astype(int), np.zeros((11, 11), np.float32)
            for shift in shifts:
                dot = np.maximum(1 - abs(np.arange(-5, 6) - (shift - (x, y))[:, None]), 0)
                smear += np.outer(dot[1], dot[0])
            view = np.roll(panel[180 + y : 180 + y + height], -x, axis=1)
            left, top = rng.integers(64, size=2)
            grain = noise[top : top + height, left : left + width]
            yield cv2.add(cv2.filter2D(view, -1, smear / smear.sum()), grain, dtype=cv2.CV_8U)


def write_film(path: Path, stills: list[Path], fps: int) -> None:
    unfinished = path.with_suffix(".part")
    with av.open(unfinished, "w", format="mp4") as file:
        stream = file.add_stream("libx264", fps, {"preset": "superfast", "g": str(fps)})
        (stream.width, stream.height), stream.bit_rate = SIZE_PX, BITS_PER_S[fps]
        coder = stream.codec_context
        coder.colorspace = coder.color_primaries = coder.color_trc = coder.color_range = 1
        for pixels in film_frames(stills, fps):
            frame = av.VideoFrame.from_ndarray(pixels).reformat(
                format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
            )
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    unfinished.rename(path)


def measure(title: str, *args: object) -> None:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, args)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in (0, 1), args
    wall_s, cpu_s = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    print(
        f"  {title:15} {wall_s:5.1f} s ({wall_s / LENGTH_S:.2f} of the film's length), "
        f"{cpu_s:5.1f} s of CPU, {usage.ru_maxrss / 1024:4.0f} MB",
        flush=True,
    )


def report(folder: Path, scratch: Path, fps: int) -> None:
    film = folder / f"film-{fps}.mp4"
    if not (folder / "stills").exists():
        folder.mkdir(parents=True, exist_ok=True)
        show_slides(folder, "film", SHOTS, "benchmarks.video_import:Screen")
    if not film.exists():
        write_film(film, sorted((folder / "stills").iterdir()), fps)
    print(f"{LENGTH_S} s of 1080p H.264 at {fps} fps, {film.stat().st_size / 1e6:.0f} MB")
    labs = {kind: shutil.copytree(folder / "lab", scratch / kind) for kind in ("video", "stills")}
    decode = (
        "import av, sys; file = av.open(sys.argv[1]); file.streams.video[0].thread_type = 'AUTO'\n"
        "for _ in file.decode(video=0): pass"
    )
    measure("decoding alone", "-c", decode, film)
    measure("import", "-m", "lab", "import", film, "--name", "film", "--lab", labs["video"])
    for kind, path in labs.items():
        with Lab(path) as lab:
            if kind == "stills":
                lab.import_photos(folder / "stills", "film")
            for method in METHODS:
                summary = lab.decode("film", method)
                print(
                    f"  simulated {kind:6} {summary.captured} of {summary.planned} shots, "
                    f"{method:5} BER {summary.ber:.2f}%, U-BER {summary.u_ber:.2f}%"
                )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        kept = Path(sys.argv[1] if sys.argv[1:] else temporary).absolute()
        report(kept, Path(temporary), int(sys.argv[2]) if sys.argv[2:] else 30)

"""Faulty devices that share their scene through a folder, so that each may have its own agent.

The camera logs what each photo really shows, before it gives the photo to the controller.
"""

import hashlib
import io
import json
import random
import time
from dataclasses import astuple
from pathlib import Path

import numpy as np

from captures.store import write_atomically
from rigs import Context, DeviceError, DeviceInfo, DisplayInfo, PhotoFile, Pose, Settings
from rigs.protocols import Pixels
from rigs.virtual.optics import photograph
from rigs.virtual.stage import VirtualStage


def _make_random(context: Context, seed: int) -> random.Random:
    """Seed differently after each restart, or the same fault would repeat for ever."""
    with (context.folder / f"{context.name}.starts").open("ab") as starts:
        starts.write(b".")
        return random.Random(f"{seed} {context.name} {starts.tell()}")


class FaultSettings(Settings):
    seed: int = 0
    fault_rate: float = 0.03


class SoakDisplay:
    Settings = FaultSettings

    def __init__(self, settings: FaultSettings, context: Context) -> None:
        self._path, self._rate = context.folder / "frame.npy", settings.fault_rate
        self._random = _make_random(context, settings.seed)

    def open(self) -> DisplayInfo:
        return DisplayInfo("soak", True, width_px=960, height_px=600, width_mm=340)

    def show(self, frame: Pixels) -> None:
        draw = self._random.random() / self._rate
        if draw < 0.5:
            raise DeviceError("the display vanished.")
        if draw > 1.5 or not self._path.exists():  # else it acknowledges a frame it never painted
            buffer = io.BytesIO()
            np.save(buffer, frame)
            write_atomically(self._path, buffer.getvalue(), durable=False)

    def close(self) -> None:
        """The last frame stays up."""


class SoakStage(VirtualStage):
    def __init__(self, settings, context: Context) -> None:
        super().__init__(settings, context)
        self._path = context.folder / "pose.json"

    def home(self) -> Pose:
        return self._save_pose(super().home())

    def move(self, pose: Pose) -> Pose:
        return self._save_pose(super().move(pose))

    def _save_pose(self, pose: Pose) -> Pose:
        write_atomically(self._path, json.dumps(astuple(pose)).encode(), durable=False)
        return pose


class SoakCamera:
    Settings = FaultSettings

    def __init__(self, settings: FaultSettings, context: Context) -> None:
        self._folder, self._rate = context.folder, settings.fault_rate
        self._random = _make_random(context, settings.seed)
        self._scene: tuple[Pixels, list[float]] | None = None

    def open(self) -> DeviceInfo:
        return DeviceInfo("soak", simulated=True)

    def _fails(self) -> bool:
        return self._random.random() < self._rate

    def trigger(self) -> None:
        if self._fails():
            raise DeviceError("the camera vanished.")
        if not (self._scene and self._fails()):  # else it is one photo behind
            pose = json.loads((self._folder / "pose.json").read_bytes())
            self._scene = np.load(self._folder / "frame.npy"), pose

    def fetch(self) -> list[PhotoFile]:
        if self._scene is None:
            raise DeviceError("there is no photo to fetch.")
        frame, pose = self._scene
        data = photograph(frame, "ips", "webcam", Pose(*pose), time.time_ns())
        data = data[: len(data) // 2] if self._fails() else data
        truth = {"pose": pose, "centre": frame[200:400:20, 380:580:20].mean(2).tolist()}
        write_atomically(truth_path(self._folder, data), json.dumps(truth).encode(), durable=False)
        return [PhotoFile("IMG.JPG", data)]

    def close(self) -> None:
        """It keeps its last photo, as a camera's memory does."""


def truth_path(folder: Path, data: bytes) -> Path:
    return folder / "truth" / hashlib.sha256(data).hexdigest()

"""Devices that take as long as real ones, and replay ready-made 12 MP photos."""

import time
import zlib

from benchmarks.large_photos import large_photo
from rigs import Context, DeviceInfo, DisplayInfo, PhotoFile, Settings
from rigs.protocols import Pixels
from rigs.virtual.models import DISPLAYS
from rigs.virtual.scene import Scene

MOVE_S, SETTLE_S, EXPOSURE_S, DOWNLOAD_S = 2.0, 0.2, 0.3, 0.5

_photos: dict[int, bytes] = {}
last_download = [0.0]
"""When the newest photo arrived, by `time.perf_counter`."""


class ReplayDisplay:
    Settings = Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        self._shared = context.shared

    def open(self) -> DisplayInfo:
        width_mm = DISPLAYS["ips"].width_mm
        return DisplayInfo("replay", True, width_px=1920, height_px=1080, width_mm=width_mm)

    def show(self, frame: Pixels) -> None:
        self._shared["frame"] = frame

    def close(self) -> None:
        self._shared.pop("frame", None)


class CameraSettings(Settings):
    rehearsal: bool = False
    """Render the photos without delays, for a later run of the same plan to replay."""


class ReplayCamera:
    Settings = CameraSettings

    def __init__(self, settings: CameraSettings, context: Context) -> None:
        self._rehearsal, self._context, self._key = settings.rehearsal, context, 0

    def open(self) -> DeviceInfo:
        return DeviceInfo("replay", simulated=True)

    def trigger(self) -> None:
        began, frame = time.perf_counter(), self._context.shared["frame"]
        self._key = zlib.crc32(frame[::16, ::16].tobytes())
        if self._rehearsal:
            _photos[self._key] = large_photo(frame, Scene.of(self._context).stage_pose)
        else:
            time.sleep(max(0, began + EXPOSURE_S - time.perf_counter()))

    def fetch(self) -> list[PhotoFile]:
        time.sleep(0 if self._rehearsal else DOWNLOAD_S)
        last_download[0] = time.perf_counter()
        # Each camera's file differs, or the store would write only one of them.
        return [PhotoFile("IMG.JPG", _photos[self._key] + self._context.name.encode())]

    def close(self) -> None:
        self._key = 0

"""Virtual devices that hang or rotate when a test says so. They report through files."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from rigs import DeviceError, DisplayInfo
from rigs import settings as base
from rigs.virtual.camera import VirtualCamera
from rigs.virtual.display import VirtualDisplay
from rigs.virtual.scene import Screen
from rigs.virtual.stage import VirtualStage

ENV = {"PYTHONPATH": str(Path(__file__).parents[2])}


def hanging(driver):
    """Add two settings to a driver: the method that hangs, and how many calls it answers first."""

    class Hanging(driver):
        class Settings(driver.Settings):
            hang_in: str = ""
            hang_after: int = 0

        def __init__(self, settings, context):
            super().__init__(settings, context)
            answered = []

            def call(*arguments):
                if len(answered) == settings.hang_after:
                    hang(context.folder)
                answered.append(None)
                return getattr(driver, settings.hang_in)(self, *arguments)

            if settings.hang_in:
                setattr(self, settings.hang_in, call)

    return Hanging


def hang(folder):
    """Start a program, as a driver may, and never return."""
    child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(300)"])
    (folder / "hung.new").write_text(f"{os.getpid()} {child.pid}")
    (folder / "hung.new").replace(folder / "hung")
    time.sleep(300)


class ReportingCamera(VirtualCamera):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self._fetched = context.folder / "fetched"

    def fetch(self):
        files = super().fetch()
        self._fetched.touch()
        return files


Camera, Display = hanging(ReportingCamera), hanging(VirtualDisplay)


class CameraInChild(Camera):
    own_process = True


class Stage(hanging(VirtualStage)):
    """`stage.log` has a line for each move's start, and for each hold."""

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self._log = context.folder / "stage.log"

    def home(self):
        self._note("moving")
        return super().home()

    def hold(self):
        self._note("held")
        super().hold()

    def _note(self, line):
        with self._log.open("a") as log:
            print(line, file=log)


class Tablet(VirtualDisplay):
    """A display whose size is the first line of the file `size`. Each frame moves to the next."""

    Settings = base.Settings

    def __init__(self, settings, context):
        super().__init__(VirtualDisplay.Settings(model="tn"), context)
        self._file = context.folder / "size"

    def open(self) -> DisplayInfo:
        width_px, height_px, *width_mm = self._size()
        return replace(
            super().open(),
            width_px=width_px,
            height_px=height_px,
            width_mm=width_mm[0] if width_mm else None,
        )

    def show(self, frame):
        if list(frame.shape[1::-1]) != self._size()[:2]:
            raise DeviceError("The page has another size.")
        self._scene.show(Screen("tn", frame), 0)
        sizes = self._file.read_text().splitlines()
        self._file.write_text("\n".join(sizes[1:] or sizes))

    def _size(self):
        return [int(word) for word in self._file.read_text().splitlines()[0].split()]

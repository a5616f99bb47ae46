"""Each kind of device on its own thread, opened when it is first needed and again after a fault."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from lab.bench.notice import render_notice
from lab.bench.worker import Worker, result_of
from rigs.bench import DeviceSpec
from rigs.errors import DeviceError, PositionLost, SettingsError, Stopped
from rigs.motion import Clearance, travel
from rigs.pose import Pose
from rigs.protocols import (
    Camera,
    DeviceInfo,
    Display,
    DisplayInfo,
    Limits,
    PhotoFile,
    Pixels,
    Stage,
)

_POSITION_TOLERANCE = 0.05

Device = TypeVar("Device", Display, Stage, Camera)
Result = TypeVar("Result")


class Handle(Generic[Device]):
    def __init__(self, spec: DeviceSpec, device: Device) -> None:
        self.spec = spec
        self.name = spec.name
        self.info: DeviceInfo | None = None
        """None while the device is closed, or has failed since it was opened."""
        self._device: Device = device
        self._worker = Worker(f"{spec.kind} {spec.name}")
        self._used = False

    def open(self) -> DeviceInfo:
        return self.info or self._worker.call(self._reopen)

    def _reopen(self) -> DeviceInfo:
        self._close()
        self._used = True
        self.info = info = self._device.open()
        return info

    def _submit(self, call: Callable[[], Result]) -> Future[Result]:
        def guarded() -> Result:
            try:
                return call()
            except DeviceError:
                self.info = None
                raise

        return self._worker.submit(guarded)

    def close(self) -> None:
        """Close the device, after the calls that are under way."""
        self._worker.call(self._close)

    def _close(self) -> None:
        self.info = None
        if self._used:
            self._used = False
            self._device.close()

    def retire(self) -> None:
        self.close()
        self._worker.retire()


class DisplayHandle(Handle[Display]):
    def __init__(self, spec: DeviceSpec, device: Display) -> None:
        super().__init__(spec, device)
        self._frame_in_use = False

    def open(self) -> DisplayInfo:
        info = super().open()
        assert isinstance(info, DisplayInfo)
        return info

    def size_mm(self) -> tuple[float, float]:
        """The lit area. The bench file's width wins, since monitors misreport theirs."""
        info = self.open()
        width_mm = 10 * self.spec.width_cm if self.spec.width_cm else info.width_mm
        if not width_mm:
            raise SettingsError(
                f"The display {self.name!r} does not know its width. Measure its lit area, and "
                f"add width_cm = ... under [displays.{self.name}] in the bench file."
            )
        return width_mm, width_mm * info.height_px / info.width_px

    def show(self, frame: Pixels) -> None:
        """Show a frame, and keep notices off the screen until `release`."""
        self._frame_in_use = True
        result_of(self._submit(lambda: self._device.show(frame)))

    def release(self) -> None:
        self._frame_in_use = False

    def notice(self, text: str) -> None:
        def draw() -> None:
            if isinstance(info := self.info, DisplayInfo) and not self._frame_in_use:
                self._device.show(render_notice(text, info.width_px, info.height_px))

        self._submit(draw)


class CameraHandle(Handle[Camera]):
    def shoot(self) -> tuple[Future[None], Future[list[PhotoFile]]]:
        """Fire. The first future ends with the exposure, the second when the files are here."""
        exposed = self._submit(self._trigger)

        def fetch() -> list[PhotoFile]:
            exposed.result()
            if files := self._device.fetch():
                return files
            raise DeviceError(f"The camera {self.name!r} delivered no file. Check its storage.")

        return exposed, self._submit(fetch)

    def _trigger(self) -> None:
        self._device.trigger()

    def await_idle(self) -> None:
        self._worker.call(lambda: None)


class StageHandle(Handle[Stage]):
    def __init__(self, spec: DeviceSpec, device: Stage, cancel: threading.Event) -> None:
        super().__init__(spec, device)
        self._cancel = cancel
        self._confirmed: Pose | None = None

    def limits(self) -> Limits:
        return self._worker.call(self._device.limits)

    def home(self) -> Pose | None:
        self.open()
        if self._cancel.is_set():  # Connecting takes seconds, in which there is nothing to hold.
            raise Stopped("Stopped by the operator.")
        self._confirmed = self._on_open_stage(self._device.home)
        return self._confirmed

    def position(self) -> Pose | None:
        return self._on_open_stage(self._device.position)

    def travel(self, goal: Pose, clearance: Clearance) -> Pose:
        limits, self._confirmed = self.limits(), None
        self._confirmed = reached = self._on_open_stage(
            lambda: travel(self._device, goal, limits, clearance, cancel=self._cancel)
        )
        return reached

    def confirm_unmoved(self) -> None:
        """Raise unless the stage still stands where its last move ended."""
        here, wanted = self.position(), self._confirmed
        if not (here and wanted and _near(here, wanted)):
            raise PositionLost(
                f"The stage should be at {wanted}, and reports {here or 'no position'}. "
                "Check the rig; it is homed again on resuming."
            )

    def hold(self) -> None:
        if self._used:
            self._device.hold()

    def _on_open_stage(self, call: Callable[[], Result]) -> Result:
        # A stage is never reopened behind the run's back: a new connection may reset its zero.
        if self.info is None:
            raise PositionLost("The stage is not connected, so its position is unknown.")
        future = self._submit(call)
        while not wait([future], timeout=0.1).done:
            if self._cancel.is_set():  # The first hold may have come just before the move began.
                self.hold()
        try:
            return future.result()
        except PositionLost:
            raise
        except DeviceError as error:
            raise PositionLost(f"{error} The stage's position is now unknown.") from error


def _near(one: Pose, other: Pose) -> bool:
    pairs = zip(vars(one).values(), vars(other).values(), strict=True)
    return all(abs(a - b) <= _POSITION_TOLERANCE for a, b in pairs)

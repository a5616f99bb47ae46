"""Applies the plan's fault policy to the catalog and the devices, and keeps the run's log."""

from collections import defaultdict

from captures.catalog import Catalog
from captures.catalog.events import log_event
from captures.catalog.retakes import end_retake
from captures.catalog.runs import Run
from captures.catalog.states import EventKind
from captures.catalog.verdicts import fail
from lab.bench.handles import CameraHandle, DisplayHandle
from lab.bench.station import Station
from lab.data.wrong_poses import PoseWatch
from lab.plan import Checks
from lab.sweep.checks import Fault
from lab.sweep.health import Device, Health
from lab.sweep.schedule import Shot
from rigs.errors import DeviceError


class Supervisor:
    def __init__(self, catalog: Catalog, run: Run, checks: Checks, station: Station) -> None:
        self._catalog, self._run, self._station = catalog, run, station
        self._opened: set[Device] = set()
        self._poses = PoseWatch(catalog, run)
        # Shots that used up their attempts while their camera was failing, with the last fault.
        # They fail only if it is not suspended, since a failure is never taken back.
        self._undecided: dict[Device, list[tuple[Shot, str]]] = defaultdict(list)
        self.health = Health(checks)
        self.finished = 0
        """Shots that got their photo or used up their attempts under this controller."""

    def usable(self, kind: str, name: str) -> bool:
        return (kind, name) not in self.health.suspended

    def revive(self, handle: DisplayHandle | CameraHandle) -> bool:
        """Open a device if it is not open, waiting ever longer. False if it is suspended."""
        device = handle.spec.kind, handle.name
        while self.usable(*device) and handle.info is None:
            self._station.operator.sleep(self.health.wait_s(device))
            try:
                if isinstance(handle, DisplayHandle):
                    self._station.open_display(handle.name)
                else:
                    handle.open()
                self._opened.add(device)
                self.log(EventKind.OPENED, f"{device[0]} opened", device=handle.name)
            except DeviceError as error:
                # One that never opened is wrongly set up, and its user is still at the bench.
                self.blame(device, str(error), hopeless=device not in self._opened)
        return self.usable(*device)

    def blame(
        self, device: Device, message: str, shot_id: int | None = None, *, hopeless: bool = False
    ) -> None:
        self.log(EventKind.FAULT, message, device=device[1], shot_id=shot_id)
        if (self.health.faulted(device) or hopeless) and self.usable(*device):
            self.health.suspended[device] = message
            self.finished -= len(self._undecided.pop(device, ()))
            self.log(EventKind.SUSPENDED, message, device=device[1])
            text = f"The {device[0]} {device[1]!r} is suspended, and its shots wait. {message}"
            self._station.operator.tell(text)
            self._station.operator.call(text, wait=False)

    def succeeded(self, shot: Shot) -> None:
        self._worked(("camera", shot.camera))
        self.finished += 1
        if text := self._poses.warning(shot.id):
            self.log(EventKind.WRONG_POSE, text, device=shot.camera, shot_id=shot.id)
            self._station.operator.tell(text)

    def faulted(self, shot: Shot, fault: Fault | DeviceError) -> bool:
        """Record a failed attempt, and say whether to take the shot again."""
        camera = "camera", shot.camera
        if isinstance(fault, DeviceError):
            message, blamed = str(fault), True
            self._catalog.execute(
                "UPDATE shots SET attempts = attempts + 1 WHERE id = ?", [shot.id]
            )
        else:
            message, blamed = f"{fault.reason}: {fault.explanation}", fault.of_the_device
        if blamed:
            self.blame(camera, message, shot.id)
        else:
            self._worked(camera)
        if not self.usable(*camera):
            return False
        if self.health.may_retake(shot.id):
            return True
        self.finished += 1
        if blamed:
            self._undecided[camera].append((shot, message))
        else:
            self._give_up(shot, message)
        return False

    def close(self) -> None:
        """Give up the undecided shots, as their cameras were not suspended."""
        for camera in list(self._undecided):
            self._worked(camera)

    def _worked(self, camera: Device) -> None:
        self.health.worked(camera)
        for shot, message in self._undecided.pop(camera, ()):
            self._give_up(shot, message)

    def _give_up(self, shot: Shot, message: str) -> None:
        catalog = self._catalog
        with catalog.transaction():
            kept = catalog.value("SELECT capture_id FROM shots WHERE id = ?", [shot.id])
            fail(catalog, shot.id)
            end_retake(catalog, shot.id)
            kind = EventKind.RETAKE_FAILED if kept else EventKind.FAILED
            self.log(kind, message, device=shot.camera, shot_id=shot.id)
        result = "got no usable new photo, and keeps its earlier one" if kept else "failed"
        self._station.operator.tell(f"Shot {shot.id} ({shot.stage_pose}) {result}. {message}")

    def log(
        self,
        kind: EventKind,
        message: str,
        *,
        device: str | None = None,
        shot_id: int | None = None,
    ) -> None:
        log_event(self._catalog, self._run, kind, message, device=device, shot_id=shot_id)

"""Calibrating a bench: the settle time, lens, pose and colours of each display and camera."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from captures.catalog import Catalog
from captures.catalog.calibrations import add_calibration
from captures.catalog.states import CalibrationKind
from captures.errors import CapturesError
from captures.factors import UNKNOWN_POSE
from lab.bench.aiming import measure_stage_pose
from lab.bench.bench_file import choose_devices
from lab.bench.clearance import home_stage, move_and_settle
from lab.bench.handles import CameraHandle, DisplayHandle
from lab.bench.station import Station, open_station
from lab.bringup.lens import BoardViews, board_poses
from lab.bringup.move import checked_clearance, complete_pose, has_motors, nearest_by_motors
from lab.bringup.photometry import measure_response
from lab.bringup.settle import measure_settle_s
from lab.bringup.setups import ask_to_aim, visit_setups
from lab.errors import LabError
from lab.plan import Checks
from lab.sweep.checks import compare_poses, round_pose
from rigs.bench import Bench
from rigs.errors import DeviceError
from rigs.motion import check_route
from rigs.pose import Pose


@dataclass(frozen=True)
class CalibrationResult:
    """One calibration that was stored, or with `ok` false one that could not be made."""

    kind: str
    camera: str
    display: str | None
    ok: bool
    summary: str
    data: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        pair = f"{self.camera} on {self.display}" if self.display else self.camera
        return f"{'ok' if self.ok else 'FAILED':6}  {pair}, {self.kind}: {self.summary}"


def calibrate_bench(
    bench: Bench,
    lab_folder: str | Path,
    displays: Sequence[str] | None,
    cameras: Sequence[str] | None,
    report: Callable[[CalibrationResult], None],
    *,
    by_hand: bool = False,
) -> list[CalibrationResult]:
    """Calibrate the named devices, or else all. Each result is stored before `report` gets it."""
    names = choose_devices(bench, "display", displays), choose_devices(bench, "camera", cameras)
    if not all(names):
        raise LabError(
            f"{bench.source} needs a display and a camera. `nimark-lab devices` lists them."
        )
    results = []
    with Catalog(lab_folder) as catalog:
        catalog.require_writable()
        with open_station(bench) as station:
            for result in _calibrate_all(catalog, station, *names, by_hand=by_hand):
                results.append(result)
                report(result)
    return results


def _calibrate_all(
    catalog: Catalog, station: Station, displays: list[str], cameras: list[str], *, by_hand: bool
) -> Iterator[CalibrationResult]:
    limits = station.stage.limits()
    lenses_done: set[str] = set()
    pose = None
    for setup, swap in visit_setups(station, displays, cameras):
        if swap:
            station.operator.confirm(swap)
        opened = []
        for name in setup.cameras:
            try:
                station.cameras[name].open()
                opened.append(station.cameras[name])
            except DeviceError as error:
                yield CalibrationResult("open", name, None, False, str(error))
        if not opened:
            continue
        display = station.open_display(setup.display)
        if has_motors(limits) and not by_hand:
            ask_to_aim(station, display, opened)
            pose = _face_the_screen(station, display, homed=pose is not None)
        else:
            station.operator.confirm(f"Aim at the centre of {display.name!r}, from straight ahead.")
        steps = _Steps(catalog, station, display, opened, pose, lenses_done)
        for step in (steps.settle, steps.lens, steps.check_pose, steps.response):
            yield from step()
    # Return home, so that a zero that was confirmed by hand is still right for the next command.
    if pose and limits.home:
        clearance = station.clearance(display.name)
        if not check_route([limits.home], limits, clearance, pose):
            station.stage.travel(limits.home, clearance)


def _face_the_screen(station: Station, display: DisplayHandle, *, homed: bool) -> Pose:
    limits = station.stage.limits()
    # The home may be at an end switch, so aim from as far away as the display is wide.
    wanted = Pose(0, 0, max(30.0, round(display.size().width_mm / 10)))
    pose = nearest_by_motors(wanted, complete_pose(UNKNOWN_POSE, limits), limits)
    clearance = checked_clearance(station, [display.name], [pose])
    if not homed:
        home_stage(station, [display.name])
    move_and_settle(station, pose, clearance)
    return pose


@dataclass
class _Steps:
    """The steps for an open display and the cameras that face it. Each ends at the same pose."""

    catalog: Catalog
    station: Station
    display: DisplayHandle
    cameras: list[CameraHandle]
    pose: Pose | None
    """The stage's pose. None if a person places the cameras."""
    lenses_done: set[str]

    def settle(self) -> Iterator[CalibrationResult]:
        """A camera that fails here does not see the display, and is left out of later steps."""
        kind, display = CalibrationKind.SETTLE, self.display
        for camera in list(self.cameras):
            try:
                wait_s = measure_settle_s(self.catalog, self.station, display, camera)
            except DeviceError as error:
                self.cameras.remove(camera)
                yield CalibrationResult(kind, camera.name, display.name, False, str(error))
                continue
            data = {"settle_s": wait_s}
            self._store(kind, data, camera, display.name)
            yield CalibrationResult(kind, camera.name, display.name, True, f"{wait_s:g} s", data)

    def lens(self) -> Iterator[CalibrationResult]:
        kind, station = CalibrationKind.INTRINSICS, self.station
        if not (cameras := [c for c in self.cameras if c.name not in self.lenses_done]):
            return
        views = BoardViews(self.catalog, station, self.display)
        clearance = station.clearance(self.display.name)
        poses = board_poses(self.pose, station.stage.limits(), clearance) if self.pose else []
        if self.pose and poses:
            views.take_by_motors(cameras, poses)
            move_and_settle(station, self.pose, clearance)
        else:
            for camera in cameras:
                views.take_by_hand(camera)
            station.operator.confirm("Put each camera back in its place, facing the screen.")
        for camera in cameras:
            try:
                fitted, count = views.fit(camera)
            except CapturesError as error:
                hint = " Try --by-hand." if poses else ""
                yield CalibrationResult(kind, camera.name, None, False, f"{error}{hint}")
                continue
            self._store(kind, fitted.to_json(), camera, None)
            self.lenses_done.add(camera.name)
            lens = f"focal length {fitted.matrix[0][0]:.0f} px, k1 {fitted.distortion[0]:.3f}"
            summary = f"{lens}, {fitted.rms_px:.2f} px RMS over {count} views"
            yield CalibrationResult(kind, camera.name, None, True, summary, fitted.to_json())

    def check_pose(self) -> Iterator[CalibrationResult]:
        """Detect a wrong home now, as it would fail every shot of a run. Nothing is stored."""
        if self.pose is None:
            return
        for camera in (camera for camera in self.cameras if camera.name in self.lenses_done):
            names = "pose", camera.name, self.display.name
            seen = measure_stage_pose(self.catalog, self.station, self.display, camera)
            if seen is None:
                yield CalibrationResult(*names, False, "The frame is not in view. Run `check`.")
                continue
            ok, off_deg, off_percent = compare_poses(seen, self.pose, Checks())
            rounded = round_pose(vars(seen).values())
            summary = f"{rounded}: {off_deg:.1f}° and {off_percent:.1f}% from the stage's position"
            if not ok:
                summary += (
                    ". A run would reject such photos. Correct the stage's home, the mount's "
                    "offsets or the display's width_cm."
                )
            yield CalibrationResult(*names, ok, summary, vars(seen))

    def response(self) -> Iterator[CalibrationResult]:
        """Measure the colours. They matter only if `finetune` builds them into a method."""
        kind, display = CalibrationKind.RESPONSE, self.display
        for camera in self.cameras:
            try:
                fitted, before, after = measure_response(
                    self.catalog, self.station, display, camera
                )
            except CapturesError as error:
                yield CalibrationResult(kind, camera.name, display.name, False, str(error))
                continue
            self._store(kind, fitted.to_json(), camera, display.name)
            summary = f"the charts are {before:.1f} levels RMS off, and {after:.1f} once corrected"
            errors = {"rms_levels_before": before, "rms_levels_after": after}
            yield CalibrationResult(kind, camera.name, display.name, True, summary, errors)

    def _store(
        self, kind: CalibrationKind, data: dict[str, Any], camera: CameraHandle, display: str | None
    ) -> None:
        simulated = camera.open().simulated
        add_calibration(
            self.catalog, kind, data, camera=camera.name, display=display, simulated=simulated
        )

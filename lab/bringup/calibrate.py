"""Calibrating a bench: the settle time, lens, pose and colours of each display and camera."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from captures.calibration import fit_intrinsics
from captures.catalog import CalibrationKind, Catalog, add_calibration
from captures.errors import CapturesError
from captures.factors import UNKNOWN_POSE
from lab.bench.aiming import DevicePair
from lab.bench.bench_file import choose_devices
from lab.bench.clearance import home_stage, move_and_settle
from lab.bench.handles import DisplayHandle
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
        pairs = [DevicePair(catalog, station, display, camera) for camera in opened]
        yield from _calibrate_setup(pairs, pose, lenses_done)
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


def _calibrate_setup(
    pairs: list[DevicePair], pose: Pose | None, lenses_done: set[str]
) -> Iterator[CalibrationResult]:
    """Calibrate the cameras that face one display. `pose` is None if a person places them."""
    seeing = []
    for pair in pairs:
        yield (result := _settle(pair))
        if result.ok:  # Otherwise the camera does not see the display.
            seeing.append(pair)
    if new := [pair for pair in seeing if pair.camera.name not in lenses_done]:
        for result in _lenses(new, pose):
            if result.ok:
                lenses_done.add(result.camera)
            yield result
    if pose:
        yield from (_check_pose(pair, pose) for pair in seeing if pair.camera.name in lenses_done)
    yield from map(_response, seeing)


def _settle(pair: DevicePair) -> CalibrationResult:
    names = CalibrationKind.SETTLE, pair.camera.name, pair.display.name
    try:
        data = {"settle_s": measure_settle_s(pair)}
    except DeviceError as error:
        return CalibrationResult(*names, False, str(error))
    _store(pair, *names, data)
    return CalibrationResult(*names, True, f"{data['settle_s']:g} s", data)


def _lenses(pairs: list[DevicePair], start: Pose | None) -> Iterator[CalibrationResult]:
    """Photograph the board from several sides, return to the start, and fit each lens."""
    station, boards = pairs[0].station, [BoardViews(pair) for pair in pairs]
    clearance = partial(station.clearance, pairs[0].display.name)
    poses = board_poses(start, station.stage.limits(), clearance()) if start else []
    if start and poses:
        for pose in poses:
            station.operator.between_shots()
            move_and_settle(station, pose, clearance())
            for board in boards:
                board.take_at(pose)
        move_and_settle(station, start, clearance())
    else:
        for board in boards:
            board.take_by_hand()
        station.operator.confirm("Put each camera back in its place, facing the screen.")
    for board in boards:
        names = CalibrationKind.INTRINSICS, board.pair.camera.name, None
        try:
            lens = fit_intrinsics(board.views)
        except CapturesError as error:
            hint = " Try --by-hand." if poses else ""
            yield CalibrationResult(*names, False, f"{error}{hint}")
            continue
        _store(board.pair, *names, lens.to_json())
        summary = (
            f"focal length {lens.matrix[0][0]:.0f} px, k1 {lens.distortion[0]:.3f}, "
            f"{lens.rms_px:.2f} px RMS over {len(board.views)} views"
        )
        yield CalibrationResult(*names, True, summary, lens.to_json())


def _check_pose(pair: DevicePair, wanted: Pose) -> CalibrationResult:
    """Detect a wrong home now, as it would fail every shot of a run. Nothing is stored."""
    names = "pose", pair.camera.name, pair.display.name
    if (seen := pair.measure_stage_pose()) is None:
        return CalibrationResult(*names, False, "The frame is not in view. Run `check`.")
    ok, off_deg, off_percent = compare_poses(seen, wanted, Checks())
    rounded = round_pose(vars(seen).values())
    summary = f"{rounded}: {off_deg:.1f}° and {off_percent:.1f}% from the stage's position"
    if not ok:
        summary += (
            ". A run would reject such photos. Correct the stage's home, the mount's offsets "
            "or the display's width_cm."
        )
    return CalibrationResult(*names, ok, summary, vars(seen))


def _response(pair: DevicePair) -> CalibrationResult:
    """Measure the colours. They matter only if `finetune` builds them into a method."""
    names = CalibrationKind.RESPONSE, pair.camera.name, pair.display.name
    try:
        response, before, after = measure_response(pair)
    except CapturesError as error:
        return CalibrationResult(*names, False, str(error))
    _store(pair, *names, response.to_json())
    summary = f"the charts are {before:.1f} levels RMS off, and {after:.1f} once corrected"
    errors = {"rms_levels_before": before, "rms_levels_after": after}
    return CalibrationResult(*names, True, summary, errors)


def _store(
    pair: DevicePair, kind: CalibrationKind, camera: str, display: str | None, data: dict[str, Any]
) -> None:
    simulated = pair.camera.open().simulated
    add_calibration(pair.catalog, kind, data, camera=camera, display=display, simulated=simulated)

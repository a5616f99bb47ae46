"""Calibrating a bench: the visit to each display and camera, and the steps that are taken there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from captures.catalog import Catalog
from captures.catalog.calibrations import add_calibration
from captures.catalog.states import CalibrationKind
from captures.errors import CapturesError
from lab.bench.aiming import is_simulated, measure_stage_pose
from lab.bench.clearance import home_stage
from lab.bench.handles import CameraHandle, DisplayHandle
from lab.bench.station import Station
from lab.bringup.lens import BoardViews, board_poses
from lab.bringup.move import has_motors, nearest_by_motors, pose_from, room_for
from lab.bringup.photometry import measure_response
from lab.bringup.settle import measure_settle_s
from lab.bringup.setups import let_aim, tour
from lab.plan import Checks
from rigs.errors import DeviceError
from rigs.motion import check_route
from rigs.pose import Pose


@dataclass(frozen=True)
class Outcome:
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


@dataclass
class Visit:
    """An open display, with open cameras facing it. Each step leaves them as it found them."""

    catalog: Catalog
    station: Station
    display: DisplayHandle
    cameras: list[CameraHandle]
    pose: Pose | None
    """Where the motors stand; None if a person places the cameras."""
    lenses_done: set[str]


Step = Callable[[Visit], Iterator[Outcome]]


def settle_step(visit: Visit) -> Iterator[Outcome]:
    """A camera that fails here does not see the display, and is left out of later steps."""
    catalog, display = visit.catalog, visit.display
    for camera in list(visit.cameras):
        try:
            data = {"settle_s": measure_settle_s(catalog, visit.station, display, camera)}
        except DeviceError as error:
            visit.cameras.remove(camera)
            yield Outcome("settle", camera.name, display.name, False, str(error))
            continue
        pair = {"camera": camera.name, "display": display.name}
        add_calibration(catalog, "settle", data, **pair, simulated=is_simulated(camera))
        yield Outcome("settle", camera.name, display.name, True, f"{data['settle_s']:g} s", data)


def lens_step(visit: Visit) -> Iterator[Outcome]:
    station = visit.station
    if not (cameras := [c for c in visit.cameras if c.name not in visit.lenses_done]):
        return
    views = BoardViews(visit.catalog, station, visit.display)
    clearance = station.clearance(visit.display.name)
    poses = board_poses(visit.pose, station.stage.limits(), clearance) if visit.pose else []
    if visit.pose and poses:
        views.by_motors(cameras, poses)
        station.stage.travel(visit.pose, clearance)
        station.operator.sleep(station.bench.stage.settle_s)
    else:
        for camera in cameras:
            views.by_hand(camera)
        station.operator.confirm("Put each camera back in its place, facing the screen.")
    for camera in cameras:
        try:
            intrinsics, count = views.fit(camera)
        except CapturesError as error:
            cure = " Try --by-hand." if poses else ""
            yield Outcome("intrinsics", camera.name, None, False, f"{error}{cure}")
            continue
        data, simulated = intrinsics.to_json(), is_simulated(camera)
        add_calibration(visit.catalog, "intrinsics", data, camera=camera.name, simulated=simulated)
        visit.lenses_done.add(camera.name)
        summary = (
            f"focal length {intrinsics.matrix[0][0]:.0f} px, k1 {intrinsics.distortion[0]:.3f}, "
            f"{intrinsics.rms_px:.2f} px RMS over {count} views"
        )
        yield Outcome("intrinsics", camera.name, None, True, summary, data)


def pose_step(visit: Visit) -> Iterator[Outcome]:
    """Stores nothing. It finds now the wrong home that would fail every shot of the night."""
    if (wanted := visit.pose) is None:
        return
    usual = Checks()
    for camera in (camera for camera in visit.cameras if camera.name in visit.lenses_done):
        names = camera.name, visit.display.name
        seen = measure_stage_pose(visit.catalog, visit.station, visit.display, camera)
        if seen is None:
            yield Outcome("pose", *names, False, "The frame is not in view. Run `check`.")
            continue
        off_deg = max(abs(seen.pan_deg - wanted.pan_deg), abs(seen.tilt_deg - wanted.tilt_deg))
        off_percent = 100 * abs(seen.distance_cm / wanted.distance_cm - 1)
        ok = off_deg <= usual.pose_tolerance_deg and off_percent <= usual.distance_tolerance_percent
        rounded = Pose(*(round(value, 1) + 0.0 for value in vars(seen).values()))
        summary = f"{rounded}: {off_deg:.1f}° and {off_percent:.1f}% from the stage's own count"
        if not ok:
            summary += (
                ". A run would reject such photos. Correct the stage's home, the mount's offsets "
                "or the display's width_cm."
            )
        yield Outcome("pose", *names, ok, summary, vars(seen))


def response_step(visit: Visit) -> Iterator[Outcome]:
    """It changes no result by itself: `finetune` may build it into a new method."""
    catalog, display = visit.catalog, visit.display
    for camera in visit.cameras:
        try:
            response, before, after = measure_response(catalog, visit.station, display, camera)
        except CapturesError as error:
            yield Outcome(CalibrationKind.RESPONSE, camera.name, display.name, False, str(error))
            continue
        pair = {"camera": camera.name, "display": display.name}
        add_calibration(
            catalog,
            CalibrationKind.RESPONSE,
            response.to_json(),
            **pair,
            simulated=is_simulated(camera),
        )
        summary = f"the charts are {before:.1f} levels RMS off, and {after:.1f} once corrected"
        errors = {"rms_levels_before": before, "rms_levels_after": after}
        yield Outcome(CalibrationKind.RESPONSE, camera.name, display.name, True, summary, errors)


STEPS: tuple[Step, ...] = (settle_step, lens_step, pose_step, response_step)


def calibrate_bench(
    catalog: Catalog,
    station: Station,
    displays: Sequence[str],
    cameras: Sequence[str],
    *,
    by_hand: bool = False,
    steps: Sequence[Step] = STEPS,
) -> Iterator[Outcome]:
    """Each outcome is stored before it is yielded, so stopping keeps what was done."""
    motors = has_motors(station.stage.limits()) and not by_hand
    lenses_done: set[str] = set()
    pose = None
    for setup, swap in tour(station, displays, cameras):
        if swap:
            station.operator.confirm(swap)
        opened = []
        for name in setup.cameras:
            try:
                station.cameras[name].open()
                opened.append(station.cameras[name])
            except DeviceError as error:
                yield Outcome("open", name, None, False, str(error))
        if not opened:
            continue
        display = station.open_display(setup.display)
        if motors:
            let_aim(station, display, opened)
            pose = _face_the_screen(station, display, homed=pose is not None)
        else:
            station.operator.confirm(f"Aim at the centre of {display.name!r}, from straight ahead.")
        visit = Visit(catalog, station, display, opened, pose, lenses_done)
        for step in steps:
            yield from step(visit)
    # A zero that is confirmed by hand is then still right for the next command.
    if pose and (home := station.stage.limits().home):
        clearance = station.clearance(display.name)
        if not check_route([home], station.stage.limits(), clearance, pose):
            station.stage.travel(home, clearance)


def _face_the_screen(station: Station, display: DisplayHandle, *, homed: bool) -> Pose:
    limits = station.stage.limits()
    # A home at an end switch is no place to aim from: the display's width away is.
    wanted = max(30.0, round(display.size_mm()[0] / 10))
    pose = nearest_by_motors(Pose(0, 0, wanted), pose_from(limits), limits)
    clearance = room_for(station, [display.name], [pose])
    if not homed:
        home_stage(station, [display.name])
    station.stage.travel(pose, clearance)
    station.operator.sleep(station.bench.stage.settle_s)
    return pose

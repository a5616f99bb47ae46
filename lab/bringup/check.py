"""Trying every device of a bench. Nothing moves, and one failure does not end the check."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from captures import store
from captures.catalog import Catalog
from captures.errors import CapturesError
from captures.file_names import folded, short_hash
from captures.locate import Located
from captures.photo import read_photo
from lab.bench.aiming import DevicePair, lens_calibration
from lab.bench.bench_file import choose_devices, listed_devices
from lab.bench.clearance import check_homing
from lab.bench.handles import CameraHandle, DisplayHandle
from lab.bench.station import Station, open_station
from lab.bench.worker import result_of
from lab.bringup.advice import advise, describe, mark_up
from lab.bringup.setups import ask_to_aim, visit_setups
from lab.errors import LabError
from lab.sweep.checks import round_pose
from rigs.bench import Bench
from rigs.errors import RigError, Stopped
from rigs.protocols import AxisLimits, DeviceInfo


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    summary: str
    advice: list[str] = field(default_factory=list)
    photo: str | None = None

    def __str__(self) -> str:
        head = f"{'ok' if self.ok else 'FAILED':6}  {self.subject}: {self.summary}"
        return f"\n{'':8}".join([head, *self.advice, *filter(None, [self.photo])])


def check_bench(
    bench: Bench,
    lab_folder: str | Path,
    displays: Sequence[str] | None,
    cameras: Sequence[str] | None,
    report: Callable[[Finding], None],
) -> list[Finding]:
    """Try the named devices, or else all. `report` gets each finding as soon as it is made."""
    listed_devices(bench)
    names = choose_devices(bench, "display", displays), choose_devices(bench, "camera", cameras)
    findings = []
    with Catalog(lab_folder) as catalog, open_station(bench) as station:
        catalog.require_writable()
        for finding in _Checker(catalog, station).check_all(*names):
            findings.append(finding)
            report(finding)
    return findings


class _Checker:
    def __init__(self, catalog: Catalog, station: Station) -> None:
        self._catalog, self._station = catalog, station
        self._works: dict[str, bool] = {}
        self._photo_names: set[str] = set()

    def check_all(self, displays: Sequence[str], cameras: Sequence[str]) -> Iterator[Finding]:
        station = self._station
        yield from self._once("stage", self._stage)
        if station.bench.notify:
            problem = station.operator.call("this is a test of the notify command.")
            yield Finding("notify", problem is None, problem or "a test message was sent")
        for setup, swap in visit_setups(station, displays, cameras):
            self._ask_for_swap(swap)
            yield from self._setup(setup.display, setup.cameras)
        for display in displays if not cameras else ():
            yield from self._setup(display, ())
            station.close_display(display)
        if not displays:
            yield from self._setup(None, cameras)

    def _ask_for_swap(self, swap: str | None) -> None:
        try:
            if swap:
                self._station.operator.confirm(swap)
        except Stopped:
            # With nobody to swap, the photo shows what is on the rig.
            self._station.operator.raise_if_stopped()

    def _once(
        self, subject: str, attempt: Callable[..., Finding], *handles: object
    ) -> Iterator[Finding]:
        """Make a check unless it was made before. An error becomes a failed finding."""
        if subject in self._works:
            return
        self._station.operator.raise_if_stopped()
        try:
            finding = attempt(subject, *handles)
        except Exception as error:  # A bug in one driver must not end the check of others.
            self._station.operator.raise_if_stopped()
            explained = isinstance(error, RigError | CapturesError | OSError)
            finding = Finding(subject, False, str(error) if explained else repr(error))
        self._works[subject] = finding.ok
        yield finding

    def _setup(self, display: str | None, cameras: Sequence[str]) -> Iterator[Finding]:
        station = self._station
        # Cameras first: a phone's QR code must be on the terminal before a frame covers it.
        for name in cameras:
            yield from self._once(f"camera {name}", self._camera, station.cameras[name])
        if display is not None:
            yield from self._once(f"display {display}", self._display, station.displays[display])
            if self._works["stage"] and self._works[f"display {display}"]:
                yield from self._homing(display)
        working = [station.cameras[name] for name in cameras if self._works[f"camera {name}"]]
        if display is None or not self._works[f"display {display}"]:
            for camera in working:
                yield from self._once(f"{camera.name} alone", self._alone, camera)
            return
        screen = station.displays[display]
        ask_to_aim(station, screen, [camera for camera in working if camera.info])
        for camera in working:
            yield from self._once(f"{camera.name} on {display}", self._pair, screen, camera)

    def _stage(self, subject: str) -> Finding:
        stage = self._station.stage
        limits, info = stage.limits(), stage.open()
        if problem := info.details.get("not_ready"):
            return Finding(subject, False, str(problem))
        axes = [
            _describe_axis("pan", limits.pan_deg, "°"),
            _describe_axis("tilt", limits.tilt_deg, "°"),
            _describe_axis("distance", limits.distance_cm, " cm"),
        ]
        return Finding(subject, True, ", ".join([_describe_device(info), *axes]))

    def _homing(self, display: str) -> Iterator[Finding]:
        """Yield a finding only if homing could bring a camera too near this display."""
        subject = f"homing with {display}"
        if subject in self._works:
            return
        self._works[subject] = True
        try:
            if question := check_homing(self._station, [display]):
                yield Finding(subject, True, "a person is asked each time", [question])
        except (LabError, RigError) as error:
            yield Finding(subject, False, str(error))

    def _camera(self, subject: str, camera: CameraHandle) -> Finding:
        info = camera.open()
        calibrated = lens_calibration(self._catalog, camera)
        advice = [] if calibrated else ["Run `nimark-lab calibrate`, so that poses are measured."]
        return Finding(subject, True, _describe_device(info), advice)

    def _display(self, subject: str, display: DisplayHandle) -> Finding:
        info = self._station.open_display(display.name).open()
        width_cm, advice = display.size().width_mm / 10, []
        if not display.spec.width_cm and not info.simulated:
            advice.append("That width is what the monitor reports. Measure it, and set width_cm.")
        elif info.width_mm and abs(info.width_mm / 10 / width_cm - 1) > 0.05:
            advice.append(f"The display itself says {info.width_mm / 10:.1f} cm. Measure again.")
        summary = (
            f"{_describe_device(info)}, {info.width_px}×{info.height_px} px, {width_cm:.1f} cm wide"
        )
        return Finding(subject, True, summary, advice)

    def _pair(self, subject: str, display: DisplayHandle, camera: CameraHandle) -> Finding:
        camera.open()
        self._station.open_display(display.name)
        found = DevicePair(self._catalog, self._station, display, camera).aim()
        if found.problem or not found.located:
            return self._with_photo(Finding(subject, False, str(found.problem)), found.photo, None)
        summary = describe(found.located)
        if found.located.pose:
            measured = lens_calibration(self._catalog, camera)
            pose = round_pose(found.located.pose, 1 if measured else 0)
            summary += f"; from {pose}" if measured else f"; from about {pose}"
        advice = advise(found.located)
        if found.shrunk_to_cm:
            advice.append(
                "From here a picture of full size is not in view. Step back, or set "
                f"size = {found.shrunk_to_cm:g} under [frame] in the plan."
            )
        return self._with_photo(Finding(subject, True, summary, advice), found.photo, found.located)

    def _alone(self, subject: str, camera: CameraHandle) -> Finding:
        camera.open()
        file = result_of(camera.shoot()[1])[0]
        self._catalog.keep(file.data, "photos", file.name)
        width, height = read_photo(file.data, name=file.name, reduce=8).size_px
        summary = f"{width}×{height} px, with no display to aim at"
        return self._with_photo(Finding(subject, True, summary), file.data, None)

    def _with_photo(self, finding: Finding, photo: bytes, located: Located | None) -> Finding:
        name = re.sub(r"[^\w-]+", "-", finding.subject)[:50]
        if folded(name) in self._photo_names:
            name += f"-{short_hash(finding.subject.encode())}"
        self._photo_names.add(folded(name))
        path = self._catalog.folder / "checks" / f"{name}.jpg"
        lines = [f"{finding.subject}: {finding.summary}", *finding.advice]
        try:
            store.write_atomically(path, mark_up(photo, located, lines))
        except CapturesError:  # The finding already says that the file is broken.
            store.remove_leftover(path)
            return finding
        return replace(finding, photo=str(path))


def _describe_device(info: DeviceInfo) -> str:
    names = [info.details.get(key) for key in ("model", "firmware", "monitor")]
    simulated = "simulated" if info.simulated else None
    return ", ".join(map(str, filter(None, [info.route, *names, simulated])))


def _describe_axis(name: str, axis: AxisLimits, unit: str) -> str:
    if axis.by_hand:
        return f"{name} by hand"
    if axis.low == axis.high:
        return f"{name} fixed at {axis.low:g}{unit}"
    return f"{name} {axis.low:g} to {axis.high:g}{unit}"

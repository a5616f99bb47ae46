"""Aiming shots: a test frame, photographed to see whether and from where a camera sees it."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from captures.calibration import Intrinsics
from captures.catalog import Catalog
from captures.catalog.calibrations import Calibration, find_calibration
from captures.errors import CapturesError
from captures.frame import CODE_BITS, Layout, lay_out, render_frame
from captures.locate import Located, Rejected, locate
from captures.photo import read_photo
from lab.bench.handles import CameraHandle, DisplayHandle
from lab.bench.screen_size import last_size_in_lab
from lab.bench.station import Station
from lab.bench.worker import result_of
from lab.plan import Frame
from rigs.errors import DeviceError
from rigs.gimbal import mounted_pose
from rigs.pose import Pose
from rigs.protocols import PhotoFile, Pixels

_OUT_OF_VIEW = ("nothing found", "picture cut off")
_STALE = "The photo shows an earlier frame. Run `nimark-lab calibrate`, or raise settle_s."


@dataclass(frozen=True)
class Aim:
    """`problem` is None if the photo shows the very frame that was on the screen."""

    photo: bytes
    located: Located | None
    problem: str | None
    out_of_view: bool = False
    shrunk_to_cm: float | None = None


def is_simulated(camera: CameraHandle) -> bool:
    return camera.open().simulated


def lens_calibration(catalog: Catalog, camera: CameraHandle) -> Calibration | None:
    return find_calibration(
        catalog, "intrinsics", camera=camera.name, simulated=is_simulated(camera)
    )


def settle_s(catalog: Catalog, display: DisplayHandle, cameras: Iterable[CameraHandle]) -> float:
    """The longest wait that the display, a camera or a pair's calibration asks for."""
    waits = [display.spec.settle_s]
    for camera in cameras:
        found = find_calibration(
            catalog,
            "settle",
            camera=camera.name,
            display=display.name,
            simulated=is_simulated(camera),
        )
        waits += [camera.spec.settle_s, found.data["settle_s"] if found else 0.0]
    return max(waits)


def photograph(
    catalog: Catalog,
    station: Station,
    display: DisplayHandle,
    camera: CameraHandle,
    frame: Pixels,
    wait_s: float | None = None,
) -> list[PhotoFile]:
    """Show a frame and take one photo outside any shot. Its files are kept in the store."""
    if not display.knows_stored_sizes:
        display.expect(None, last_size_in_lab(catalog, display.name))
    wait_s = settle_s(catalog, display, [camera]) if wait_s is None else wait_s
    camera.open()
    try:
        display.show(frame)
        station.operator.sleep(wait_s)
        files = result_of(camera.shoot()[1])
    finally:
        display.release()
    for file in files:
        catalog.keep(file.data, "photos", file.name)
    return files


def aim(
    catalog: Catalog,
    station: Station,
    display: DisplayHandle,
    camera: CameraHandle,
    frame: Frame | None = None,
    wait_s: float | None = None,
    *,
    calibrated: bool = True,
) -> Aim:
    """The pose comes from the lens calibration, or else roughly from the photo's EXIF.

    Without a plan's `frame`, a picture that is too large for the view is tried again smaller.
    """

    def attempt(layout: Layout) -> Aim:
        code = secrets.randbits(CODE_BITS)
        pixels = render_frame(_target(), layout, code)
        file = photograph(catalog, station, display, camera, pixels, wait_s)[0]
        return _read(file, layout, code, lens_calibration(catalog, camera) if calibrated else None)

    layout = _lay_out(display, frame or Frame())
    found = attempt(layout)
    if frame is None and found.out_of_view:
        size_cm = round(layout.shown_mm[0] / 20, 1)
        if not (smaller := attempt(_lay_out(display, Frame(size=size_cm)))).problem:
            return replace(smaller, shrunk_to_cm=size_cm)
    return found


def _lay_out(display: DisplayHandle, frame: Frame) -> Layout:
    info = display.open()
    screen = (info.width_px, info.height_px), display.size_mm()[0]
    square = partial(lay_out, *screen, (512, 512), surround=frame.surround)
    try:
        return square(size="fit" if frame.size == "native" else frame.size)
    except CapturesError:  # A width that suits wide covers may be too much for a square.
        return square()


def _read(file: PhotoFile, layout: Layout, code: int, calibration: Calibration | None) -> Aim:
    try:
        if calibration:
            intrinsics: Intrinsics | None = Intrinsics.from_json(dict(calibration.data))
        else:
            photo = read_photo(file.data, name=file.name, reduce=8)
            intrinsics = Intrinsics.guess(photo.size_px, photo.exif)
        located = locate(file.data, [layout], name=file.name, intrinsics=intrinsics)
    except CapturesError as error:
        unseen = isinstance(error, Rejected) and error.reason in _OUT_OF_VIEW
        return Aim(file.data, None, str(error), out_of_view=unseen)
    return Aim(file.data, located, None if located.code == code else _STALE)


def measure_stage_pose(
    catalog: Catalog,
    station: Station,
    display: DisplayHandle,
    camera: CameraHandle,
    frame: Frame | None = None,
) -> Pose | None:
    """Where the stage is by an aiming shot; None if the photo does not tell."""
    try:
        found = aim(catalog, station, display, camera, frame)
    except DeviceError:
        return None
    if found.problem or not found.located or not found.located.pose:
        return None
    lens = stage = Pose(*found.located.pose)
    gimbal = station.stage.limits().gimbal
    for _ in range(8):  # `mounted_pose` has no closed inverse, and this converges in a few steps
        seen = mounted_pose(stage, camera.spec.offset_cm, gimbal)
        axes = zip(vars(stage).values(), vars(lens).values(), vars(seen).values(), strict=True)
        stage = Pose(*(guess + wanted - got for guess, wanted, got in axes))
    return stage


def _target() -> Pixels:
    """Rings and a cross, which give autofocus something to hold."""
    y, x = np.mgrid[-255.5:256, -255.5:256]
    grey = np.where(np.hypot(x, y) // 32 % 2, 190, 70).astype(np.uint8)
    grey[(np.abs(x) < 2) | (np.abs(y) < 2)] = 255
    return np.repeat(grey[..., None], 3, axis=2)

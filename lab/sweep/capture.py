"""One showing: put up its frame, fire the cameras, and send their photos on to be kept and judged.

Only the exposure holds up the next showing. Downloads, storing and judging run beside it.
"""

import hashlib
import itertools
import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from captures.catalog import Catalog
from captures.catalog.arrivals import add_capture
from captures.catalog.runs import Run
from captures.catalog.showings import add_showing
from captures.errors import CapturesError
from captures.frame import CODE_BITS, lay_out, render_frame
from lab.bench.handles import CameraHandle, DisplayHandle
from lab.bench.screen_size import last_size_in_lab, size_in_run
from lab.bench.station import Station
from lab.bench.worker import Worker, result_of
from lab.data.marks import shown_pixels
from lab.errors import LabError
from lab.plan import Frame, Plan
from lab.sweep.checks import Fault, check_capture
from lab.sweep.schedule import Shot
from rigs.errors import DeviceError, Stopped
from rigs.protocols import DeviceInfo, PhotoFile, Pixels

_MIN_FREE_BYTES = 200_000_000
_COVER_SIZES = """
SELECT name, width_px, height_px FROM covers
WHERE id IN (SELECT cover_id FROM shots WHERE run_id = ?) GROUP BY width_px, height_px
"""
_SHOWN = """
SELECT message, marked_by, display, stage_pan_deg, stage_tilt_deg, stage_distance_cm, repeat
FROM shots WHERE id = ?
"""
_codes = threading.Lock()


@dataclass(frozen=True)
class Drawn:
    showing_id: int
    pixels: Pixels


def draw(
    catalog: Catalog,
    run: Run,
    frame: Frame,
    screen_px: tuple[int, int],
    width_mm: float,
    shot_id: int,
    *,
    names_shot: bool = False,
) -> Drawn:
    """Render the frame for a shot's picture under a new code, and record the showing."""
    picture = shown_pixels(catalog, shot_id)
    size_px = picture.shape[1], picture.shape[0]
    layout = lay_out(screen_px, width_mm, size_px, **frame.model_dump())
    with _codes:
        code = _new_code(catalog, run, shot_id)
        showing_id = add_showing(catalog, run.id, code, layout, shot_id if names_shot else None)
    return Drawn(showing_id, render_frame(picture, layout, code))


def _new_code(catalog: Catalog, run: Run, shot_id: int) -> int:
    """One that the run has not used. Hashed, not random, so that a simulated run repeats."""
    shown = run.name, *catalog.rows(_SHOWN, [shot_id])[0]
    digests = (hashlib.sha256(repr((shown, n)).encode()).digest() for n in itertools.count())
    codes = (int.from_bytes(digest) % (1 << CODE_BITS) for digest in digests)
    used = "SELECT 1 FROM showings WHERE run_id = ? AND code = ?"
    return next(code for code in codes if not catalog.value(used, [run.id, code]))


class Shooter:
    def __init__(self, catalog: Catalog, run: Run, plan: Plan, station: Station) -> None:
        self._catalog, self._run, self._plan, self._station = catalog, run, plan, station
        for name in station.displays.keys() & set(plan.displays):
            size = size_in_run(catalog, run, name)
            station.displays[name].expect(size, None if size else last_size_in_lab(catalog, name))
        self._painter = Worker("frames")
        self._keepers = ThreadPoolExecutor(2 * len(plan.cameras) + 1, "captures")

    def check_fit(self, display: DisplayHandle) -> None:
        """Refuse now a cover that this display cannot show at the plan's size."""
        info, frame = display.open(), self._plan.frame.model_dump()
        for name, *size_px in self._catalog.rows(_COVER_SIZES, [self._run.id]):
            try:
                lay_out(
                    (info.width_px, info.height_px), display.size_mm()[0], tuple(size_px), **frame
                )
            except CapturesError as error:
                raise LabError(
                    f"the cover {name} on the display {display.name!r}: {error}"
                ) from error

    def prepare(self, display: DisplayHandle, shot: Shot) -> Future[Drawn]:
        info = display.open()
        screen = (info.width_px, info.height_px), display.size_mm()[0]
        return self._painter.submit(
            lambda: draw(self._catalog, self._run, self._plan.frame, *screen, shot.id)
        )

    def shoot(
        self, display: DisplayHandle, drawn: Drawn, shots: Sequence[Shot], settle_s: float
    ) -> dict[Future[Fault | None], Shot]:
        """Returns once the exposures have ended. A future raises if its camera failed.

        Raises `DeviceError` only for the display, and `PositionLost` for the stage.
        """
        self._check_disk()
        station, shown_on = self._station, display.open()
        verdicts, exposures = {}, []
        try:
            display.show(drawn.pixels)
            station.operator.sleep(settle_s)
            cameras = [station.cameras[shot.camera] for shot in shots]
            for camera in cameras:
                camera.await_idle()
            station.operator.raise_if_stopped()
            station.stage.confirm_unmoved()
            for shot, camera in zip(shots, cameras, strict=True):
                if camera.info is None:  # its last download failed; the shot comes round again
                    continue
                record = self._record(display, shown_on, camera, camera.info)
                exposed, files = camera.shoot()
                exposures.append(exposed)
                verdict = self._keepers.submit(self._keep, shot, drawn.showing_id, record, files)
                station.operator.shutdown.wait_for(verdict)
                verdicts[verdict] = shot
            for exposed in exposures:
                _wait_for(exposed)
        finally:
            display.release()
        return verdicts

    def _record(
        self, display: DisplayHandle, screen: DeviceInfo, camera: CameraHandle, lens: DeviceInfo
    ) -> dict[str, Any]:
        stage = self._station.stage.info
        details = {
            "camera": {**lens.details, "note": camera.spec.note, "mount": camera.spec.mount},
            "display": {**screen.details, "note": display.spec.note, "route": screen.route},
            "stage": stage.route if stage else None,
            "note": self._station.bench.note,
        }
        # A virtual stage moves no real camera, so the pose on such a capture is made up too.
        simulated = lens.simulated or screen.simulated or bool(stage and stage.simulated)
        return {"simulated": simulated, "route": lens.route, "details": details}

    def _keep(
        self, shot: Shot, showing_id: int, record: dict[str, Any], arriving: Future[list[PhotoFile]]
    ) -> Fault | None:
        files = arriving.result()
        record["details"]["file"] = dict(files[0].details)
        named = [(file.name, file.data) for file in files]
        capture_id = add_capture(
            self._catalog, self._run, shot.id, named, showing_id=showing_id, **record
        )
        if self._station.operator.given_up.is_set():
            raise Stopped("Stopped by the operator.")  # The photo is checked on resuming.
        return check_capture(self._catalog, capture_id, self._plan.checks)

    def _check_disk(self) -> None:
        if shutil.disk_usage(self._catalog.folder).free < _MIN_FREE_BYTES:
            raise LabError(
                f"{self._catalog.folder} has under {_MIN_FREE_BYTES // 10**6} MB free, so no "
                f"further photo was taken. Make room, then: nimark-lab resume {self._run.name}"
            )

    def close(self) -> None:
        """Wait until every photo that was taken has been kept."""
        self._keepers.shutdown()
        self._painter.call(lambda: None)
        self._painter.shutdown()


def _wait_for(exposed: Future[None]) -> None:
    try:
        result_of(exposed)
    except DeviceError:
        return  # The same error reaches the verdict, where it is counted against the camera.

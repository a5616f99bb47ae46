"""Whether a capture shows what its shot asked for. It never sees the cover or the message."""

import json
import sqlite3
from dataclasses import dataclass

from captures.calibration import Intrinsics
from captures.catalog import Catalog
from captures.catalog.calibrations import Calibration, find_calibration
from captures.catalog.rectifications import add_rectification
from captures.catalog.verdicts import accept, reject
from captures.errors import CapturesError
from captures.frame import Layout
from captures.locate import Located, Rejected, locate, locate_unmarked
from captures.photo import MissingDecoder
from lab.plan import Checks
from rigs.pose import Pose

_CAPTURE = """
SELECT captures.id, captures.sha256, captures.simulated, name, camera, code, layout,
    pan_deg, tilt_deg, distance_cm
FROM captures
JOIN shots ON shots.id = captures.shot_id
JOIN showings ON showings.id = showing_id
JOIN capture_files ON capture_files.capture_id = captures.id AND position = 0
WHERE captures.id = ?
"""
_ALREADY_COUNTED = """
SELECT captures.id FROM captures JOIN shots ON shots.id = shot_id
WHERE sha256 = :sha256 AND captures.id < :id AND NOT captures.simulated
"""
_DEVICE_FAULTS = (
    *("stale frame", "broken file", "unsupported file", "mirrored"),
    *("wrong pose", "wrong calibration"),
)
_STALE = "Raise settle_s for the display or the camera, or run `nimark-lab calibrate`."


@dataclass(frozen=True)
class Fault:
    reason: str
    explanation: str

    @property
    def of_the_device(self) -> bool:
        """A photo in which nothing is found may be a result of the pose. These never are."""
        return self.reason in _DEVICE_FAULTS


def check_capture(catalog: Catalog, capture_id: int, checks: Checks) -> Fault | None:
    """Accept the capture, or reject it and return why."""
    capture = catalog.rows(_CAPTURE, [capture_id])[0]
    layout = Layout.from_json(json.loads(capture["layout"]))
    calibration = find_calibration(
        catalog, "intrinsics", camera=capture["camera"], simulated=capture["simulated"]
    )
    calibration = calibration if layout.markers else None
    found = _find(catalog, capture, layout, calibration)
    if isinstance(found, Fault):
        fault: Fault | None = found
    else:
        source = "markers" if layout.markers else "detected"
        add_rectification(catalog, capture_id, found, source, calibration)
        fault = _pose_fault(found, capture, checks) or _quality_fault(found, checks)
    if fault:
        reject(catalog, capture_id, fault.reason, fault.explanation)
    else:
        accept(catalog, capture_id)
    return fault


def _find(
    catalog: Catalog, capture: sqlite3.Row, layout: Layout, calibration: Calibration | None
) -> Located | Fault:
    data, name = catalog.read(capture["sha256"]), capture["name"]
    try:
        if not layout.markers:
            located = locate_unmarked(data, name)
        else:
            intrinsics = Intrinsics.from_json(dict(calibration.data)) if calibration else None
            located = locate(data, [layout], name=name, intrinsics=intrinsics)
    except MissingDecoder:
        raise  # The capture stays unchecked, and is judged on resuming.
    except Rejected as error:
        return Fault(error.reason, str(error))
    except CapturesError as error:
        return Fault("wrong calibration", str(error))
    if layout.markers and located.code != capture["code"]:
        return Fault("stale frame", f"{name} shows another frame than this shot's. {_STALE}")
    # Without a code, only a repeated file betrays a stale frame.
    where = {"sha256": capture["sha256"], "id": capture["id"]}
    if not layout.markers and (earlier := catalog.value(_ALREADY_COUNTED, where)):
        return Fault("stale frame", f"{name} is the file of capture {earlier} again. {_STALE}")
    return located


def _pose_fault(located: Located, shot: sqlite3.Row, checks: Checks) -> Fault | None:
    if located.pose is None:
        return None
    seen, wanted = Pose(*located.pose), Pose(shot["pan_deg"], shot["tilt_deg"], shot["distance_cm"])
    off_deg = max(abs(seen.pan_deg - wanted.pan_deg), abs(seen.tilt_deg - wanted.tilt_deg))
    off_percent = 100 * abs(seen.distance_cm / wanted.distance_cm - 1)
    if off_deg <= checks.pose_tolerance_deg and off_percent <= checks.distance_tolerance_percent:
        return None
    rounded = Pose(*(round(value, 1) for value in located.pose))
    return Fault(
        "wrong pose",
        f"The markers put the lens at {rounded}, not at {wanted}. Check for lost steps, a moved "
        "mount or a wrong width_cm.",
    )


def _quality_fault(located: Located, checks: Checks) -> Fault | None:
    quality = located.quality
    blur_px, clipped = quality.blur_px or 0, 100 * (quality.clipped_dark + quality.clipped_bright)
    if checks.max_blur_px is not None and blur_px > checks.max_blur_px:
        return Fault("blurred", f"Its blur of {blur_px:.1f} px is over the plan's max_blur_px.")
    if checks.max_clipped_percent is not None and clipped > checks.max_clipped_percent:
        return Fault("clipped", f"{clipped:.1f}% is clipped, over the plan's max_clipped_percent.")
    return None

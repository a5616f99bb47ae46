"""Checking that a capture shows what its shot asked for, without its cover or its message."""

from collections.abc import Iterable
from typing import NamedTuple

from captures.calibration import Intrinsics
from captures.catalog import (
    Calibration,
    CalibrationKind,
    Capture,
    Catalog,
    CornersFrom,
    Showing,
    accept_capture,
    add_rectification,
    earlier_capture_of_file,
    find_calibration,
    get_capture,
    get_shot,
    get_showing,
    reject_capture,
)
from captures.errors import CapturesError
from captures.factors import Levels
from captures.locate import Located, Rejected, locate, locate_unmarked
from captures.photo import MissingDecoder
from captures.reasons import UNREADABLE, Reason
from lab.plan import Checks
from lab.sweep.schedule import pose_of
from rigs.pose import Pose

# Any other reason, such as that nothing was found, may be a true result of the pose.
DEVICE_FAULTS = (
    *UNREADABLE,
    *(Reason.STALE_FRAME, Reason.MIRRORED, Reason.WRONG_POSE, Reason.WRONG_CALIBRATION),
)
_STALE = "Raise settle_s for the display or the camera, or run `nimark-lab calibrate`."


class Rejection(NamedTuple):
    reason: Reason
    explanation: str


class ShownPicture(NamedTuple):
    found: Located | Rejection
    source: CornersFrom
    calibration: Calibration | None


def check_capture(
    catalog: Catalog, capture_id: int, checks: Checks, picture: ShownPicture | None = None
) -> Rejection | None:
    """Accept the capture, or reject it and return why. `picture` saves finding it again."""
    capture = get_capture(catalog, capture_id)
    assert capture.showing_id is not None
    showing, shot = get_showing(catalog, capture.showing_id), get_shot(catalog, capture.shot_id)
    found, source, calibration = picture or find_shown_picture(
        catalog,
        showing,
        shot.levels,
        (capture.name, catalog.read(capture.sha256)),
        simulated=capture.simulated,
        video=capture.is_video_frame,
    )
    if isinstance(found, Rejection):
        rejection: Rejection | None = found
    elif not (rejection := _check_frame(catalog, capture, showing, found)):
        add_rectification(catalog, capture_id, found, source, calibration)
        wanted = pose_of(shot.levels)
        rejection = _check_pose(found, wanted, checks) or _check_quality(found, checks)
    if rejection:
        reject_capture(catalog, capture_id, *rejection)
    else:
        accept_capture(catalog, capture_id)
    return rejection


def find_shown_picture(
    catalog: Catalog,
    showing: Showing,
    levels: Levels,
    file: tuple[str, bytes],
    *,
    simulated: bool,
    video: bool = False,
) -> ShownPicture:
    """Locate a showing's picture in a photo, given as (name, bytes). Nothing is written."""
    (name, data), layout = file, showing.layout
    source, calibration = CornersFrom.MARKERS if layout.markers else CornersFrom.DETECTED, None
    # A calibration holds for one focal length, and a camera crops and stabilises its videos.
    if layout.markers and not (levels.conditions.changes_lens or video):
        kind = CalibrationKind.INTRINSICS
        calibration = find_calibration(catalog, kind, camera=levels.camera, simulated=simulated)
    found: Located | Rejection
    try:
        if not layout.markers:
            found = locate_unmarked(data, name)
        else:
            intrinsics = Intrinsics.from_json(dict(calibration.data)) if calibration else None
            found = locate(data, [layout], name=name, intrinsics=intrinsics)
    except MissingDecoder:
        raise  # The capture stays unchecked, and is checked on resuming.
    except Rejected as error:
        found = Rejection(error.reason, str(error))
    except CapturesError as error:
        found = Rejection(Reason.WRONG_CALIBRATION, str(error))
    return ShownPicture(found, source, calibration)


def _check_frame(
    catalog: Catalog, capture: Capture, showing: Showing, located: Located
) -> Rejection | None:
    if showing.layout.markers and located.code != showing.code:
        stale = "shows another frame than this shot's"
    # Without markers, a stale frame is detected only if the file is identical.
    elif not showing.layout.markers and (earlier := earlier_capture_of_file(catalog, capture)):
        stale = f"is the file of capture {earlier} again"
    else:
        return None
    return Rejection(Reason.STALE_FRAME, f"{capture.name} {stale}. {_STALE}")


def round_pose(values: Iterable[float], digits: int = 1) -> Pose:
    return Pose(*(round(value, digits) + 0.0 for value in values))  # + 0.0 turns -0.0 into 0.0


def compare_poses(seen: Pose, wanted: Pose, checks: Checks) -> tuple[bool, float, float]:
    """Return whether `seen` is within the tolerances, and its error in degrees and in percent."""
    off_deg = max(abs(seen.pan_deg - wanted.pan_deg), abs(seen.tilt_deg - wanted.tilt_deg))
    off_percent = 100 * abs(seen.distance_cm / wanted.distance_cm - 1)
    ok = off_deg <= checks.pose_tolerance_deg and off_percent <= checks.distance_tolerance_percent
    return ok, off_deg, off_percent


def _check_pose(located: Located, wanted: Pose, checks: Checks) -> Rejection | None:
    if located.pose is None or compare_poses(Pose(*located.pose), wanted, checks)[0]:
        return None
    return Rejection(
        Reason.WRONG_POSE,
        f"The markers put the lens at {round_pose(located.pose)}, not at {wanted}. Check for lost "
        "steps, a moved mount or a wrong width_cm.",
    )


def _check_quality(located: Located, checks: Checks) -> Rejection | None:
    quality = located.quality
    blur_px, clipped = quality.blur_px or 0, 100 * (quality.clipped_dark + quality.clipped_bright)
    if checks.max_blur_px is not None and blur_px > checks.max_blur_px:
        why = f"Its blur of {blur_px:.1f} px is over the plan's max_blur_px."
        return Rejection(Reason.BLURRED, why)
    if checks.max_clipped_percent is not None and clipped > checks.max_clipped_percent:
        why = f"{clipped:.1f}% is clipped, over the plan's max_clipped_percent."
        return Rejection(Reason.CLIPPED, why)
    return None

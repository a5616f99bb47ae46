"""Clearance for homing on switches, which may start anywhere within the limits."""

import math

from rigs.motion import Clearance, margin_violation
from rigs.protocols import Limits


def homing_obstacle(limits: Limits, clearance: Clearance) -> str | None:
    """Return why homing is unsafe even if the distance is homed first, or None if it is safe."""
    if limits.home is None:
        return None
    home_cm = limits.home.distance_cm
    reason = _problem(limits, clearance, home_cm, home_cm)
    return reason and (
        f"homing may pass {reason}. Move the home of distance_cm further back (its switch belongs "
        'at the far end), narrow the limits of the angles, or write homing = "confirm".'
    )


def any_order_from_cm(limits: Limits, clearance: Clearance) -> float | None:
    """Return the distance from which the axes may home in any order. None if any will do."""
    rail = limits.distance_cm
    if limits.home is None or rail.by_hand:
        return None
    if all(axis.by_hand or axis.low == axis.high for axis in (limits.pan_deg, limits.tilt_deg)):
        return None
    home_cm = limits.home.distance_cm
    if not _problem(limits, clearance, rail.low, home_cm):
        return None
    starts_cm = range(math.ceil(rail.low), math.ceil(home_cm))
    return next((cm for cm in starts_cm if not _problem(limits, clearance, cm, home_cm)), home_cm)


def _problem(limits: Limits, clearance: Clearance, near_cm: float, far_cm: float) -> str | None:
    """Check every angle that a motor may be at. Axes without a motor are at their home."""
    assert limits.home is not None
    home = limits.to_axes(limits.home)
    angles = [
        (home_deg, home_deg) if axis.by_hand else (axis.low, axis.high)
        for axis, home_deg in ((limits.pan_deg, home.pan_deg), (limits.tilt_deg, home.tilt_deg))
    ]
    return margin_violation((*angles, (near_cm, far_cm)), limits, clearance)

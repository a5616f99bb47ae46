"""The labels of factors and poses in tables and plots."""

from typing import Any

from captures.factors import FACTORS, POSE_FACTORS, UNKNOWN_POSE, PartialPose
from lab.scoring.summary import CORNERS_LABELS

AXES = tuple(factor.name for factor in POSE_FACTORS)
UNKNOWN = "not recorded"

_GROUPS = ("Standard", "Left", "Pan", "Right", "Below", "Tilt", "Above", "Distance", "Other poses")
_SIDES = {"pan": ("Left", "Pan", "Right"), "tilt": ("Below", "Tilt", "Above")}


def factor_head(name: str) -> str:
    return "photos" if name == "simulated" else name


def factor_label(name: str, value: Any) -> str:
    if value is None:
        return UNKNOWN
    if name == "simulated":
        return "simulated" if value else "real"
    if name == "corners":
        return CORNERS_LABELS[value]
    if name in FACTORS and (unit := FACTORS[name].unit) is not None and not isinstance(value, str):
        return f"{value + 0.0:.10g}{'' if unit in ('', '°') else ' '}{unit}"
    return str(value)


def pose_label(pose: PartialPose) -> str:
    known = [(axis, value) for axis, value in zip(AXES, pose, strict=True) if value is not None]
    parts = [f"{'' if a == 'distance' else a} {factor_label(a, v)}".strip() for a, v in known]
    return ", ".join(parts) or f"pose {UNKNOWN}"


def pose_head(pose: PartialPose, standard: PartialPose) -> tuple[str, str]:
    """Return the group and the name of a pose's column, as in the paper's Table 1."""
    changed = [(a, v) for a, v, own in zip(AXES, pose, standard, strict=True) if v != own]
    if pose == UNKNOWN_POSE:
        return "Pose", UNKNOWN
    if not changed:
        pan, tilt, distance = pose
        if pan == 0 and not tilt and distance is not None:
            return "Standard", f"0°, {factor_label('distance', distance)}"
        return "Standard", pose_label(pose)
    (axis, value), *others = changed
    if others or value is None:
        return "Other poses", pose_label(pose)
    if axis == "distance":
        return "Distance", factor_label(axis, value)
    return _SIDES[axis][(value >= 0) + (value > 0)], factor_label(axis, abs(value))


def short_pose(pose: PartialPose, standard: PartialPose) -> str:
    group, name = pose_head(pose, standard)
    if group == "Standard":
        return "standard"
    return name if group in ("Distance", "Other poses", "Pose") else f"{group.lower()} {name}"


def pose_order(pose: PartialPose, standard: PartialPose) -> tuple[float, ...]:
    group = pose_head(pose, standard)[0]
    rank = _GROUPS.index(group) if group in _GROUPS else len(_GROUPS)
    return rank, *(value or 0 for value in pose)

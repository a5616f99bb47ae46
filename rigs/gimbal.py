"""The two ways to stack a turntable and a tilt cradle, and the poses that their angles give.

The axis that carries the display is fixed in the display's frame. If that is the turntable, the
two angles are the pose's pan and tilt. If it is the cradle, they are pan and tilt in a frame whose
x and y are exchanged. Axis values are held in a `Pose`: turntable, cradle and distance.
"""

import math
from typing import Final, Literal

from rigs.pose import Pose

Gimbal = Literal["turntable-on-cradle", "cradle-on-turntable"]
DEFAULT_GIMBAL: Final = "turntable-on-cradle"


def to_axes(pose: Pose, gimbal: Gimbal) -> Pose:
    """Convert a pose to the axis values that give it."""
    return pose if gimbal == DEFAULT_GIMBAL else _swap_angles(_swap_lens_xy(pose))


def to_pose(axes: Pose, gimbal: Gimbal) -> Pose:
    """Convert axis values to the pose that they give."""
    return axes if gimbal == DEFAULT_GIMBAL else _swap_lens_xy(_swap_angles(axes))


def mounted_pose(pose: Pose, offset_cm: tuple[float, float, float], gimbal: Gimbal) -> Pose:
    """Return the pose of a lens on a mount, whose offset is as for `Pose.shifted`.

    A cradle on a turntable also rolls the picture in the camera's view, and the mount with it.
    """
    right_cm, up_cm, back_cm = offset_cm
    if gimbal == DEFAULT_GIMBAL or not (right_cm or up_cm):
        return pose.shifted(*offset_cm)
    return _swap_lens_xy(_swap_lens_xy(pose).shifted(up_cm, right_cm, back_cm))


def _swap_angles(pose: Pose) -> Pose:
    return Pose(pose.tilt_deg, pose.pan_deg, pose.distance_cm)


def _swap_lens_xy(pose: Pose) -> Pose:
    """Return the pose whose lens has this one's x and y exchanged."""
    pan_deg, tilt_deg = pose.pan_deg, pose.tilt_deg
    # With one angle at 0, swapping is exact. An angle of 90° or more stays beyond any limit.
    if not (0 < abs(pan_deg) < 90 and 0 < abs(tilt_deg) < 90):
        return _swap_angles(pose)
    y, x, z = Pose(pan_deg, tilt_deg, 1).lens_cm()
    angles = math.atan2(x, z), math.atan2(y, math.hypot(x, z))
    pan_deg, tilt_deg = (round(math.degrees(angle), 9) + 0.0 for angle in angles)
    return Pose(pan_deg, tilt_deg, pose.distance_cm)

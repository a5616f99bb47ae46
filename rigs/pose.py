"""Where the lens is, seen from the centre of the shown picture."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Pose:
    """Pan is negative to the left and tilt negative below, for someone facing the screen."""

    pan_deg: float
    tilt_deg: float
    distance_cm: float

    def lens_cm(self) -> tuple[float, float, float]:
        """Return the lens's position: to the right, up, and out of the screen."""
        pan, tilt = math.radians(self.pan_deg), math.radians(self.tilt_deg)
        level_cm = self.distance_cm * math.cos(tilt)
        return level_cm * math.sin(pan), self.distance_cm * math.sin(tilt), level_cm * math.cos(pan)

    def shifted(self, right_cm: float, up_cm: float, back_cm: float) -> "Pose":
        """Return the pose after a shift along the axes of a camera that faces the picture."""
        if not (right_cm or up_cm or back_cm):
            return self
        pan, tilt = math.radians(self.pan_deg), math.radians(self.tilt_deg)
        along_cm = self.distance_cm + back_cm
        level_cm = along_cm * math.cos(tilt) - up_cm * math.sin(tilt)
        x = level_cm * math.sin(pan) + right_cm * math.cos(pan)
        y = along_cm * math.sin(tilt) + up_cm * math.cos(tilt)
        z = level_cm * math.cos(pan) - right_cm * math.sin(pan)
        return Pose(
            math.degrees(math.atan2(x, z)),
            math.degrees(math.atan2(y, math.hypot(x, z))),
            math.hypot(x, y, z),
        )

    def __str__(self) -> str:
        return f"pan {self.pan_deg:g}°, tilt {self.tilt_deg:g}°, {self.distance_cm:g} cm"

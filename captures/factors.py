"""The factors of an experiment: what may differ between two shots of one picture.

`Levels` is their only definition. A shot's identity, merging, selection, manifest columns, command
options and table axes are derived from it. docs/architecture.md says how to add a factor.
"""

import math
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, get_type_hints


@dataclass(frozen=True)
class Factor:
    name: str
    """As options and table axes spell it: `pan`."""
    unit: str | None = None
    """As it is printed after a number. A factor whose levels are names has none."""
    limits: tuple[float, float] = (-math.inf, math.inf)
    """A level lies strictly between these."""
    of_pose: bool = False
    column: str = ""
    """As the catalog, manifests and records spell it: `pan_deg`. It is the field of `Levels`."""

    @property
    def planned_column(self) -> str:
        """The catalog's column with the plan's level. A mount's offsets shift the lens from it."""
        return f"stage_{self.column}" if self.of_pose else self.column

    def allows(self, level: float) -> bool:
        return self.limits[0] < level < self.limits[1]


class PartialPose(NamedTuple):
    """A pose of which any part may be unknown, as for an imported photo."""

    pan_deg: float | None = None
    tilt_deg: float | None = None
    distance_cm: float | None = None


class Levels(NamedTuple):
    """The level of each factor in one shot. None means that it was not recorded."""

    display: Annotated[str | None, Factor("display")] = None
    camera: Annotated[str | None, Factor("camera")] = None
    pan_deg: Annotated[float | None, Factor("pan", "°", (-90, 90), of_pose=True)] = None
    tilt_deg: Annotated[float | None, Factor("tilt", "°", (-90, 90), of_pose=True)] = None
    distance_cm: Annotated[float | None, Factor("distance", "cm", (0, math.inf), of_pose=True)] = (
        None
    )

    @property
    def pose(self) -> PartialPose:
        return PartialPose(self.pan_deg, self.tilt_deg, self.distance_cm)


FACTORS: dict[str, Factor] = {
    hint.__metadata__[0].name: replace(hint.__metadata__[0], column=column)
    for column, hint in get_type_hints(Levels, include_extras=True).items()
}
"""By name, in the order of `Levels`."""

POSE_FACTORS = tuple(factor for factor in FACTORS.values() if factor.of_pose)
UNKNOWN_POSE = PartialPose()

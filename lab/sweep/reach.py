"""Checking, before anything moves, that the stage can reach every pose of a run safely."""

from collections.abc import Sequence

from lab.bench.station import Station
from lab.errors import LabError
from lab.sweep.schedule import Setup
from rigs.motion import Clearance, check_route
from rigs.pose import Pose

_MAX_LISTED = 20


def out_of_reach(
    station: Station, setups: Sequence[Setup], *, dry: bool = False, start: Pose | None = None
) -> tuple[list[str], list[str]]:
    """Check every pose and move. Returns the obstacles, and the displays of unknown size.

    A dry run opens no real display, so it knows only the widths that the bench file gives.
    """
    limits = station.stage.limits()
    by_hand = all(axis.by_hand for axis in (limits.pan_deg, limits.tilt_deg, limits.distance_cm))
    obstacles: dict[str, None] = {}
    unknown: dict[str, None] = {}
    for setup in setups:
        display = station.displays[setup.display]
        was_open = display.info is not None
        if by_hand:
            clearance = Clearance(0, 0)
        elif dry and not display.spec.width_cm and display.spec.driver != "virtual":
            unknown[setup.display] = None
            clearance = Clearance(0, 0, station.bench.clearance.margin_cm)
        else:
            clearance = station.clearance(setup.display)
        if not was_open:
            display.close()
        poses = [stop.pose for stop in setup.stops]
        found = check_route(poses, limits, clearance, start)
        obstacles |= dict.fromkeys(map(str, found))
        blocked = {obstacle.pose for obstacle in found}
        start = next((pose for pose in reversed(poses) if pose not in blocked), start)
    return list(obstacles), list(unknown)


def refuse_unsafe(
    station: Station, setups: Sequence[Setup], *, dry: bool = False, start: Pose | None = None
) -> None:
    if obstacles := out_of_reach(station, setups, dry=dry, start=start)[0]:
        lines = "".join(f"\n  {line}" for line in obstacles[:_MAX_LISTED])
        more = (
            f"\n  and {len(obstacles) - _MAX_LISTED} more" if len(obstacles) > _MAX_LISTED else ""
        )
        raise LabError(f"these poses are out of reach on {station.bench.source}:{lines}{more}")

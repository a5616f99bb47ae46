"""Changing the display or cameras by hand, and proving with an aiming shot that it was done."""

from collections.abc import Callable

from captures.catalog import Catalog
from lab.bench.aiming import aim
from lab.bench.station import Station
from lab.plan import Plan
from lab.sweep.schedule import Setup
from rigs.bench import Bench
from rigs.errors import DeviceError


def swap_request(bench: Bench, before: Setup | None, after: Setup) -> str | None:
    """What to ask for. At the start, any device that shares its place may be the wrong one."""
    steps = []
    for specs, wanted, there in (
        (bench.displays, [after.display], [before.display] if before else []),
        (bench.cameras, after.cameras, before.cameras if before else []),
    ):
        for spec in (specs[name] for name in wanted if name not in there):
            sharing = sum(other.mount == spec.mount for other in specs.values())
            if spec.mount and sharing > 1:
                place = f"the mount {spec.mount!r}" if spec.kind == "camera" else "the rig"
                steps.append(f"the {spec.kind} {spec.name!r} on {place}")
    return f"Put {' and '.join(steps)}." if steps else None


def confirm_by_aiming(
    catalog: Catalog,
    station: Station,
    plan: Plan,
    display_name: str,
    camera_name: str,
    log: Callable[[str], None],
) -> None:
    """Return once the camera has photographed a fresh frame on the display."""
    while True:
        try:
            display = station.open_display(display_name)
            problem = aim(
                catalog, station, display, station.cameras[camera_name], plan.frame
            ).problem
        except DeviceError as error:
            problem = str(error)
        log(problem or f"{camera_name} sees {display_name}.")
        if problem is None:
            return
        station.operator.confirm(
            f"The aiming shot of {display_name!r} by {camera_name!r} failed. {problem} "
            "Correct this, and it is taken again."
        )

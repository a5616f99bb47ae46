"""Asking a person to change the display or cameras, and checking it with an aiming shot."""

from captures.catalog import EventKind, Run, log_event
from lab.bench.aiming import DevicePair
from lab.bench.station import Station
from lab.plan import plan_of
from lab.sweep.schedule import Setup
from rigs.bench import Bench
from rigs.errors import DeviceError


def close_unused(station: Station, before: Setup | None, after: Setup) -> None:
    """Close the devices of the last setup that the next one does not use."""
    if before and before.display != after.display:
        station.close_display(before.display)
    for name in set(before.cameras if before else ()) - set(after.cameras):
        station.cameras[name].close()


def swap_request(bench: Bench, before: Setup | None, after: Setup) -> str | None:
    """Return what to ask for. At the start, that is each device that shares its mount."""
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


def confirm_by_aiming(pair: DevicePair, run: Run) -> None:
    """Return once the camera has photographed a new frame on the display."""
    station, display, camera = pair.station, pair.display.name, pair.camera.name
    while True:
        try:
            station.open_display(display)
            problem = pair.aim(plan_of(run).frame).problem
        except DeviceError as error:
            problem = str(error)
        message = problem or f"{camera} sees {display}."
        log_event(pair.catalog, run, EventKind.AIMED, message, device=camera)
        if problem is None:
            return
        station.operator.confirm(
            f"The aiming shot of {display!r} by {camera!r} failed. {problem} "
            "Correct this, and it is taken again."
        )

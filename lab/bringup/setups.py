"""Visiting each display with each camera, with as few swaps as a run would ask for."""

import os
from collections.abc import Iterator, Sequence

from lab.bench.handles import CameraHandle, DisplayHandle
from lab.bench.station import Station
from lab.sweep.schedule import Picture, Setup, expand, schedule
from lab.sweep.swaps import swap_request
from rigs.bench import Bench
from rigs.drivers import Kind
from rigs.pose import Pose


def chosen(bench: Bench, kind: Kind, names: Sequence[str] | None) -> list[str]:
    """The named displays or cameras, or else all of them."""
    there = bench.displays if kind == "display" else bench.cameras
    return [bench.spec(kind, name).name for name in dict.fromkeys(names or there)]


def tour(
    station: Station, displays: Sequence[str], cameras: Sequence[str]
) -> Iterator[tuple[Setup, str | None]]:
    """Each setup with the swap to ask for. Devices are closed once they are no longer needed."""
    bench = station.bench
    before: Setup | None = None
    shots = expand([Picture(0, None)], [Pose(0, 0, 30)], displays, cameras, 1)
    for setup in schedule(shots, {name: spec.mount for name, spec in bench.cameras.items()}):
        if before and before.display != setup.display:
            station.close_display(before.display)
        for name in set(before.cameras if before else ()) - set(setup.cameras):
            station.cameras[name].close()
        yield setup, swap_request(bench, before, setup)
        before = setup


def let_aim(station: Station, display: DisplayHandle, cameras: Sequence[CameraHandle]) -> None:
    """A phone that has just scanned its code is still in someone's hand. A script is not asked."""
    if os.isatty(0) and not all(camera.open().simulated for camera in cameras):
        names = " and ".join(repr(camera.name) for camera in cameras)
        station.operator.confirm(f"Put {names} in place, aimed at the centre of {display.name!r}.")

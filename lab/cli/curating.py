"""Redoing shots and setting captures aside. Neither deletes anything."""

from typing import Annotated

import typer

from lab.cli.choosing import AngleOption, CaptureOption, DistanceOption, NameOption, ShotOption
from lab.cli.options import DEFAULT_LAB, DeviceOption, JsonOption, LabOption, RunArgument


def retake(
    name: RunArgument,
    shot: ShotOption = None,
    capture: CaptureOption = None,
    cover: NameOption = None,
    display: NameOption = None,
    camera: NameOption = None,
    pan: AngleOption = None,
    tilt: AngleOption = None,
    distance: DistanceOption = None,
    bench: Annotated[str | None, typer.Option(help="A bench file, if an address changed.")] = None,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Take chosen shots again. Each keeps its outcome until it has a usable new photo."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.assessing import methods_for
    from lab.cli.summaries import finish_run
    from lab.curating import chosen_shots
    from lab.selection import Selection
    from lab.sweep.resuming import bench_for
    from lab.sweep.running import carry_on

    selection = Selection(shot, capture, cover, display, camera, pan, tilt, distance)
    with Catalog(lab) as catalog:
        run = get_run(catalog, name)
        current, shots = bench_for(run, bench), chosen_shots(catalog, run, selection)
        methods = methods_for(catalog, [run], None, device)
        ending = carry_on(catalog, run, current, methods, again=shots)
        finish_run(catalog, run, methods, ending, json=json)


def exclude(
    name: RunArgument,
    reason: Annotated[str, typer.Option(help="Why; it is kept with each capture.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Count the captures again.")] = False,
    shot: ShotOption = None,
    capture: CaptureOption = None,
    cover: NameOption = None,
    display: NameOption = None,
    camera: NameOption = None,
    pan: AngleOption = None,
    tilt: AngleOption = None,
    distance: DistanceOption = None,
    lab: LabOption = DEFAULT_LAB,
) -> None:
    """Set captures aside, with a reason. Tables say how many, and give the rates with them."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.curating import set_excluded
    from lab.errors import LabError
    from lab.selection import Selection

    if undo == bool(reason.strip()):
        raise LabError('give either --reason "..." or --undo.')
    selection = Selection(shot, capture, cover, display, camera, pan, tilt, distance)
    with Catalog(lab) as catalog:
        changed = set_excluded(catalog, get_run(catalog, name), selection, reason.strip() or None)
    print(f"{name}: {changed} captures {'count again' if undo else 'excluded'}.")

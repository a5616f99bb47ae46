"""Shooting by hand with a camera's own app."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.options import DEFAULT_LAB, BenchOption, DeviceOption, LabOption, say


def slideshow(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A plan file; `init` writes one.")],
    bench: BenchOption,
    every: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Advance by a timer, not only by Space."),
    ] = None,
    again: Annotated[
        bool,
        typer.Option(
            "--again",
            help="Also show shots not imported yet, at a wrong pose, or with given corners.",
        ),
    ] = False,
    name: Annotated[str | None, typer.Option(help="The run's name, if not the plan's.")] = None,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
) -> None:
    """Show a plan's frames, to be photographed with any app. Repeat it for what is missing."""
    from dataclasses import replace

    from captures.catalog import Catalog
    from captures.catalog.runs import control
    from lab.bench.station import open_station
    from lab.plan import load_plan
    from lab.slideshow.ledger import awaited
    from lab.slideshow.showing import shots_to_show, show, slideshow_run
    from rigs.bench import load_bench
    from rigs.errors import Stopped

    if every is not None and not 0 < every <= 3600:
        raise typer.BadParameter("Give more than 0 and at most 3600 seconds.", param_hint="--every")
    file, loaded = load_plan(plan, name), load_bench(bench)
    with Catalog(lab) as catalog:
        run = slideshow_run(catalog, file, loaded, device, say)
        with control(catalog, run), open_station(replace(loaded, cameras={}, notify=())) as station:
            try:
                show(catalog, run, station, shots_to_show(catalog, run, again=again), every)
            except Stopped as error:
                say(str(error))
        left, shown = len(shots_to_show(catalog, run, again=False)), len(awaited(catalog, run))
    if shown:
        print(f"{shown} shots await their photos: nimark-lab import FOLDER --name {run.name}")
    if left:
        print(f"{left} shots are still to be shown. Repeat this command for them.")
    if not (shown or left):
        print(f"Every shot has its photo. Next: nimark-lab decode {run.name}")
    raise typer.Exit(1 if left else 0)

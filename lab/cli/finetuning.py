"""The command that fine-tunes a restorer on captures."""

from typing import Annotated

import typer

from lab.cli.choosing import AngleOption, DistanceOption, NameOption
from lab.cli.options import (
    DEFAULT_LAB,
    DeviceOption,
    JsonOption,
    LabOption,
    RunsArgument,
    print_json,
    say,
)

HoldOutOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Only test on this device; may be repeated."),
]


def finetune(
    names: RunsArgument,
    name: Annotated[str, typer.Option(help="The new method's name in this lab.")],
    method: Annotated[str, typer.Option(help="The NiMark model to start from.")] = "paper",
    hold_out_display: HoldOutOption = None,
    hold_out_camera: HoldOutOption = None,
    steps: Annotated[
        int, typer.Option(min=1, max=10_000_000, help="The most training steps.")
    ] = 1500,
    seed: Annotated[int, typer.Option(help="Of the split and of the batches.")] = 0,
    photometry: Annotated[
        bool, typer.Option(help="Also try with the photometric calibrations from `calibrate`.")
    ] = True,
    display: NameOption = None,
    camera: NameOption = None,
    pan: AngleOption = None,
    tilt: AngleOption = None,
    distance: DistanceOption = None,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Train a model's restorer on captures. Old keys still work. Repeat the command to resume."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.finetuning.split import HoldOut
    from lab.finetuning.tuning import Request, finetune_in_lab
    from lab.selection import Selection

    selection = Selection(display=display, camera=camera, pan=pan, tilt=tilt, distance=distance)
    hold_out = HoldOut(hold_out_display or (), hold_out_camera or ())
    with Catalog(lab) as catalog:
        runs = [get_run(catalog, each) for each in dict.fromkeys(names)]
        request = Request(runs, method, name, selection, hold_out, steps, seed, photometry)
        account = finetune_in_lab(catalog, request, device, say)
    if account and json:
        print_json(account.to_json())
    elif account:
        print(account.to_text())

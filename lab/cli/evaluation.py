"""The `evaluate` command."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.options import (
    DEFAULT_LAB,
    DeviceOption,
    FormatOption,
    JsonOption,
    LabOption,
    SeenOption,
    print_json,
)
from lab.errors import LabError


def evaluate(
    covers: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder of covers.")],
    method: Annotated[
        list[str] | None,
        typer.Option(help="A method's name or weights file; may be repeated. Default: paper."),
    ] = None,
    attack: Annotated[
        list[str] | None,
        typer.Option(
            help="`jpeg:30`, or `jpeg` for its standard strengths; may be repeated. Kinds: none, "
            "jpeg, noise, salt-pepper, blur, median, scale, rotate, crop, cutout, brightness. "
            "Default: all."
        ),
    ] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Use only the first covers.")] = None,
    seed: Annotated[int, typer.Option(help="Seeds the messages and the noise.")] = 0,
    include_seen: SeenOption = False,
    format: FormatOption = "text",
    as_json: JsonOption = False,
    device: DeviceOption = "auto",
    lab: LabOption = DEFAULT_LAB,
) -> None:
    """Score methods under digital attacks: JPEG, noise, filters, geometry and brightness."""
    from lab.cover_files import CoverFile, list_pictures

    paths = list_pictures(covers)[:count] if covers.is_dir() else []
    if not paths:
        raise LabError(f"{covers} is not a folder with pictures in it. Name a folder of covers.")

    from lab.evaluation import evaluate_attacks
    from lab.evaluation_table import attack_json, attack_table
    from lab.methods.registry import DEFAULT_METHOD, load_method
    from lab.progress import progress_bar
    from lab.tables import render
    from nimark.attacks import parse_attacks, standard_attacks

    attacks = [one for text in attack or [] for one in parse_attacks(text)] or standard_attacks()
    methods = [load_method(name, lab, device) for name in dict.fromkeys(method or [DEFAULT_METHOD])]
    files = [CoverFile(str(path), path.read_bytes) for path in paths]
    with progress_bar("Attacking covers") as progress:
        evaluations = evaluate_attacks(
            files, methods, attacks, seed=seed, include_seen=include_seen, progress=progress
        )
    if as_json:
        print_json(attack_json(evaluations))
    else:
        print(render(attack_table(evaluations), format))

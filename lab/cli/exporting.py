"""Exporting aligned pairs."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.choosing import AngleOption, DistanceOption, NameOption
from lab.cli.options import DEFAULT_LAB, LabOption, RunsArgument, say


def export(
    names: RunsArgument,
    out: Annotated[Path, typer.Option(help="A new folder for the pairs and their manifest.")],
    display: NameOption = None,
    camera: NameOption = None,
    pan: AngleOption = None,
    tilt: AngleOption = None,
    distance: DistanceOption = None,
    lab: LabOption = DEFAULT_LAB,
) -> None:
    """Write rectified photos and their covers, with a manifest that `import` reads back."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.exporting import export_pairs
    from lab.pairs import list_pairs
    from lab.progress import progress_bar
    from lab.selection import Selection, select_shots

    selection = Selection(display=display, camera=camera, pan=pan, tilt=tilt, distance=distance)
    with Catalog(lab, create=False) as catalog, progress_bar("Exporting") as progress:
        runs = [get_run(catalog, name) for name in names]
        pairs = list_pairs(catalog, runs, selection)
        manifest, problems = export_pairs(catalog, pairs, out, progress)
        missing = len(select_shots(catalog, runs, selection)) - len(pairs)
    for problem in problems:
        say(problem)
    print(f"Wrote {len(pairs) - len(problems)} pairs and {manifest}")
    if missing:
        say(f"{missing} shots are not in it: failed, pending, excluded or repeated ones.")
    raise typer.Exit(1 if problems else 0)

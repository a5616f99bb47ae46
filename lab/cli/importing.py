"""Importing photos that were taken by hand."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.options import DEFAULT_LAB, JsonOption, LabOption, print_json, say


def import_(
    source: Annotated[
        Path,
        typer.Argument(metavar="SOURCE", help="A manifest (CSV), or a slideshow's photo folder."),
    ],
    name: Annotated[str, typer.Option(help="The run that takes the photos.")],
    lab: LabOption = DEFAULT_LAB,
    json: JsonOption = False,
) -> None:
    """Bring in photos that were taken by hand. Importing again applies only the corrections."""
    from captures.catalog import Catalog
    from lab.importing import import_manifest

    if source.is_dir():
        raise typer.Exit(_import_folder(source, name, lab, json))
    with Catalog(lab) as catalog:
        outcome = import_manifest(catalog, source, name)
    for line in (*outcome.warnings, *outcome.unlocated, *outcome.problems):
        say(line)
    if json:
        print_json({"run": name, **vars(outcome)})
    else:
        print(
            f"{name}: {outcome.added} added, {outcome.updated} updated, {outcome.unchanged} "
            f"unchanged, {len(outcome.unlocated)} not located, {len(outcome.problems)} refused."
        )
    raise typer.Exit(2 if outcome.problems else 1 if outcome.unlocated else 0)


def _import_folder(folder: Path, name: str, lab: Path, json: bool) -> int:
    from captures.catalog import Catalog
    from lab.slideshow.matching import import_folder

    with Catalog(lab) as catalog:
        outcome = import_folder(catalog, folder, name)
    for line in (*outcome.warnings, *outcome.strays, *outcome.unusable, *outcome.problems):
        say(line)
    shots = outcome.shots
    if json:
        print_json({"run": name, **vars(outcome)})
    else:
        print(
            f"{name}: {outcome.added} added ({len(outcome.unusable)} unusable), "
            f"{outcome.unchanged} unchanged, {len(outcome.strays)} of no shot, "
            f"{len(outcome.problems)} refused.\n{shots['captured']} of {shots['planned']} shots "
            f"have their photo; {shots['failed']} failed, {shots['pending']} not shown yet."
        )
    if missing := shots["failed"] + shots["pending"]:
        say(f"Repeat `nimark-lab slideshow` to show the {missing} that are missing.")
    return 2 if outcome.problems else 1 if shots["failed"] else 0

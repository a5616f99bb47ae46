"""Importing photos that were taken by hand."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.options import DEFAULT_LAB, JsonOption, LabOption, print_json, say


def import_(
    source: Annotated[
        Path,
        typer.Argument(metavar="MANIFEST", help="A CSV file, or a folder of a slideshow's photos."),
    ],
    name: Annotated[str, typer.Option(help="The run that takes the photos.")],
    lab: LabOption = DEFAULT_LAB,
    json: JsonOption = False,
) -> None:
    """Bring in photos that were taken by hand. Importing again applies only the corrections."""
    from captures.catalog import Catalog
    from lab.importing import import_manifest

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

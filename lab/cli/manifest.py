"""Drafting a manifest for old photos."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from lab.cli.options import JsonOption, print_json, say


def manifest(
    photos: Annotated[Path, typer.Argument(metavar="PHOTOS", help="A folder of photos.")],
    covers: Annotated[Path, typer.Option(help="The folder of the pictures that they show.")],
    out: Annotated[Path, typer.Option(help="The manifest to write.")] = Path("manifest.csv"),
    pattern: Annotated[
        str | None,
        typer.Option(
            help="What paths under PHOTOS say, as in "
            "`{camera}/{display}/pan{pan_deg}_tilt{tilt_deg}_{distance_cm}cm/*`."
        ),
    ] = None,
    cropped: Annotated[
        bool, typer.Option("--cropped", help="The photos are already cropped to their pictures.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing manifest.")] = False,
    json: JsonOption = False,
) -> None:
    """Draft a manifest by matching each photo to its cover. Exits with 1 if any is doubtful."""
    from captures.manifest import write_manifest
    from lab.errors import LabError
    from lab.old_photos.drafting import draft_manifest
    from lab.old_photos.pattern import PathPattern

    if out.suffix.lower() != ".csv" or not out.parent.is_dir() or out.is_dir():
        raise LabError(f"--out {out}: name a .csv file in a folder that exists.")
    if out.exists() and not force:
        raise LabError(f"{out} exists. Choose another --out, or replace it with --force.")
    labelling = None if pattern is None else PathPattern(pattern)
    drafted = draft_manifest(photos, covers, labelling, cropped=cropped)
    write_manifest(out, drafted.rows)
    matched = sum(bool(row.cover) for row in drafted.rows)
    if json:
        counts = {"manifest": str(out), "photos": len(drafted.rows), "matched": matched}
        print_json(counts | {"doubtful": [asdict(doubt) for doubt in drafted.doubtful]})
    else:
        for doubt in drafted.doubtful:
            perhaps = f". Perhaps {' or '.join(doubt.candidates)}" if doubt.candidates else ""
            print(f"{out}, line {doubt.line}: {doubt.photo}: {doubt.reason}{perhaps}.")
        print(
            f"{out}: {len(drafted.rows):,} photos, {matched:,} matched, "
            f"{len(drafted.doubtful):,} doubtful."
        )
    first = "Fill in the empty cells of the doubtful lines, then" if drafted.doubtful else "Next"
    say(f"{first}: nimark-lab import {out} --name RUN")
    raise typer.Exit(1 if drafted.doubtful else 0)

"""Looking after a lab folder."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.options import DEFAULT_LAB, JsonOption, LabOption, print_json, say

catalog = typer.Typer(help="Check, back up and merge lab folders.", no_args_is_help=True)


@catalog.command()
def check(lab: LabOption = DEFAULT_LAB, json: JsonOption = False) -> None:
    """Verify the rows against each other, and every file against its hash."""
    from captures.catalog import Catalog
    from captures.catalog.check import check_catalog
    from lab.progress import progress_bar

    with Catalog(lab) as opened, progress_bar("Checking files") as progress:
        findings = check_catalog(opened, progress)
    if json:
        print_json({"ok": not findings.problems, **vars(findings)})
    else:
        for problem in findings.problems:
            print(problem)
        for path in findings.unlisted:
            print(f"Note: {path} has no row yet. `resume` or `import` adopts what a crash left.")
        print(f"{lab}: {findings.files} files checked, {len(findings.problems)} problems.")
        if findings.problems:
            print("Restore damaged files from a backup, or import their photos again.")
    raise typer.Exit(1 if findings.problems else 0)


@catalog.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="Becomes a lab folder; may be an earlier backup.")],
    lab: LabOption = DEFAULT_LAB,
) -> None:
    """Copy the lab, safely even during a run."""
    from captures.catalog import Catalog
    from captures.catalog.backup import back_up
    from lab.progress import progress_bar

    with Catalog(_existing(lab)) as opened, progress_bar("Copying files") as progress:
        files, damaged = back_up(opened, folder, progress)
    for path in damaged:
        say(f"{lab / path} is missing or damaged, and was not copied.")
    print(f"{folder}: backed up with {files - len(damaged)} files.")
    raise typer.Exit(1 if damaged else 0)


@catalog.command()
def merge(
    others: Annotated[list[Path], typer.Argument(metavar="LAB...", help="Other lab folders.")],
    lab: LabOption = DEFAULT_LAB,
) -> None:
    """Add other labs' runs, photos and models to this one, without duplicates."""
    from captures.catalog import Catalog
    from captures.catalog.merge import merge as merge_catalogs
    from lab.progress import progress_bar

    for folder in [_existing(folder) for folder in others]:
        with Catalog(lab) as ours, Catalog(folder) as theirs, progress_bar("Copying") as progress:
            merged = merge_catalogs(ours, theirs, progress)
        print(f"{folder}: {merged.runs} runs and {merged.captures} captures added.")
        for line in merged.renamed:
            print(f"  {line}")


def _existing(folder: Path) -> Path:
    from lab.errors import LabError

    if not (folder / "catalog.db").is_file():
        raise LabError(f"{folder} is not a lab folder: it has no catalog.db. Check the path.")
    return folder

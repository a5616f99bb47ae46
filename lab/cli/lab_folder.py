"""The commands that check, copy and export a lab folder."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from lab.cli.filters import Filters, factor_filters
from lab.cli.options import (
    DEFAULT_LAB,
    JsonOption,
    LabOption,
    RunsArgument,
    print_json,
    say,
)

catalog = typer.Typer(help="Check, back up and merge lab folders.", no_args_is_help=True)


@catalog.command()
def check(lab: LabOption = DEFAULT_LAB, json: JsonOption = False) -> None:
    """Verify the catalog's rows, and every photo, cover, model and report."""
    from captures.catalog import Catalog
    from captures.catalog.check import check_catalog
    from lab.maintenance.model_checks import check_model, missing_models
    from lab.progress import progress_bar

    with Catalog(lab, create=False) as opened, progress_bar("Checking files") as progress:
        findings = check_catalog(opened, progress, check_model)
        problems, notes = missing_models(opened)
    findings.problems.extend(problems)
    findings.notes.extend(notes)
    if json:
        print_json({"ok": not findings.problems, **vars(findings)})
    else:
        for problem in findings.problems:
            print(problem)
        for note in findings.notes:
            print(f"Note: {note}")
        print(f"{lab}: {findings.files} files checked, {len(findings.problems)} problems.")
        if any(" is missing" in line or " has changed" in line for line in findings.problems):
            print(
                "To mend them, run `nimark-lab catalog merge BACKUP`, or import the photos again."
            )
    raise typer.Exit(1 if findings.problems else 0)


@catalog.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="Becomes a lab folder; may be an earlier backup.")],
    lab: LabOption = DEFAULT_LAB,
) -> None:
    """Copy the lab, safely even during a run."""
    from captures.catalog import Catalog
    from captures.catalog.backup import back_up
    from lab.maintenance.model_checks import check_model, missing_models
    from lab.maintenance.redaction import redact_catalog
    from lab.progress import progress_bar

    with Catalog(lab, create=False) as opened, progress_bar("Copying files") as progress:
        done = back_up(opened, folder, progress, check_model=check_model, redact=redact_catalog)
        done.problems += missing_models(opened)[0]
    for line in (*done.notes, *done.problems):
        say(line)
    trouble = f" {lab} has {len(done.problems)} problems, listed above." if done.problems else ""
    print(f"{folder}: backed up with {done.files} files.{trouble}")
    raise typer.Exit(1 if done.problems else 0)


@catalog.command()
def merge(
    others: Annotated[list[Path], typer.Argument(metavar="LAB...", help="Other lab folders.")],
    lab: LabOption = DEFAULT_LAB,
) -> None:
    """Add other labs' runs, photos, models and reports to this one, without duplicates."""
    from captures.catalog import Catalog
    from captures.catalog.merge import merge as merge_catalogs
    from lab.maintenance.model_checks import check_model, missing_models
    from lab.maintenance.redaction import redact_catalog
    from lab.progress import progress_bar

    incomplete = False
    with ExitStack() as stack:
        sources = [stack.enter_context(Catalog(folder, create=False)) for folder in others]
        ours = stack.enter_context(Catalog(lab))
        for theirs in sources:
            with progress_bar("Copying") as progress:
                merged = merge_catalogs(
                    ours, theirs, progress, check_model=check_model, redact=redact_catalog
                )
            merged.problems += missing_models(theirs)[0]
            mended = f" {merged.mended} missing or damaged files mended." if merged.mended else ""
            counts = f"{merged.runs} runs and {merged.captures} captures added."
            print(f"{theirs.folder}: {counts}{mended}")
            for line in merged.renamed:
                print(f"  {line}")
            for line in merged.problems:
                say(f"{theirs.folder}: {line}")
            incomplete = incomplete or bool(merged.problems)
    if incomplete:
        say("The rest was merged. Merge again once these are put right, or merge a backup of it.")
    raise typer.Exit(1 if incomplete else 0)


@factor_filters
def export(
    where: Filters,
    names: RunsArgument,
    out: Annotated[Path, typer.Option(help="A new folder for the pairs and their manifest.")],
    lab: LabOption = DEFAULT_LAB,
) -> None:
    """Write rectified photos and their covers, with a manifest that `import` reads back."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.data.export import export_pairs
    from lab.data.pairs import list_pairs
    from lab.data.selection import select_shots
    from lab.progress import progress_bar

    with Catalog(lab, create=False) as catalog, progress_bar("Exporting") as progress:
        runs = [get_run(catalog, name) for name in names]
        pairs = list_pairs(catalog, runs, where)
        manifest, problems = export_pairs(catalog, pairs, out, progress)
        missing = len(select_shots(catalog, runs, where)) - len(pairs)
    for problem in problems:
        say(problem)
    print(f"Wrote {len(pairs) - len(problems)} pairs and {manifest}")
    if missing:
        say(f"{missing} shots are not in it: failed, pending, excluded or repeated ones.")
    raise typer.Exit(1 if problems else 0)

"""Looking after a lab folder."""

import typer

from lab.cli.options import DEFAULT_LAB, JsonOption, LabOption, print_json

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

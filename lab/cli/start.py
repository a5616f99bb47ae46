"""The commands for first steps."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.options import DeviceOption, JsonOption, LabOption, open_lab
from lab.cli.output import print_json, print_run, say
from lab.default_folder import DEFAULT_LAB


def demo(
    lab: LabOption = DEFAULT_LAB, device: DeviceOption = "auto", json: JsonOption = False
) -> None:
    """Sweep the paper's angles and distances on the virtual bench; print a table and a report."""
    from lab.starters.demo import run_demo

    with open_lab(lab, device) as opened:
        result = run_demo(opened)
        if result.stopped:
            print_run(result, json)
        table = opened.table(result.run)
        if not json:
            print(table, flush=True)
        page = opened.report(result.run)
    if json:
        print_json(result.summaries[0].to_json() | {"report": str(page)} | table.to_json())
    else:
        print(f"\nReport: {page}\nNext: `nimark-lab init` writes a plan and a bench file to edit.")
    if not result.ok:
        say("Some shots are missing. Run `nimark-lab demo` again to take them.")
        raise typer.Exit(1)


def init(folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path()) -> None:
    """Write a commented plan.toml and bench.toml. Files that exist are left alone."""
    from lab.starters import write_starters

    for path in write_starters(folder):
        print(f"Wrote {path}")
    files = f"{folder / 'plan.toml'}"
    files += "" if folder == Path() else f" --bench {folder / 'bench.toml'}"
    print(f"Next: nimark-lab run {files} --dry-run")
    print(f"To take the photos by hand, with any camera app: nimark-lab slideshow {files}")

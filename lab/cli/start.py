"""The commands for first steps."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lab.cli.options import DEFAULT_LAB, DeviceOption, JsonOption, LabOption, print_json, say
from lab.errors import LabError

if TYPE_CHECKING:
    from captures.catalog import Catalog
    from captures.catalog.runs import Run
    from lab.methods import Method
    from lab.sweep.runner import RunStatus

_PLAN = Path(__file__).parents[1] / "starters" / "demo.toml"


def demo(
    lab: LabOption = DEFAULT_LAB, device: DeviceOption = "auto", json: JsonOption = False
) -> None:
    """Sweep the paper's angles and distances on the virtual bench; print a table and a report."""
    from captures.catalog import Catalog
    from captures.catalog.runs import shot_counts
    from lab.cli.summaries import finish_run, summary_json
    from lab.report import write_report
    from lab.tables.data import load_table_data
    from lab.tables.layout import TableLayout
    from lab.tables.table_set import make_table_set

    with Catalog(lab) as catalog:
        run, methods, ending = _sweep(catalog, device)
        if ending.stopped:
            finish_run(catalog, run, methods, ending, json=json)
        evidence = load_table_data(catalog, [run], methods)
        sheet = make_table_set(catalog, evidence, TableLayout())
        if not json:
            print(sheet.render("text"), flush=True)
        page, counts = write_report(catalog, evidence), shot_counts(catalog, run)
    if json:
        summary = summary_json(run, evidence.methods[0].scores)
        print_json(summary | {"report": str(page)} | sheet.to_json())
    else:
        print(f"\nReport: {page}\nNext: `nimark-lab init` writes a plan and a bench file to edit.")
    if counts["captured"] < counts["planned"]:
        say("Some shots are missing. Run `nimark-lab demo` again to take them.")
        raise typer.Exit(1)


def _sweep(catalog: "Catalog", device: str) -> tuple["Run", list["Method"], "RunStatus"]:
    """Start the run, or take what it lacks."""
    from captures.catalog.runs import find_run
    from lab.plan import load_plan
    from lab.scoring.update import methods_for
    from lab.sweep.prepare import prepare_run
    from lab.sweep.runner import resume_run, start_run
    from lab.sweep.stored_bench import bench_for
    from rigs.bench import load_bench

    plan, virtual = load_plan(_PLAN), load_bench("virtual")
    if (run := find_run(catalog, plan.plan.name)) is None:
        say("Photographing generated covers on the virtual bench. Every photo is simulated.")
        draft = prepare_run(plan, virtual, catalog.folder, device)
        run, ending = start_run(catalog, draft)
        return run, list(draft.methods.values()), ending
    # A user's own run of this name may be on real motors, which a demo must never move.
    if run.kind != "sweep" or (bench := bench_for(run, None)).data != virtual.data:
        raise LabError(
            f"{catalog.folder} has a run {run.name!r} that was not taken on the virtual bench. "
            "Give the demo another folder with --lab."
        )
    methods = methods_for(catalog, [run], None, device)
    return run, methods, resume_run(catalog, run, bench, methods, retry_failed=True)


_STARTERS = Path(__file__).parents[1] / "starters"


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
) -> None:
    """Write a commented plan.toml and bench.toml. Files that exist are left alone."""
    folder.mkdir(parents=True, exist_ok=True)
    plan, bench = folder / "plan.toml", folder / "bench.toml"
    for path in (plan, bench):
        if path.exists():
            say(f"{path} exists, and was left as it is.")
        else:
            path.write_bytes((_STARTERS / path.name).read_bytes())
            print(f"Wrote {path}")
    print(f"Next: nimark-lab run {plan} --bench {bench} --dry-run")

"""A first run, which needs no hardware and no files."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from lab.cli.options import DEFAULT_LAB, DeviceOption, JsonOption, LabOption, print_json, say
from lab.errors import LabError

if TYPE_CHECKING:
    from captures.catalog import Catalog
    from captures.catalog.runs import Run
    from lab.methods import Method
    from lab.sweep.running import Ending

_PLAN = Path(__file__).parents[1] / "starters" / "demo.toml"


def demo(
    lab: LabOption = DEFAULT_LAB, device: DeviceOption = "auto", json: JsonOption = False
) -> None:
    """Sweep the paper's angles and distances on the virtual bench; print a table and a report."""
    from captures.catalog import Catalog
    from captures.catalog.runs import shot_counts
    from lab.cli.summaries import finish_run, summary_json
    from lab.report import write_report
    from lab.tables.evidence import gather
    from lab.tables.layout import Layout
    from lab.tables.records import cell_records
    from lab.tables.results import Results
    from lab.tables.sheet import Sheet

    with Catalog(lab) as catalog:
        run, methods, ending = _sweep(catalog, device)
        if ending.stopped:
            finish_run(catalog, run, methods, ending, json=json)
        evidence = gather(catalog, [run], methods, say)
        results = Results(evidence, Layout())
        sheet = Sheet(results.tables(), cell_records(results))
        if not json:
            print(sheet.render("text"), flush=True)
        page, counts = write_report(catalog, evidence), shot_counts(catalog, run)
    if json:
        summary = summary_json(run, evidence.entrants[0].scores)
        print_json(summary | {"report": str(page)} | sheet.to_json())
    else:
        print(f"\nReport: {page}\nNext: `nimark-lab init` writes a plan and a bench file to edit.")
    if counts["captured"] < counts["planned"]:
        say("Some shots are missing. Run `nimark-lab demo` again to take them.")
        raise typer.Exit(1)


def _sweep(catalog: "Catalog", device: str) -> tuple["Run", list["Method"], "Ending"]:
    """Start the run, or take what it lacks."""
    from captures.catalog.runs import find_run
    from lab.assessing import methods_for
    from lab.plan import load_plan
    from lab.sweep.draft import draft_run
    from lab.sweep.resuming import bench_for
    from lab.sweep.running import carry_on, start
    from rigs.bench import load_bench

    plan, virtual = load_plan(_PLAN), load_bench("virtual")
    if (run := find_run(catalog, plan.plan.name)) is None:
        say("Photographing generated covers on the virtual bench. Every photo is simulated.")
        draft = draft_run(plan, virtual, catalog.folder, device)
        run, ending = start(catalog, draft)
        return run, list(draft.methods.values()), ending
    # A user's own run of this name may be on real motors, which a demo must never move.
    if run.kind != "sweep" or (bench := bench_for(run, None)).data != virtual.data:
        raise LabError(
            f"{catalog.folder} has a run {run.name!r} that was not taken on the virtual bench. "
            "Give the demo another folder with --lab."
        )
    methods = methods_for(catalog, [run], None, device)
    return run, methods, carry_on(catalog, run, bench, methods, retry_failed=True)

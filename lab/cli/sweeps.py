"""Starting, resuming and listing runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lab.cli.options import (
    DEFAULT_LAB,
    BenchOption,
    DeviceOption,
    JsonOption,
    LabOption,
    RunArgument,
    print_json,
    say,
)

if TYPE_CHECKING:
    from lab.sweep.draft import Draft


def run(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A plan file; `init` writes one.")],
    bench: BenchOption,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and estimate the run. Nothing moves.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="The run's name, if not the plan's.")] = None,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Take a plan's shots on a bench."""
    from captures.catalog import Catalog
    from lab.cli.summaries import finish_run
    from lab.plan import load_plan
    from lab.sweep.draft import draft_run
    from lab.sweep.readiness import refuse_unready
    from lab.sweep.running import start
    from rigs.bench import load_bench

    draft = draft_run(load_plan(plan, name), load_bench(bench), lab, device)
    if dry_run:
        raise typer.Exit(_print_dry_run(draft, lab, json))
    refuse_unready(draft, lab, say)
    with Catalog(lab) as catalog:
        stored, ending = start(catalog, draft)
        finish_run(catalog, stored, list(draft.methods.values()), ending, json=json)


def _print_dry_run(draft: "Draft", lab: Path, json: bool) -> int:
    from lab.bench.station import open_station
    from lab.progress import format_duration
    from lab.sweep.preflight import estimate, out_of_reach
    from lab.sweep.readiness import check_draft
    from lab.sweep.running import setups_of

    with open_station(draft.bench) as station:
        ready = check_draft(draft, station, lab, dry=True)
        setups = setups_of(list(draft.shots(range(ready.covers))), draft.bench)
        figures = estimate(station, setups)
        obstacles, unknown = out_of_reach(station, setups, dry=True)
    for display in unknown:
        say(f"{display} has no width_cm, so clearance is checked only once a run has opened it.")
    if copies := len(draft.covers) - ready.covers:
        say(f"Covers that are copies of others are shown only once: {copies} left out.")
    problems = [*ready.problems, *filter(None, [ready.disk_warning])]
    status = 1 if obstacles or problems else 0
    if json:
        found = {"out_of_reach": obstacles, "problems": problems}
        print_json({"run": draft.plan.name, **vars(figures), **found})
        return status
    plan = draft.plan
    print(f"{plan.name}: {figures.shots:,} shots on {draft.bench.source}")
    print(f"  covers    {ready.covers}, repeats {plan.repeats}")
    print(f"  poses     {figures.poses}")
    print(f"  displays  {', '.join(plan.displays)}")
    print(f"  cameras   {', '.join(plan.cameras)}")
    print(f"  swaps     {figures.swaps}")
    print(f"  time      about {format_duration(figures.time_s)}")
    print(f"  disk      about {figures.disk_mb:,.0f} MB of {ready.free_mb:,.0f} MB free")
    print("Out of reach:" if obstacles else "Every pose is within reach.")
    for obstacle in obstacles:
        print(f"  {obstacle}")
    if problems:
        print("Not ready:", *problems, sep="\n  ")
    return status


def resume(
    name: RunArgument,
    bench: Annotated[
        str | None, typer.Option(help="A bench file, if it has moved or an address has changed.")
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Take the failed shots again too.")
    ] = False,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Take the shots that a run still lacks."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.assessing import methods_for
    from lab.cli.summaries import finish_run
    from lab.sweep.resuming import bench_for
    from lab.sweep.running import carry_on

    with Catalog(lab) as catalog:
        stored = get_run(catalog, name)
        current = bench_for(stored, bench)
        methods = methods_for(catalog, [stored], None, device)
        ending = carry_on(catalog, stored, current, methods, retry_failed=retry_failed)
        finish_run(catalog, stored, methods, ending, json=json)


def runs(lab: LabOption = DEFAULT_LAB, json: JsonOption = False) -> None:
    """List the lab's runs and how far each has got."""
    from captures.catalog import Catalog

    with Catalog(lab) as catalog:
        listed = catalog.rows("SELECT * FROM run_list ORDER BY created_at")
    rows: list[dict[str, Any]] = [{**row, "simulated": bool(row["simulated"])} for row in listed]
    if json:
        print_json(rows)
    elif not rows:
        print(f"{lab} has no runs yet. Try `nimark-lab demo`.")
    else:
        counts = ("planned", "captured", "failed", "pending", "retakes")
        width = max(3, *(len(row["run"]) for row in rows))
        print(f"{'run':{width}}  {'kind':9}  {'created (UTC)':16}", *(f"{c:>8}" for c in counts))
        for row in rows:
            start = f"{row['run']:{width}}  {row['kind']:9}  {row['created_at'][:16]}"
            mark = [" simulated"] if row["simulated"] else []
            print(start, *(f"{row[count]:8}" for count in counts), *mark)

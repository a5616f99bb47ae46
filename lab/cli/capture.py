"""The commands that take and import photos."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from lab.cli.filters import Filters, shot_filters
from lab.cli.options import (
    DEFAULT_LAB,
    BenchOption,
    DeviceOption,
    JsonOption,
    LabOption,
    MethodsOption,
    RunArgument,
    print_json,
    say,
)


def run(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A plan file; `init` writes one.")],
    bench: BenchOption = None,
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
    from lab.bench.bench_file import find_bench
    from lab.cli.summaries import finish_run
    from lab.plan import load_plan
    from lab.sweep.dry_run import dry_run as check_run
    from lab.sweep.prepare import prepare_run
    from lab.sweep.readiness import refuse_unready
    from lab.sweep.runner import start_run

    draft = prepare_run(load_plan(plan, name), find_bench(bench), lab, device)
    if dry_run:
        checked = check_run(draft, lab)
        if json:
            print_json(asdict(checked))
        else:
            print(checked)
        raise typer.Exit(0 if checked.ok else 1)
    refuse_unready(draft, lab)
    with Catalog(lab) as catalog:
        stored, ending = start_run(catalog, draft)
        finish_run(catalog, stored, list(draft.methods.values()), ending, json=json)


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
    from lab.cli.summaries import finish_run
    from lab.scoring.update import methods_for
    from lab.sweep.runner import resume_run
    from lab.sweep.stored_bench import bench_for

    with Catalog(lab) as catalog:
        stored = get_run(catalog, name)
        current = bench_for(stored, bench)
        methods = methods_for(catalog, [stored], None, device)
        ending = resume_run(catalog, stored, current, methods, retry_failed=retry_failed)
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


def slideshow(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A plan file; `init` writes one.")],
    bench: BenchOption = None,
    every: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Advance by a timer, not only by Space."),
    ] = None,
    again: Annotated[
        bool,
        typer.Option(
            "--again",
            help="Also show shots not imported yet, at a wrong pose, or with given corners.",
        ),
    ] = False,
    name: Annotated[str | None, typer.Option(help="The run's name, if not the plan's.")] = None,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
) -> None:
    """Show a plan's frames, to be photographed with any app. Repeat it for what is missing."""
    from captures.catalog import Catalog
    from lab.bench.bench_file import find_bench
    from lab.plan import load_plan
    from lab.slideshow.show import run_slideshow

    file, loaded = load_plan(plan, name), find_bench(bench)
    with Catalog(lab) as catalog:
        status = run_slideshow(catalog, file, loaded, every=every, again=again, device=device)
    print(status)
    raise typer.Exit(1 if status.to_show else 0)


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
    from lab.importing.draft_manifest import write_draft_manifest

    draft = write_draft_manifest(photos, covers, out, pattern=pattern, cropped=cropped, force=force)
    if json:
        print_json(asdict(draft))
    else:
        print(draft)
    first = "Fill in the empty cells of the doubtful lines, then" if draft.doubtful else "Next"
    say(f"{first}: nimark-lab import {out} --name RUN")
    raise typer.Exit(1 if draft.doubtful else 0)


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
    from lab.importing.manifest import import_manifest
    from lab.slideshow.match import import_folder

    with Catalog(lab) as catalog:
        result = (import_folder if source.is_dir() else import_manifest)(catalog, source, name)
    for line in result.messages:
        say(line)
    if json:
        print_json(asdict(result))
    else:
        print(result)
    raise typer.Exit(result.exit_status)


@shot_filters
def retake(
    where: Filters,
    name: RunArgument,
    bench: Annotated[str | None, typer.Option(help="A bench file, if an address changed.")] = None,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Take chosen shots again. Each keeps its outcome until it has a usable new photo."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.cli.summaries import finish_run
    from lab.data.curation import chosen_shots
    from lab.scoring.update import methods_for
    from lab.sweep.runner import resume_run
    from lab.sweep.stored_bench import bench_for

    with Catalog(lab) as catalog:
        run = get_run(catalog, name)
        current, shots = bench_for(run, bench), chosen_shots(catalog, run, where)
        methods = methods_for(catalog, [run], None, device)
        ending = resume_run(catalog, run, current, methods, again=shots)
        finish_run(catalog, run, methods, ending, json=json)


@shot_filters
def exclude(
    where: Filters,
    name: RunArgument,
    reason: Annotated[str, typer.Option(help="Why; it is kept with each capture.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Count the captures again.")] = False,
    lab: LabOption = DEFAULT_LAB,
) -> None:
    """Set captures aside, with a reason. Tables say how many, and give the rates with them."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.data.curation import set_excluded
    from lab.errors import LabError

    if undo == bool(reason.strip()):
        raise LabError('give either --reason "..." or --undo.')
    with Catalog(lab) as catalog:
        changed = set_excluded(catalog, get_run(catalog, name), where, reason.strip() or None)
    print(f"{name}: {changed} captures {'count again' if undo else 'excluded'}.")


def watch(
    name: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="Default: the newest run.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    method: MethodsOption = None,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
) -> None:
    """Follow a run in the browser, and click the corners of photos that were not located."""
    from captures.catalog import Catalog
    from lab.watch.server import watch_server

    with (
        Catalog(lab) as catalog,
        watch_server(catalog, name, method, device, port) as server,
        suppress(KeyboardInterrupt),
    ):
        watched = server.watcher.run.name
        print(f"Watching {watched} at {server.url} (Ctrl-C ends only this)", flush=True)
        server.serve_forever()

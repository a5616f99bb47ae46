"""The commands that take and import photos."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Final

import typer

from lab.cli.filters import Filters, shot_filters
from lab.cli.options import (
    BenchOption,
    DeviceOption,
    JsonOption,
    LabOption,
    MethodsOption,
    RunArgument,
    open_lab,
)
from lab.cli.output import print_json, print_result, print_run, say
from lab.default_folder import DEFAULT_LAB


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
    with open_lab(lab, device) as opened:
        if not dry_run:
            print_run(opened.run(plan, bench, name=name), json)
        checked = opened.dry_run(plan, bench, name=name)
    print_result(checked, json)
    raise typer.Exit(0 if checked.ok else 1)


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
    with open_lab(lab, device) as opened:
        print_run(opened.resume(name, bench=bench, retry_failed=retry_failed), json)


def runs(lab: LabOption = DEFAULT_LAB, json: JsonOption = False) -> None:
    """List the lab's runs and how far each has got."""
    with open_lab(lab) as opened:
        rows = opened.runs()
    if json:
        print_json(rows)
    elif not rows:
        print(f"{lab} has no runs yet. Try `nimark-lab demo`.")
    else:
        counts: Final = ("planned", "captured", "failed", "pending", "retakes")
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
    print_result(draft, json)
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
    with open_lab(lab) as opened:
        result = opened.import_photos(source, name)
    print_result(result, json)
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
    with open_lab(lab, device) as opened:
        print_run(opened.retake(name, where, bench=bench), json)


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

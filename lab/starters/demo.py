"""The demo: a sweep that needs no hardware and no files."""

from captures.catalog import Catalog, RunKind, find_run
from lab.api.lab import Lab
from lab.api.results import RunResult
from lab.errors import LabError
from lab.progress import note
from lab.starters import FOLDER
from lab.sweep.stored_bench import bench_for
from rigs.bench import load_bench

_NAME = "demo"


def run_demo(lab: Lab) -> RunResult:
    """Start the demo's run, or take the shots that it lacks."""
    with Catalog(lab.folder) as catalog:
        run = find_run(catalog, _NAME)
    if run is None:
        note("Photographing generated covers on the virtual bench. Every photo is simulated.")
        return lab.run(FOLDER / "demo.toml", "virtual")
    # A user's own run of this name may be on real motors, which a demo must never move.
    if run.kind != RunKind.SWEEP or bench_for(run, None).data != load_bench("virtual").data:
        raise LabError(
            f"{lab.folder} has a run {_NAME!r} that was not taken on the virtual bench. "
            "Give the demo another folder with --lab."
        )
    return lab.resume(_NAME, retry_failed=True)

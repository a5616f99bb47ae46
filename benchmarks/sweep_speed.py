"""A sweep's wall time against the delays of its devices.

python -m benchmarks.sweep_speed
"""

import tempfile
import time
from pathlib import Path

from benchmarks import replay
from benchmarks.replay import DOWNLOAD_S, EXPOSURE_S, MOVE_S, SETTLE_S
from captures.catalog import Catalog, RunKind, ShotState, planned_shots
from captures.catalog.arrivals import add_capture
from captures.catalog.runs import Run, shot_counts
from lab.bench.station import open_station
from lab.plan import load_plan
from lab.scoring.decode import decode_shots
from lab.sweep.checks import check_capture
from lab.sweep.frames import render_shot
from lab.sweep.prepare import PreparedRun, prepare_run
from lab.sweep.runner import resume_run
from lab.sweep.schedule import setups_of
from lab.sweep.storing import store_run
from lab.tables import render
from lab.tables.data import load_table_data
from lab.tables.layout import TableLayout
from lab.tables.results import ResultGrid
from rigs import load_bench

COVERS, PANS = 20, [10, -30, 30]
PLAN = f'name = "speed"\ncovers = "builtin"\ncount = {COVERS}\nsweep.pan_deg = {PANS}'
# A camera cannot expose while it downloads. Only a pose's first settling adds to that.
FLOOR_S = len(PANS) * (MOVE_S + SETTLE_S + COVERS * (EXPOSURE_S + DOWNLOAD_S))


def bench_text(cameras: int, rehearsal: bool) -> str:
    text = f'[stage]\ndriver = "virtual"\nmove_s = {0 if rehearsal else MOVE_S}\n'
    text += '[displays.screen]\ndriver = "benchmarks.replay:ReplayDisplay"\n'
    text += f"settle_s = {0 if rehearsal else SETTLE_S}\n"
    for name in "abc"[:cameras]:
        text += f'[mounts.{name}]\n[cameras.{name}]\nmount = "{name}"\n'
        text += f'driver = "benchmarks.replay:ReplayCamera"\nrehearsal = {str(rehearsal).lower()}\n'
    return text


def overlapped(catalog: Catalog, run: Run, prepared: PreparedRun) -> None:
    resume_run(catalog, run, prepared.bench, list(prepared.methods.values()))


def serial(catalog: Catalog, run: Run, prepared: PreparedRun) -> None:
    """The same steps, each waiting for the one before."""
    (setup,) = setups_of(planned_shots(catalog, run, [ShotState.PENDING]), prepared.bench)
    with open_station(prepared.bench) as station:
        display, camera = station.open_display("screen"), station.cameras["a"]
        camera.open()
        station.stage.home()
        for stop in setup.stops:
            station.stage.travel(stop.pose, station.clearance("screen"))
            for (shot,) in stop.groups:
                frame = render_shot(catalog, run, prepared.plan.frame, display.size(), shot)
                display.show(frame.pixels)
                time.sleep(SETTLE_S)
                files = [(file.name, file.data) for file in camera.shoot()[1].result()]
                where = {"simulated": True, "showing_id": frame.showing_id}
                check_capture(
                    catalog,
                    add_capture(catalog, run, shot.id, files, **where),
                    prepared.plan.checks,
                )
                decode_shots(catalog, [shot.id], prepared.methods["paper"])


def timed(sweep, cameras: int = 1, rehearsal: bool = False) -> tuple[float, float]:
    """Seconds from the stored run to its last check, and from the last download to a table."""
    with tempfile.TemporaryDirectory() as scratch, Catalog(Path(scratch, "lab")) as catalog:
        plan, bench = Path(scratch, "plan.toml"), Path(scratch, "bench.toml")
        plan.write_text(PLAN)
        bench.write_text(bench_text(cameras, rehearsal))
        prepared = prepare_run(load_plan(plan), load_bench(bench), catalog.folder, "cpu")
        run = store_run(catalog, prepared, RunKind.SWEEP)
        began = time.perf_counter()
        sweep(catalog, run, prepared)
        ended = time.perf_counter()
        data = load_table_data(catalog, [run], list(prepared.methods.values()))
        for table in ResultGrid(data, TableLayout("sweep", pool=["camera"])).tables():
            assert render(table, "text")
        table_s = time.perf_counter() - replay.last_download[0]
        assert shot_counts(catalog, run)["captured"] == cameras * COVERS * len(PANS)
        return ended - began, table_s


if __name__ == "__main__":
    timed(overlapped, rehearsal=True)
    print(f"delays that cannot overlap  {FLOOR_S:6.2f} s ({len(PANS)} poses × {COVERS} covers)")
    serial_s, _ = timed(serial)
    print(f"plain serial loop           {serial_s:6.2f} s  {serial_s / FLOOR_S:.3f}×")
    one_s, table_s = timed(overlapped)
    print(f"sweep, one camera           {one_s:6.2f} s  {one_s / FLOOR_S:.3f}×")
    print(f"  if homing counts as a delay        {one_s / (FLOOR_S + MOVE_S):.3f}×")
    print(f"  table after the last shot {table_s:6.2f} s")
    three_s, _ = timed(overlapped, cameras=3)
    print(f"sweep, three cameras        {three_s:6.2f} s  {three_s / one_s:.3f}× one camera")

"""Showing a plan's frames to a person who photographs them."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from captures.catalog import Catalog
from captures.catalog.routes import automatic_outcomes
from captures.catalog.runs import Run, find_run, run_lock
from captures.catalog.states import RunKind
from lab.bench.handles import DisplayHandle
from lab.bench.station import Station
from lab.data.wrong_poses import wrong_poses
from lab.errors import LabError
from lab.plan import PlanFile
from lab.slideshow.pending import awaited, note_shown
from lab.sweep.capture import Shooter, draw
from lab.sweep.prepare import prepare_run, store_run
from lab.sweep.runner import plan_of
from lab.sweep.schedule import Picture, Shot, schedule
from rigs.bench import Bench
from rigs.pose import Pose
from rigs.stages.manual import tape_measure_hint

_CAMERA = "handheld"
_MISSING = """
SELECT id, cover_id, marked_by, display, camera, pan_deg, tilt_deg, distance_cm, repeat
FROM shots WHERE run_id = ? AND (state != 'captured' OR id IN (SELECT value FROM json_each(?)))
ORDER BY id
"""


def slideshow_run(catalog: Catalog, file: PlanFile, bench: Bench, device: str) -> Run:
    """The plan's run: a new one, or the one that an earlier slideshow began."""
    if not file.plan.frame.markers:
        raise LabError(
            f"{file.source}: a slideshow's photos are matched by the frame's code. "
            "Remove markers = false."
        )
    run = find_run(catalog, file.plan.name)
    if run and run.kind != "slideshow":
        raise LabError(f"the run {run.name!r} is no slideshow. Give this one another --name.")
    if run and catalog.value("SELECT 1 FROM showings WHERE run_id = ?", [run.id]):
        _refuse_changes(file, bench, run)
        return run
    if run:  # Nothing was shown, as after a mistake in the plan or the bench.
        with run_lock(catalog, run), catalog.transaction():
            catalog.execute("DELETE FROM shots WHERE run_id = ?", [run.id])
            catalog.execute("DELETE FROM runs WHERE id = ?", [run.id])
    # Here a camera is only a label for whatever the person holds.
    labels = {
        name: replace(bench.stage, kind="camera", name=name, driver=None)
        for name in file.plan.cameras or [_CAMERA]
    }
    draft = prepare_run(file, replace(bench, cameras=labels), catalog.folder, device)
    return store_run(catalog, draft, RunKind.SLIDESHOW)


def _refuse_changes(file: PlanFile, bench: Bench, run: Run) -> None:
    stored = plan_of(run)
    for key, value in file.plan:
        unsaid = key == "methods" or (key in ("displays", "cameras") and not value)
        if not unsaid and value != getattr(stored, key):
            raise LabError(
                f"{file.source}: {key} has changed since the slideshow {run.name!r} began. "
                "Restore it, or start another with --name."
            )
    for name in stored.displays:
        bench.spec("display", name)


def shots_to_show(catalog: Catalog, run: Run, *, again: bool) -> list[Shot]:
    """Return the shots without a usable photo.

    `again` adds those that await their import, and those with a wrong pose or given corners.
    """
    flagged: list[int] = []
    if again:
        flagged += [shot for shot, pose in wrong_poses(catalog, [run]).items() if not pose.excluded]
        flagged += automatic_outcomes(catalog, run)
    skipped = set() if again else awaited(catalog, run)
    return [
        Shot(row[0], Picture(row[1], row[2]), row[3], row[4], Pose(*row[5:8]), row[8])
        for row in catalog.rows(_MISSING, [run.id, json.dumps(flagged)])
        if row[0] not in skipped
    ]


def show(
    catalog: Catalog, run: Run, station: Station, shots: Sequence[Shot], every_s: float | None
) -> None:
    plan, operator = plan_of(run), station.operator
    advance = (
        f"It changes every {every_s:g} s"
        if every_s
        else "Space, or Enter in the terminal, shows the next"
    )
    done, before = 0, None
    for setup in schedule(shots, dict.fromkeys(plan.cameras, "hand")):
        if before and before != setup.display:
            station.close_display(before)
        display, before = _open(catalog, run, station, setup.display), setup.display
        for stop in setup.stops:
            count = len(stop.showings)
            operator.confirm(
                f"Camera {setup.cameras[0]!r}, display {display.name!r}: {stop.pose}."
                f"{tape_measure_hint(stop.pose)}\n\n"
                f"{count} picture{'s follow' if count > 1 else ' follows'}. Photograph each one "
                f"whole, with both strips of markers. {advance}."
            )
            for showing in stop.showings:
                done += 1
                _present(catalog, run, display, showing.shots[0])
                operator.await_go(f"Picture {done} of {len(shots)}", every_s)
                note_shown(catalog, run, showing.shots[0].id)
            display.release()


def _open(catalog: Catalog, run: Run, station: Station, name: str) -> DisplayHandle:
    display = station.open_display(name)
    with closing(Shooter(catalog, run, plan_of(run), station)) as shooter:
        shooter.check_fit(display)
    if display.open().simulated:
        made_up = "UPDATE shots SET simulated = 1 WHERE run_id = ? AND display = ?"
        catalog.execute(made_up, [run.id, name])
    else:  # The photographer looks at the display, whatever other screen there is.
        station.operator.screen = display.notice
    return display


def _present(catalog: Catalog, run: Run, display: DisplayHandle, shot: Shot) -> None:
    info = display.open()
    screen = (info.width_px, info.height_px), display.size_mm()[0]
    display.show(draw(catalog, run, plan_of(run).frame, *screen, shot.id, names_shot=True).pixels)

"""A controller's whole turn on a run: take the lock, mend what a crash left, sweep, and report."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from captures.catalog import Catalog
from captures.catalog.arrivals import recover_arrivals
from captures.catalog.restoring import restore_outcomes
from captures.catalog.retakes import request_retakes, requested_retakes
from captures.catalog.routes import automatic_outcomes
from captures.catalog.runs import Run, run_lock, shot_counts
from captures.catalog.states import EventKind, RunKind
from lab.bench.station import Station, open_station
from lab.methods import Method
from lab.plan import Plan
from lab.progress import progress_bar
from lab.sweep.checks import check_capture
from lab.sweep.engine import Engine
from lab.sweep.live_decoder import LiveDecoder
from lab.sweep.preflight import refuse_unsafe
from lab.sweep.prepare import PreparedRun, store_run
from lab.sweep.schedule import Picture, Setup, Shot, schedule
from lab.sweep.stored_bench import bench_with_history
from lab.sweep.supervisor import Supervisor
from rigs.bench import Bench
from rigs.errors import DeviceError, Stopped
from rigs.pose import Pose
from rigs.protocols import Operator

_PENDING = """
SELECT id, cover_id, marked_by, display, camera, stage_pan_deg, stage_tilt_deg, stage_distance_cm,
    repeat
FROM shots WHERE run_id = ? AND (state = 'pending' OR id IN (SELECT value FROM json_each(?)))
ORDER BY id
"""
_FAILED = "SELECT id FROM shots WHERE run_id = ? AND state = 'failed'"
_COUNTING = "SELECT id, capture_id FROM shots WHERE id IN (SELECT value FROM json_each(?))"
_UNCHECKED = """
SELECT captures.id FROM captures CROSS JOIN shots ON shots.id = shot_id
WHERE verdict = 'unchecked' AND run_id = ? ORDER BY +captures.id
"""


@dataclass(frozen=True)
class RunStatus:
    """`stopped` says why the run ended early, if it did."""

    stopped: str | None
    suspended: dict[str, str]
    not_retaken: int = 0
    """Shots that were to be taken again, and still have their earlier outcome."""


def plan_of(run: Run) -> Plan:
    return Plan.model_validate(run.plan)


def pending_shots(catalog: Catalog, run: Run) -> list[Shot]:
    """Return the shots that have no outcome yet, and those that await a retake."""
    picture, pose = cache(Picture), cache(Pose)
    again = json.dumps(list(requested_retakes(catalog, run)))
    return [
        Shot(row[0], picture(*row[1:3]), row[3], row[4], pose(*row[5:8]), row[8])
        for row in catalog.tuples(_PENDING, [run.id, again])
    ]


def setups_of(shots: Sequence[Shot], bench: Bench) -> list[Setup]:
    return schedule(shots, {name: spec.mount for name, spec in bench.cameras.items()})


def start_run(
    catalog: Catalog, draft: PreparedRun, operator: Operator | None = None
) -> tuple[Run, RunStatus]:
    """Store a new run and take its shots. A plan that is out of reach is refused unstored."""
    with open_station(draft.bench) as station:
        refuse_unsafe(station, setups_of(list(draft.shots([0])), draft.bench), dry=True)
    run = store_run(catalog, draft, RunKind.SWEEP)
    return run, resume_run(
        catalog, run, draft.bench, list(draft.methods.values()), operator=operator
    )


def resume_run(
    catalog: Catalog,
    run: Run,
    bench: Bench,
    methods: Sequence[Method],
    *,
    retry_failed: bool = False,
    again: Sequence[int] = (),
    operator: Operator | None = None,
) -> RunStatus:
    """Take a run's pending shots and those in `again`, decoding with `methods` meanwhile.

    A shot that is taken again keeps its outcome until a new photo of it is accepted.
    """
    with run_lock(catalog, run):
        _mend(catalog, run)
        request_retakes(catalog, run, [*again, *(_failed(catalog, run) if retry_failed else ())])
        if not shot_counts(catalog, run)["pending"] and not requested_retakes(catalog, run):
            return RunStatus(None, {})
        # The next resume should not need to be told of a changed port again.
        catalog.update("runs", run.id, {"bench": bench_with_history(run, bench)})
        with open_station(bench, operator) as station:
            return _sweep(catalog, run, station, methods)


def _failed(catalog: Catalog, run: Run) -> list[int]:
    """Return the failed shots, with those whose photo was given corners afterwards."""
    return [*(row[0] for row in catalog.rows(_FAILED, [run.id])), *automatic_outcomes(catalog, run)]


def _mend(catalog: Catalog, run: Run) -> None:
    """Finish with the photos that the last controller took, so that none is taken twice."""
    restore_outcomes(catalog, run)
    recover_arrivals(catalog, run)
    for (capture_id,) in catalog.rows(_UNCHECKED, [run.id]):
        check_capture(catalog, capture_id, plan_of(run).checks)


def _sweep(catalog: Catalog, run: Run, station: Station, methods: Sequence[Method]) -> RunStatus:
    supervisor = Supervisor(catalog, run, plan_of(run).checks, station)
    supervisor.log(EventKind.STARTED, f"on {station.bench.source}")
    again = json.dumps(list(requested_retakes(catalog, run)))
    before = set(catalog.tuples(_COUNTING, [again]))
    stopped = None
    try:
        _take(catalog, run, station, supervisor, methods)
    except (Stopped, DeviceError) as error:
        stopped = str(error)
    except Exception as error:
        station.operator.call(f"{run.name} stopped: {error}")
        raise
    counts = shot_counts(catalog, run)
    tally = ", ".join(f"{counts[state]} {state}" for state in ("captured", "failed", "pending"))
    if not_retaken := len(before.intersection(catalog.tuples(_COUNTING, [again]))):
        tally += f"; {not_retaken} of {len(before)} retakes gave no usable photo"
    outcome = f"{run.name} {'stopped' if stopped else 'ended'} with {tally}. {stopped or ''}"
    supervisor.log(EventKind.STOPPED if stopped else EventKind.ENDED, outcome.strip())
    _announce(station, outcome.strip(), alarm=bool(stopped))
    suspended = {name: why for (_, name), why in supervisor.health.suspended.items()}
    return RunStatus(stopped, suspended, not_retaken)


def _take(
    catalog: Catalog, run: Run, station: Station, supervisor: Supervisor, methods: Sequence[Method]
) -> None:
    planned, shots = shot_counts(catalog, run)["planned"], pending_shots(catalog, run)
    decoder = LiveDecoder(catalog, methods, station.operator.tell)
    with progress_bar(run.name) as progress:

        def report(captured: int | None) -> None:
            if captured:
                decoder.add(captured)
            progress(planned - len(shots) + supervisor.finished, planned, decoder.remark())

        try:
            report(None)
            engine = Engine(catalog, run, plan_of(run), station, supervisor, report)
            engine.take(setups_of(shots, station.bench))
        finally:
            decoder.close()
            supervisor.close()


def _announce(station: Station, outcome: str, *, alarm: bool) -> None:
    operator = station.operator
    operator.tell(outcome)
    operator.call(outcome)
    if alarm and operator.screen and not operator.stopping.is_set():
        operator.stopping.wait(5)  # time to read it, before the display closes

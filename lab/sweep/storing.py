"""Storing a prepared run, or the shots that extend one, before any photo is taken."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from captures import store
from captures.catalog import (
    Catalog,
    CornersFrom,
    EventKind,
    PlannedShot,
    Run,
    RunKind,
    add_cover,
    add_run,
    check_new_run_name,
    delete_empty_run,
    extend_run,
    find_run,
    get_cover,
    get_run,
    has_arrivals,
    has_captures,
    log_event,
    planned_shot_row,
    refuse_locked_run,
    run_lock,
    shot_counts,
    without_pruning,
)
from captures.factors import PartialPose
from lab.bench.station import open_station
from lab.data.covers import CoverFile
from lab.data.marks import mark_cover
from lab.errors import LabError
from lab.methods import Method
from lab.methods.messages import message_seed
from lab.methods.protocol import ExternalMethod
from lab.methods.registry import model_path
from lab.methods.variants import base_of, split_variant
from lab.plan import Plan
from lab.progress import track
from lab.scoring.decode import store_method
from lab.sweep.checks import round_pose
from lab.sweep.prepare import Extension, PreparedRun
from lab.sweep.schedule import pose_of
from lab.sweep.stored_bench import bench_with_history
from lab.versions import versions
from rigs.bench import Bench
from rigs.gimbal import DEFAULT_GIMBAL, Gimbal, mounted_pose

_log = logging.getLogger(__name__)


def store_run(catalog: Catalog, prepared: PreparedRun, kind: RunKind) -> Run:
    """Store the covers, the marked pictures and the run, with every new shot pending."""
    with without_pruning(catalog):
        return _store_run(catalog, prepared, kind)


def _store_run(catalog: Catalog, prepared: PreparedRun, kind: RunKind) -> Run:
    gimbal = _gimbal_for_mounts(prepared.bench)
    if not prepared.extension:
        _delete_if_empty(catalog, prepared.plan.name)
    messages = _store_covers(catalog, prepared.plan, prepared.covers)
    for method in prepared.methods.values():
        store_method(catalog, method)
    for marked_by, maker in prepared.marks.items():
        for cover_id, message in track(f"Marking with {maker.name}", list(messages.items())):
            mark_cover(catalog, maker, marked_by, cover_id, message)
    methods = {_store_weights(catalog, name, m): m.hash for name, m in prepared.methods.items()}
    # The strengths are in the methods' names by now. A plan without crops is stored as it was.
    unused = {"strengths"} if prepared.plan.crops else {"strengths", "crops"}
    plan = prepared.plan.model_dump(mode="json", exclude=unused) | {"methods": list(methods)}
    shots = (_shot_row(each, prepared, messages, gimbal) for each in prepared.shots(list(messages)))
    bench = prepared.bench
    if not (extension := prepared.extension):
        used = versions() | {"methods": methods}
        return add_run(
            catalog,
            prepared.plan.name,
            kind,
            plan=plan,
            bench=bench.snapshot(),
            versions=used,
            shots=shots,
        )
    with run_lock(catalog, extension.run), catalog.transaction():
        run = _unchanged_run(catalog, extension, list(messages))
        used = {**run.versions, "methods": {**run.versions.get("methods", {}), **methods}}
        snapshot = bench_with_history(run, bench)
        added = extend_run(catalog, run, plan=plan, bench=snapshot, versions=used, shots=shots)
        if added or plan != run.plan:
            text = f"{added} shots added by nimark-lab {versions()['nimark-lab']}"
            log_event(catalog, run, EventKind.EXTENDED, text)
    return get_run(catalog, run.name)


def _unchanged_run(catalog: Catalog, extension: Extension, cover_ids: Sequence[int]) -> Run:
    """Return the run, unless it or the covers changed after the extension was checked."""
    run = get_run(catalog, extension.run.name)
    hashes = [get_cover(catalog, cover_id).sha256 for cover_id in cover_ids]
    now = run.uid, shot_counts(catalog, run)["planned"], hashes
    if now != (extension.run.uid, len(extension.stored), extension.cover_hashes):
        raise LabError(f"{run.name!r} or its covers changed just now. Repeat the command.")
    return run


def check_name_is_free(catalog: Catalog, name: str) -> None:
    """Refuse a name that is taken, unless by an idle sweep that has no captures."""
    if old := find_run(catalog, check_new_run_name(catalog, name)):
        _check_has_no_captures(catalog, old)
        refuse_locked_run(catalog, old)


def _check_has_no_captures(catalog: Catalog, old: Run) -> None:
    if old.kind != RunKind.SWEEP or has_arrivals(catalog, old) or has_captures(catalog, old):
        raise LabError(
            f"{catalog.folder} already has a run {old.name!r}. Continue it with "
            "`nimark-lab resume`, add to it with --extend, or choose another --name."
        )


def _delete_if_empty(catalog: Catalog, name: str) -> None:
    """Delete the run of this name if it has no captures, as after a mistake in the bench."""
    if (old := find_run(catalog, name)) is None:
        return
    with run_lock(catalog, old), catalog.transaction():
        _check_has_no_captures(catalog, old)
        delete_empty_run(catalog, old)


def _store_covers(catalog: Catalog, plan: Plan, covers: Sequence[CoverFile]) -> dict[int, str]:
    """Store the covers, and return the seed of each one's message, by its id."""
    messages: dict[int, str] = {}
    for cover in track("Reading covers", covers):
        cover_id = add_cover(catalog, cover.read(), cover.name)
        if cover_id in messages:
            _log.warning(f"{cover.name} is a copy of an earlier cover, and is shown only once.")
        messages[cover_id] = message_seed(plan.seed, get_cover(catalog, cover_id).sha256)
    return messages


def _store_weights(catalog: Catalog, name: str, method: Method) -> str:
    """Copy a weights file into the lab, in case the original is deleted. Returns its new name."""
    if isinstance(method, ExternalMethod):
        return str(method.folder.resolve())
    (file, suffix), model = split_variant(name), base_of(method)
    if not Path(file).is_absolute():
        return name
    kept = f"{model.name}-{model.hash[:8]}"
    store.write_atomically(model_path(catalog.folder, kept), Path(file).read_bytes())
    return kept + suffix


def _gimbal_for_mounts(bench: Bench) -> Gimbal:
    """Ask the stage, which may be behind an agent, if any mount lies off the camera's axis.

    For other mounts both gimbals give the same poses. No device is opened.
    """
    if not any(any(camera.offset_cm[:2]) for camera in bench.cameras.values()):
        return DEFAULT_GIMBAL
    with open_station(bench) as station:
        return station.stage.limits().gimbal


def _shot_row(
    shot: PlannedShot, prepared: PreparedRun, messages: Mapping[int, str], gimbal: Gimbal
) -> dict[str, Any]:
    camera, display = prepared.bench.cameras[shot.camera], prepared.bench.displays[shot.display]
    lens = mounted_pose(pose_of(shot.levels), camera.offset_cm, gimbal)
    # The plan's own numbers are kept unless the mount shifts them.
    lens = round_pose(vars(lens).values(), 1 if any(camera.offset_cm) else 9)
    return planned_shot_row(
        shot,
        PartialPose(**vars(lens)),
        message=messages[shot.cover_id],
        corners_from=CornersFrom.MARKERS if prepared.plan.frame.markers else CornersFrom.DETECTED,
        simulated="virtual" in (camera.driver, display.driver),
    )

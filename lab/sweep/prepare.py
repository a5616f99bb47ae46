"""A plan joined to a bench: validated, and ready to be estimated or stored as a run."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from captures import store
from captures.catalog import Catalog
from captures.catalog.covers import add_cover
from captures.catalog.runs import (
    Run,
    add_run,
    check_new_name,
    check_new_run_name,
    find_run,
    run_lock,
)
from captures.catalog.states import RunKind
from lab.bench.gimbal import gimbal_for_mounts
from lab.data.covers import CoverFile, plan_covers
from lab.data.marks import mark_cover
from lab.errors import LabError
from lab.methods import EmbeddingMethod, Method, load_method
from lab.methods.messages import message_seed
from lab.methods.protocol import ExternalMethod, marked_by
from lab.methods.registry import DEFAULT_METHOD, method_names, model_path
from lab.plan import MAX_SHOTS, Plan, PlanFile
from lab.progress import progress_bar
from lab.scoring.decode import store_method
from lab.sweep.schedule import Picture, Shot, expand
from lab.versions import versions
from rigs.bench import Bench, DeviceSpec
from rigs.gimbal import Gimbal, mounted_pose
from rigs.settings import did_you_mean

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedRun:
    plan: Plan
    """With its displays and cameras spelled out."""
    source: str
    bench: Bench
    covers: Sequence[CoverFile]
    methods: Mapping[str, Method]

    def shot_count(self, covers: int) -> int:
        plan, pictures = self.plan, len({None, *map(marked_by, self.methods.values())})
        views = len(plan.sweep.poses()) * len(plan.displays) * len(plan.cameras)
        return covers * pictures * views * plan.repeats

    def shots(self, cover_ids: Sequence[int]) -> Iterator[Shot]:
        marks = dict.fromkeys([None, *map(marked_by, self.methods.values())])
        pictures = [Picture(cover_id, mark) for cover_id in cover_ids for mark in marks]
        plan = self.plan
        return expand(pictures, plan.sweep.poses(), plan.displays, plan.cameras, plan.repeats)


def prepare_run(file: PlanFile, bench: Bench, lab: Path, device: str) -> PreparedRun:
    """Check all that can be checked without a device or the catalog."""
    check_new_name(file.plan.name)
    devices = {
        "displays": _chosen(file, bench, "displays", file.plan.displays, bench.displays),
        "cameras": _chosen(file, bench, "cameras", file.plan.cameras, bench.cameras),
    }
    plan, covers = file.plan.model_copy(update=devices), plan_covers(file)
    # Counted without methods first, since loading them takes seconds.
    _check_count(file, PreparedRun(plan, file.source, bench, covers, {}).shot_count(len(covers)))
    names = [_method_name(name, file, lab) for name in plan.methods or [DEFAULT_METHOD]]
    try:
        methods = {name: load_method(name, lab, device) for name in names}
    except LabError as error:
        raise LabError(f"{file.source}: methods: {error}") from error
    draft = PreparedRun(plan, file.source, bench, covers, methods)
    _check_count(file, draft.shot_count(len(covers)))
    return draft


def _chosen(
    file: PlanFile, bench: Bench, key: str, wanted: Sequence[str], there: Mapping[str, DeviceSpec]
) -> tuple[str, ...]:
    if not there:
        raise LabError(f"{bench.source} has no {key}. Add a [{key}.NAME] table.")
    for name in wanted:
        if name not in there:
            hint = did_you_mean(name, there)
            raise LabError(f"{file.source}: {key}: {bench.source} has no {name!r}. {hint}")
    return tuple(wanted or there)


def _check_count(file: PlanFile, shots: int) -> None:
    if shots > MAX_SHOTS:
        raise LabError(
            f"{file.source}: {shots:,} shots are over the limit of {MAX_SHOTS:,}. Split the plan."
        )


def _method_name(name: str, file: PlanFile, lab: Path) -> str:
    beside_plan = file.folder / name.replace("\\", "/")
    return str(beside_plan) if name not in method_names(lab) and beside_plan.exists() else name


def store_run(catalog: Catalog, draft: PreparedRun, kind: RunKind) -> Run:
    """Keep the covers, the marked pictures and every shot as a pending row."""
    gimbal = gimbal_for_mounts(draft.bench)
    _make_room(catalog, draft.plan.name)
    messages = _keep_covers(catalog, draft)
    for method in draft.methods.values():
        store_method(catalog, method)
        if isinstance(method, EmbeddingMethod):
            for cover_id, message in messages.items():
                mark_cover(catalog, method, cover_id, message)
    methods = {_keep_weights(catalog, name, m): m.hash for name, m in draft.methods.items()}
    return add_run(
        catalog,
        draft.plan.name,
        kind,
        plan=draft.plan.model_dump(mode="json") | {"methods": list(methods)},
        bench=draft.bench.snapshot(),
        versions=versions() | {"methods": methods},
        shots=(_row(shot, draft, messages, gimbal) for shot in draft.shots(list(messages))),
    )


def check_name_is_free(catalog: Catalog, name: str) -> None:
    """Refuse a name that is taken, unless by an idle sweep that has no captures."""
    if old := find_run(catalog, check_new_run_name(catalog, name)):
        _check_has_no_captures(catalog, old)
        if (catalog.folder / "locks" / old.uid).exists():  # Taking the lock would create it.
            with run_lock(catalog, old):
                pass


def _check_has_no_captures(catalog: Catalog, old: Run) -> None:
    used = "SELECT 1 FROM captures JOIN shots ON shots.id = shot_id WHERE run_id = ?"
    arriving = any((catalog.folder / "arrivals").glob(f"{old.uid}-*"))
    if old.kind != "sweep" or arriving or catalog.value(used, [old.id]):
        raise LabError(
            f"{catalog.folder} already has a run {old.name!r}. Continue it with "
            "`nimark-lab resume`, or give this one another name with --name."
        )


def _make_room(catalog: Catalog, name: str) -> None:
    """Delete the run of this name if it has no captures, as after a mistake in the bench."""
    if (old := find_run(catalog, name)) is None:
        return
    with run_lock(catalog, old), catalog.transaction():
        _check_has_no_captures(catalog, old)
        for table in ("events", "showings", "shots"):
            catalog.execute(f"DELETE FROM {table} WHERE run_id = ?", [old.id])
        catalog.execute("DELETE FROM runs WHERE id = ?", [old.id])


def _keep_covers(catalog: Catalog, draft: PreparedRun) -> dict[int, str]:
    messages: dict[int, str] = {}
    with progress_bar("Reading covers") as progress:
        for done, cover in enumerate(draft.covers, 1):
            cover_id = add_cover(catalog, cover.read(), cover.name)
            if cover_id in messages:
                _log.warning(f"{cover.name} is a copy of an earlier cover, and is shown only once.")
            sha256 = catalog.value("SELECT sha256 FROM covers WHERE id = ?", [cover_id])
            messages[cover_id] = message_seed(draft.plan.seed, sha256)
            progress(done, len(draft.covers))
    return messages


def _keep_weights(catalog: Catalog, name: str, method: Method) -> str:
    """Copy a weights file into the lab, so that the run outlives it. Returns its name there."""
    if isinstance(method, ExternalMethod):
        return str(method.folder.resolve())
    if not Path(name).is_absolute():
        return name
    kept = f"{method.name}-{method.hash[:8]}"
    store.write_atomically(model_path(catalog.folder, kept), Path(name).read_bytes())
    return kept


def _row(
    shot: Shot, draft: PreparedRun, messages: Mapping[int, str], gimbal: Gimbal
) -> dict[str, Any]:
    camera = draft.bench.cameras[shot.camera]
    lens = mounted_pose(shot.stage_pose, camera.offset_cm, gimbal)
    # Rounded only after a shift, and + 0.0 turns -0.0 into 0.0.
    digits = 1 if any(camera.offset_cm) else 9
    return {
        "cover_id": shot.picture.cover_id,
        "message": messages[shot.picture.cover_id],
        "marked_by": shot.picture.marked_by,
        "display": shot.display,
        "camera": shot.camera,
        **{axis: round(value, digits) + 0.0 for axis, value in vars(lens).items()},
        **{f"stage_{axis}": value for axis, value in vars(shot.stage_pose).items()},
        "repeat": shot.repeat,
        "corners_from": "markers" if draft.plan.frame.markers else "detected",
        "simulated": "virtual" in (camera.driver, draft.bench.displays[shot.display].driver),
    }

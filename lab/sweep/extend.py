"""Checking that a plan only adds to a stored run."""

import hashlib
import logging
from collections.abc import Collection, Iterator
from dataclasses import replace

from captures.catalog import (
    Catalog,
    Run,
    RunKind,
    ShotState,
    get_run,
    list_covers,
    mark_makers,
    planned_shots,
)
from lab.data.readable_marks import same_marks
from lab.errors import LabError
from lab.formatting import format_names
from lab.methods import EmbeddingMethod
from lab.methods.protocol import marked_by
from lab.plan import Plan, PlanFile, plan_of
from lab.progress import track
from lab.sweep.prepare import Extension, PreparedRun, prepare_run
from lab.sweep.stored_bench import refuse_other_devices
from rigs.bench import Bench

# These decide what a photo shows, or which photos are accepted.
_FIXED_CHECKS = (
    *("pose_tolerance_deg", "distance_tolerance_percent", "max_blur_px", "max_clipped_percent"),
)
_log = logging.getLogger(__name__)


def prepare_extension(catalog: Catalog, file: PlanFile, bench: Bench, device: str) -> PreparedRun:
    """As `prepare_run`, for the shots that the plan's run lacks. Refuse any other change."""
    run = get_run(catalog, file.plan.name)
    if run.kind != RunKind.SWEEP:
        raise LabError(f"{run.name!r} is not a sweep, so `run` cannot extend it. Use another name.")
    prepared, old = prepare_run(file, bench, catalog.folder, device), plan_of(run)
    covers = {cover.id: cover for cover in list_covers(catalog)}
    shots = planned_shots(catalog, run, ShotState)
    files = track("Comparing covers", prepared.covers)
    hashes = dict.fromkeys(hashlib.sha256(cover.read()).hexdigest() for cover in files)
    changes = list(_changes(old, prepared.plan))
    used = (covers[cover_id] for cover_id in dict.fromkeys(shot.cover_id for shot in shots))
    if lost := [cover.name for cover in used if cover.sha256 not in hashes]:
        changes.append(
            f"covers: missing, changed or beyond `count` or `crops`: {format_names(lost)}."
        )
    marks = _marks_as_stored(catalog, run, prepared)
    if any(shot.marked_by and shot.marked_by not in marks for shot in shots):
        changes.append("methods: a method whose marked pictures were shown is gone or has changed.")
    if changes:
        lines = "".join(f"\n  {line}" for line in changes)
        raise LabError(
            f"{file.source}: --extend only adds, and these changes would alter the shots that "
            f"{run.name!r} has. Undo them, or start a new run with --name.{lines}"
        )
    refuse_other_devices(run, bench)
    _warn_of_new_conditions(run, old, prepared.plan)
    stored = {(covers[s.cover_id].sha256, s.marked_by, s.levels, s.repeat) for s in shots}
    return replace(prepared, marks=marks, extension=Extension(run, list(hashes), stored))


def _marks_as_stored(
    catalog: Catalog, run: Run, prepared: PreparedRun
) -> dict[str, EmbeddingMethod]:
    """Give the plan's marks the `marked_by` that the run has for the same pictures."""
    makers = mark_makers(catalog, run)
    marks: dict[str, EmbeddingMethod] = {}
    for method in prepared.methods.values():
        if isinstance(method, EmbeddingMethod):
            own = marked_by(method) or method.hash
            is_stored = any(maker.hash == own for maker in makers)
            stored = own if is_stored else same_marks(catalog, run, method, makers)
            if stored or own in prepared.marks:
                marks.setdefault(stored or own, method)
    return marks


def _changes(old: Plan, new: Plan) -> Iterator[str]:
    """Yield a line for each key whose change is no addition."""
    fixed = {
        "seed": (old.seed, new.seed),
        **{f"frame.{key}": (value, getattr(new.frame, key)) for key, value in old.frame},
        **{f"checks.{k}": (getattr(old.checks, k), getattr(new.checks, k)) for k in _FIXED_CHECKS},
    }
    for key, (before, now) in fixed.items():
        if before != now:
            yield f"{key}: it was {_text(before)}, and is now {_text(now)}."
    if new.repeats < old.repeats:
        yield f"repeats: it was {old.repeats}, and cannot be lowered."
    yield from _lost("displays", old.displays, new.displays)
    yield from _lost("cameras", old.cameras, new.cameras)
    for key, values in old.axes().items():
        now_values = new.axes().get(key, ())
        yield from _lost(key, values, now_values)
        if values[0] in now_values[1:]:
            yield f"{key}: {_text(values[0])} is the standard, and must stay first."
    varying = sum(len(values) > 1 for values in old.axes().values())
    if old.sweep.mode == "grid" != new.sweep.mode and varying > 1:
        yield 'sweep.mode: it was "grid", which has more shots.'


def _lost(key: str, before: Collection[object], now: Collection[object]) -> Iterator[str]:
    if lost := [_text(value) for value in before if value not in now]:
        yield f"{key}: it no longer has {format_names(lost)}."


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "not set" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _warn_of_new_conditions(run: Run, old: Plan, new: Plan) -> None:
    if names := [name for name in new.conditions if name not in old.conditions]:
        _log.warning(
            f"The earlier shots of {run.name!r} did not record {' or '.join(names)}, so they "
            "cannot count for any level. They are kept, and all of the plan's shots are new."
        )

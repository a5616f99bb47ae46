"""A plan joined to a bench: validated, and ready to be estimated or stored as a run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import NamedTuple

from captures.catalog import (
    PlannedShot,
    Run,
    check_new_name,
)
from captures.factors import Levels
from lab.data.covers import CoverFile, plan_covers
from lab.errors import LabError
from lab.methods import EmbeddingMethod, Method, load_method
from lab.methods.protocol import ExternalMethod
from lab.methods.registry import ADDED_LATER, DEFAULT_METHOD, method_names
from lab.methods.variants import split_variant, strength_suffix, with_variant
from lab.plan import MAX_SHOTS, Plan, PlanFile
from lab.sweep.schedule import expand
from lab.sweep.shown_marks import check_stated_readers, marks_to_show
from rigs.bench import Bench, DeviceSpec
from rigs.settings import did_you_mean


class Extension(NamedTuple):
    """The stored run that a plan adds to."""

    run: Run
    cover_hashes: Sequence[str]
    """Those of the plan's distinct covers, in its order."""
    stored: Collection[tuple[str, str | None, Levels, int]]
    """The cover's hash, `marked_by`, levels and repeat of each shot that the run has."""


@dataclass(frozen=True)
class PreparedRun:
    plan: Plan
    """It names all its displays and cameras, even if the file does not."""
    source: str
    bench: Bench
    covers: Sequence[CoverFile]
    methods: Mapping[str, Method]
    marks: Mapping[str, EmbeddingMethod] = field(default_factory=dict)
    """By `marked_by`, the method that makes each set of marked pictures."""
    extension: Extension | None = None

    def shot_count(self, covers: int) -> int:
        if self.extension:
            return sum(1 for _ in self.shots(range(covers)))
        plan = self.plan
        setups = len(plan.displays) * len(plan.cameras) * len(plan.combinations())
        return covers * len(self._marks()) * setups * plan.repeats

    def shots(self, cover_ids: Sequence[int]) -> Iterator[PlannedShot]:
        """Yield the shots to add. The ids stand for the plan's first distinct covers."""
        plan = self.plan
        levels = (
            Levels(display, camera, **vars(pose), conditions=conditions)
            for display, camera in product(plan.displays, plan.cameras)
            for pose, conditions in plan.combinations()
        )
        shots = expand(list(product(cover_ids, self._marks())), levels, plan.repeats)
        if not self.extension:
            return shots
        hashes = dict(zip(cover_ids, self.extension.cover_hashes, strict=False))
        stored = self.extension.stored
        return (
            s for s in shots if (hashes[s.cover_id], s.marked_by, s.levels, s.repeat) not in stored
        )

    def _marks(self) -> list[str | None]:
        """Return `marked_by` for each picture of a cover. None is the cover itself."""
        return [None, *self.marks]


def prepare_run(file: PlanFile, bench: Bench, lab: Path, device: str) -> PreparedRun:
    """Check all that can be checked without a device or the catalog."""
    check_new_name(file.plan.name)
    devices = {
        "displays": _device_names(file, bench, "displays", file.plan.displays, bench.displays),
        "cameras": _device_names(file, bench, "cameras", file.plan.cameras, bench.cameras),
    }
    plan, covers = file.plan.model_copy(update=devices), plan_covers(file)
    # Counted without methods first, since loading them takes seconds.
    _check_count(file, PreparedRun(plan, file.source, bench, covers, {}).shot_count(len(covers)))
    names = [_method_name(name, file, lab) for name in plan.methods or [DEFAULT_METHOD]]
    try:
        methods = {name: load_method(name, lab, device) for name in names}
        methods = _at_strengths(methods, plan.strengths) if plan.strengths else methods
        marks = marks_to_show(methods.values(), covers, plan.seed)
        check_stated_readers(methods.values(), marks)
    except LabError as error:
        raise LabError(f"{file.source}: methods: {error}") from error
    prepared = PreparedRun(plan, file.source, bench, covers, methods, marks)
    _check_count(file, prepared.shot_count(len(covers)))
    return prepared


def _at_strengths(methods: Mapping[str, Method], strengths: Sequence[float]) -> dict[str, Method]:
    def has_strength(name: str) -> bool:
        embeds = isinstance(methods[name], EmbeddingMethod)
        return embeds and not (isinstance(methods[name], ExternalMethod) or split_variant(name)[1])

    if not any(map(has_strength, methods)):
        raise LabError("none of them has a strength. Add an embedding method, or remove strengths.")
    return {
        name + suffix: with_variant(method, suffix)
        for name, method in methods.items()
        for suffix in (map(strength_suffix, strengths) if has_strength(name) else [""])
    }


def _device_names(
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
    base, suffix = split_variant(name)
    beside_plan = file.folder / base.replace("\\", "/")
    is_own_folder = base in ADDED_LATER and (beside_plan / "messages.csv").exists()
    is_file = is_own_folder or (base not in method_names(lab) and beside_plan.exists())
    return f"{beside_plan}{suffix}" if is_file else name

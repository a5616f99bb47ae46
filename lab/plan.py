"""A plan: what to show, from where, and on which devices."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from captures.catalog import Run, check_name
from captures.errors import CapturesError
from captures.factors import Conditions, Level, PartialPose, condition_level, condition_name
from captures.frame import DEFAULT_SURROUND
from rigs.pose import Pose
from rigs.settings import Settings, read_toml, validate

MAX_SHOTS = 1_000_000
MAX_POSES = 2_000
MAX_CONDITIONS = 20
MAX_BUILTIN_COVERS = 10_000
MAX_CROPS = 10_000
BUILTIN = "builtin"


def _plain(value: Any) -> Any:
    """Convert paths, ranges and the values of NumPy and pandas to what a plan file can hold."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _listed(value: object) -> object:
    """`tilt_deg = 0` means `[0]`. A value given twice is taken once."""
    values = value if isinstance(value, list | tuple) else [value]
    plain = all(isinstance(item, str | int | float) for item in values)
    return list(dict.fromkeys(values)) if plain else values


_Angle = Annotated[float, Field(gt=-90, lt=90, strict=True)]
_Distance = Annotated[float, Field(gt=0, le=10_000, strict=True)]
_Strength = Annotated[float, Field(gt=0, le=100, strict=True)]
_Angles = Annotated[tuple[_Angle, ...], BeforeValidator(_listed)]
_Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Sweep(Settings):
    """The first value of each axis makes the standard pose."""

    mode: Literal["one-at-a-time", "grid"] = "one-at-a-time"
    pan_deg: _Angles = (0.0,)
    tilt_deg: _Angles = (0.0,)
    distance_cm: Annotated[tuple[_Distance, ...], BeforeValidator(_listed)] = (30.0,)

    @model_validator(mode="after")
    def _countable(self) -> Self:
        axes = self.pan_deg, self.tilt_deg, self.distance_cm
        if not all(axes):
            raise ValueError("an axis has no value. Give it one, or leave its line out.")
        self.check_count(axes, "poses")
        return self

    def check_count(self, axes: Sequence[Sequence[Any]], what: str) -> None:
        sizes = [len(axis) for axis in axes]
        count = math.prod(sizes) if self.mode == "grid" else sum(sizes) - len(sizes) + 1
        if count > MAX_POSES:
            raise ValueError(
                f"{count:,} {what} are over the limit of {MAX_POSES:,}. Split the plan."
            )

    def combine(self, axes: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
        """Return the combinations of one value from each axis. The standard comes first."""
        if self.mode == "grid":
            return list(itertools.product(*axes))
        first = tuple(axis[0] for axis in axes)
        others = ((n, value) for n, axis in enumerate(axes) for value in axis[1:])
        return [first, *((*first[:n], value, *first[n + 1 :]) for n, value in others)]

    def poses(self) -> list[Pose]:
        """The standard pose comes first."""
        return [
            Pose(*each) for each in self.combine([self.pan_deg, self.tilt_deg, self.distance_cm])
        ]


class Frame(Settings):
    size: Literal["fit", "native"] | float = "fit"
    surround: int = Field(default=DEFAULT_SURROUND, ge=0, le=255)
    markers: bool = True

    @field_validator("size", mode="before")
    @classmethod
    def _one_of_three(cls, size: Any) -> Any:
        if size in ("fit", "native") or (type(size) in (int, float) and 0 < size <= 1000):
            return size
        raise ValueError(f'{size!r} is no size. Give "fit", "native" or a width in cm, as 12.5.')


class Checks(Settings):
    """What counts as a fault of the bench, and how long the run keeps trying."""

    retakes: int = Field(default=2, ge=0, le=100)
    suspend_after: int = Field(default=6, ge=1, le=1000)
    retry_wait_s: float = Field(default=1.0, ge=0, le=600)
    pose_tolerance_deg: float = Field(default=3.0, gt=0)
    distance_tolerance_percent: float = Field(default=5.0, gt=0)
    max_blur_px: float | None = Field(default=None, gt=0)
    max_clipped_percent: float | None = Field(default=None, ge=0, le=100)


class Plan(Settings):
    """The keys of a plan file. Its tables may be given as dicts."""

    name: str
    covers: str = Field(min_length=1)
    count: int | None = Field(default=None, ge=1, le=MAX_SHOTS, strict=True)
    crops: int = Field(default=0, ge=0, le=MAX_CROPS, strict=True)
    """The number of further covers that are drawn from each picture: crops and mirror images."""
    seed: int = Field(default=0, ge=0, lt=2**63, strict=True)
    repeats: int = Field(default=1, ge=1, le=MAX_SHOTS, strict=True)
    displays: _Names = ()
    cameras: _Names = ()
    methods: _Names = ()
    strengths: Annotated[tuple[_Strength, ...], BeforeValidator(_listed)] = ()
    """Each embedding method is shown at each of these, in place of its own strength of 1."""
    sweep: Sweep = Sweep()
    frame: Frame = Frame()
    checks: Checks = Checks()
    conditions: dict[str, tuple[Level, ...]] = Field(default_factory=dict)
    """The levels of each further factor. The first is the standard."""
    note: str = ""

    _from_python = model_validator(mode="before")(_plain)

    @field_validator("name")
    @classmethod
    def _usable(cls, name: str) -> str:
        try:
            return check_name(name)
        except CapturesError as error:
            raise ValueError(str(error)) from error

    @field_validator("conditions", mode="before")
    @classmethod
    def _named_levels(cls, table: Any) -> dict[str, tuple[Level, ...]]:
        if not isinstance(table, dict) or len(table) > MAX_CONDITIONS:
            raise ValueError(
                f"give a table with up to {MAX_CONDITIONS} lines such as lux = [100, 5000]."
            )
        return {name: _levels(str(name), values) for name, values in table.items()}

    @model_validator(mode="after")
    def _few_enough(self) -> Self:
        self.sweep.check_count(list(self.axes().values()), "combinations of pose and conditions")
        if self.covers == BUILTIN and (self.count or 0) > MAX_BUILTIN_COVERS:
            raise ValueError(f"count: there are {MAX_BUILTIN_COVERS:,} built-in covers. Lower it.")
        return self

    @model_validator(mode="after")
    def _upright_or_marked(self) -> Self:
        rolls = () if self.frame.markers else self.conditions.get("roll_deg", ())
        if any(isinstance(roll, str) or abs(roll) >= 45 for roll in rolls):
            raise ValueError(
                "conditions.roll_deg: without markers, a picture must be within 45° of upright. "
                "Use smaller angles, or remove markers = false."
            )
        return self

    def __hash__(self) -> int:
        return hash((self.name, self.sweep))

    def axes(self) -> dict[str, tuple[Level, ...]]:
        """Return the values that `sweep.mode` combines, by their keys in the file."""
        pose = {f"sweep.{key}": getattr(self.sweep, key) for key in PartialPose._fields}
        return pose | {f"conditions.{name}": levels for name, levels in self.conditions.items()}

    def combinations(self) -> list[tuple[Pose, Conditions]]:
        """Return each pose with its conditions. The standard comes first."""
        return [
            (Pose(*values[:3]), Conditions(dict(zip(self.conditions, values[3:], strict=True))))
            for values in self.sweep.combine(list(self.axes().values()))
        ]


def _levels(name: str, values: Any) -> tuple[Level, ...]:
    if name in {*Plan.model_fields, *Sweep.model_fields}:
        table = "[sweep]" if name in Sweep.model_fields else "the top of the file"
        raise ValueError(f"{name!r} is no condition. Move that line to {table}.")
    if isinstance(values, dict):
        raise ValueError(f"list the levels, as {name} = [1, 2]. The bench file says how to set it.")
    try:
        condition_name(name)
    except CapturesError as error:
        raise ValueError(str(error)) from error
    try:
        levels = tuple(
            dict.fromkeys(map(condition_level, values if isinstance(values, list) else [values]))
        )
    except CapturesError as error:
        raise ValueError(f"{name}: {error}") from error
    if not levels:
        raise ValueError(f"{name} has no value. Give it one, or leave its line out.")
    return levels


def plan_of(run: Run) -> Plan:
    """Return the plan of a stored sweep or slideshow. An import has none."""
    return Plan.model_validate(run.plan)


@dataclass(frozen=True)
class PlanFile:
    """A plan, with where it came from: for messages, and for its relative paths."""

    plan: Plan
    source: str
    folder: Path


def load_plan(plan: str | Path | Plan, name: str | None = None) -> PlanFile:
    """Read and validate a plan. `name` replaces its own.

    Paths in a file are relative to it, and those in an object to the working folder.
    """
    if isinstance(plan, Plan):
        data, source, folder = plan.model_dump(), "the plan", Path.cwd()
    else:
        data, source, folder = read_toml(Path(plan)), str(plan), Path(plan).resolve().parent
    renamed = data if name is None else data | {"name": name}
    return PlanFile(validate(Plan, renamed, source), source, folder)

"""A plan: what to show, from where, and on which devices."""

import itertools
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from captures.catalog import Run, check_name
from captures.errors import CapturesError
from captures.frame import DEFAULT_SURROUND
from rigs.pose import Pose
from rigs.settings import Settings, read_toml, validate

MAX_SHOTS = 1_000_000
MAX_POSES = 2_000
MAX_BUILTIN_COVERS = 10_000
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
        pans, tilts, distances = len(self.pan_deg), len(self.tilt_deg), len(self.distance_cm)
        if not pans * tilts * distances:
            raise ValueError("an axis has no value. Give it one, or leave its line out.")
        count = pans * tilts * distances if self.mode == "grid" else pans + tilts + distances - 2
        if count > MAX_POSES:
            raise ValueError(
                f"{count:,} poses are over the limit of {MAX_POSES:,}. Split the plan."
            )
        return self

    def poses(self) -> list[Pose]:
        """The standard pose comes first."""
        pans, tilts, distances = self.pan_deg, self.tilt_deg, self.distance_cm
        if self.mode == "grid":
            return [Pose(*values) for values in itertools.product(pans, tilts, distances)]
        return [
            *(Pose(pan, tilts[0], distances[0]) for pan in pans),
            *(Pose(pans[0], tilt, distances[0]) for tilt in tilts[1:]),
            *(Pose(pans[0], tilts[0], distance) for distance in distances[1:]),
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
    """The keys of a plan file. `sweep`, `frame` and `checks` may be given as dicts."""

    name: str
    covers: str = Field(min_length=1)
    count: int | None = Field(default=None, ge=1, le=MAX_SHOTS, strict=True)
    seed: int = Field(default=0, ge=0, lt=2**63, strict=True)
    repeats: int = Field(default=1, ge=1, le=MAX_SHOTS, strict=True)
    displays: _Names = ()
    cameras: _Names = ()
    methods: _Names = ()
    sweep: Sweep = Sweep()
    frame: Frame = Frame()
    checks: Checks = Checks()

    _from_python = model_validator(mode="before")(_plain)

    @field_validator("name")
    @classmethod
    def _usable(cls, name: str) -> str:
        try:
            return check_name(name)
        except CapturesError as error:
            raise ValueError(str(error)) from error

    @model_validator(mode="after")
    def _few_enough(self) -> Self:
        if self.covers == BUILTIN and (self.count or 0) > MAX_BUILTIN_COVERS:
            raise ValueError(f"count: there are {MAX_BUILTIN_COVERS:,} built-in covers. Lower it.")
        return self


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

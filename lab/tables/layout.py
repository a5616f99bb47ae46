"""Which shots go into which cell. Nothing is averaged unless it is asked for or said."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from lab.errors import LabError
from lab.scoring.outcomes import Condition, Outcome
from lab.scoring.summary import CORNERS_LABELS
from lab.tables.data import MethodResults, PartialPose, TableData
from lab.tables.labels import AXES, UNKNOWN_POSE, factor_label, pose_order
from rigs.settings import did_you_mean

Kind = Literal["sweep", "cross-device", "methods"]
Key = tuple[Any, ...]

FACTORS = ("run", "method", "display", "camera", *AXES)
POSE = "pose"
_NEVER_POOLED = ("simulated", "corners")
_AXES_OF_KIND = {
    "sweep": ("method", POSE),
    "methods": ("method", POSE),
    "cross-device": ("display", "camera"),
}


@dataclass(frozen=True)
class TableLayout:
    """`rows` and `columns` replace those of the kind. `only` keeps some values of a factor.

    A factor that is on neither axis, and not in `pool`, is held at the standard pose if it is
    pan, tilt or distance, and else gets rows of its own. Runs are pooled.
    """

    kind: Kind = "sweep"
    rows: str | None = None
    columns: str | None = None
    only: Mapping[str, Collection[Any]] = field(default_factory=dict)
    pool: Collection[str] = ()

    def __post_init__(self) -> None:
        named = [("--rows", self.rows), ("--columns", self.columns)]
        for option, name in [*named, *(("--pool", name) for name in self.pool)]:
            if name is not None and name not in FACTORS:
                raise LabError(f"{option}: {name!r} is no factor. {did_you_mean(name, FACTORS)}")
        if self.rows and self.rows == self.columns:
            raise LabError(f"--rows and --columns are both {self.rows}. Change one of them.")
        for name in self.pool:
            if name == "method":
                raise LabError("--pool: methods are never averaged. Choose one with --method.")
            if name in self.on_axes:
                raise LabError(
                    f"--pool: {name} is on an axis of this table. Change --rows or --columns."
                )

    @property
    def axes(self) -> tuple[str, str]:
        """An axis that is not given takes the first of the kind's that is still free."""

        def beside(other: str, choices: Sequence[str]) -> str:
            taken = {other, POSE} if other in AXES else {other}
            return next(name for name in choices if name not in taken)

        usual = _AXES_OF_KIND[self.kind]
        rows = self.rows or beside(self.columns or "", usual)
        return rows, self.columns or beside(rows, usual[::-1])

    @property
    def on_axes(self) -> set[str]:
        return {*self.axes, *(AXES if POSE in self.axes else ())}


@dataclass(frozen=True)
class Group:
    """The shots of one cell."""

    entrant: MethodResults
    conditions: list[Condition]

    @property
    def outcomes(self) -> list[Outcome]:
        return [outcome for key in self.conditions for outcome in self.entrant.shots[key]]


@dataclass(frozen=True)
class Grid:
    """A cell's key has a value for each of `factors`: those of its row, then its column's."""

    factors: Sequence[str]
    rows: Sequence[Key]
    columns: Sequence[Any]
    groups: Mapping[Key, Group]
    fixed: Mapping[str, Any]
    """The factors that have one value throughout."""
    pooled: Mapping[str, Sequence[Any]]
    """The factors that vary within some cell, with their values."""
    standard: PartialPose
    elsewhere: int
    """Shots that are not in the table, as they were not taken at the standard pose."""

    def values(self, key: Key) -> dict[str, Any]:
        values = {**self.fixed, **dict(zip(self.factors, key, strict=True))}
        return values | dict(zip(AXES, values.get(POSE, ()), strict=False))


def arrange(evidence: TableData, layout: TableLayout) -> Grid:
    row_factor, column_factor = layout.axes
    on_axes = layout.on_axes
    held = [a for a in AXES if a not in {*on_axes, *layout.only, *layout.pool}]
    chosen = _filtered({key: _values(evidence, key) for key in evidence.poses}, layout.only)
    kept = {
        key: values
        for key, values in chosen.items()
        if all(values[a] in (None, evidence.poses[key].standard[AXES.index(a)]) for a in held)
    }
    if not kept:
        raise LabError(
            f"none of those shots has the standard {' and '.join(held)}. "
            f"Name another with --{held[-1]}, or average with --pool {','.join(held)}."
        )
    levels = {name: _levels(name, kept) for name in next(iter(kept.values()))}
    levels["method"] = [entrant.label for entrant in evidence.entrants]
    standards = (evidence.poses[key].standard for key in kept)
    standard = next((place for place in standards if place != UNKNOWN_POSE), UNKNOWN_POSE)
    levels[POSE].sort(key=lambda place: pose_order(place, standard))
    free = [name for name in (*_NEVER_POOLED, *FACTORS) if name not in on_axes]
    varying = [name for name in free if len(levels[name]) > 1]
    poolable = [name for name in varying if name == "run" or name in layout.pool]
    factors = [*(name for name in varying if name not in poolable), row_factor, column_factor]
    groups = _groups(evidence, kept, factors)
    places = {name: {value: n for n, value in enumerate(levels[name])} for name in factors}

    def order(key: Key) -> list[int]:
        return [places[name][value] for name, value in zip(factors, key, strict=False)]

    def varies(name: str) -> bool:
        return any(len({kept[key][name] for key in g.conditions}) > 1 for g in groups.values())

    shots = evidence.entrants[0].shots
    return Grid(
        factors,
        rows=sorted({key[:-1] for key in groups}, key=order),
        columns=levels[column_factor],
        groups={key: groups[key] for key in sorted(groups, key=order)},
        fixed={name: levels[name][0] for name in free if name not in varying},
        pooled={name: levels[name] for name in poolable if varies(name)},
        standard=standard,
        elsewhere=len({o.shot_id for key in chosen if key not in kept for o in shots.get(key, ())}),
    )


_Values = dict[Condition, dict[str, Any]]


def _values(evidence: TableData, key: Condition) -> dict[str, Any]:
    planned = evidence.poses[key].planned
    return {
        "simulated": key.simulated,
        "corners": key.corners_from,
        "run": key.run,
        "display": key.display,
        "camera": key.camera,
        POSE: planned,
        **dict(zip(AXES, planned, strict=True)),
    }


def _levels(name: str, conditions: _Values) -> list[Any]:
    found = list(dict.fromkeys(values[name] for values in conditions.values()))
    if name == "corners":
        return [source for source in CORNERS_LABELS if source in found]
    numeric = name in (*AXES, "simulated")
    return sorted(found, key=lambda value: (value is None, (value or 0) if numeric else 0))


def _filtered(conditions: _Values, only: Mapping[str, Collection[Any]]) -> _Values:
    for name, wanted in only.items():
        there = _levels(name, conditions)
        for value in wanted:
            if value not in there:
                raise LabError(
                    f"--{name}: none of those shots has {factor_label(name, value)}. They have: "
                    f"{', '.join(factor_label(name, level) for level in there[:30])}."
                )
        conditions = {key: values for key, values in conditions.items() if values[name] in wanted}
    return conditions


def _groups(evidence: TableData, kept: _Values, factors: Sequence[str]) -> dict[Key, Group]:
    groups: dict[Key, Group] = {}
    for entrant in evidence.entrants:
        conditions = defaultdict(list)
        for key in filter(kept.__contains__, entrant.shots):
            values = kept[key] | {"method": entrant.label}
            conditions[tuple(values[name] for name in factors)].append(key)
        groups |= {cell: Group(entrant, own) for cell, own in conditions.items()}
    return groups

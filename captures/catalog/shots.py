"""Shots: the photos that a run is meant to have."""

import json
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, cast

from captures.catalog.database import AMONG, Catalog
from captures.catalog.runs import Run
from captures.catalog.states import CornersFrom, ShotState
from captures.factors import FACTORS, Conditions, Levels, PartialPose

LEVELS = ", ".join(Levels._fields)
"""The columns of `shots` that make a `Levels`, for queries."""

PLANNED_LEVELS = ", ".join([*(f.planned_column for f in FACTORS.values()), "conditions"])
"""The same with the plan's pose, before a mount's offsets."""

IDENTITY = f"marked_by, {PLANNED_LEVELS}, repeat"
"""The columns that tell apart the planned shots of one cover in one run."""

_SHOTS = f"""
SELECT id, cover_id, message, marked_by, repeat, attempts, capture_id, corners_from, state,
    simulated, {LEVELS}
FROM shots
"""


class Shot(NamedTuple):
    id: int
    cover_id: int
    message: str
    """The seed of the message's bits, or the bits that a manifest gave."""
    marked_by: str | None
    """If a marked picture is shown, the hash of the method that made it."""
    repeat: int
    attempts: int
    capture_id: int | None
    """The capture that counts."""
    corners_from: CornersFrom
    state: ShotState
    simulated: bool
    levels: Levels


class PlannedShot(NamedTuple):
    """A shot as a plan asks for it: its id, its cover, and the columns of `IDENTITY`."""

    id: int
    cover_id: int
    marked_by: str | None
    levels: Levels
    """With the plan's pose. A plan always gives a display, a camera and a whole pose."""
    repeat: int

    @property
    def display(self) -> str:
        return cast(str, self.levels.display)

    @property
    def camera(self) -> str:
        return cast(str, self.levels.camera)


def read_levels(values: Sequence[Any]) -> Levels:
    """Return the levels in the columns `LEVELS` or `PLANNED_LEVELS` of a row."""
    return Levels._make([*values[:-1], read_conditions(values[-1])])


@lru_cache(maxsize=4096)
def read_conditions(text: str) -> Conditions:
    return Conditions(json.loads(text))


def level_columns(levels: Levels) -> dict[str, Any]:
    """Return the values to store in the columns `LEVELS`."""
    return levels._asdict() | {"conditions": levels.conditions.json}


def planned_shot_row(
    shot: PlannedShot,
    lens: PartialPose,
    *,
    message: str,
    corners_from: CornersFrom,
    simulated: bool,
) -> dict[str, Any]:
    """Return a new shot as `add_run` takes it. `lens` is the pose after the mount's offsets."""
    columns = ["cover_id", *IDENTITY.split(", ")]
    levels = level_columns(shot.levels).values()
    row = dict(zip(columns, [shot.cover_id, shot.marked_by, *levels, shot.repeat], strict=True))
    others = {"message": message, "corners_from": corners_from, "simulated": simulated}
    return row | lens._asdict() | others


def planned_shots(
    catalog: Catalog, run: Run, states: Iterable[ShotState], *, also: Iterable[int] = ()
) -> list[PlannedShot]:
    """Return the shots of a sweep or slideshow that are in these states, or have these ids."""
    rows = catalog.tuples(
        f"SELECT id, cover_id, {IDENTITY} FROM shots "
        f"WHERE run_id = ? AND (state {AMONG} OR id {AMONG}) ORDER BY id",
        [run.id, json.dumps(list(states)), json.dumps(list(also))],
    )
    shared_levels = cache(read_levels)  # A run may have a million shots.
    return [PlannedShot(row[0], row[1], row[2], shared_levels(row[3:-1]), row[-1]) for row in rows]


def counted_captures(catalog: Catalog, shot_ids: Iterable[int]) -> dict[int, int | None]:
    """Return the id of the capture that counts for each of these shots."""
    sql = f"SELECT id, capture_id FROM shots WHERE id {AMONG}"
    return dict(catalog.tuples(sql, [json.dumps(list(shot_ids))]))


def count_attempt(catalog: Catalog, shot_id: int) -> None:
    """Count an attempt that gave no photo."""
    catalog.execute("UPDATE shots SET attempts = attempts + 1 WHERE id = ?", [shot_id])


def get_shot(catalog: Catalog, shot_id: int) -> Shot:
    return _shot(catalog.tuples(f"{_SHOTS} WHERE id = ?", [shot_id])[0])


def _shot(row: Sequence[Any]) -> Shot:
    corners_from, state, simulated, *levels = row[7:]
    typed = CornersFrom(corners_from), ShotState(state), bool(simulated), read_levels(levels)
    return Shot._make((*row[:7], *typed))

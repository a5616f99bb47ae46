"""Shots: the photos that a run is meant to have."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from captures.catalog.database import Catalog
from captures.catalog.states import CornersFrom, ShotState
from captures.factors import FACTORS, Levels

LEVELS = ", ".join(factor.column for factor in FACTORS.values())
"""The columns of `shots` that make a `Levels`, for queries."""

PLANNED_LEVELS = ", ".join(factor.planned_column for factor in FACTORS.values())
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
    """The seed of the cover's message bits."""
    marked_by: str | None
    """The hash of the embedding method whose marked picture is shown."""
    repeat: int
    attempts: int
    capture_id: int | None
    """The capture that counts."""
    corners_from: CornersFrom
    state: ShotState
    simulated: bool
    levels: Levels


def get_shot(catalog: Catalog, shot_id: int) -> Shot:
    return _shot(catalog.tuples(f"{_SHOTS} WHERE id = ?", [shot_id])[0])


def _shot(row: Sequence[Any]) -> Shot:
    corners_from, state, simulated, *levels = row[7:]
    typed = CornersFrom(corners_from), ShotState(state), bool(simulated), Levels(*levels)
    return Shot._make((*row[:7], *typed))

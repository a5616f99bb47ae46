"""A run's log."""

import json
from collections.abc import Collection
from typing import NamedTuple

from captures.catalog.database import AMONG, Catalog, now
from captures.catalog.runs import Run
from captures.catalog.states import EventKind


class Event(NamedTuple):
    kind: EventKind
    at: str
    device: str | None
    shot_id: int | None
    message: str


def log_event(
    catalog: Catalog,
    run: Run,
    kind: EventKind,
    message: str,
    *,
    device: str | None = None,
    shot_id: int | None = None,
) -> None:
    event = Event(kind, now(), device, shot_id, message)
    catalog.insert("events", {"run_id": run.id, **event._asdict()})


def list_events(catalog: Catalog, run: Run, kinds: Collection[EventKind]) -> list[Event]:
    """Return the run's events of these kinds, the oldest first."""
    rows = catalog.tuples(
        "SELECT kind, at, device, shot_id, message FROM events "
        f"WHERE run_id = ? AND kind {AMONG} ORDER BY id",
        [run.id, json.dumps(list(kinds))],
    )
    return [Event(EventKind(kind), *rest) for kind, *rest in rows]

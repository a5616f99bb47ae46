"""What the live page shows. It is all read from the catalog, so any process can watch any run."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from captures.catalog import Catalog
from captures.catalog.covers import get_cover
from captures.catalog.events import Event, list_events
from captures.catalog.overview import (
    CaptureDetails,
    count_excluded,
    has_simulated_shots,
    last_accepted_at,
    latest_captures,
)
from captures.catalog.restoring import restore_outcomes
from captures.catalog.retakes import requested_retakes
from captures.catalog.routes import automatic_outcomes
from captures.catalog.runs import Run, shot_counts
from captures.catalog.states import EventKind
from captures.factors import FACTORS
from lab.data.curation import UNLOCATED
from lab.formatting import format_duration, format_number
from lab.methods import Method
from lab.scoring.scores import seen_pictures
from lab.scoring.summary import CORNERS_LABELS

_MAX_UNLOCATED = 50
_RECENT_COUNT = 20
_RUN_EVENTS = (EventKind.STARTED, EventKind.STOPPED, EventKind.ENDED, EventKind.SWAP)
_DEVICE_EVENTS = (EventKind.OPENED, EventKind.FAULT, EventKind.SUSPENDED)
_ERRORS = """
SELECT rectifications.corners_from, shots.simulated, picture_id, count(*), sum(errors) FROM shots
CROSS JOIN covers ON covers.id = cover_id
CROSS JOIN captures ON captures.id = shots.capture_id
CROSS JOIN rectifications ON rectifications.capture_id = captures.id AND (
    +rectifications.id = captures.rectification_id
    OR +rectifications.id IN (SELECT value FROM json_each(:earlier))
)
CROSS JOIN results ON results.rectification_id = rectifications.id
    AND method_hash = :method AND results.message = shots.message
WHERE run_id = :run AND excluded IS NULL GROUP BY 1, 2, 3
"""


class Watcher:
    def __init__(self, catalog: Catalog, run: Run, methods: Sequence[Method]) -> None:
        self.catalog, self.run, self.methods = catalog, run, methods
        restore_outcomes(catalog, run)
        self._seen = [seen_pictures(catalog, method) for method in methods]

    def state(self) -> dict[str, Any]:
        catalog, run = self.catalog, self.run
        with catalog.snapshot():
            counts, retakes = shot_counts(catalog, run), len(requested_retakes(catalog, run))
            earlier = [one.rectification_id for one in automatic_outcomes(catalog, run).values()]
            # A shot that failed still counts as failed after its corners were given.
            counts["captured"] -= (by_hand := earlier.count(None))
            counts["failed"] += by_hand
            remarks = {
                "failed shots have corners given by hand": by_hand,
                "shots await a retake": retakes,
                "captures are excluded from the BER": count_excluded(catalog, run),
            }
            recent = latest_captures(catalog, run, _RECENT_COUNT)
            unlocated = catalog.rows(f"{UNLOCATED} GROUP BY shots.id", {"run": run.id})
            events = list_events(catalog, run, _DEVICE_EVENTS)
            devices = (*run.plan.get("displays", ()), *run.plan.get("cameras", ()))
            return {
                "run": run.name,
                "simulated": has_simulated_shots(catalog, run),
                "counts": counts,
                "remarks": " ".join(f"{n} {words}." for words, n in remarks.items() if n),
                "status": self._status(counts["pending"] + retakes, recent),
                "ber": self._running_ber(earlier),
                "devices": [self._device(name, events) for name in devices],
                "last": self._last_photo(recent[0]) if recent else None,
                "unlocated_count": len(unlocated),
                "unlocated": [
                    {"capture": row["id"], "shot": row["shot"], "reason": row["reason"]}
                    for row in unlocated[:_MAX_UNLOCATED]
                ],
            }

    def _status(self, pending: int, recent: Sequence[CaptureDetails]) -> str:
        if not pending:
            return "No shot is pending."
        events = list_events(self.catalog, self.run, _RUN_EVENTS)
        photo_at = recent[0].taken_at if recent else ""
        if events and events[-1].kind != EventKind.STARTED and events[-1].at > photo_at:
            return events[-1].message
        if not recent:
            return "No photo yet."
        times = [datetime.fromisoformat(capture.taken_at) for capture in recent]
        idle_s = (datetime.now(UTC) - times[0]).total_seconds()
        each_s = (times[0] - times[-1]).total_seconds() / max(len(times) - 1, 1)
        is_running = each_s and idle_s < 60 + 5 * each_s
        left = f" About {format_duration(each_s * pending)} left." if is_running else ""
        return f"The last photo came {format_duration(max(idle_s, 0))} ago.{left}"

    def _running_ber(self, earlier: Sequence[int | None]) -> list[dict[str, Any]]:
        """`earlier` has the automatic rectifications that count beside the given corners."""
        where = {"run": self.run.id, "earlier": json.dumps(earlier)}
        lines = []
        for method, seen in zip(self.methods, self._seen, strict=True):
            sums: dict[tuple[str, bool], tuple[int, int]] = {}
            rows = self.catalog.rows(_ERRORS, where | {"method": method.hash})
            for source, simulated, picture, n, errors in rows:
                before = sums.get((source, simulated), (0, 0))
                if picture not in seen:
                    sums[source, simulated] = before[0] + n, before[1] + errors
            for (source, simulated), (n, errors) in sums.items():
                label = CORNERS_LABELS[source] + (", simulated" * (simulated or method.simulated))
                ber = format_number(100 * errors / n / method.message_bits)
                lines.append({"method": method.name, "label": label, "ber": ber, "n": n})
        return lines

    def _device(self, name: str, all_events: Sequence[Event]) -> dict[str, Any]:
        events = [event for event in all_events if event.device == name]
        faults = [event for event in events if event.kind == EventKind.FAULT]
        if not events:
            health = "not used yet"
        elif events[-1].kind == EventKind.SUSPENDED:
            health = "suspended"
        elif faults and faults[-1].at > last_accepted_at(self.catalog, self.run, name):
            health = "failing"
        else:
            health = "ok"
        last = faults[-1].message if faults else ""
        return {"name": name, "health": health, "faults": len(faults), "last_fault": last}

    def _last_photo(self, capture: CaptureDetails) -> dict[str, Any]:
        levels = zip(FACTORS.values(), capture.levels, strict=True)
        return capture._asdict() | {
            "cover": get_cover(self.catalog, capture.cover_id).name,
            "levels": [level for factor, level in levels if not factor.of_pose],
            "pose": capture.levels.pose,
        }

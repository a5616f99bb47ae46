"""What the live page shows. It is all read from the catalog, so any process can watch any run."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from captures.catalog import Catalog
from captures.catalog.restoring import restore_outcomes
from captures.catalog.retakes import requested_retakes
from captures.catalog.routes import automatic_outcomes
from captures.catalog.runs import Run, shot_counts
from lab.data.curation import UNLOCATED
from lab.formatting import format_duration, format_number
from lab.methods import Method
from lab.scoring.scores import seen_pictures
from lab.scoring.summary import CORNERS_LABELS

_LISTED = 50
_RECENT = """
SELECT capture, shot, cover, display, camera, pan_deg, tilt_deg, distance_cm, taken_at, verdict,
    reason, corners, photo_width_px, photo_height_px
FROM capture_list WHERE capture IN (
    SELECT captures.id FROM captures CROSS JOIN shots ON shots.id = shot_id
    WHERE run_id = ? AND verdict != 'unchecked' ORDER BY captures.id DESC LIMIT 20
) ORDER BY capture DESC
"""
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
_EXCLUDED = """
SELECT count(*) FROM shots CROSS JOIN captures ON captures.id = capture_id
WHERE run_id = ? AND excluded IS NOT NULL
"""
_LAST_PHOTO = """
SELECT max(taken_at) FROM captures JOIN shots ON shots.id = shot_id
WHERE run_id = :run AND :device IN (camera, display) AND verdict = 'accepted'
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
            # Given corners do not take back a failure.
            counts["captured"] -= (rescued := earlier.count(None))
            counts["failed"] += rescued
            remarks = {
                "failed shots have corners given by hand": rescued,
                "shots await a retake": retakes,
                "captures are excluded from the BER": catalog.value(_EXCLUDED, [run.id]),
            }
            recent = [dict(row) for row in catalog.rows(_RECENT, [run.id])]
            unlocated = catalog.rows(f"{UNLOCATED} GROUP BY shots.id", {"run": run.id})
            simulated = "SELECT 1 FROM shots WHERE run_id = ? AND simulated"
            return {
                "run": run.name,
                "simulated": bool(catalog.value(simulated, [run.id])),
                "counts": counts,
                "remarks": " ".join(f"{n} {words}." for words, n in remarks.items() if n),
                "status": self._status(counts["pending"] + retakes, recent),
                "ber": self._running_ber(earlier),
                "devices": self._devices(),
                "last": _with_corners(recent[0]) if recent else None,
                "unlocated_count": len(unlocated),
                "unlocated": [
                    {"capture": row["id"], "shot": row["shot"], "reason": row["reason"]}
                    for row in unlocated[:_LISTED]
                ],
            }

    def _status(self, pending: int, recent: Sequence[dict[str, Any]]) -> str:
        if not pending:
            return "No shot is pending."
        last = self.catalog.row(
            "SELECT kind, at, message FROM events WHERE run_id = ? "
            "AND kind IN ('started', 'stopped', 'ended', 'swap') ORDER BY id DESC",
            [self.run.id],
        )
        photo_at = recent[0]["taken_at"] if recent else ""
        if last and last["kind"] != "started" and last["at"] > photo_at:
            return str(last["message"])
        if not recent:
            return "No photo yet."
        times = [datetime.fromisoformat(row["taken_at"]) for row in recent]
        idle_s = (datetime.now(UTC) - times[0]).total_seconds()
        each_s = (times[0] - times[-1]).total_seconds() / max(len(times) - 1, 1)
        going = each_s and idle_s < 60 + 5 * each_s
        left = f" About {format_duration(each_s * pending)} left." if going else ""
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

    def _devices(self) -> list[dict[str, Any]]:
        plan = self.run.plan
        return [
            self._device(name) for name in (*plan.get("displays", ()), *plan.get("cameras", ()))
        ]

    def _device(self, name: str) -> dict[str, Any]:
        where = {"run": self.run.id, "device": name}
        events = self.catalog.rows(
            "SELECT kind, at, message FROM events WHERE run_id = :run AND device = :device "
            "AND kind IN ('opened', 'fault', 'suspended') ORDER BY id",
            where,
        )
        faults = [event for event in events if event["kind"] == "fault"]
        photo_at = self.catalog.value(_LAST_PHOTO, where) or ""
        if not events:
            health = "not used yet"
        elif events[-1]["kind"] == "suspended":
            health = "suspended"
        else:
            health = "failing" if faults and faults[-1]["at"] > photo_at else "ok"
        last = faults[-1]["message"] if faults else ""
        return {"name": name, "health": health, "faults": len(faults), "last_fault": last}


def _with_corners(capture: dict[str, Any]) -> dict[str, Any]:
    return capture | {"corners": json.loads(capture["corners"] or "null")}

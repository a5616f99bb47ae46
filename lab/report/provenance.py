"""What made the figures, and what went wrong on the way."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from captures.catalog import Catalog
from captures.catalog.runs import Run
from lab.tables import Table
from lab.tables.data import TableData
from rigs.redaction import redact_value

# A report gets passed around, and a bench file also holds addresses, commands and keys.
_DEVICE_FACTS = ("driver", "model", "width_cm", "mount")

_OF_RUNS = """
FROM captures JOIN shots ON shots.id = shot_id JOIN runs ON runs.id = shots.run_id
WHERE runs.id IN (SELECT value FROM json_each(?))
"""
_SET_ASIDE = f"""
SELECT runs.name, camera,
    CASE WHEN verdict = 'rejected' THEN 'rejected' WHEN excluded IS NOT NULL THEN 'excluded'
        ELSE 'replaced by a retake' END,
    CASE WHEN verdict = 'rejected' THEN reason ELSE excluded END, count(*)
{_OF_RUNS} AND (verdict IN ('rejected', 'replaced') OR excluded IS NOT NULL) GROUP BY 1, 2, 3, 4
"""
_CAMERAS = f"""
SELECT runs.name, camera, route,
    (SELECT substr(calibration, 1, 12) FROM rectifications WHERE id = rectification_id),
    count(*), substr(min(taken_at), 1, 16), substr(max(taken_at), 1, 16)
{_OF_RUNS} AND verdict = 'accepted' GROUP BY 1, 2, 3, 4
"""


def set_aside(catalog: Catalog, runs: Sequence[Run]) -> Table:
    heads = ["run", "camera", "verdict", "reason", "captures"]
    rows = _rows(catalog, _SET_ASIDE, runs)
    return Table("Captures that are kept, but are in no BER.", heads, rows, label_columns=4)


def provenance(catalog: Catalog, evidence: TableData) -> list[Table]:
    methods = [
        [
            entrant.label,
            (method := entrant.scores.method).hash,
            method.message_bits,
            None if method.threshold is None else 100.0 * method.threshold,
            len(method.seen_covers),
            "yes" if method.simulated else "no",
        ]
        for entrant in evidence.entrants
    ]
    method_heads = ["method", "hash", "bits", "threshold (%)", "seen covers", "simulated training"]
    camera_heads = ["run", "camera", "route", "lens calibration", "captures"]
    return [
        Table("Methods.", method_heads, methods, label_columns=2),
        Table(
            "Accepted captures.",
            [*camera_heads, ("stored (UTC)", "first"), ("stored (UTC)", "last")],
            _rows(catalog, _CAMERAS, evidence.runs),
            label_columns=4,
        ),
    ]


def run_facts(run: Run) -> dict[str, list[tuple[str, str]]]:
    """The run's snapshots, as names and values under a heading each."""
    bench = run.bench.get("data", {})
    devices = {"stage": bench["stage"]} if "stage" in bench else {}
    for kind in ("displays", "cameras"):
        used = run.plan.get(kind, ())
        devices |= {f"{kind}.{n}": keys for n, keys in bench.get(kind, {}).items() if n in used}
    shareable = {
        name: {key: redact_value(key, keys[key]) for key in _DEVICE_FACTS if key in keys}
        for name, keys in devices.items()
    }
    sections = {
        "Run": {"kind": run.kind, "created": run.created_at, "uid": run.uid, **run.versions},
        "Plan": run.plan,
        "Bench": shareable | {"mounts": bench.get("mounts", {})},
    }
    return {name: facts for name, data in sections.items() if (facts := list(_flat(data)))}


def _flat(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in data.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif value is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"{prefix}{key}", text


def _rows(catalog: Catalog, sql: str, runs: Sequence[Run]) -> list[tuple[Any, ...]]:
    return [tuple(row) for row in catalog.rows(sql, [json.dumps([run.id for run in runs])])]

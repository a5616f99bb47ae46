"""The methods, devices and settings behind the results, and the captures that were not used."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from captures.catalog import Catalog, Run, count_accepted_captures, count_unused_captures
from lab.tables import Table
from lab.tables.data import TableData
from rigs.redaction import redact_value

# A report is shared with others, and a bench file also holds addresses, commands and keys.
_DEVICE_FACTS = ("driver", "model", "width_cm", "mount")


def unused_table(catalog: Catalog, runs: Sequence[Run]) -> Table:
    heads = ["run", "camera", "verdict", "reason", "captures"]
    rows = count_unused_captures(catalog, runs)
    return Table("Captures that are kept, but are in no BER.", heads, rows, label_columns=4)


def provenance_tables(catalog: Catalog, data: TableData) -> list[Table]:
    methods = [
        [
            results.label,
            (method := results.method).hash,
            method.message_bits,
            None if method.threshold is None else 100.0 * method.threshold,
            len(method.seen_covers),
            "yes" if method.simulated else "no",
        ]
        for results in data.methods
    ]
    method_heads = ["method", "hash", "bits", "threshold (%)", "seen covers", "simulated training"]
    camera_heads = ["run", "camera", "route", "lens calibration", "captures"]
    return [
        Table("Methods.", method_heads, methods, label_columns=2),
        Table(
            "Accepted captures.",
            [*camera_heads, ("stored (UTC)", "first"), ("stored (UTC)", "last")],
            count_accepted_captures(catalog, data.runs),
            label_columns=4,
        ),
    ]


def run_facts(run: Run) -> dict[str, list[tuple[str, str]]]:
    """Return the run's snapshots as names and values under a heading each."""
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
    return {name: facts for name, data in sections.items() if (facts := list(_flatten(data)))}


def _flatten(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in data.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"{prefix}{key}", text

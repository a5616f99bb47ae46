"""The false accepts that benchmarks/keys.py measured, each under the hash of its weights."""

import json
from dataclasses import dataclass
from pathlib import Path

from lab.keys.verifying import threshold_for
from lab.methods import Method

MEASURED = Path(__file__).with_suffix(".json")


@dataclass(frozen=True)
class FalseAccepts:
    """`rate`, `closest_wrong` and `threshold` are in percent."""

    rate: float
    accepted: int
    wrong_pairs: int
    closest_wrong: float
    threshold: float
    measured_on: str


def false_accepts(method: Method, *, searched: bool) -> FalseAccepts | None:
    """None unless these very weights were measured, at the threshold that is now in use."""
    stored = json.loads(MEASURED.read_text("utf-8")).get(method.hash, {})
    found = stored.get("searched" if searched else "given")
    current = found and found["threshold"] == 100 * threshold_for(method, searched=searched)
    return FalseAccepts(**found) if current else None

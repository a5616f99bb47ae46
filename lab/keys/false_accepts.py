"""The false accepts that benchmarks/keys.py measured, each under the hash of its weights."""

import json
from dataclasses import dataclass
from pathlib import Path

from lab.keys.matching import threshold_for
from lab.methods import Method

MEASURED = Path(__file__).with_suffix(".json")


@dataclass(frozen=True)
class FalseAcceptRate:
    """`rate` is in percent."""

    rate: float
    accepted: int
    wrong_pairs: int
    measured_on: str


@dataclass(frozen=True)
class FalseAccepts(FalseAcceptRate):
    """Among unrelated pictures, and among `documents` of one layout. BERs are in percent."""

    closest_wrong: float
    threshold: float
    documents: FalseAcceptRate


def false_accepts(method: Method, *, searched: bool, detail: bool = True) -> FalseAccepts | None:
    """Return the measurement for these weights at their present threshold, if there is one.

    `detail` says whether the key has fine detail. Unrelated pictures are measured without it.
    """
    stored = json.loads(MEASURED.read_text("utf-8")).get(method.hash, {})
    found = stored.get("searched" if searched else "given")
    if not found or found["threshold"] != 100 * threshold_for(method, searched=searched):
        return None
    documents = found["documents"]["with detail" if detail else "without detail"]
    return FalseAccepts(**found | {"documents": FalseAcceptRate(**documents)})

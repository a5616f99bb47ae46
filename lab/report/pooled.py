"""Each method's results over all poses, conditions, devices and runs."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from captures.catalog import CornersFrom
from lab.scoring.disclosures import disclosures, unmarked_notes
from lab.scoring.summary import CORNERS_LABELS
from lab.scoring.wrong_pairs import WrongPairs, pool
from lab.tables.cells import ResultCell
from lab.tables.data import TableData


@dataclass(frozen=True)
class PooledResults:
    """All the shots of one method that may be pooled."""

    simulated_photos: bool
    corners_from: CornersFrom
    channel: str
    cell: ResultCell

    @property
    def photos(self) -> str:
        """Say which photos these are: real or simulated, their corners, and their channel."""
        kind = "simulated" if self.simulated_photos else "real"
        after = f", after {self.channel}" if self.channel else ""
        return f"{kind} photos, {CORNERS_LABELS[self.corners_from]}{after}"

    @property
    def notes(self) -> list[str]:
        summaries = [self.cell.summary]
        return [*disclosures(self.cell.outcomes, summaries), *unmarked_notes(summaries)]

    @property
    def wrong_pairs(self) -> WrongPairs:
        found = self.cell.results.scores.wrong_pairs
        return pool(found[key] for key in self.cell.treatments if key in found)

    @property
    def record(self) -> dict[str, Any]:
        """The first columns of a plot's CSV."""
        return {
            "method": self.cell.results.label,
            "channel": self.channel or None,
            "corners_from": str(self.corners_from),
            "simulated": self.cell.summary.simulated,
            "simulated_photos": self.simulated_photos,
        }


def pool_results(data: TableData) -> list[PooledResults]:
    found = []
    for results in data.methods:
        groups = defaultdict(list)
        for key in results.shots:
            groups[key.simulated, key.corners_from, key.channel].append(key)
        found += [PooledResults(*what, ResultCell(results, keys)) for what, keys in groups.items()]
    return found

"""The figures of each cell, what sets it apart from the others, and paired differences."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from lab.scoring.bootstrap import Interval, interval, paired_interval
from lab.scoring.outcomes import Outcome
from lab.scoring.summary import summarise
from lab.tables.data import TableData, lens_pose
from lab.tables.layout import Grid, Group, Key

FLAGS = {
    "c": "covers",
    "s": "shown size",
    "r": "camera route",
    "m": "mount offset",
    "p": "wrong pose",
}
_SIZE_TOLERANCE = 0.02

Value = TypeVar("Value", bound=Hashable)


class Cell:
    def __init__(self, group: Group) -> None:
        self.entrant, self.conditions = group.entrant, group.conditions
        self.outcomes = group.outcomes
        self.summary = summarise(self.entrant.scores, self.outcomes)
        self.decoded = [o for o in self.outcomes if o.errors is not None and o.counts]
        errors = np.array([o.errors for o in self.decoded], np.float64)
        self.bers = 100 * errors / self.entrant.scores.method.message_bits
        self.pictures = np.array([o.original_id for o in self.decoded], np.int64)
        self.widths_mm = np.array([o.shown_width_mm or 0 for o in self.decoded], np.float64)
        self.covers = frozenset(self.pictures.tolist())
        self.routes = frozenset({o.route for o in self.decoded})

    @cached_property
    def bounds(self) -> tuple[float | None, float | None]:
        return interval(self.bers, self.pictures)[1:] if self.decoded else (None, None)


def flags_of(cells: Mapping[Key, Cell], evidence: TableData) -> dict[Key, str]:
    """For each cell, the letters of `FLAGS` in which it is unlike most cells."""
    filled = [cell for cell in cells.values() if cell.decoded]
    if not filled:
        return dict.fromkeys(cells, "")
    covers = _commonest(cell.covers for cell in sorted(filled, key=lambda c: -len(c.covers)))
    routes = _commonest(cell.routes for cell in filled)
    usual_mm = _usual_widths_mm(filled)

    def letters(cell: Cell) -> str:
        usual = usual_mm[cell.pictures]
        differs = (
            cell.covers != covers,
            (abs(cell.widths_mm - usual) > _SIZE_TOLERANCE * usual).any(),
            cell.routes != routes or len(cell.routes) > 1,
            any(lens_pose(key) != evidence.poses[key].planned for key in cell.conditions),
            any(outcome.shot_id in evidence.wrong_poses for outcome in cell.decoded),
        )
        return "".join(flag for flag, found in zip(FLAGS, differs, strict=True) if found)

    return {key: letters(cell) if cell.decoded else "" for key, cell in cells.items()}


def _commonest(values: Iterable[Value]) -> Value:
    return Counter(values).most_common(1)[0][0]


def _usual_widths_mm(cells: Sequence[Cell]) -> NDArray[np.float64]:
    """The median for each picture: covers of other shapes rightly show at other widths."""
    pictures = np.concatenate([cell.pictures for cell in cells])
    widths = np.concatenate([cell.widths_mm for cell in cells])
    ids, counts = np.unique(pictures, return_counts=True)
    usual = np.zeros(ids[-1] + 1)
    usual[ids] = widths[np.lexsort((widths, pictures))][np.cumsum(counts) - (counts + 1) // 2]
    return usual


def fidelity(cells: Iterable[Cell]) -> tuple[float | None, float | None]:
    """Mean PSNR in dB and SSIM of the pictures that one method showed."""
    marks: dict[str, tuple[float | None, float]] = {}
    for cell in cells:
        if (own := cell.entrant.marks) is None:
            return float("inf"), 1.0
        marks |= {o.message: own[o.message] for o in cell.outcomes if o.counts and o.message in own}
    if not marks:
        return None, None
    # One untouched picture must not make the mean infinite.
    finite = [psnr for psnr, _ in marks.values() if psnr is not None]
    psnr_db = float(np.mean(finite)) if finite else float("inf")
    return psnr_db, float(np.mean([ssim for _, ssim in marks.values()]))


class Pairs(NamedTuple):
    """BERs of two methods on the same captures; or the same cover and pose, if one embeds."""

    bers: NDArray[np.float64]
    reference: NDArray[np.float64]
    pictures: NDArray[np.int64]


@dataclass(frozen=True)
class Difference:
    n: int
    ber: float
    reference_ber: float
    points: Interval


def pairs_of(grid: Grid, cells: Mapping[Key, Cell], reference: str) -> dict[Key, Pairs]:
    """For each cell of another method, its pairs with the same cell of `reference`."""
    if "method" not in grid.factors:
        return {}
    at = grid.factors.index("method")
    rivals = {key: cells.get((*key[:at], reference, *key[at + 1 :])) for key in cells}
    paired = {
        key: _pair(cells[key], rival)
        for key, rival in rivals.items()
        if rival is not None and key[at] != reference
    }
    return {key: pairs for key, pairs in paired.items() if len(pairs.bers)}


def _pair(cell: Cell, rival: Cell) -> Pairs:
    same_captures = cell.entrant.marks is None and rival.entrant.marks is None

    def identity(shot: Outcome) -> Hashable:
        return shot.shot_id if same_captures else (shot.condition, shot.cover_id, shot.repeat)

    places = {identity(shot): place for place, shot in enumerate(rival.decoded)}
    theirs = np.array([places.get(identity(shot), -1) for shot in cell.decoded], np.int64)
    both = theirs >= 0
    return Pairs(cell.bers[both], rival.bers[theirs[both]], cell.pictures[both])


def difference(parts: Sequence[Pairs]) -> Difference:
    bers, reference, pictures = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    points = paired_interval(bers, reference, pictures)
    return Difference(len(bers), float(bers.mean()), float(reference.mean()), points)

"""A display's size in pixels and millimetres, and whether a width still belongs to its pixels.

A width is measured once, at one resolution and orientation. With other pixels it is wrong.
"""

import json
import math
from dataclasses import dataclass

from captures.catalog import Catalog
from captures.catalog.runs import Run

# A monitor's own claim and a ruler differ by about this much.
_TOLERANCE = 0.03

_FIRST_IN_RUN = """
SELECT layout FROM showings WHERE id = (SELECT min(id) FROM (
    SELECT showing_id AS id FROM shots JOIN captures ON captures.shot_id = shots.id
    WHERE shots.run_id = :run AND display = :display
    UNION ALL
    SELECT showings.id FROM showings LEFT JOIN shots ON shots.id = shot_id
    WHERE showings.run_id = :run AND (display = :display OR :only_display)
)) AND shown_width_mm IS NOT NULL
"""
_LAST_IN_LAB = """
SELECT runs.name, layout FROM captures
CROSS JOIN shots ON shots.id = captures.shot_id
CROSS JOIN runs ON runs.id = shots.run_id
CROSS JOIN showings ON showings.id = showing_id
WHERE display = ? AND verdict = 'accepted' AND NOT runs.merged AND shown_width_mm IS NOT NULL
ORDER BY captures.id DESC LIMIT 1
"""


@dataclass(frozen=True)
class ScreenSize:
    """The area that frames fill. Pixels are taken to be square."""

    width_px: int
    height_px: int
    width_mm: float

    def __str__(self) -> str:
        return f"{self.width_px}×{self.height_px}"

    @property
    def pixel_mm(self) -> float:
        return self.width_mm / self.width_px

    @property
    def height_mm(self) -> float:
        return self.width_mm * self.height_px / self.width_px

    def can_follow(self, before: "ScreenSize") -> bool:
        """Say whether this can be true of a display that had the size `before`.

        If the pixels across have changed, the width must have changed in proportion.
        """
        if self.width_px == before.width_px:
            return True
        same_pixel = math.isclose(self.pixel_mm, before.pixel_mm, rel_tol=_TOLERANCE)
        return same_pixel and self.width_mm != before.width_mm

    def is_turned_from(self, other: "ScreenSize") -> bool:
        """Say whether one lies and the other stands, although both claim the same width."""
        turned = (self.width_px - self.height_px) * (other.width_px - other.height_px) < 0
        return turned and self.width_mm == other.width_mm

    def has_height_as_width(self, reported_width_mm: float) -> bool:
        """Say whether the width is, by the display's own report, its upright long side."""
        reported_height_mm = reported_width_mm * self.height_px / self.width_px
        upright = self.height_px > self.width_px * (1 + 3 * _TOLERANCE)
        return upright and math.isclose(self.width_mm, reported_height_mm, rel_tol=_TOLERANCE)


def size_problem(
    size: ScreenSize,
    first: ScreenSize | None,
    earlier_run: tuple[str, ScreenSize] | None,
    reported_width_mm: float | None,
) -> str | None:
    """Say why the size cannot be true, in words that follow "The display is W×H pixels,"."""
    width = f"its width of {size.width_mm / 10:.4g} cm"
    if first and not size.can_follow(first):
        return (
            f"but was {first}, so {width} would give wrong sizes. Turn it back and lock its "
            "rotation, or restore its resolution or full screen. To use it as it is, measure "
            "width_cm again and start a new run."
        )
    if earlier_run and size.is_turned_from(earlier_run[1]):
        return (
            f"but was {earlier_run[1]} in the run {earlier_run[0]!r}, and {width} cannot fit both. "
            "Turn it back, or measure width_cm again. If that run was the wrong one, give the "
            "display another name in the bench file."
        )
    if reported_width_mm and size.has_height_as_width(reported_width_mm):
        return (
            f"and by its own report {width} is its height. Turn it back, or measure width_cm "
            "again, from left to right."
        )
    return None


def size_in_run(catalog: Catalog, run: Run, display: str) -> ScreenSize | None:
    """Return the size that the display had for the first frame that the run showed on it.

    A sweep's frames do not name their display, so with several only the photographed ones count.
    """
    only_display = list(run.plan["displays"]) == [display]
    where = {"run": run.id, "display": display, "only_display": only_display}
    layout = catalog.value(_FIRST_IN_RUN, where)
    return _size_of(layout) if layout else None


def last_size_in_lab(catalog: Catalog, display: str) -> tuple[str, ScreenSize] | None:
    """Return the run and the display's size for the last photo of it that was accepted."""
    row = catalog.row(_LAST_IN_LAB, [display])
    return (row["name"], _size_of(row["layout"])) if row else None


def _size_of(layout: str) -> ScreenSize:
    stored = json.loads(layout)
    width_px, height_px = stored["screen_px"]
    return ScreenSize(width_px, height_px, stored["screen_width_mm"])

"""A display's size in pixels and millimetres, and whether a width still belongs to its pixels.

A width is measured once, at one resolution and orientation. With other pixels it is wrong.
"""

import math
from dataclasses import dataclass
from typing import Self

from captures.frame import Layout, lay_out
from lab.plan import Frame

# The width that a monitor reports and a measured one differ by about this much.
_TOLERANCE = 0.03


@dataclass(frozen=True)
class ScreenSize:
    """The area that frames fill. Pixels are taken to be square."""

    width_px: int
    height_px: int
    width_mm: float

    @classmethod
    def of(cls, layout: Layout) -> Self:
        return cls(*layout.screen_px, layout.screen_width_mm)

    def __str__(self) -> str:
        return f"{self.width_px}×{self.height_px}"

    @property
    def pixel_mm(self) -> float:
        return self.width_mm / self.width_px

    @property
    def height_mm(self) -> float:
        return self.width_mm * self.height_px / self.width_px

    def lay_out(self, picture_px: tuple[int, int], frame: Frame) -> Layout:
        screen_px = self.width_px, self.height_px
        return lay_out(screen_px, self.width_mm, picture_px, **frame.model_dump())

    def can_follow(self, before: "ScreenSize") -> bool:
        """Return whether a display that had the size `before` can have this one.

        If the pixels across have changed, the width must have changed in proportion.
        """
        if self.width_px == before.width_px:
            return True
        same_pixel = math.isclose(self.pixel_mm, before.pixel_mm, rel_tol=_TOLERANCE)
        return same_pixel and self.width_mm != before.width_mm

    def is_turned_from(self, other: "ScreenSize") -> bool:
        """Return whether one is landscape and the other portrait, with the same width."""
        turned = (self.width_px - self.height_px) * (other.width_px - other.height_px) < 0
        return turned and self.width_mm == other.width_mm

    def has_height_as_width(self, reported_width_mm: float) -> bool:
        """Return whether the width equals the height that a portrait display reports."""
        reported_height_mm = reported_width_mm * self.height_px / self.width_px
        upright = self.height_px > self.width_px * (1 + 3 * _TOLERANCE)
        return upright and math.isclose(self.width_mm, reported_height_mm, rel_tol=_TOLERANCE)


def size_problem(
    size: ScreenSize,
    first: ScreenSize | None,
    earlier_run: tuple[str, ScreenSize] | None,
    reported_width_mm: float | None,
) -> str | None:
    """Return why the size must be wrong, in words that follow "The display is W×H pixels,"."""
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

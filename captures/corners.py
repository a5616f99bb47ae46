"""Parses and checks the corners of a cover in a photo, as a user types them."""

import math
import re
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from captures.errors import CapturesError

Point = tuple[float, float]
Corners = tuple[Point, Point, Point, Point]
"""The cover's top-left, top-right, bottom-right and bottom-left, in pixels of the upright photo.

(0, 0) is the outer corner of the photo's first pixel.
"""

_ORDER = "x and y of the cover's top-left, top-right, bottom-right and bottom-left corners"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_MIN_WIDTH_PX = 4
_MAX_COORDINATE_PX = 1e6


def parse_number(text: str) -> float | None:
    """Parse a finite number with a decimal point or comma. Return None for other text."""
    text = text.strip().replace("−", "-").replace("–", "-")
    if len(text) > 40 or not _NUMBER.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None


def parse_corners(text: str) -> Corners | Literal["whole"]:
    """Parse "whole" or eight numbers, separated by spaces, commas, semicolons or brackets."""
    if text.strip().casefold() == "whole":
        return "whole"
    words = [word.strip(",") for word in re.split(r"[\s;()\[\]]+", text) if word.strip(",")]
    if len(words) != 8:  # Then commas separate the numbers, and are not decimal signs.
        split = [part for word in words for part in word.split(",")]
        words = split if len(words) in (1, 4) else words
    numbers = [parse_number(word) for word in words]
    if len(numbers) != 8 or None in numbers:
        raise CapturesError(
            f'The corners "{text.strip()[:120]}" are neither "whole" nor eight numbers: {_ORDER}.'
        )
    corners = as_corners(np.array(numbers))
    check_corners(corners)
    return corners


def as_corners(points: ArrayLike) -> Corners:
    a, b, c, d = ((x, y) for x, y in np.asarray(points, float).reshape(4, 2).tolist())
    return a, b, c, d


def check_corners(corners: Corners) -> None:
    """Refuse an outline that no photo of a screen can have."""
    points = np.array(corners, float)
    if not (np.abs(points) < _MAX_COORDINATE_PX).all():
        raise CapturesError(f"The corners lie far outside any photo. Give {_ORDER}, in pixels.")
    sides = np.roll(points, -1, axis=0) - points
    after = np.roll(sides, -1, axis=0)
    turns = sides[:, 0] * after[:, 1] - sides[:, 1] * after[:, 0]
    if (np.abs(turns) <= _MIN_WIDTH_PX * np.linalg.norm(sides, axis=1)).any():
        raise CapturesError(
            f"The corners coincide or lie on a line. Give {_ORDER}, in pixels, not in fractions."
        )
    if (turns < 0).all():
        raise CapturesError(
            f"The corners run anticlockwise, which would mirror the picture. Give {_ORDER}."
        )
    if (turns < 0).any():
        raise CapturesError(f"The corners make a crossed or dented outline. Give {_ORDER}.")

"""What a camera does to straight rays: focal length, centre and lens distortion."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from captures.errors import CapturesError

_VERSION = 1
_FILM_DIAGONAL_MM = math.hypot(36, 24)


@dataclass(frozen=True)
class Intrinsics:
    """OpenCV's camera model, for upright photos of `size_px`."""

    size_px: tuple[int, int]
    matrix: tuple[tuple[float, ...], ...]
    distortion: tuple[float, ...]
    """k1, k2, p1, p2, k3."""
    rms_px: float | None
    """The calibration's reprojection error. None for a guess."""

    @classmethod
    def guess(cls, size_px: tuple[int, int], exif: Mapping[str, object]) -> "Intrinsics | None":
        """From the 35 mm focal length: good to some percent, so for hints only."""
        focal_35mm = exif.get("focal_35mm")
        if not isinstance(focal_35mm, int | float) or not 5 <= focal_35mm <= 2000:
            return None
        return cls.ideal(size_px, focal_35mm * math.hypot(*size_px) / _FILM_DIAGONAL_MM)

    @classmethod
    def ideal(cls, size_px: tuple[int, int], focal_px: float | None = None) -> "Intrinsics":
        """A centred lens without distortion. By default the photo's corners are 45° off axis."""
        focal_px = focal_px or math.hypot(*size_px) / 2
        width, height = size_px
        centre = (width - 1) / 2, (height - 1) / 2
        return cls((width, height), _matrix((focal_px, focal_px), centre), (0.0,) * 5, None)

    def to_json(self) -> dict[str, Any]:
        return {
            "version": _VERSION,
            "size_px": list(self.size_px),
            "matrix": [list(row) for row in self.matrix],
            "distortion": list(self.distortion),
            "rms_px": self.rms_px,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Intrinsics":
        try:
            if stored["version"] != _VERSION:
                raise ValueError(f"its version is {stored['version']}, not {_VERSION}")
            width, height = (int(side) for side in stored["size_px"])
            matrix = np.array(stored["matrix"], float).reshape(3, 3)
            distortion = np.array(stored["distortion"], float).reshape(5)
            if not (np.isfinite([*matrix.flat, *distortion]).all() and min(matrix.diagonal()) > 0):
                raise ValueError("its numbers describe no lens")
            rms_px = None if stored["rms_px"] is None else float(stored["rms_px"])
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise CapturesError(
                f"The stored calibration cannot be used: {error}. Calibrate the camera again."
            ) from error
        rows = tuple(tuple(row) for row in matrix.tolist())
        return cls((width, height), rows, tuple(distortion.tolist()), rms_px)

    def turns_for(self, size_px: tuple[int, int], name: str) -> list["Intrinsics"]:
        """The ways in which this camera can have been held for an upright photo of that size."""
        turns = [self]
        for _ in range(3):
            turns.append(turns[-1]._turned())
        fitting = [turn for turn in turns if turn.size_px == size_px]
        if not fitting:
            raise CapturesError(
                f"{name} has {size_px[0]}×{size_px[1]} pixels, but its camera was calibrated at "
                f"{self.size_px[0]}×{self.size_px[1]}. Restore that setting, or calibrate again."
            )
        return fitting

    def _turned(self) -> "Intrinsics":
        """For photos turned a quarter clockwise."""
        (fx, _, cx), (_, fy, cy), _ = self.matrix
        k1, k2, p1, p2, k3 = self.distortion
        width, height = self.size_px
        matrix = _matrix((fy, fx), (height - 1 - cy, cx))
        return Intrinsics((height, width), matrix, (k1, k2, p2, -p1, k3), self.rms_px)


def _matrix(
    focal: tuple[float, float], centre: tuple[float, float]
) -> tuple[tuple[float, ...], ...]:
    return (focal[0], 0.0, centre[0]), (0.0, focal[1], centre[1]), (0.0, 0.0, 1.0)

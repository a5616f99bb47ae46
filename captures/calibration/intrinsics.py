"""A camera's intrinsics: focal length, principal point and lens distortion."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from captures.errors import CapturesError

_VERSION = 1
FILM_DIAGONAL_MM = math.hypot(36, 24)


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
        """Estimate them to a few percent from EXIF's 35 mm focal length. Use it for hints only."""
        focal_35mm = exif.get("focal_35mm")
        if not isinstance(focal_35mm, int | float) or not 5 <= focal_35mm <= 2000:
            return None
        return cls.ideal(size_px, focal_35mm * math.hypot(*size_px) / FILM_DIAGONAL_MM)

    @classmethod
    def ideal(cls, size_px: tuple[int, int], focal_px: float | None = None) -> "Intrinsics":
        """Make a centred lens without distortion. By default the corners are 45° off axis."""
        focal_px = focal_px or math.hypot(*size_px) / 2
        width, height = size_px
        matrix = _matrix(focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)
        return cls((width, height), matrix, (0.0,) * 5, None)

    def to_json(self) -> dict[str, Any]:
        fields = {name: np.asarray(value).tolist() for name, value in vars(self).items()}
        return {"version": _VERSION, **fields}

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
        """Return the quarter turns of this camera that give an upright photo of that size."""
        rotations = [self]
        for _ in range(3):
            rotations.append(rotations[-1]._rotated())
        matching = [each for each in rotations if each.size_px == size_px]
        if not matching:
            raise CapturesError(
                f"{name} has {size_px[0]}×{size_px[1]} pixels, but its camera was calibrated at "
                f"{self.size_px[0]}×{self.size_px[1]}. Restore that setting, or calibrate again."
            )
        return matching

    def _rotated(self) -> "Intrinsics":
        """Return the intrinsics of photos that are rotated 90° clockwise."""
        (fx, _, cx), (_, fy, cy), _ = self.matrix
        k1, k2, p1, p2, k3 = self.distortion
        width, height = self.size_px
        matrix = _matrix(fy, fx, height - 1 - cy, cx)
        return Intrinsics((height, width), matrix, (k1, k2, p2, -p1, k3), self.rms_px)


def _matrix(fx: float, fy: float, cx: float, cy: float) -> tuple[tuple[float, ...], ...]:
    return (fx, 0.0, cx), (0.0, fy, cy), (0.0, 0.0, 1.0)

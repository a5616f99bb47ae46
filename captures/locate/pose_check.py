"""Checks from a picture's corners alone whether a photo was taken far from its planned pose.

The corners give the lens's direction twice: by how much the picture is foreshortened, and by how
its sides converge. Both depend on the focal length and the distortion, which are unknown without
a calibration. So many lenses are tried, and a photo is wrong only if none fits the plan.

A direction is a complex number here: the part of the unit vector from the picture's centre to the
lens that lies in the screen, as right + 1j * down. Lengths are in half widths of the picture.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from captures.arrays import Bools, Floats
from captures.calibration.intrinsics import FILM_DIAGONAL_MM
from captures.corners import Corners
from captures.factors import PartialPose

POSE_TOLERANCE_DEG = 10.0
DISTANCE_TOLERANCE_PERCENT = 20.0

Directions = NDArray[np.complex128]

_USUAL_35MM = 26.0
_ANY_35MM = np.geomspace(11, 600, 30)
# As a share of the radius, at the photo's corner.
_DISTORTIONS = (0.0, -0.06, -0.12, 0.06)
# A corner's error: in photo pixels, plus a share of the picture's half width.
_ERROR_PX, _ERROR_SHARE = 0.5, 0.005
_EXIF_STEPS = 6
_BATCH_SIZE = 500


class PoseObservation(NamedTuple):
    """Where a photo shows the picture, and where the plan put the lens."""

    planned: PartialPose
    corners: Corners
    size_px: tuple[int, int]
    aspect: float
    """The shown picture's width over its height."""
    width_cm: float | None = None
    focal_35mm: float | None = None
    digital_zoom: float | None = None


class PoseTolerance(NamedTuple):
    deg: float = POSE_TOLERANCE_DEG
    percent: float = DISTANCE_TOLERANCE_PERCENT


def find_wrong_poses(
    photos: Sequence[PoseObservation], tolerance: PoseTolerance
) -> list[PartialPose | None]:
    """Return the estimated pose of each photo that contradicts its plan, and None for the rest."""
    found: list[PartialPose | None] = [None] * len(photos)
    with np.errstate(all="ignore"):  # Corners that no camera can give end as NaN, and pass.
        for start in range(0, len(photos), _BATCH_SIZE):
            batch = photos[start : start + _BATCH_SIZE]
            # One typical lens passes nearly all correct photos, at a hundredth of the cost.
            if suspects := np.flatnonzero(_Batch(batch).quick_check(tolerance)).tolist():
                poses = _Batch([batch[n] for n in suspects]).full_check(tolerance)
                for n, pose in zip(suspects, poses, strict=True):
                    found[start + n] = pose
    return found


def outside_tolerance(
    measured: Sequence[PartialPose], planned: Sequence[PartialPose], tolerance: PoseTolerance
) -> list[bool]:
    """Test for each pose that a calibrated camera measured whether it is far from its plan."""
    seen, plan = (np.array(each, float).reshape(-1, 3) for each in (measured, planned))
    wrong_angle = _wrong_angle(_direction(*np.radians(seen[:, :2].T[..., None])), plan, tolerance)
    return list(map(bool, (wrong_angle | _wrong_distance(seen[:, 2:], plan, tolerance))[:, 0]))


class _Estimates(NamedTuple):
    """The lens's direction and distance for each photo and tried lens: (photos, lenses)."""

    by_convergence: Directions
    convergence_error: Floats
    squared: Directions
    """The direction's square, from the foreshortening, which cannot tell left from right."""
    squared_error: Floats
    distance: Floats

    def error(self, direction: Directions) -> Floats:
        first = abs(direction - self.by_convergence) / self.convergence_error
        second = abs(direction**2 - self.squared) / self.squared_error
        return np.asarray(first**2 + second**2)

    def best_fits(self) -> tuple[Directions, Directions]:
        """Return the direction that fits best, and the best one on the opposite side."""
        start = np.sqrt(self.squared)
        both = np.array([start, -start])
        first, second = self.convergence_error**-2, self.squared_error**-2
        for _ in range(4):  # Gauss-Newton
            slope = first * (both - self.by_convergence)
            slope += second * 2 * both.conj() * (both**2 - self.squared)
            both -= slope / (first + second * 4 * abs(both) ** 2)
            both /= np.maximum(abs(both), 1)
        better = self.error(both[0]) <= self.error(both[1])
        return np.where(better, both[0], both[1]), np.where(better, both[1], both[0])


class _Batch:
    def __init__(self, photos: Sequence[PoseObservation]) -> None:
        columns = (np.array(column, float) for column in zip(*photos, strict=True))
        self._plan, corners, size_px, *numbers = columns
        self._aspect, self._width_cm, focal_35mm, zoom = (each[:, None] for each in numbers)
        diagonal_px = np.hypot(*size_px.T)[:, None]
        self._corners = (corners - size_px[:, None] / 2) @ np.array([1, 1j]) / (diagonal_px / 2)
        half_side = abs(self._corners - np.roll(self._corners, 1, axis=1)).min(1, keepdims=True) / 2
        self._corner_error = _ERROR_SHARE + _ERROR_PX / (half_side * diagonal_px / 2)
        self._exif_35mm = np.where((focal_35mm >= 5) & (focal_35mm <= 2000), focal_35mm, np.nan)
        # EXIF's focal length is rounded, is longer when focused near, and may leave out a digital
        # zoom, or that a 16:9 or square photo uses only a part of a 4:3 sensor.
        sensor_px = np.maximum(size_px.max(axis=1) * 5 / 4, size_px.min(axis=1) * 5 / 3)[:, None]
        longest = 1.08 * sensor_px / diagonal_px * np.fmax(zoom, 1)
        steps = np.linspace(0, 1, _EXIF_STEPS)
        self._exif_range = self._exif_35mm * 0.95 * (longest / 0.95) ** steps

    def quick_check(self, tolerance: PoseTolerance) -> Bools:
        estimates = self._estimate(np.nan_to_num(self._exif_35mm, nan=_USUAL_35MM), np.zeros(1))
        distance_cm = estimates.distance * self._width_cm / 2
        distance_cm[np.isnan(self._exif_35mm)] = np.nan
        wrong_angle = _wrong_angle(estimates.best_fits()[0], self._plan, tolerance)
        return np.asarray(wrong_angle | _wrong_distance(distance_cm, self._plan, tolerance))[:, 0]

    def full_check(self, tolerance: PoseTolerance) -> list[PartialPose | None]:
        any_35mm = np.broadcast_to(_ANY_35MM, (len(self._plan), len(_ANY_35MM)))
        lengths = np.hstack([self._exif_range, any_35mm])
        focal_35mm = np.tile(lengths, len(_DISTORTIONS))
        distortion = np.repeat(_DISTORTIONS, lengths.shape[1])
        estimates = self._estimate(focal_35mm, distortion)
        best, opposite = estimates.best_fits()
        error = np.nan_to_num(estimates.error(best), nan=np.inf)

        # After a crop or a zoom, the corners contradict EXIF. Then any lens is possible.
        from_exif = np.tile(np.arange(lengths.shape[1]) < _EXIF_STEPS, len(_DISTORTIONS))
        exif_fits = (from_exif & (error < _error_limit(error))).any(axis=1, keepdims=True)
        error[exif_fits & ~from_exif] = np.inf
        limit = _error_limit(error)
        possible = error < limit

        clamped = [_clamp(each, self._plan, tolerance) for each in (best, opposite)]
        plan_fits = possible & (np.fmin(*map(estimates.error, clamped)) < limit)
        distance_cm = np.where(exif_fits, estimates.distance * self._width_cm / 2, np.nan)
        possible_cm = np.where(possible, distance_cm, np.nan)
        shortest = np.fmin.reduce(possible_cm, axis=1, keepdims=True)
        longest = np.fmax.reduce(possible_cm, axis=1, keepdims=True)
        closest_cm = np.clip(self._plan[:, 2:], shortest, longest)
        wrong = possible.any(axis=1) & ~plan_fits.any(axis=1)
        wrong |= _wrong_distance(closest_cm, self._plan, tolerance)[:, 0]

        usual_35mm = np.where(exif_fits, self._exif_35mm, _USUAL_35MM)
        unusual = np.log(focal_35mm / usual_35mm) ** 2 + (5 * distortion) ** 2
        likeliest = np.arange(len(wrong)), np.nan_to_num(error + unusual, nan=np.inf).argmin(1)
        poses = np.column_stack([*np.degrees(_angles(best[likeliest])), distance_cm[likeliest]])
        return [_rounded(pose) if flag else None for pose, flag in zip(poses, wrong, strict=True)]

    def _estimate(self, focal_35mm: Floats, distortion: Floats) -> _Estimates:
        seen = self._corners[:, None]
        straight = seen * (1 - distortion[:, None] * abs(seen) ** 2)
        flat = straight * (FILM_DIAGONAL_MM / 2 / focal_35mm[..., None])
        a, b, c, d = np.moveaxis(np.stack([flat.real, flat.imag, np.ones(flat.shape)], -1), -2, 0)
        # Scale the rays so that the corners form a parallelogram, whose diagonals share a centre.
        ac, bd = np.cross(a, c), np.cross(b, d)
        a, c = a * -_dot(c, bd), c * _dot(a, bd)
        b, d = b * _dot(d, ac), d * -_dot(b, ac)
        scale = np.sign((a + c)[..., 2:]) / np.sqrt(_dot(a + c, a + c))
        centre, ac, bd = (a + c) * scale, (c - a) * scale, (d - b) * scale
        right, down = (ac - bd) / 2, (ac + bd) / 2 * self._aspect[..., None]
        # These are the screen's axes over the distance. Their parts along the line of sight give
        # the direction, and those across it the foreshortening.
        x, y = _dot(right, centre)[..., 0], _dot(down, centre)[..., 0]
        xx, yy = _dot(right, right)[..., 0] - x * x, _dot(down, down)[..., 0] - y * y
        anisotropy = yy - xx - 2j * (_dot(right, down)[..., 0] - x * y)
        distance = ((xx + yy + abs(anisotropy)) / 2) ** -0.5
        direction = np.asarray(-(x + 1j * y) * distance, complex)
        # The last terms allow for the lenses between those that are tried.
        off_axis = 1 - centre[..., 2] ** 2
        return _Estimates(
            direction,
            self._corner_error * distance * np.maximum(self._aspect, 1) / 2 + 0.05 * abs(direction),
            np.asarray(anisotropy * distance**2, complex),
            2 * self._corner_error + 0.1 * off_axis,
            distance,
        )


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i", a, b))[..., None]


def _error_limit(error: Floats) -> Floats:
    """Return the limit for a fit. It widens if no lens fits well, as with a curved screen."""
    return np.asarray(2 * error.min(axis=1, keepdims=True) + 4)


def _direction(pan: Floats, tilt: Floats) -> Directions:
    return np.asarray(np.cos(tilt) * np.sin(pan) - 1j * np.sin(tilt))


def _angles(direction: Directions) -> tuple[Floats, Floats]:
    out = np.sqrt(np.maximum(1 - abs(direction) ** 2, 0))
    return np.arctan2(direction.real, out), np.arcsin(np.clip(-direction.imag, -1, 1))


def _clamp(direction: Directions, plan: Floats, tolerance: PoseTolerance) -> Directions:
    """Move directions to within the tolerance of each angle that the plan states."""
    pan, tilt = _angles(direction)
    planned_pan, planned_tilt = np.radians(plan[:, :2].T[..., None])
    limit = math.radians(tolerance.deg)
    tilt = np.fmin(np.fmax(tilt, planned_tilt - limit), planned_tilt + limit)
    # From far above or below, a degree of pan moves the lens less.
    pan_limit = limit / np.cos(tilt)
    pan = np.fmin(np.fmax(pan, planned_pan - pan_limit), planned_pan + pan_limit)
    return _direction(pan, tilt)


def _wrong_angle(direction: Directions, plan: Floats, tolerance: PoseTolerance) -> Bools:
    return np.asarray(abs(_clamp(direction, plan, tolerance) - direction) > 1e-9)


def _wrong_distance(distance_cm: Floats, plan: Floats, tolerance: PoseTolerance) -> Bools:
    ratio = np.maximum(distance_cm, plan[:, 2:]) / np.minimum(distance_cm, plan[:, 2:])
    return np.asarray(ratio > 1 + tolerance.percent / 100)


def _rounded(pose: Floats) -> PartialPose:
    return PartialPose(*(None if math.isnan(value) else float(round(value)) for value in pose))

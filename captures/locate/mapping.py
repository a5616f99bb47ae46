"""Maps the screen to the photo: a homography, and then the lens distortion."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from captures.arrays import Floats, Points, transform
from captures.calibration import Intrinsics
from captures.frame import Layout
from captures.rectify.warp import MeasuredPose

# An uncalibrated lens's k1 (at the photo's corner) is rarely larger; this keeps it near zero
# if the markers are too near the centre to determine it.
_USUAL_K1 = 0.05
_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class ScreenMap:
    """Maps screen pixels to the pixels of the full-size photo."""

    homography: Floats
    """From the screen to rays: x and y at a depth of 1."""
    lens: Intrinsics
    k1: float = 0.0
    """Fitted from the markers, for a lens that has not been calibrated."""

    @classmethod
    def from_points(cls, screen: Points, photo: Points, lens: Intrinsics) -> Self | None:
        rays = cv2.undistortPoints(
            (photo - 0.5).reshape(-1, 1, 2), np.array(lens.matrix), np.array(lens.distortion)
        )
        homography, _ = cv2.findHomography(screen.reshape(-1, 2), rays)
        return None if homography is None else cls(np.asarray(homography, float), lens)

    def __call__(self, screen: Points) -> Points:
        return self._project(transform(self.homography, screen), self.k1)

    def _project(self, rays: Points, extra_k1: float) -> Points:
        (fx, _, cx), (_, fy, cy), _ = self.lens.matrix
        k1, k2, p1, p2, k3 = self.lens.distortion
        x, y = rays[..., 0], rays[..., 1]
        # Beyond the photo's corners the polynomial is invalid, and would map back into the photo.
        r2 = np.minimum(x * x + y * y, 1.3 * (cx * cx + cy * cy) / (fx * fy))
        gain = 1 + r2 * (k1 + extra_k1 + r2 * (k2 + r2 * k3))
        out_x, out_y = x * gain, y * gain
        if p1 or p2:
            out_x += 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
            out_y += 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
        return np.stack([out_x * fx + (cx + 0.5), out_y * fy + (cy + 0.5)], axis=-1)

    def fit_edges(self, screen: Points, photo: Points, normals: Points) -> tuple[Self, Floats]:
        """Fit edge points (N, 2) on the screen to their measured positions, along their normals.

        Return the new mapping and the residuals. Normals point from dark to light. Bloom and
        tone curves shift all edges that way, so the fit allows one common shift.
        """
        rays = transform(self.homography, screen)
        current = self._project(rays, self.k1)

        def slope(ray_step: tuple[float, float], k1_step: float) -> Floats:
            moved = self._project(rays + ray_step, self.k1 + k1_step)
            return np.asarray(((moved - current) * normals).sum(axis=1) / _STEP)

        dx, dy = slope((_STEP, 0), 0), slope((0, _STEP), 0)
        dk1 = slope((0, 0), _STEP) * (self.lens.rms_px is None)
        x, y = rays.T
        dz = -(dx * x + dy * y)
        by_homography = [dx * x, dx * y, dx, dy * x, dy * y, dy, dz * x, dz * y]
        jacobian = np.column_stack([*by_homography, dk1, np.ones(len(x))])
        step, residuals = _robust_solve(jacobian, ((photo - current) * normals).sum(1), self.k1)
        correction = np.eye(3) + np.append(step[:8], 0).reshape(3, 3)
        return type(self)(correction @ self.homography, self.lens, self.k1 + step[8]), residuals

    def pose(self, layout: Layout, screen: Points) -> tuple[MeasuredPose, float]:
        """Estimate pan, tilt and distance from points on the screen. Also return the RMS error."""
        centre = np.add(layout.origin_px, np.divide(layout.shown_px, 2))
        flat_cm = (screen - centre) * (layout.screen_width_mm / layout.screen_px[0] / 10)
        points_cm = np.column_stack([flat_cm, np.zeros(len(screen))])
        rays = transform(self.homography, screen)
        camera = points_cm, rays, np.eye(3), np.zeros(5)
        _, rotation, shift = cv2.solvePnP(*camera, flags=cv2.SOLVEPNP_SQPNP)
        rotation, shift = cv2.solvePnPRefineLM(*camera, rotation, shift)
        projected, _ = cv2.projectPoints(points_cm, rotation, shift, *camera[2:])
        right, down, behind = (-cv2.Rodrigues(rotation)[0].T @ shift).ravel().tolist()
        pan, tilt = math.atan2(right, -behind), math.atan2(-down, math.hypot(right, behind))
        pose = math.degrees(pan), math.degrees(tilt), math.hypot(right, down, behind)
        return pose, float(np.std(projected.reshape(-1, 2) - rays))


def _robust_solve(jacobian: Floats, distances: Floats, k1: float) -> tuple[Floats, Floats]:
    """Solve least squares, with less weight for edges that glare or moiré has moved."""
    weights, spread = np.ones(len(distances)), 1.0
    for _ in range(4):
        normal = (jacobian.T * weights) @ jacobian + 1e-9 * np.eye(jacobian.shape[1])
        target = (jacobian.T * weights) @ distances
        prior = (2 * spread / _USUAL_K1) ** 2
        normal[8, 8] += prior
        target[8] -= prior * k1
        step = np.asarray(np.linalg.solve(normal, target), float)
        residuals = distances - jacobian @ step
        spread = 1.5 * float(np.median(np.abs(residuals))) + 0.01
        weights = 1 / (1 + (residuals / (2.5 * spread)) ** 2)
    return step, residuals

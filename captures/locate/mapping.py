"""The geometry between screen and photo: a homography, then the lens."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from captures.calibration.intrinsics import Intrinsics
from captures.frame.layout import Layout
from captures.photo.scaled import Points
from captures.rectify.warp import transform

# An uncalibrated lens's k1 (at the photo's corner) is rarely larger; this keeps it near zero
# where the markers are too central to tell.
_USUAL_K1 = 0.05
_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Mapping:
    """Takes screen pixels to full-size photo pixels."""

    homography: Points
    """From the screen to rays: x and y at a depth of 1."""
    lens: Intrinsics
    k1: float = 0.0
    """Fitted from the markers, for a lens that has not been calibrated."""

    @classmethod
    def through(cls, screen: Points, photo: Points, lens: Intrinsics) -> "Mapping | None":
        rays = cv2.undistortPoints(
            (photo - 0.5).reshape(-1, 1, 2), np.array(lens.matrix), np.array(lens.distortion)
        )
        homography, _ = cv2.findHomography(screen.reshape(-1, 2), rays)
        return None if homography is None else cls(np.asarray(homography, float), lens)

    def __call__(self, screen: Points) -> Points:
        return self._through_lens(transform(self.homography, screen), self.k1)

    def _through_lens(self, rays: Points, extra_k1: float) -> Points:
        (fx, _, cx), (_, fy, cy), _ = self.lens.matrix
        k1, k2, p1, p2, k3 = self.lens.distortion
        x, y = rays[..., 0], rays[..., 1]
        # Beyond the photo's corners the polynomial means nothing, and would fold back into view.
        r2 = np.minimum(x * x + y * y, 1.3 * (cx * cx + cy * cy) / (fx * fy))
        gain = 1 + r2 * (k1 + extra_k1 + r2 * (k2 + r2 * k3))
        bent_x, bent_y = x * gain, y * gain
        if p1 or p2:
            bent_x += 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
            bent_y += 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
        return np.stack([bent_x * fx + (cx + 0.5), bent_y * fy + (cy + 0.5)], axis=-1)

    def fitted(self, screen: Points, photo: Points, normals: Points) -> tuple["Mapping", Points]:
        """Moves points (N, 2) of edges onto where they were seen, along the edges' normals.

        Returns the new mapping and what is left of each distance. Normals point from dark to
        light: bloom and tone curves shift all edges that way, which must not move the mapping.
        """
        rays = transform(self.homography, screen)
        now = self._through_lens(rays, self.k1)

        def slope(ray_step: tuple[float, float], k1_step: float) -> Points:
            moved = self._through_lens(rays + ray_step, self.k1 + k1_step)
            return np.asarray(((moved - now) * normals).sum(axis=1) / _STEP)

        by_x, by_y = slope((_STEP, 0), 0), slope((0, _STEP), 0)
        by_k1 = slope((0, 0), _STEP) * (self.lens.rms_px is None)
        x, y = rays.T
        by_depth = -(by_x * x + by_y * y)
        jacobian = np.column_stack(
            [by_x * x, by_x * y, by_x, by_y * x, by_y * y, by_y, by_depth * x, by_depth * y,
             by_k1, np.ones(len(x))]
        )  # fmt: skip
        step, left = _robust_solve(jacobian, ((photo - now) * normals).sum(axis=1), self.k1)
        correction = np.eye(3) + np.append(step[:8], 0).reshape(3, 3)
        return replace(self, homography=correction @ self.homography, k1=self.k1 + step[8]), left

    def pose(self, layout: Layout, screen: Points) -> tuple[tuple[float, float, float], float]:
        """Pan, tilt and distance from points on the screen, and how badly a real camera fits."""
        centre = np.add(layout.origin_px, np.divide(layout.shown_px, 2))
        flat_cm = (screen - centre) * (layout.screen_width_mm / layout.screen_px[0] / 10)
        points_cm = np.column_stack([flat_cm, np.zeros(len(screen))])
        rays = transform(self.homography, screen)
        camera = points_cm, rays, np.eye(3), np.zeros(5)
        _, turn, shift = cv2.solvePnP(*camera, flags=cv2.SOLVEPNP_SQPNP)
        turn, shift = cv2.solvePnPRefineLM(*camera, turn, shift)
        seen, _ = cv2.projectPoints(points_cm, turn, shift, *camera[2:])
        right, down, behind = (-cv2.Rodrigues(turn)[0].T @ shift).ravel().tolist()
        pan, tilt = math.atan2(right, -behind), math.atan2(-down, math.hypot(right, behind))
        pose = math.degrees(pan), math.degrees(tilt), math.hypot(right, down, behind)
        return pose, float(np.std(seen.reshape(-1, 2) - rays))


def _robust_solve(jacobian: Points, distances: Points, k1: float) -> tuple[Points, Points]:
    """Least squares that discounts the edges spoilt by glare or moiré."""
    weights, spread = np.ones(len(distances)), 1.0
    for _ in range(4):
        normal = (jacobian.T * weights) @ jacobian + 1e-9 * np.eye(jacobian.shape[1])
        target = (jacobian.T * weights) @ distances
        prior = (2 * spread / _USUAL_K1) ** 2
        normal[8, 8] += prior
        target[8] -= prior * k1
        step = np.asarray(np.linalg.solve(normal, target), float)
        left = distances - jacobian @ step
        spread = 1.5 * float(np.median(np.abs(left))) + 0.01
        weights = 1 / (1 + (left / (2.5 * spread)) ** 2)
    return step, left

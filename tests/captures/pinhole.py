"""A simple camera with known geometry, for any screen, photo size, roll and aim."""

import io
import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from rigs.pose import Pose


def encode(pixels, kind="JPEG", orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    stream = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(stream, kind, **({} if kind == "TIFF" else {"quality": 92}) | options)
    return stream.getvalue()


def blotches(seed=0, size_px=(512, 512), detail=24):
    coarse = np.random.default_rng(seed).integers(30, 226, (detail, detail, 3), np.uint8)
    return cv2.resize(coarse, size_px, interpolation=cv2.INTER_CUBIC)


@dataclass
class Pinhole:
    pose: Pose
    screen_px: tuple = (1280, 800)
    screen_width_mm: float = 345.0
    size_px: tuple = (1200, 900)
    roll_deg: float = 0
    aim_cm: tuple = (0, 0)
    k1: float = 0
    off_centre_px: tuple = (0, 0)

    @property
    def focal_px(self):
        return 26 * math.hypot(*self.size_px) / math.hypot(36, 24)

    @property
    def centre_px(self):
        return np.divide(self.size_px, 2) + self.off_centre_px

    def _to_rays(self):
        lens = np.multiply(self.pose.lens_cm(), (1, -1, -1))
        forward = np.array([*self.aim_cm, 0]) - lens
        right = np.cross((0, 1, 0), forward)
        axes = np.array([right, np.cross(forward, right), forward])
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        axes = cv2.Rodrigues(np.array([0, 0, math.radians(self.roll_deg)]))[0] @ axes
        cm = self.screen_width_mm / 10 / self.screen_px[0]
        x0, y0 = np.multiply(self.screen_px, -cm / 2)
        to_cm = np.array([[cm, 0, x0], [0, cm, y0], [0, 0, 1]])
        return np.column_stack([axes[:, 0], axes[:, 1], -axes @ lens]) @ to_cm

    def project(self, screen_points):
        rays = cv2.perspectiveTransform(np.array([screen_points], float), self._to_rays())[0]
        gain = 1 + self.k1 * (rays**2).sum(axis=1, keepdims=True)
        return rays * gain * self.focal_px + self.centre_px

    def corners(self, layout):
        unit = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
        return self.project(unit * layout.shown_px + layout.origin_px)

    def pixels(self, screen, blur_px=0.7):
        x, y = (
            (np.arange(side, dtype="f4") + 0.5 - np.float32(centre)) / np.float32(self.focal_px)
            for side, centre in zip(self.size_px, self.centre_px, strict=True)
        )
        x, y = np.meshgrid(x, y)
        bent, gain = x * x + y * y, np.float32(1)
        for _ in range(4 if self.k1 else 0):
            gain = 1 + self.k1 * bent / gain**2
        rays = cv2.merge([x / gain, y / gain])
        at = cv2.perspectiveTransform(rays, np.linalg.inv(self._to_rays())) - 0.5
        soft = cv2.GaussianBlur(screen, (3, 3), 0.8)
        photo = cv2.remap(soft, at, None, cv2.INTER_LINEAR, borderValue=(35, 35, 35))
        return cv2.GaussianBlur(photo, (0, 0), blur_px)

    def shoot(self, screen, blur_px=0.7):
        return encode(self.pixels(screen, blur_px))


def error_px(corners, truth):
    """Return the mean distance between two outlines' corners, in pixels of a 512 px cover."""
    square = np.float32([(0, 0), (512, 0), (512, 512), (0, 512)])
    to_cover = cv2.getPerspectiveTransform(np.float32(truth), square)
    found = cv2.perspectiveTransform(np.float32([corners]), to_cover)[0]
    return np.linalg.norm(found - square, axis=1).mean()

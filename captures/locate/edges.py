"""Refines a mapping on every edge inside the markers: some 300 points instead of 24 corners.

This also uses the markers that the detector missed, and measures the blur.
"""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from captures.arrays import Bools, Floats, Points
from captures.frame import strip
from captures.frame.layout import Layout, marker_origins
from captures.locate.mapping import ScreenMap
from captures.photo import ScaledPhoto
from captures.rectify import PICTURE_PX

_ACROSS_CELLS = np.linspace(-0.5, 0.5, 21)
# Three lines across an edge, as weights of its middle and of steps along and across it.
_PROFILES = np.array([(1, along, across) for along in (-1, 0, 1) for across in _ACROSS_CELLS])
_MIN_CONTRAST = 6
_MIN_STRIP_EDGES = 16
_MIN_SHARE_SEEN = 0.6
_CONVERGED_CELLS = 0.03
_MAX_ERROR_CELLS = 0.2
_MAX_ROUNDS = 8
# With more blur than this, neighbouring edges overlap, and each seems sharper than it is.
_HEAVY_BLUR_CELLS = 0.14
_CELL_SAMPLES = 5
_SIGMAS_CELLS = np.geomspace(0.08, 0.9, 24)
_STEPS = (np.arange((strip.MARKER_CELLS + 1) * _CELL_SAMPLES) + 0.5) / _CELL_SAMPLES - 0.5
_GRID_CELLS = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)


class EdgeFit(NamedTuple):
    mapping: ScreenMap
    edges: Points
    """The screen points that were measured."""
    blur_px: float
    error_px: float
    error_cells: float


def refine(photo: ScaledPhoto, layout: Layout, mapping: ScreenMap) -> EdgeFit | None:
    """Fit the mapping to the markers' edges. Return None unless both strips are found there."""
    centres, normals, sides = _edges(layout)
    cell = layout.cell_px
    for round_ in range(_MAX_ROUNDS):
        points = mapping(centres)
        across = mapping(centres + normals * cell / 2) - mapping(centres - normals * cell / 2)
        along = mapping(centres + normals[:, ::-1] * cell / 4) - points
        levels = photo.sample(_PROFILES @ np.stack([points, along, across], axis=1))
        in_view = photo.contains(points + across / 2) & photo.contains(points - across / 2)
        profiles = levels.reshape(len(points), -1, len(_ACROSS_CELLS)).mean(axis=1)
        used, rise = _normalise(profiles, in_view)
        if np.bincount(sides[used], minlength=2).min() < _MIN_STRIP_EDGES:
            return None
        points, across, along = points[used], across[used], along[used]
        facing = along[:, ::-1] * (1, -1) / np.linalg.norm(along, axis=1, keepdims=True)
        cell_px = (facing * across).sum(axis=1)
        facing, cell_px = facing * np.sign(cell_px)[:, None], np.abs(cell_px)
        offsets = 0.5 - np.asarray(np.trapezoid(rise, _ACROSS_CELLS, axis=1))
        measured = points + offsets[:, None] * across
        mapping, residuals_px = mapping.fit_edges(centres[used], measured, facing)
        moved = np.abs(((mapping(centres[used]) - points) * facing).sum(axis=1)) / cell_px
        if round_ and moved.max() < _CONVERGED_CELLS:
            break
    errors = residuals_px / cell_px
    if used.sum() < _MIN_SHARE_SEEN * in_view.sum() or not np.std(errors) < _MAX_ERROR_CELLS:
        return None
    to_picture = np.abs(normals[used]) @ (cell * PICTURE_PX / np.array(layout.shown_px))
    # For a Gaussian edge, the integral of rise * (1 - rise) is sigma / sqrt(pi).
    sigmas = math.sqrt(math.pi) * np.trapezoid(rise * (1 - rise), _ACROSS_CELLS) * to_picture
    vertical = normals[used, 0] != 0
    blur_px = max(np.median(sigmas[which]) for which in (vertical, ~vertical) if which.any())
    if blur_px > _HEAVY_BLUR_CELLS * to_picture.mean():
        blur_px = max(blur_px, _blur_cells(photo, layout, mapping) * to_picture.mean())
    error_px = np.sqrt(np.mean((errors * to_picture) ** 2))
    return EdgeFit(mapping, centres[used], float(blur_px), float(error_px), float(np.std(errors)))


def _normalise(profiles: NDArray[np.floating], in_view: Bools) -> tuple[Bools, Floats]:
    """Select the profiles that show an edge, and scale them to rise from 0 to 1."""
    dark, light = profiles[:, :2].mean(axis=1), profiles[:, -2:].mean(axis=1)
    contrast = light - dark
    median = float(np.median(contrast[in_view])) if in_view.any() else 0
    used = in_view & (contrast > max(_MIN_CONTRAST, median / 4))
    return used, np.clip((profiles[used] - dark[used, None]) / contrast[used, None], 0, 1)


@functools.lru_cache(maxsize=64)
def _edges(layout: Layout) -> tuple[Points, Points, NDArray[np.int_]]:
    """List the edges between dark and light cells: middles, normals towards light, and strips."""
    centres, normals, sides = [], [], []
    for marker_id, origin in marker_origins(layout).items():
        cells = np.pad(strip.marker_cells(marker_id), 1, constant_values=True).astype(int)
        for axis, normal in ((1, np.array([1.0, 0])), (0, np.array([0, 1.0]))):
            steps = np.diff(cells, axis=axis)
            index = np.argwhere(steps)[:, ::-1]
            centres.append(origin + (index - 0.5 + normal / 2) * layout.cell_px)
            normals.append(steps[steps != 0][:, None] * normal)
            sides.append(np.full(len(index), marker_id // 3 % 2))
    return np.concatenate(centres), np.concatenate(normals), np.concatenate(sides)


def _blur_cells(photo: ScaledPhoto, layout: Layout, mapping: ScreenMap) -> float:
    """Find the sigma of the Gaussian blur that best matches the markers in the photo."""
    sigmas = []
    for marker_id, origin in marker_origins(layout).items():
        points = mapping(origin + _GRID_CELLS * layout.cell_px)
        if photo.contains(points).all():
            correlations = _templates(marker_id) @ photo.sample(points[None])[0]
            sigmas.append(_SIGMAS_CELLS[np.argmax(correlations)])
    return float(np.median(sigmas)) if sigmas else 0.0


@functools.cache
def _templates(marker_id: int) -> Floats:
    """Blur the marker with each sigma. Normalise the results, so that exposure has no effect."""
    cells = np.pad(strip.marker_cells(marker_id), 2, constant_values=True)
    fine = np.kron(cells, np.ones((2 * _CELL_SAMPLES,) * 2))
    inner = slice(3 * _CELL_SAMPLES, -3 * _CELL_SAMPLES)
    blurred = (cv2.GaussianBlur(fine, (0, 0), 2 * _CELL_SAMPLES * sigma) for sigma in _SIGMAS_CELLS)
    size = len(_STEPS), len(_STEPS)
    versions = np.array([cv2.resize(each[inner, inner], size).ravel() for each in blurred])
    versions -= versions.mean(axis=1, keepdims=True)
    return np.asarray(versions / np.linalg.norm(versions, axis=1, keepdims=True))

"""Measures heavy blur. There, neighbouring edges overlap, and each seems sharper than it is."""

import functools

import cv2
import numpy as np

from captures.arrays import Floats
from captures.frame import strip
from captures.frame.layout import Layout, marker_origins
from captures.locate.mapping import ScreenMap
from captures.photo import ScaledPhoto

_CELL_SAMPLES = 5
_SIGMAS_CELLS = np.geomspace(0.08, 0.9, 24)
_STEPS = (np.arange((strip.MARKER_CELLS + 1) * _CELL_SAMPLES) + 0.5) / _CELL_SAMPLES - 0.5
_GRID_CELLS = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)


def marker_blur_cells(photo: ScaledPhoto, layout: Layout, mapping: ScreenMap) -> float:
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

"""Measures blur so heavy that edges run together, and each looks sharper than it is."""

import functools

import cv2
import numpy as np

from captures.frame import strip
from captures.frame.layout import Layout, marker_origins
from captures.locate.mapping import Mapping
from captures.photo.scaled import Points, ScaledPhoto

_SAMPLES_A_CELL = 5
_SIGMAS_CELLS = np.geomspace(0.08, 0.9, 24)
_STEPS = (np.arange((strip.MARKER_CELLS + 1) * _SAMPLES_A_CELL) + 0.5) / _SAMPLES_A_CELL - 0.5
_GRID_CELLS = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)


def marker_blur_cells(photo: ScaledPhoto, layout: Layout, mapping: Mapping) -> float:
    """The sigma of the Gaussian that makes the markers look most as they do in the photo."""
    sigmas = []
    for marker_id, origin in marker_origins(layout).items():
        points = mapping(origin + _GRID_CELLS * layout.cell_px)
        if photo.shows(points).all():
            sigmas.append(
                _SIGMAS_CELLS[np.argmax(_blurred(marker_id) @ photo.sample(points[None])[0])]
            )
    return float(np.median(sigmas)) if sigmas else 0.0


@functools.cache
def _blurred(marker_id: int) -> Points:
    """The marker under each blur, with mean 0 and length 1 so that exposure does not matter."""
    cells = np.pad(strip.marker_cells(marker_id), 2, constant_values=True)
    fine = np.kron(cells, np.ones((2 * _SAMPLES_A_CELL,) * 2))
    inner = slice(3 * _SAMPLES_A_CELL, -3 * _SAMPLES_A_CELL)
    versions = np.array(
        [
            cv2.resize(
                cv2.GaussianBlur(fine, (0, 0), 2 * _SAMPLES_A_CELL * sigma)[inner, inner],
                (len(_STEPS),) * 2,
            ).ravel()
            for sigma in _SIGMAS_CELLS
        ]
    )
    versions -= versions.mean(axis=1, keepdims=True)
    return np.asarray(versions / np.linalg.norm(versions, axis=1, keepdims=True))

"""Aligns a photo's fine detail with a key's, to a fraction of a pixel.

Given corners are often a few pixels off, and a lens bends straight lines. The correction is a
smooth polynomial, so it cannot make one word look like another.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

Plane = NDArray[np.float32]
"""A grey or filtered picture, (side, side)."""
Shift = NDArray[np.float64]
"""(terms, 2): polynomial coefficients of the shift in x and y, in sides of the picture."""

_DEGREE = 4
_POWERS = np.array([(x, y) for x in range(_DEGREE + 1) for y in range(_DEGREE + 1 - x)])
_COARSE_PX = 256
_BLOCK_PX = 64
_REACH_PX = 10
_TILES = 32
_EDGE_PX, _FADE_PX = 5, 8
# In grey levels. Fainter detail is not raised to full contrast.
_FAINT = 1.5


def align(key: Plane, photo: Plane) -> tuple[Plane, Plane]:
    """Return the photo's detail moved onto the key's, and each pixel's weight from 0 to 1."""
    wanted, found = _normalise_contrast(key), _normalise_contrast(photo)
    small = _resized(wanted, _COARSE_PX), _resized(found, _COARSE_PX)
    shift = _match_blocks(*small)
    for _ in range(3):
        shift = _refine(*small, shift)
    for _ in range(2):
        shift = _refine(wanted, found, shift)
    # At its edge the picture meets a bezel or a background, which the key does not hold.
    axis = np.arange(len(key))
    edge = np.clip((np.minimum(axis, axis[::-1]) - _EDGE_PX) / _FADE_PX, 0, 1).astype(np.float32)
    inside = np.outer(edge, edge)
    return _moved(photo, shift), np.clip(_moved(inside, shift), 0, inside)


def _normalise_contrast(detail: Plane) -> Plane:
    return np.asarray(detail / np.sqrt(cv2.blur(detail * detail, (21, 21)) + _FAINT**2), np.float32)


def _resized(plane: Plane, side_px: int) -> Plane:
    return np.asarray(cv2.resize(plane, (side_px,) * 2, interpolation=cv2.INTER_AREA), np.float32)


def _terms(axis: NDArray[np.floating]) -> NDArray[np.float64]:
    """Evaluate the polynomial's terms on a square grid, whose axis runs from 0 to 1."""
    x, y = np.meshgrid(2 * axis - 1, 2 * axis - 1)
    return np.asarray(x.reshape(-1, 1) ** _POWERS[:, 0] * y.reshape(-1, 1) ** _POWERS[:, 1], float)


def _match_blocks(key: Plane, photo: Plane) -> Shift:
    """Find each block's shift by phase correlation, and fit those that agree."""
    window = cv2.createHanningWindow((_BLOCK_PX,) * 2, cv2.CV_32F)
    step = _BLOCK_PX // 2
    spectra = [
        fft.rfft2(sliding_window_view(plane, window.shape)[::step, ::step] * window)
        for plane in (key, photo)
    ]
    cross = spectra[1] * spectra[0].conj()
    # Whitening removes the false peaks that evenly spaced lines of text would make.
    peaks = fft.irfft2(cross / (np.abs(cross) ** 0.8 + 1))
    near = np.arange(-_REACH_PX, _REACH_PX + 1)
    peaks = peaks[:, :, near[:, None], near].reshape(-1, len(near) ** 2)
    down, across = np.divmod(peaks.argmax(axis=1), len(near))
    shifts = np.column_stack([near[across], near[down]])
    weights = np.maximum(peaks.max(axis=1), 1e-6) ** 2
    terms = _terms(np.arange(step, _COARSE_PX, step) / _COARSE_PX)
    # A wrong corner shifts the picture by terms of up to the second degree.
    penalty = np.diag(np.choose(np.minimum(_POWERS.sum(axis=1), 3), [1e-4, 1e-3, 1e-2, 1e3]))
    share = weights
    for tolerance_px in (8, 5, 3, 2, 1.5, 1):
        weighted = terms.T * (share / share.sum())
        fit = np.linalg.solve(weighted @ terms + penalty, weighted @ shifts)
        errors = np.square(terms @ fit - shifts).sum(axis=1)
        share = weights / (1 + errors / tolerance_px**2) ** 2
    return np.asarray(fit / _COARSE_PX, float)


def _refine(key: Plane, photo: Plane, shift: Shift) -> Shift:
    """Take one Gauss-Newton step. Tiles that do not agree get little weight."""
    moved = _moved(photo, shift)
    slopes = [cv2.Scharr(key, -1, *axis, scale=1 / 32) for axis in ((1, 0), (0, 1))]

    def tiles(one: NDArray[np.generic], other: NDArray[np.generic]) -> Plane:
        return _resized(np.multiply(one, other), _TILES).reshape(-1, 1)

    shared, key_power = tiles(key, moved), tiles(key, key) + 0.01
    agreement = np.maximum(shared, 0) / np.sqrt(key_power * (tiles(moved, moved) + 0.01))
    gain = float((shared * agreement).sum() / ((key_power * agreement).sum() + 1e-6))
    error, weights = gain * key - moved, agreement**2 + 0.02
    terms = _terms((np.arange(_TILES) + 0.5) / _TILES)
    normal = np.block([[terms.T @ (terms * weights * tiles(a, b)) for b in slopes] for a in slopes])
    wanted = np.concatenate([terms.T @ (weights * tiles(a, error)) for a in slopes])
    step = np.linalg.solve(normal + 0.05 * np.eye(len(normal)), wanted) / max(gain, 0.5)
    return np.asarray(shift + step.reshape(2, -1).T / len(key), float)


def _moved(plane: Plane, shift: Shift) -> Plane:
    side_px = len(plane)
    axis = np.arange(side_px, dtype=np.float32)
    centres = (2 * axis + 1) / side_px - 1
    powers = np.vander(centres, _DEGREE + 1, increasing=True).astype(np.float32)
    grids = np.zeros((2, _DEGREE + 1, _DEGREE + 1), np.float32)
    grids[:, _POWERS[:, 1], _POWERS[:, 0]] = side_px * shift.T
    x, y = powers @ grids @ powers.T
    moved = cv2.remap(plane, x + axis, y + axis[:, None], cv2.INTER_CUBIC)
    return np.asarray(moved, np.float32)

"""Measures how well a photo's fine detail agrees with a key's, block by block.

Agreement is the weighted mean cosine of the phase difference over a block's frequencies: 1 for
the same content, about 0 for other content. Exposure and blur do not change a phase, and moiré
changes only a few.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from lab.keys.alignment import Plane

_BLOCK_PX = 32
_STEP_PX = 16
_EPSILON = 1e-6
# A block has ink if its contrast is this many grey levels, and this share of the strongest's.
_MIN_INK, _MIN_INK_SHARE = 2.0, 0.3

_WINDOW = np.outer(*[np.sin(np.pi * (np.arange(_BLOCK_PX) + 0.5) / _BLOCK_PX) ** 1.5] * 2)
_WINDOW = (_WINDOW / np.linalg.norm(_WINDOW)).astype(np.float32)
_DOWN, _ACROSS = np.meshgrid(fft.fftfreq(_BLOCK_PX), fft.rfftfreq(_BLOCK_PX), indexing="ij")
# In cycles per pixel. What is constant along a row is a ruled line or the line of text itself.
_BAND = (_ACROSS > 0.06) & (np.hypot(_ACROSS, _DOWN) < 0.45)
_SHIFTS_PX = np.mgrid[-3:4, -3:4].reshape(2, -1)
_SHIFTED = np.exp(2j * np.pi * np.column_stack([_ACROSS[_BAND], _DOWN[_BAND]]) @ _SHIFTS_PX)

Grid = NDArray[np.floating]
"""One number for each block, (31, 31)."""


@dataclass(frozen=True, eq=False)
class Blocks:
    """Contrasts are in grey levels. All but `ink` cover only the frequencies that the photo has."""

    ink: Grid
    """The key's contrast."""
    inked: NDArray[np.bool_]
    expected: Grid
    """The contrast that the photo should have."""
    seen: Grid
    residual: Grid
    agreement: Grid
    word_agreement: Grid
    """Over a block and its two neighbours in the row, at the best shift of up to 3 pixels."""


def compare_blocks(key: Plane, photo: Plane) -> Blocks:
    """Compare two aligned planes in overlapping blocks."""
    key_spectra, photo_spectra = (_spectra(plane) for plane in _without_repeats(key, photo))
    power, cross = np.abs(key_spectra) ** 2, photo_spectra * key_spectra.conj()
    phases = cross / (np.abs(cross) + _EPSILON)
    ink = np.sqrt(power.mean(axis=2))
    inked = ink >= min(ink.max(), max(_MIN_INK, _MIN_INK_SHARE * np.percentile(ink, 98)))

    # For each frequency: how strongly the photo passes it on, and how reliably.
    total = power[inked].sum(axis=0) + _EPSILON
    response = np.maximum(cross.real[inked].sum(axis=0) / total, 0)
    reliability = np.maximum((power * phases.real)[inked].sum(axis=0) / total, 0)
    weights, shares = power * response * reliability, reliability**2 + _EPSILON

    def contrast(spectra: NDArray[np.complexfloating]) -> Grid:
        return np.asarray(np.sqrt(np.abs(spectra) ** 2 @ shares / shares.sum()))

    weight = weights.sum(axis=2) + _EPSILON
    agreements = ((weights * phases) @ _SHIFTED.astype(np.complex64)).real / weight[..., None]
    expected, seen = contrast(key_spectra * response), contrast(photo_spectra)
    strength = np.maximum(expected, seen)[..., None] + _EPSILON
    words = _sum_with_neighbours(agreements * strength) / _sum_with_neighbours(strength)
    return Blocks(
        ink=ink,
        inked=inked,
        expected=expected,
        seen=seen,
        residual=contrast(photo_spectra - key_spectra * response),
        agreement=agreements[..., agreements.shape[2] // 2],
        word_agreement=words.max(axis=2),
    )


def block_means(plane: Plane) -> Grid:
    """Return the mean over the middle of each block."""
    inner = plane[_STEP_PX // 2 : -_STEP_PX // 2, _STEP_PX // 2 : -_STEP_PX // 2]
    count = len(inner) // _STEP_PX
    return np.asarray(cv2.resize(inner, (count, count), interpolation=cv2.INTER_AREA), np.float32)


def _sum_with_neighbours(values: Grid) -> Grid:
    padded = np.pad(values, ((0, 0), (1, 1), (0, 0)))
    return np.asarray(padded[:, :-2] + values + padded[:, 2:])


def _without_repeats(key: Plane, photo: Plane) -> list[Plane]:
    """Filter out of both what repeats from row to row of the key, such as a spreadsheet's grid.

    All documents of one layout share it. It shows as peaks in the spectrum.
    """
    spectra = [fft.fftshift(fft.rfft2(plane), 0) for plane in (key, photo)]
    power = cv2.blur(np.abs(spectra[0]) ** 2, (7, 1)) + 1
    power = 0.7 * power + 0.3 * np.asarray(cv2.blur(power, (1, 3)))
    usual = np.exp(cv2.blur(np.log(power), (1, 41)))
    gains = np.minimum(1.5 * usual / power, 1)
    return [fft.irfft2(fft.ifftshift(spectrum * gains, 0)) for spectrum in spectra]


def _spectra(plane: Plane) -> NDArray[np.complexfloating]:
    blocks = sliding_window_view(plane, _WINDOW.shape)[::_STEP_PX, ::_STEP_PX]
    return np.asarray(fft.rfft2(blocks * _WINDOW)[..., _BAND])

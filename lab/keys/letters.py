"""Detects documents that differ only in scattered letters or digits.

Noise leaves a residual that is even along the text. Changed letters leave strong spots.
"""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from lab.keys.alignment import Plane

_LETTER_PX = 5, 5
_FIT_PX = 21, 21
_NEARBY_PX = 41, 25
_MIN_TEXT_PIXELS = 2000
_PERCENTILE = 97


def residual_spots(key: Plane, photo: Plane, text: NDArray[np.bool_]) -> tuple[float, float]:
    """Return the power of the residual's spots, over that of the text and of the residual nearby.

    The planes are aligned, and `text` marks the key's lines of text.
    """
    expected, seen = _filtered(key, photo)
    residual = _unexplained(expected, seen)
    power = np.square(seen - residual)
    ink = _mean(power, (9, 5))
    letters = text & (ink > 0.15 * np.percentile(ink[text], 80)) if text.any() else text
    if letters.sum() < _MIN_TEXT_PIXELS:
        return 0.0, 0.0
    share = letters.astype(np.float32)

    def nearby(values: Plane) -> Plane:
        return _mean(values * share, _NEARBY_PX)[letters] / _mean(share, _NEARBY_PX)[letters]

    spots = np.maximum(_mean(np.square(residual), _LETTER_PX), 1e-6)
    strength = spots[letters] / (nearby(power) + 1e-6)
    unevenness = spots[letters] / np.exp(nearby(np.log(spots)))
    high_strength, high_unevenness = (np.percentile(x, _PERCENTILE) for x in (strength, unevenness))
    return float(high_strength), float(high_unevenness)


def _filtered(key: Plane, photo: Plane) -> tuple[Plane, Plane]:
    """Blur the key as the photo is blurred, and keep the letters' frequencies that both share."""
    of_key, of_photo = (fft.fftshift(fft.rfft2(plane), 0) for plane in (key, photo))
    key_power, photo_power = (_smooth(np.abs(spectrum) ** 2) + 1 for spectrum in (of_key, of_photo))
    shared = np.maximum(_smooth((of_photo * of_key.conj()).real), 0)
    across = np.clip(fft.rfftfreq(len(key)) / 0.12, 0, 1).astype(np.float32) ** 1.5
    gains = across * (shared / key_power) * (shared / photo_power) / photo_power**0.25
    expected, seen = (
        fft.irfft2(fft.ifftshift(spectrum * gains, 0))
        for spectrum in (of_key * shared / key_power, of_photo)
    )
    scale = seen.std() + 1e-12
    return expected / scale, seen / scale


def _unexplained(expected: Plane, seen: Plane) -> Plane:
    """Subtract what a local change of contrast, position or sharpness explains."""
    across, down, curve = (
        np.asarray(cv2.Sobel(expected, -1, *order, ksize=1), np.float32)
        for order in ((1, 0), (0, 1), (2, 0))
    )
    for term in (expected, across, down, _project_out(curve, expected)):
        seen = _project_out(seen, term)
    return seen


def _project_out(plane: Plane, term: Plane) -> Plane:
    return plane - term * _mean(plane * term, _FIT_PX) / (_mean(term * term, _FIT_PX) + 0.02)


def _mean(plane: Plane, size_px: tuple[int, int]) -> Plane:
    return np.asarray(cv2.blur(plane, size_px), np.float32)


def _smooth(spectrum: Plane) -> Plane:
    coarse = cv2.resize(spectrum, (12, 24), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(coarse, spectrum.shape[::-1]), np.float32)

"""Fits the colour response and shading of a display and camera, and corrects photos for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from captures.arrays import Floats, Pixels, linear_weights
from captures.calibration.charts import CELLS, measure_cells
from captures.errors import CapturesError

_VERSION = 1
_KNOTS = 9
_GRID = 7
_SHAPES = {
    "tone": (3, _KNOTS),
    "colour": (3, 3),
    "gain": (3, _GRID, _GRID),
    "glare": (3, _GRID, _GRID),
}
_SMOOTHNESS = 0.3
_RIDGE = 0.01
_EXPOSURES = np.geomspace(1 / 3, 3, 221)
_MIN_CONTRAST = 0.25


@dataclass(frozen=True, eq=False)
class PhotometricResponse:
    """What to add to a photo's value v in [0, 1] to get the value that was shown.

    That is tone(v) + colour · (r, g, b) + gain(x, y) · v + glare(x, y) · (1 - v)². The maps
    span `size_mm` of the screen, about its centre.
    """

    tone: Floats
    colour: Floats
    gain: Floats
    glare: Floats
    size_mm: tuple[float, float]

    def correct(self, picture: Pixels, shown_mm: tuple[float, float] | None = None) -> Pixels:
        """Correct a rectified photo. By default the picture has the same size as the chart."""
        spans = np.divide(shown_mm or self.size_mm, self.size_mm)
        across, down = (
            _knot_weights(0.5 + span * (_centres(count) - 0.5), _GRID).astype(np.float32)
            for span, count in zip(spans, picture.shape[1::-1], strict=True)
        )
        gain, glare = (
            cv2.merge(list(down @ grid.astype(np.float32) @ across.T))
            for grid in (self.gain, self.glare)
        )
        levels = np.linspace(0, 1, 256)
        curves = levels[:, None] + _knot_weights(levels, _KNOTS) @ self.tone.T
        values = picture.astype(np.float32) / 255
        total = cv2.LUT(picture, curves.astype(np.float32)[None])
        total = total + cv2.transform(values, self.colour) + gain * values
        total += glare * np.square(1 - values)
        return np.asarray(np.clip(255 * total + 0.5, 0, 255), np.uint8)

    def to_json(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).round(5).tolist() for name in _SHAPES}
        return {"version": _VERSION, "size_mm": [*self.size_mm], **arrays}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        try:
            arrays = {k: np.array(stored[k], float).reshape(shape) for k, shape in _SHAPES.items()}
            width_mm, height_mm = map(float, stored["size_mm"])
            finite = all(np.isfinite(array).all() for array in arrays.values())
            if stored["version"] != _VERSION or not (finite and width_mm > 0 and height_mm > 0):
                raise ValueError("its version or its numbers")
        except (KeyError, TypeError, ValueError) as error:
            raise CapturesError(
                "A photometric calibration is damaged, or from a newer nimark-lab. "
                "Update, or run `calibrate` again."
            ) from error
        return cls(**arrays, size_mm=(width_mm, height_mm))


def fit_response(
    charts: Sequence[Pixels], photos: Sequence[Pixels], size_mm: tuple[float, float]
) -> tuple[PhotometricResponse, float, float]:
    """Fit a response to `chart_colours` and their rectified photos.

    Also return the RMS errors over those charts before and after, in levels of 255.
    """
    shown = np.array(charts).reshape(len(charts), -1, 3) / 255
    seen = np.array([measure_cells(photo) for photo in photos]).reshape(shown.shape)
    if np.ptp(np.quantile(seen[0], [0.05, 0.95], axis=0), axis=0).min() < _MIN_CONTRAST:
        raise CapturesError(
            "The photo of the colour patches has too little contrast. Check the exposure and glare."
        )
    weights, after = [], []
    for channel in range(3):
        target = shown[..., channel]
        first = _solve(seen[:1], target[:1], channel)[0]
        # A camera exposes and balances each chart anew, so scale all to the first one's gain.
        pairs = zip(seen, target, strict=True)
        gains = np.array([_fit_exposure(cells, values, channel, first) for cells, values in pairs])
        fitted, errors = _solve(seen * gains[:, None, None], target, channel)
        weights.append(fitted)
        after.append(errors)
    ends = np.cumsum([np.prod(shape[1:]) for shape in _SHAPES.values()])[:-1]
    parts = zip(_SHAPES.items(), np.split(np.array(weights), ends, axis=1), strict=True)
    arrays = {name: part.reshape(shape) for (name, shape), part in parts}
    response = PhotometricResponse(**arrays, size_mm=size_mm)
    return response, _rms_levels(seen - shown), _rms_levels(np.array(after))


def _rms_levels(errors: Floats) -> float:
    return 255 * float(np.sqrt(np.mean(np.square(errors))))


def _centres(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def _knot_weights(positions: Floats, knots: int) -> Floats:
    """Return weights that interpolate between knots over [0, 1], and are constant outside it."""
    return linear_weights(np.clip(positions, 0, 1) * (knots - 1), knots)


def _terms(seen: Floats, channel: int) -> Floats:
    """Build one channel's design matrix for cells (..., 256, 3)."""
    along = _knot_weights(_centres(CELLS), _GRID)
    spatial, value = np.kron(along, along), seen[..., channel, None]
    tone = _knot_weights(value[..., 0], _KNOTS)
    return np.concatenate([tone, seen, spatial * value, spatial * np.square(1 - value)], axis=-1)


def _solve(seen: Floats, target: Floats, channel: int) -> tuple[Floats, Floats]:
    """Solve least squares with a smoothness penalty. Return the weights and the residuals."""
    change = (target - seen[..., channel]).ravel()
    terms = _terms(seen, channel).reshape(len(change), -1)
    curvature, slopes = np.diff(np.eye(_KNOTS), 2, axis=0), np.diff(np.eye(_GRID), axis=0)
    line = slopes.T @ slopes
    plane = np.kron(line, np.eye(_GRID)) + np.kron(np.eye(_GRID), line)
    penalty = _RIDGE * np.eye(terms.shape[1])
    penalty[:_KNOTS, :_KNOTS] += _SMOOTHNESS * curvature.T @ curvature
    penalty[_KNOTS + 3 :, _KNOTS + 3 :] += _SMOOTHNESS * np.kron(np.eye(2), plane)
    weights = np.asarray(np.linalg.solve(terms.T @ terms + penalty, terms.T @ change), float)
    return weights, terms @ weights - change


def _fit_exposure(seen: Floats, target: Floats, channel: int, weights: Floats) -> float:
    """Find the gain with which the weights fit a chart best."""

    def error(gain: float) -> float:
        corrected = gain * seen[:, channel] + _terms(gain * seen, channel) @ weights
        return float(np.square(corrected - target).sum())

    return float(min(_EXPOSURES, key=error))

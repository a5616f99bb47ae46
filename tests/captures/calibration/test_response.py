import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from captures.calibration import PhotometricResponse, chart_colours, fit_response, render_chart
from captures.errors import CapturesError
from rigs.virtual.covers import builtin_cover

CHARTS = list(chart_colours().values())
SIDE_PX = 128
SIZE_MM = (200.0, 150.0)


def photograph(pixels, gamma=1.3, shading=0.3, exposure=1.0, span=1.0):
    """Less saturated, darker to the right and in the corners, and with a tone curve."""
    y, x = span * np.mgrid[-1 : 1 : len(pixels) * 1j, -1 : 1 : len(pixels) * 1j]
    values = pixels / 255
    values = (0.8 * values + 0.2 * values.mean(2, keepdims=True)) ** gamma
    light = 0.9 - shading * (0.3 * (x * x + y * y) + 0.2 * (x + 1))
    return (255 * values * light[..., None] * exposure + 0.5).clip(0, 255).astype(np.uint8)


def fitted(exposures=(1,) * 6, **channel):
    pictures = (render_chart(cells, (SIDE_PX, SIDE_PX)) for cells in CHARTS)
    photos = [
        photograph(p, exposure=e, **channel) for p, e in zip(pictures, exposures, strict=True)
    ]
    return fit_response(CHARTS, photos, SIZE_MM)


def error(one, other):
    return np.sqrt(np.mean((one.astype(float) - other) ** 2))


@settings(max_examples=5)
@given(st.floats(0.9, 1.4), st.floats(0.1, 0.4), st.integers(0, 4))
def test_tone_colour_and_shading_are_corrected_in_a_new_picture(gamma, shading, seed):
    response, before, after = fitted(gamma=gamma, shading=shading)
    cover = builtin_cover(seed, SIDE_PX)
    photo = photograph(cover, gamma, shading)
    assert after < before / 4
    assert error(response.correct(photo), cover) < error(photo, cover) / 3


def test_changes_of_exposure_and_white_balance_between_charts_do_not_bias_the_fit():
    steady = fitted()[0]
    drifting = fitted([1, 1.05, 0.8, np.array([1.1, 1, 0.85]), 1.6, 0.7])[0]
    photo = photograph(builtin_cover(1, SIDE_PX))
    assert error(steady.correct(photo), drifting.correct(photo)) < 1.5


def test_a_smaller_picture_gets_the_shading_of_the_screens_middle():
    response, grey = fitted()[0], np.full((SIDE_PX, SIDE_PX, 3), 140, np.uint8)
    photo = photograph(grey, span=0.5)
    assert response.correct(photo, (100, 75)).std() < 1.5 < response.correct(photo).std()


def test_a_response_round_trips_through_json():
    response, photo = fitted()[0], photograph(builtin_cover(2, SIDE_PX))
    again = PhotometricResponse.from_json(json.loads(json.dumps(response.to_json())))
    assert error(again.correct(photo), response.correct(photo)) < 0.1


@pytest.mark.parametrize(
    "change", [{"version": 2}, {"tone": [1, 2]}, {"size_mm": [0, 1]}, {"colour": [None] * 9}]
)
def test_a_damaged_record_is_refused(change):
    with pytest.raises(CapturesError, match="calibrate"):
        PhotometricResponse.from_json(fitted()[0].to_json() | change)


def test_photos_with_low_contrast_are_refused():
    with pytest.raises(CapturesError, match="too little contrast"):
        fitted([0.1] * 6)

"""Warping a located picture to the square that methods decode."""

from captures.rectify.warp import (
    PICTURE_PX,
    RECTIFIER_VERSION,
    UNIT_SQUARE,
    Located,
    area_px,
    rectify,
    square,
    transform,
)

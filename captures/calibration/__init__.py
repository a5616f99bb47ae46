"""Calibrating a camera's lens, and the colour response of a display and a camera."""

from captures.calibration.board import (
    MIN_VIEWS,
    Board,
    View,
    find_board,
    fit_intrinsics,
    render_board,
)
from captures.calibration.charts import chart_colours, render_chart
from captures.calibration.intrinsics import Intrinsics
from captures.calibration.response import PhotometricResponse, fit_response

__all__ = ["Board", "Intrinsics", "View", "find_board", "fit_intrinsics", "render_board"]

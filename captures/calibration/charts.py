"""The charts that measure a display and camera's response: colour patches, ramps, flat fields."""

import itertools

import cv2
import numpy as np

from captures.arrays import Floats, Pixels

CELLS = 16
_FLAT_LEVELS = (96, 176)


def chart_colours() -> dict[str, Pixels]:
    """Return each chart's (16, 16, 3) cells. The first chart sets the exposure for the others."""
    steps = np.linspace(0, 255, 6)
    greys = np.repeat(np.linspace(0, 255, CELLS**2 - len(steps) ** 3)[:, None], 3, axis=1)
    patches = np.concatenate([list(itertools.product(steps, repeat=3)), greys])
    # Shuffled, so that every part of the chart is as bright and as grey as the whole. Automatic
    # exposure, white balance and local tone mapping then treat all patches alike.
    orders = [np.argsort([pow(root, n, 257) for n in range(CELLS**2)]) for root in (3, 27)]
    ramp = np.broadcast_to(np.linspace(0, 255, CELLS)[:, None], (CELLS, CELLS, 3))
    charts = {
        **{f"colour patches {n}": patches[order] for n, order in enumerate(orders, 1)},
        "grey ramp to the right": ramp,
        "grey ramp to the left": ramp[:, ::-1],
        **{f"flat field {level}": np.full((CELLS, CELLS, 3), level) for level in _FLAT_LEVELS},
    }
    shape = CELLS, CELLS, 3
    return {name: cells.round().astype(np.uint8).reshape(shape) for name, cells in charts.items()}


def render_chart(cells: Pixels, size_px: tuple[int, int]) -> Pixels:
    return np.asarray(cv2.resize(cells, size_px, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)


def measure_cells(picture: Pixels) -> Floats:
    """Average a rectified chart's cells to (16, 16, 3) in [0, 1], without their blurred edges."""
    side_px = len(picture) // CELLS
    middle = slice(side_px // 4, side_px - side_px // 4)
    cells = picture.reshape(CELLS, side_px, CELLS, side_px, 3)[:, middle, :, middle]
    return np.asarray(cells.mean((1, 3)) / 255, np.float64)

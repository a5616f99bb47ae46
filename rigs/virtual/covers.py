"""Covers made from a seed: dead leaves, whose statistics are near a photo's, and text pages."""

import cv2
import numpy as np
from numpy.typing import NDArray

from rigs.errors import SettingsError
from rigs.protocols import Pixels

_SIDE_PX = 512
_MAX_SIZE_PX = 8192
_LEAVES = 900
_LETTERS = "eeeeetttaaaoooiiinnnsssrrhhlldducmfpgwybvk"


def builtin_cover(seed: int, size_px: int = 512) -> Pixels:
    """Return a square RGB cover. A seed gives one picture at all sizes; every sixth is text."""
    if not 1 <= size_px <= _MAX_SIZE_PX:
        raise SettingsError(f"a cover of {size_px} px: choose from 1 to {_MAX_SIZE_PX} px.")
    rng = np.random.default_rng([abs(seed), seed < 0])
    cover = _text_page(rng) if seed % 6 == 5 else _dead_leaves(rng)
    interpolation = cv2.INTER_AREA if size_px < _SIDE_PX else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(cover, (size_px, size_px), interpolation=interpolation), np.uint8)


def _clouds(rng: np.random.Generator, cells: tuple[int, ...]) -> NDArray[np.float32]:
    """Return smooth noise of unit variance, with equal power at each number of cells across."""
    total = np.zeros((1, 1), np.float32)
    for count in cells:
        grown = cv2.resize(total, (count, count), interpolation=cv2.INTER_CUBIC)
        total = grown + rng.standard_normal((count, count), np.float32)
    full = cv2.resize(total, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_CUBIC)
    return np.asarray(full / len(cells) ** 0.5, np.float32)


def _colours(rng: np.random.Generator, count: int) -> NDArray[np.float64]:
    """Return shades of a few hues, mostly dull and on the orange-blue axis, as in real scenes."""
    warm, green = rng.normal(0.12, 0.24, 6), rng.normal(0.0, 0.1, 6)
    hues = 1 + np.stack([warm - green, green, -warm - green], axis=1)
    chosen = rng.choice(6, count, p=rng.dirichlet(np.full(6, 1.5)))
    lightness = rng.uniform(40, 200, 6)[chosen] * 0.5 + rng.uniform(-5, 120, count)
    shades = hues[chosen] + rng.normal(0, 0.04, (count, 3))
    return np.asarray(np.clip(lightness[:, None] * shades, 4, 250))


def _dead_leaves(rng: np.random.Generator) -> Pixels:
    # Radii with a density near 1/r³ make the picture look alike at every scale.
    smallest = rng.uniform(2.5, 6)
    radii = np.minimum(smallest * (1 - rng.random(_LEAVES)) ** -0.58, 150)
    centres = rng.uniform(0, _SIDE_PX, (_LEAVES, 2))
    clumps = rng.uniform(0, _SIDE_PX, (5, 2))[rng.integers(5, size=_LEAVES)]
    clumped = rng.random(_LEAVES) < 0.6
    centres[clumped] = (clumps + rng.normal(0, 45, (_LEAVES, 2)))[clumped]
    radii[:8] = rng.uniform(120, 330, 8)
    colours, roughness = _colours(rng, _LEAVES), rng.uniform(0, 1, _LEAVES) ** 2 * 255
    # The fourth channel holds each leaf's roughness, so that texture ends at its edge.
    canvas = np.full((_SIDE_PX, _SIDE_PX, 4), (*colours[-1], 30), np.uint8)
    for radius, centre, colour, rough in zip(radii, centres, colours, roughness, strict=True):
        corners = int(rng.choice([4, 4, 5, 7, 24, 24]))
        angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
        outline = (np.cos(angles) + 1j * np.sin(angles) * rng.uniform(0.2, 1)) * radius * 1.3
        turn = rng.uniform(0, np.pi) if rng.random() < 0.6 else rng.integers(2) * np.pi / 2
        outline = outline * np.exp(1j * turn) + complex(*centre)
        points = np.stack([outline.real, outline.imag], axis=1) * 16
        cv2.fillConvexPoly(canvas, points.astype(np.int32), (*colour, rough), cv2.LINE_AA, 4)
    leaves = canvas.astype(np.float32)
    texture = _clouds(rng, (32, 64, 128, 256)) * (0.02 + leaves[..., 3] / 255 * 0.2)
    light = 1 + 0.2 * _clouds(rng, (2, 4, 8, 16)) + texture
    lit = cv2.GaussianBlur(leaves[..., :3] * light[..., None], (0, 0), rng.uniform(0.5, 0.9))
    return np.asarray(np.clip(lit, 0, 255), np.uint8)


def _text_page(rng: np.random.Generator) -> Pixels:
    paper = np.clip(rng.uniform(228, 255) + rng.normal(0, 4, 3), 0, 255)
    ink = np.full(3, rng.uniform(10, 60))
    if rng.random() < 0.25:
        paper, ink = ink, paper
    page = np.full((_SIDE_PX, _SIDE_PX, 3), paper, np.uint8)
    accent = _colours(rng, 1)[0]
    margin, columns = int(rng.integers(14, 60)), int(rng.integers(1, 4))
    top, line_px = int(rng.integers(12, 50)), int(rng.integers(13, 24))
    if rng.random() < 0.5:
        page[:top] = accent
    step = (_SIDE_PX - 2 * margin + 14) // columns
    for left in range(margin, margin + step * columns, step):
        y = top + 10
        while y < _SIDE_PX - 40:
            area = page[y : _SIDE_PX - 14, left : left + step - 14]
            kind = rng.random()
            if kind < 0.15:
                y += _bar_chart(rng, area)
            elif kind < 0.4:
                y += _paragraph(rng, area, 1, int(line_px * 1.8), accent)
            else:
                y += _paragraph(rng, area, int(rng.integers(2, 9)), line_px, ink)
            y += int(rng.integers(4, 30))
    return page


def _paragraph(
    rng: np.random.Generator, area: Pixels, lines: int, line_px: int, ink: NDArray[np.float64]
) -> int:
    """Write into the top of `area`, and return the height used."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, line_px / 38
    for line in range(1, min(lines, len(area) // line_px) + 1):
        width_px = area.shape[1] * (rng.uniform(0.4, 1) if line == lines else 1)
        text = ""
        while True:
            word = "".join(
                _LETTERS[i] for i in rng.integers(len(_LETTERS), size=rng.integers(2, 9))
            )
            longer = f"{text} {word}".strip()
            if cv2.getTextSize(longer, font, scale, 1)[0][0] > width_px:
                break
            text = longer
        origin = (0, int((line - 0.25) * line_px))
        cv2.putText(area, text.capitalize(), origin, font, scale, ink.tolist(), 1, cv2.LINE_AA)
    return lines * line_px


def _bar_chart(rng: np.random.Generator, area: Pixels) -> int:
    height_px, bars = min(int(rng.integers(60, 150)), len(area)), int(rng.integers(3, 9))
    step = area.shape[1] // bars
    for index, colour in enumerate(_colours(rng, bars)):
        top = int(rng.uniform(0, 0.85) * height_px)
        area[top:height_px, index * step : int((index + 0.75) * step)] = colour
    return height_px

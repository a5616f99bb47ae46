"""The differentiable steps that noise layers are built from."""

import functools
import io
import math

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from nimark.devices import constant, generator_on, send
from nimark.pictures import gaussian_matrix


class Draws:
    """Random numbers for one batch. Tensors are drawn on the pictures' device."""

    def __init__(self, pictures: Tensor, generator: torch.Generator) -> None:
        self._count, self._side_px = len(pictures), pictures.shape[-1]
        self._device = pictures.device
        self._on_cpu, self._on_device = generator, generator_on(pictures.device, generator)

    def once(self, low: float = 0, high: float = 1) -> float:
        """Draw one uniform number for the whole batch."""
        return low + (high - low) * float(torch.rand((), generator=self._on_cpu))

    def each(self, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
        """Draw uniform numbers (N, channels, 1, 1)."""
        shape = (self._count, channels, 1, 1)
        return low + (high - low) * torch.rand(
            shape, generator=self._on_device, device=self._device
        )

    def whole(self, limit: int, *shape: int) -> Tensor:
        """Draw whole numbers (N, *shape) below `limit`."""
        size = (self._count, *shape)
        return torch.randint(limit, size, generator=self._on_device, device=self._device)

    def normal(self, channels: int = 3, side: int | None = None) -> Tensor:
        shape = (self._count, channels, side or self._side_px, side or self._side_px)
        return torch.randn(shape, generator=self._on_device, device=self._device)

    def field(self, cells: int, channels: int = 1) -> Tensor:
        """Draw a smooth map of about unit variance, with `cells` independent values on a side."""
        return upsample(self.normal(channels, cells), self._side_px)


def upsample(maps: Tensor, side_px: int) -> Tensor:
    """Enlarge small square maps by bicubic interpolation."""
    cells = maps.shape[-1]
    unit = torch.eye(cells, device=maps.device)[None, None]
    matrix = functional.interpolate(unit, (side_px, cells), mode="bicubic", align_corners=True)
    return matrix[0, 0] @ maps @ matrix[0, 0].T


def coordinates(pictures: Tensor) -> tuple[Tensor, Tensor]:
    """Return the pixel centres from -1 to 1, as x (1, S) and y (S, 1)."""
    side_px = pictures.shape[-1]
    axis = (2 * torch.arange(side_px, device=pictures.device) + 1) / side_px - 1
    return axis[None], axis[:, None]


def perspective_grid(pictures: Tensor, shifts: Tensor) -> Tensor:
    """Return the grid (N, 2, S, S) for corners moved by `shifts`: 8 shares of the side."""
    corners = constant(((-1, -1), (1, -1), (1, 1), (-1, 1)), pictures.device).expand(
        len(pictures), 4, 2
    )
    moved = corners + 2 * shifts.reshape(-1, 4, 2)
    points = functional.pad(corners, (0, 1), value=1.0)
    zeros = torch.zeros_like(points)
    for_x = torch.cat([points, zeros, -moved[..., :1] * corners], 2)
    for_y = torch.cat([zeros, points, -moved[..., 1:] * corners], 2)
    # `solve` would wait for a GPU, to see whether the matrix is singular.
    solved, _ = torch.linalg.solve_ex(torch.cat([for_x, for_y], 1), moved.mT.flatten(1))
    matrix = functional.pad(solved, (0, 1), value=1.0).view(-1, 3, 3, 1, 1)
    x, y = coordinates(pictures)
    mapped = matrix[:, :, 0] * x + matrix[:, :, 1] * y + matrix[:, :, 2]
    return mapped[:, :2] / mapped[:, 2:]


def resample(pictures: Tensor, grid: Tensor, outside: Tensor | float | None = None) -> Tensor:
    """Sample at `grid`. Points beyond the edge get the level `outside`, or the edge's colour."""
    grid = grid.permute(0, 2, 3, 1)
    if outside is None:
        return functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)
    return functional.grid_sample(pictures - outside, grid, align_corners=False) + outside


def warp(pictures: Tensor, draws: Draws, share: float, outside: float | None = None) -> Tensor:
    """Apply a four-point warp that moves each corner by up to `share` of the side."""
    return resample(pictures, perspective_grid(pictures, draws.each(-share, share, 8)), outside)


def blur(pictures: Tensor, sigma_px: float) -> Tensor:
    matrix = _blur_matrix(pictures.shape[-1], sigma_px, pictures.device)
    return matrix @ pictures @ matrix.T


@functools.lru_cache(maxsize=16)
@torch.inference_mode(False)
def _blur_matrix(side_px: int, sigma_px: float, device: torch.device) -> Tensor:
    return send(gaussian_matrix(side_px, sigma_px), device)


def waves(pictures: Tensor, draws: Draws, cycles: tuple[float, float], channels: int) -> Tensor:
    """Draw a cosine of random direction and phase, with `cycles` across the picture."""
    x, y = coordinates(pictures)
    angle, phase = draws.each(0, math.pi), draws.each(0, 2 * math.pi, channels)
    return torch.cos(math.pi * draws.each(*cycles) * (x * angle.cos() + y * angle.sin()) + phase)


def jpeg(pictures: Tensor, quality: float) -> Tensor:
    """Apply real JPEG with subsampled chroma. The gradient passes straight through."""
    pixels = (pictures.detach().clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).cpu()
    # One tall picture saves a call for each. Sides are multiples of 16, so no block is shared.
    file = io.BytesIO()
    decoded = []
    for strip in pixels.split(64):
        file.seek(0)
        Image.fromarray(strip.flatten(0, 1).numpy()).save(file, "JPEG", quality=round(quality))
        decoded.append(torch.from_numpy(np.array(Image.open(file))).view(strip.shape))
    result = send(torch.cat(decoded), pictures.device).permute(0, 3, 1, 2) / 255
    return result.contiguous() + (pictures - pictures.detach())

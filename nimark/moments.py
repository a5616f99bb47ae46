"""Differentiable radial harmonic moments of a contrast-normalised grey picture."""

import functools
import math

import torch
from torch import Tensor, nn

from nimark.pictures import gaussian_matrix

GREY_PX = 64
_KERNEL_PX = 32
# Contrast below about one grey level in 255 is noise, and must not be raised to full strength.
_NOISE_POWER = 2e-5
_COMPRESSION = 0.6
_EDGE_DAMPING = 0.6


def orders_up_to(order: int) -> list[tuple[int, int]]:
    """List the radial and angular orders (n, m) up to about the frequency of n = `order`."""
    return [
        (n, m)
        for n in range(order + 1)
        for m in range(2 * order + 1)
        if 4 * n * n + m * m <= 4 * order * order
    ]


@functools.cache
def radial_harmonic_kernels(order: int, side_px: int) -> Tensor:
    """Return the unit rows cos(πnr)·cos(mθ) and cos(πnr)·sin(mθ), as (moments, side²).

    The disc passes through the picture's corners, so nothing is cropped.
    """
    axis = (2 * torch.arange(side_px, dtype=torch.float64) + 1) / side_px - 1
    y, x = torch.meshgrid(-axis, axis, indexing="ij")
    radius, angle = torch.hypot(x, y).flatten() / math.sqrt(2), torch.atan2(y, x).flatten()
    n, m = torch.tensor(orders_up_to(order), dtype=torch.float64).T[..., None]
    radial = torch.cos(math.pi * n * radius)
    sines = (radial * torch.sin(m * angle))[m[:, 0] > 0]
    kernels = torch.cat([radial * torch.cos(m * angle), sines])
    return nn.functional.normalize(kernels, dim=1).float()


def trend_matrix(side_px: int, sigma_px: float) -> Tensor:
    """Return T such that T @ x @ T.T is a local cubic fit. Unlike a blur, it suits edges too."""
    axis = torch.arange(side_px, dtype=torch.float64)
    offsets = (axis - axis[:, None]) / sigma_px
    powers = offsets[..., None] ** torch.arange(4)
    weighted = powers.mT * torch.exp(-(offsets[:, None] ** 2) / 2)
    trend: Tensor = torch.linalg.solve(weighted @ powers, weighted)[:, 0]
    return trend.masked_fill(trend.abs() < 1e-8, 0).float()


class Moments(nn.Module):
    """Grey (N, 1, 64, 64) in [0, 1] to real moments (N, count).

    Signed parts, not magnitudes: the picture is already rectified, so its phase is information.
    """

    trend: Tensor
    blur: Tensor
    halve: Tensor
    kernels: Tensor

    def __init__(self, order: int, sigma_px: float, floor: float) -> None:
        super().__init__()
        self.floor = floor
        kernels = radial_harmonic_kernels(order, _KERNEL_PX).clone()
        self.register_buffer("kernels", kernels, persistent=False)
        self.register_buffer("blur", gaussian_matrix(GREY_PX, sigma_px), persistent=False)
        self.register_buffer("trend", trend_matrix(GREY_PX, 2 * sigma_px), persistent=False)
        # The outermost pixels are the first to show the bezel.
        inward = torch.arange(_KERNEL_PX).minimum(torch.arange(_KERNEL_PX).flip(0))
        window = 1 - _EDGE_DAMPING * torch.exp(-inward[:, None])
        self.register_buffer("halve", window * gaussian_matrix(GREY_PX, 0.9, 2), persistent=False)
        self.count = len(kernels)

    def contrast(self, grey: Tensor) -> Tensor:
        """Divide detail by its local RMS, as (N, 1, 32, 32). Most exposure and shading cancel."""
        detail = grey - self.trend @ grey @ self.trend.T
        power = self.blur @ detail.square() @ self.blur.T
        floor = self.floor**2 * power.mean((2, 3), keepdim=True) + _NOISE_POWER
        contrast = torch.tanh(_COMPRESSION * detail * (power + floor).rsqrt())
        return self.halve @ contrast @ self.halve.T

    def project(self, contrast: Tensor) -> Tensor:
        return contrast.flatten(1) @ self.kernels.T

    def forward(self, grey: Tensor) -> Tensor:
        return self.project(self.contrast(grey))

"""The noise layers of the paper's ablation, restated from their descriptions.

Lengths that the authors give in pixels are scaled from their picture size to ours.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from nimark.noise.effects import Draws, blur, coordinates, jpeg, warp, waves

_STEGASTAMP_PX = 400
_PIMOG_PX = 128
_PAPER_PX = 512


def paper(covers: Tensor, generator: torch.Generator) -> Tensor:
    """Apply NiMark's layer: a four-point warp, a brightness shift, moiré and Gaussian noise."""
    draws = Draws(covers, generator)
    # The paper's U(0.5, 0.7) is read as meant for [-1, 1]; on [0, 1] it would whiten half a cover.
    photos = warp(covers, draws, 0.01) + draws.each(0.5, 0.7) / 2
    moire = torch.stack([waves(covers, draws, (4, 30), 3) for _ in range(3)]).mean(0)
    photos = photos + 0.1 * moire * (draws.each() < 0.2)
    return (photos + 0.02 * draws.normal()).clamp(0, 1)


def stegastamp(covers: Tensor, generator: torch.Generator) -> Tensor:
    """Apply the layer of Tancik, Mildenhall and Ng (2020), at full strength from the first step."""
    draws = Draws(covers, generator)
    photos = warp(covers, draws, draws.once(0, 0.1), outside=1.0)
    photos = _stegastamp_blur(photos, draws)
    photos = (photos + draws.once(0, 0.02) * draws.normal()).clamp(0, 1)
    shift = draws.each(-0.3, 0.3) + draws.each(-0.1, 0.1, 3)
    photos = (draws.each(0.5, 1.5) * photos + shift).clamp(0, 1)
    grey = 0.3 * photos[:, :1] + 0.6 * photos[:, 1:2] + 0.1 * photos[:, 2:]
    return jpeg(photos.lerp(grey, draws.once()), draws.once(50, 100))


def _stegastamp_blur(photos: Tensor, draws: Draws) -> Tensor:
    kind = draws.once()
    if kind < 0.5:
        return photos
    x = torch.arange(-3, 4, device=photos.device) * _STEGASTAMP_PX / photos.shape[-1]
    y = x[:, None]
    if kind < 0.75:
        kernel = torch.exp(-(x * x + y * y) / (2 * draws.once(1, 3) ** 2))
    else:
        angle = draws.once(0, 2 * math.pi)
        across = x * math.cos(angle) + y * math.sin(angle)
        kernel = torch.exp(-(across**2) / (2 * draws.once(0.25, 1) ** 2)) * (x.abs() + y.abs() <= 3)
    kernel = kernel * (kernel > 1e-8) / kernel.sum()
    return functional.conv2d(photos, kernel.expand(3, 1, 7, 7), padding=3, groups=3)


def pimog(covers: Tensor, generator: torch.Generator) -> Tensor:
    """Apply the layer of Fang et al. (2022): a warp, uneven light, moiré and noise in [-1, 1]."""
    draws = Draws(covers, generator)
    signed = warp(2 * covers - 1, draws, 2 / _PIMOG_PX, outside=0.0)
    moire = torch.stack([_pimog_moire(covers, draws) for _ in range(3)])
    signed = 0.85 * _pimog_light(covers, draws) * signed + 0.15 * moire
    return ((signed + math.sqrt(0.001) * draws.normal() + 1) / 2).clamp(0, 1)


def _pimog_light(covers: Tensor, draws: Draws) -> Tensor:
    x, y = coordinates(covers)
    dim, bright = draws.once(0.7, 0.9), draws.once(1.1, 1.3)
    if draws.once() < 0.5:
        away = ((x, -x, y, -y)[int(draws.once(0, 4))] + 1) / 2
    else:
        centre_x, centre_y = draws.once(-1, 1), draws.once(-1, 1)
        farthest = math.hypot(1 + abs(centre_x), 1 + abs(centre_y))
        away = torch.hypot(x - centre_x, y - centre_y) / farthest
    return bright + (dim - bright) * away


def _pimog_moire(covers: Tensor, draws: Draws) -> Tensor:
    # The rings have a period of one pixel: the pattern is their aliasing on whole coordinates.
    side_px = covers.shape[-1]
    x = torch.arange(side_px, device=covers.device).float()
    y = x[:, None]
    distance = torch.hypot(x - draws.once(0, side_px), y - draws.once(0, side_px))
    angle = math.radians(int(draws.once(0, 180)))
    stripes = torch.cos(x * math.cos(angle) + y * math.sin(angle))
    return (1 + torch.minimum(torch.cos(2 * math.pi * distance), stripes)) / 2


def ssds_style(covers: Tensor, generator: torch.Generator) -> Tensor:
    """Shift grey levels with the viewing angle, then add a camera's blur, noise and JPEG.

    This is not SSDS (Li, Liao and Wu, 2024). It follows that paper's abstract, with our numbers.
    """
    draws = Draws(covers, generator)
    x, y = coordinates(covers)
    distance = 2 * draws.each(1, 3)
    yaw, pitch = draws.each(-math.pi / 3, math.pi / 3, 2).split(1, 1)
    sideways = torch.hypot(distance * pitch.cos() * yaw.sin() - x, distance * pitch.sin() - y)
    depth = distance * pitch.cos() * yaw.cos()
    slant = 1 - depth / torch.hypot(depth, sideways)
    lift, loss = slant * draws.each(0, 0.2), slant * draws.each(0, 0.6)
    toned = covers.clamp(min=1e-4) ** (1 + slant * draws.each(-0.6, 0.6))
    photos = warp(lift + (1 - lift) * (1 - loss) * toned, draws, 0.015)
    photos = blur(photos, draws.once(0.5, 2) * covers.shape[-1] / _PAPER_PX)
    return jpeg(photos + draws.each(0, 0.02) * draws.normal(), draws.once(50, 100))

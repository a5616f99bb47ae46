"""Data augmentation: crops, mirror images, quarter turns and changes of exposure."""

import torch
from torch import Tensor
from torch.nn import functional

from nimark.noise.effects import Draws

MIN_CROP = 0.55
"""The smallest share of each side that a crop keeps."""


def random_transforms(draws: Tensor, min_crop: Tensor | float = MIN_CROP) -> Tensor:
    """Turn uniform random numbers (N, 7) into affine matrices (N, 2, 3)."""
    scale = min_crop + (1 - min_crop) * draws[:, :2]
    centre = (1 - scale) * (2 * draws[:, 2:4] - 1)
    linear = torch.diag_embed(scale * torch.where(draws[:, 4:6] < 0.5, -1, 1))
    linear = torch.where(draws[:, 6, None, None] < 0.5, linear, linear.flip(2))
    return torch.cat([linear, centre[..., None]], 2)


def transform(pictures: Tensor, matrices: Tensor) -> Tensor:
    """Resample each picture with its own affine matrix."""
    grid = functional.affine_grid(matrices, list(pictures.shape), align_corners=False)
    return functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)


def augment(covers: Tensor, generator: torch.Generator) -> Tensor:
    """Give each cover a random transform, tone curve, saturation and fade to white."""
    draws = Draws(covers, generator).each(channels=10).flatten(1)
    covers = transform(covers, random_transforms(draws[:, :7]))
    tone, fade, saturation = draws[:, 7:, None, None, None].unbind(1)
    covers = covers.addcmul(covers * (1 - covers), 1.4 * tone - 0.6)
    covers = covers.lerp(covers.mean(1, keepdim=True), -0.8 * saturation**2)
    return covers.lerp(covers.new_ones(()), 0.7 * fade**8).clamp_(0, 1)

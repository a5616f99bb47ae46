"""Crops, mirror images and quarter turns, which make new pictures of old ones."""

import torch
from torch import Tensor
from torch.nn import functional


def random_views(draws: Tensor, least_side: Tensor | float) -> Tensor:
    """Matrices (N, 2, 3) from uniform draws (N, 7). A crop keeps `least_side` or more."""
    scale = least_side + (1 - least_side) * draws[:, :2]
    centre = (1 - scale) * (2 * draws[:, 2:4] - 1)
    linear = torch.diag_embed(scale * torch.where(draws[:, 4:6] < 0.5, -1, 1))
    linear = torch.where(draws[:, 6, None, None] < 0.5, linear, linear.flip(2))
    return torch.cat([linear, centre[..., None]], 2)


def view(pictures: Tensor, matrices: Tensor) -> Tensor:
    """Each picture through its own matrix."""
    grid = functional.affine_grid(matrices, list(pictures.shape), align_corners=False)
    return functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)

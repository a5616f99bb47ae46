"""Checks batches of pictures and stretches them to a square."""

import functools

import torch
from torch import Tensor

from nimark.errors import NimarkError


def check_pictures(pictures: Tensor, what: str) -> None:
    """Refuse anything but (N, 3, H, W), float or uint8."""
    if not isinstance(pictures, Tensor):
        raise NimarkError(f"The {what} must be a torch tensor, not {type(pictures).__name__}.")
    if pictures.ndim != 4 or pictures.shape[1] != 3 or 0 in pictures.shape[2:]:
        raise NimarkError(
            f"The {what} have the shape {tuple(pictures.shape)}. Give RGB as (N, 3, H, W)."
        )
    if not pictures.is_floating_point() and pictures.dtype != torch.uint8:
        raise NimarkError(f"The {what} are {pictures.dtype}. Give floats in [0, 1], or uint8.")


def check_range(pictures: Tensor, what: str) -> None:
    # The slack lets noise and the overshoot of a cubic resize through. NaN fails both tests.
    low, high = torch.aminmax(pictures)
    if not (float(low) >= -0.5 and float(high) <= 1.5):
        raise NimarkError(f"The {what} hold values outside [0, 1]. Scale them to that range.")


def as_float(pictures: Tensor) -> Tensor:
    return pictures.float().div_(255) if pictures.dtype == torch.uint8 else pictures.float()


def stretch(pictures: Tensor, side_px: int) -> Tensor:
    """Resize (N, C, H, W) to floats (N, C, side, side), with a filter against aliasing."""
    height, width = pictures.shape[2:]
    if height == width == side_px:
        return as_float(pictures)
    # Plain sums do the bulk of a reduction at a fraction of the filter's cost.
    rows, columns = (_box(length_px, side_px) for length_px in (height, width))
    whole = pictures.dtype == torch.uint8
    sums = pictures.short() if whole else pictures.float()
    sums = _add([sums[..., row::rows, :] for row in range(rows)])
    # Whole shifted rows add faster than every n-th column.
    sums = _add([sums[..., column : width - columns + 1 + column] for column in range(columns)])
    sums = sums[..., ::columns].to(torch.float32, memory_format=torch.contiguous_format)
    down, across = (_triangle_matrix(length, side_px, sums.device) for length in sums.shape[2:])
    return down @ (sums @ across.T) / (rows * columns * (255 if whole else 1))


def _box(length_px: int, side_px: int) -> int:
    """Choose the side of the box filter: at most 8, so that a sum of bytes fits 16 bits."""
    return next((box for box in (8, 4, 2) if length_px % (2 * side_px * box) == 0), 1)


def _add(terms: list[Tensor]) -> Tensor:
    return functools.reduce(Tensor.add_, terms[2:], terms[0] + terms[1]) if terms[1:] else terms[0]


@functools.lru_cache(maxsize=16)
@torch.inference_mode(False)
def _triangle_matrix(length_px: int, side_px: int, device: torch.device) -> Tensor:
    step = length_px / side_px
    centres = (torch.arange(side_px, dtype=torch.float64) + 0.5) * step - 0.5
    distances = (centres[:, None] - torch.arange(length_px)).abs() / max(step, 1)
    weights = (1 - distances).clamp(min=0)
    return (weights / weights.sum(1, keepdim=True)).float().to(device)


def to_grey(pictures: Tensor) -> Tensor:
    """Convert to Rec. 601 luma, (N, 3, H, W) to (N, 1, H, W)."""
    red, green, blue = pictures.split(1, dim=1)
    luma: Tensor = 0.299 * red + 0.587 * green + 0.114 * blue
    return luma


def to_brightness(pictures: Tensor) -> Tensor:
    """Convert to grey in roughly linear light. Unlike luma, it hardly depends on saturation."""
    red, green, blue = pictures.clamp(min=0).square().split(1, dim=1)
    brightness: Tensor = (0.25 * red + 0.62 * green + 0.13 * blue + 1e-4) ** 0.4
    return brightness


def gaussian_matrix(side_px: int, sigma_px: float, stride: int = 1) -> Tensor:
    """Return G such that G @ x @ G.T blurs x, and keeps one pixel in `stride`. Rows sum to one."""
    source = torch.arange(side_px, dtype=torch.float64)
    target = source[::stride] + (stride - 1) / 2
    weights = torch.exp(-((target[:, None] - source) ** 2) / (2 * sigma_px**2))
    # Tails that round to denormal floats would slow every product with the matrix.
    weights[weights < 1e-8] = 0
    return (weights / weights.sum(1, keepdim=True)).float()

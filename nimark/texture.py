"""The fine detail that reducing a picture hides, and a correction that depends on it.

A lens blurs light, and a tone curve bends each pixel before any average. So a textured patch comes
out brighter or darker than a flat one of the same mean.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.pictures import as_float, stretch, to_grey

_FINE_PX = 256
_MAP_PX = 64
_TERMS = 4
_HIDDEN = 16


def with_texture(pictures: Tensor, side_px: int) -> Tensor:
    """(N, 5, side, side): the stretched RGB, then the local RMS of two octaves of finer detail."""
    fine = to_grey(as_float(pictures))
    halves = fine.shape[2:] == (2 * _FINE_PX,) * 2
    # A rectified photo has this size, and a plain mean of four is much the cheapest.
    fine = functional.avg_pool2d(fine, 2) if halves else stretch(fine, _FINE_PX)
    coarse = functional.avg_pool2d(fine, 2)
    first, second = (stretch(level.square(), _MAP_PX) for level in (fine, coarse))
    powers = torch.cat([first - second, second - stretch(coarse, _MAP_PX).square()], 1)
    texture = stretch((powers.clamp(min=0) + 1e-5).sqrt(), side_px)
    return torch.cat([stretch(pictures, side_px), texture], 1)


class Local(nn.Module):
    """A change of brightness from each pixel's colour and texture. It is zero until fine-tuning."""

    def __init__(self) -> None:
        super().__init__()
        # A generator of its own leaves the seeded training of the other parts alone.
        draws = torch.rand(_HIDDEN, 4 + _TERMS, generator=torch.Generator().manual_seed(0)) - 0.5
        self.hidden = nn.Parameter(0.7 * draws[:, 1:, None, None])
        self.hidden_bias = nn.Parameter(0.7 * draws[:, 0])
        self.out = nn.Parameter(torch.zeros(1, _HIDDEN + _TERMS, 3, 3))

    def forward(self, pictures: Tensor) -> Tensor:
        """`with_texture`'s result to (N, 1, side, side)."""
        colour, texture = 4 * pictures[:, :3] - 2, 10 * pictures[:, 3:]
        terms = torch.cat([texture, texture * to_grey(colour) / 2], 1)
        # Convolutions with so few channels are several times slower than these products.
        inputs = torch.cat([colour, terms], 1).flatten(2)
        weights = self.hidden.flatten(1).expand(len(pictures), -1, -1)
        hidden = torch.baddbmm(self.hidden_bias[:, None], weights, inputs).relu_()
        of_hidden, of_terms = self.out.flatten(2).mT.expand(len(pictures), -1, -1).split(_HIDDEN, 2)
        taps = torch.baddbmm(of_hidden @ hidden, of_terms, terms.flatten(2))
        side_px = pictures.shape[-1]
        # Summing each pixel's nine taps into its neighbours completes a 3×3 convolution.
        return 0.1 * functional.fold(taps, side_px, 3, padding=1)

"""The fine detail that reducing a picture hides, and a correction that depends on it.

A lens blurs light, and a tone curve bends each pixel before any average. So a textured patch comes
out brighter or darker than a flat one of the same mean. Fine colour also reveals moiré.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.pictures import as_float, gaussian_matrix, stretch, to_grey

CHANNELS = 7
FINE_PX = 512
_MAP_PX = 64
_INPUTS = 13
_HIDDEN = 24


def with_texture(pictures: Tensor, side_px: int) -> Tensor:
    """Return (N, 7, side, side): RGB, then the local RMS of three octaves and of fine colour."""
    fine = stretch(as_float(pictures.contiguous()), FINE_PX)
    grey = to_grey(fine)
    half = functional.avg_pool2d(grey, 2)
    levels = grey, half, functional.avg_pool2d(half, 2)
    small = stretch(fine, _MAP_PX)
    powers = [*(stretch(level.square(), _MAP_PX) for level in levels), to_grey(small).square()]
    octaves = -torch.cat(powers, 1).diff(dim=1)
    colour = stretch((fine - grey).square_().mean(1, keepdim=True), _MAP_PX)
    colour = colour - (small - to_grey(small)).square().mean(1, keepdim=True)
    texture = (torch.cat([octaves, colour], 1).clamp(min=0) + 1e-5).sqrt()
    return torch.cat([stretch(pictures, side_px), stretch(texture, side_px)], 1)


class TextureCorrection(nn.Module):
    """Changes brightness and contrast by each pixel's colour and texture, and the picture's mean.

    At first it changes nothing.
    """

    near: Tensor
    far: Tensor

    def __init__(self, side_px: int) -> None:
        super().__init__()
        # A generator of its own leaves the seeded training of the other parts alone.
        generator = torch.Generator().manual_seed(0)
        draws = torch.rand(_HIDDEN, _INPUTS + _HIDDEN + 1, generator=generator) - 0.5
        self.hidden = nn.Parameter(0.55 * draws[:, :_INPUTS])
        self.context = nn.Parameter(0.12 * draws[:, _INPUTS:-1])
        self.bias = nn.Parameter(0.55 * draws[:, -1:])
        self.out = nn.Parameter(torch.zeros(4, _HIDDEN + _INPUTS + 1))
        self.register_buffer("near", gaussian_matrix(side_px, side_px / 64), persistent=False)
        self.register_buffer("far", gaussian_matrix(side_px, side_px / 16), persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        """Map the result of `with_texture` to (N, 1, side, side)."""
        count, near, far = len(pictures), self.near, self.far
        colour, texture = 4 * pictures[:, :3] - 2, 10 * pictures[:, 3:]
        grey = to_grey(colour)
        fine, coarse = grey - near @ grey @ near.T, grey - far @ grey @ far.T
        energy = 4 * (near @ fine.square() @ near.T + 1e-3).sqrt()
        derived = [texture[:, 1:3] * grey / 2, 2 * fine, 2 * coarse, energy, grey.abs()]
        inputs = torch.cat([colour, texture, *derived], 1).flatten(2)
        # 1×1 convolutions with so few channels are several times slower than these products.
        hidden = torch.baddbmm(self.bias, self.hidden.expand(count, -1, -1), inputs)
        hidden = (hidden + self.context @ hidden.relu().mean(2, keepdim=True)).relu_()
        of_hidden, of_inputs, bias = self.out.expand(count, -1, -1).split([_HIDDEN, _INPUTS, 1], 2)
        maps = torch.baddbmm(bias, of_hidden, hidden).baddbmm(of_inputs, inputs)
        offset, smooth, fine_gain, coarse_gain = maps.unflatten(2, grey.shape[2:]).chunk(4, 1)
        change: Tensor = offset + near @ smooth @ near.T + fine_gain * fine + coarse_gain * coarse
        return 0.15 * change

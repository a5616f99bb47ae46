"""The angular half of a moment: a grey picture's harmonics on each ring.

Both forms map (N, 256, 256) to (32, 2, N, rings): order m, then real and imaginary part.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

SIDE_PX = 256
ORDERS = 32
_OFFSETS = SIDE_PX + 21
_CENTRE_PX = (SIDE_PX - 1) / 2


class DiscRings:
    """The plain sum over the inscribed disc. A ring is a pixel and its seven mirror images."""

    def __init__(self, device: torch.device) -> None:
        near, far = torch.triu_indices(SIDE_PX // 2, SIDE_PX // 2).double() + 0.5
        inside = torch.hypot(near, far) <= SIDE_PX / 2
        near, far = near[inside], far[inside]
        self.radii = (torch.hypot(near, far) * 2 / SIDE_PX).numpy()
        x = torch.stack([near, near, -near, -near, far, far, -far, -far], dim=1)
        y = torch.stack([far, -far, far, -far, near, -near, near, -near], dim=1)
        self._pixels = ((_CENTRE_PX - y) * SIDE_PX + x + _CENTRE_PX).long().to(device)
        # On a diagonal, each pixel appears twice among the eight.
        area = (2 / SIDE_PX) ** 2 / (1 + (near == far).double())
        self._waves = (_waves(torch.atan2(y, x)) * area[:, None, None]).float().to(device)

    def __call__(self, grey: Tensor) -> Tensor:
        rings = grey.flatten(1)[:, self._pixels].transpose(0, 1)
        harmonics = torch.bmm(rings, self._waves)
        return harmonics.permute(2, 1, 0).contiguous().view(ORDERS, 2, len(grey), -1)


class RadonRings:
    """The Radon transform of the disc, with the whole signed range of offsets as radii."""

    def __init__(self, device: torch.device) -> None:
        self.radii = (torch.arange(1, _OFFSETS + 1).double() / _OFFSETS).numpy()
        lines = [_line_weights(math.radians(degrees)) for degrees in range(46)]
        pixels, weights, counts = (torch.cat(part).to(device) for part in zip(*lines, strict=True))
        self._pixels, self._weights = pixels, weights
        self._starts = (counts.cumsum(0) - counts).int()
        self._waves = _waves(torch.arange(360).double().deg2rad()).float().to(device)

    def __call__(self, grey: Tensor) -> Tensor:
        harmonics = self.sinogram(grey).transpose(1, 2) @ self._waves
        return harmonics.permute(2, 0, 1).contiguous().view(ORDERS, 2, len(grey), -1)

    def sinogram(self, grey: Tensor) -> Tensor:
        """Return line integrals, (N, 360 degrees, 277 offsets one pixel apart)."""
        # Lines at 0 to 45 degrees through four mirror images give all the others.
        upright = grey.flip(1)
        mirrored = upright.flip(2)
        images = torch.cat([upright, upright.mT, mirrored.mT, mirrored]).flatten(1)
        # A weighted embedding_bag is a sparse matrix product that every device has.
        sums = functional.embedding_bag(
            self._pixels,
            images.T.contiguous(),
            self._starts,
            mode="sum",
            per_sample_weights=self._weights,
        )
        a, b, c, d = sums.T.reshape(4, len(grey), 46, _OFFSETS)
        half = torch.cat([a, b[:, :45].flip(1), c[:, 1:], d[:, 1:45].flip(1)], dim=1)
        return torch.cat([half, half.flip(2)], dim=1)


def _waves(angles: Tensor) -> Tensor:
    """Return exp(-imθ) for every order, as real and imaginary parts along a new last axis."""
    phase = angles[..., None] * torch.arange(ORDERS)
    return torch.stack([phase.cos(), -phase.sin()], dim=-1).flatten(-2)


def _line_weights(angle: float) -> tuple[Tensor, Tensor, Tensor]:
    """Return the two pixels where each line crosses each row, their weights, and their counts."""
    offsets = torch.arange(_OFFSETS)[:, None, None] - (_OFFSETS - 1) / 2
    rows = torch.arange(SIDE_PX)[:, None]
    y = rows - _CENTRE_PX
    crossing = (offsets - y * math.sin(angle)) / math.cos(angle) + _CENTRE_PX
    columns = crossing.floor() + torch.tensor([0, 1])
    weights = (1 - (columns - crossing).abs()) / math.cos(angle)
    inside = (columns - _CENTRE_PX) ** 2 + y**2 <= (SIDE_PX / 2) ** 2
    return (rows * SIDE_PX + columns).int()[inside], weights[inside], inside.sum((1, 2))

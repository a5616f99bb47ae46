"""The restorer: undoes what a screen and a camera do to a picture."""

from contextlib import nullcontext
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.recipe import RestorerShape
from nimark.texture import CHANNELS, TextureCorrection

_GRID = 9
_TONE_TERMS = 4


def _enlarge(maps: Tensor, side_px: int) -> Tensor:
    return functional.interpolate(maps, (side_px, side_px), mode="bilinear")


def _tone_curve(pictures: Tensor, terms: Tensor) -> Tensor:
    """Apply a curve that keeps black and white. Terms (N or 1, 3, 4, 1, 1) of 0 change nothing."""
    signed = 2 * pictures - 1
    a, b, c, d = terms.unbind(2)
    curve = a.addcmul(signed, b.addcmul(signed, c.addcmul(signed, d)))
    return pictures.addcmul(pictures * (1 - pictures), curve)


class DeviceCorrection(nn.Module):
    """Corrects the shift, shading, colour and tone that a display and camera give every picture.

    It starts as the identity.
    """

    def __init__(self) -> None:
        super().__init__()
        self.shift_px = nn.Parameter(torch.zeros(1, 2, _GRID, _GRID))
        self.gain = nn.Parameter(torch.zeros(1, 3, _GRID, _GRID))
        self.offset = nn.Parameter(torch.zeros(1, 3, _GRID, _GRID))
        self.colour = nn.Parameter(torch.zeros(3, 3))
        self.tone = nn.Parameter(torch.zeros(1, 3, _TONE_TERMS, 1, 1))
        self.sharpen = nn.Parameter(torch.zeros(()))

    def forward(self, pictures: Tensor) -> Tensor:
        maps = _enlarge(torch.cat([self.shift_px, self.gain, self.offset], 1), pictures.shape[-1])
        across, down, gain, offset = maps.split([1, 1, 3, 3], 1)
        padded = functional.pad(pictures, (1, 1, 1, 1), mode="replicate")
        left, right = padded[..., 1:-1, :-2], padded[..., 1:-1, 2:]
        above, below = padded[..., :-2, 1:-1], padded[..., 2:, 1:-1]
        # A first-order shift holds up to about a pixel and, unlike resampling, never blurs.
        moved = pictures + (across * (right - left) + down * (below - above)) / 2
        moved = moved + self.sharpen * (pictures - (left + right + above + below) / 4)
        lit = moved * (1 + gain) + offset
        return _tone_curve(lit + (self.colour @ lit.flatten(2)).view_as(lit), self.tone)


class UNet(nn.Module):
    """Predicts tone, colour and smooth maps of light for each picture. It starts as identity.

    It has no batch statistics, so that a result cannot depend on the other pictures in a batch.
    """

    position: Tensor

    def __init__(self, shape: RestorerShape) -> None:
        super().__init__()
        widths = shape.channels
        axis = torch.linspace(-1, 1, shape.size_px // 2)
        y, x = torch.meshgrid(axis, axis, indexing="ij")
        self.register_buffer("position", torch.stack([x, y, x * x, y * y])[None], persistent=False)
        self.stem = nn.Conv2d(16, widths[0], 3, padding=1)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 3, 2, 1) for a, b in pairwise(widths))
        self.across = nn.ModuleList(nn.Conv2d(b, b, 3, padding=1) for b in widths[1:])
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(nn.Conv2d(a, a, 3, padding=1) for a in widths[:-1])
        self.summary = nn.Linear(widths[-1], widths[-1])
        self.tone = nn.Linear(widths[-1], 3 * _TONE_TERMS)
        self.colour = nn.Linear(widths[-1], 9)
        self.head = nn.Conv2d(widths[0], 5, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
        for output in (self.tone, self.colour, self.head):
            for parameter in output.parameters():
                nn.init.zeros_(parameter)
        # In the layout of the activations, the weights need no copy at each call.
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pictures: Tensor, mixed_precision: bool = False) -> Tensor:
        count, side_px = len(pictures), pictures.shape[-1]
        half = torch.autocast(pictures.device.type, torch.half) if mixed_precision else None
        with half or nullcontext():
            maps, summary = (part.float() for part in self._predict(pictures))
        # Small outputs keep the first steps of training from distorting the picture.
        gain, offset, detail_gain = _enlarge(0.1 * maps.contiguous(), side_px).split([3, 1, 1], 1)
        toned = _tone_curve(pictures, 0.3 * self.tone(summary).view(count, 3, _TONE_TERMS, 1, 1))
        colour = 0.1 * self.colour(summary).view(count, 3, 3)
        toned = toned + (colour @ toned.flatten(2)).view_as(toned)
        detail = toned - _enlarge(functional.avg_pool2d(toned, 4), side_px)
        restored: Tensor = toned + 0.3 * gain * toned + 3 * detail_gain * detail + 0.2 * offset
        return restored

    def _predict(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        count = len(pictures)
        blocks = functional.pixel_unshuffle(4 * pictures - 2, 2)
        x = torch.cat([blocks, self.position.expand(count, -1, -1, -1)], 1)
        x = self.stem(x.contiguous(memory_format=torch.channels_last)).relu()
        skips = []
        for down, across in zip(self.down, self.across, strict=True):
            skips.append(x)
            x = across(down(x).relu()).relu()
        summary = self.summary(x.mean((2, 3))).relu()
        x = x + summary[..., None, None]
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            skip = skips.pop()
            x = up(skip + _enlarge(narrow(x), skip.shape[-1])).relu()
        return self.head(x), summary


class Restorer(nn.Module):
    """Maps the result of `with_texture`, (N, 7, size_px, size_px), to unclipped RGB.

    Only the first release's `finetune` trained `response` and `local`. Its models need them.
    """

    def __init__(self, shape: RestorerShape) -> None:
        super().__init__()
        self.response = DeviceCorrection()
        self.network = UNet(shape)
        self.local = TextureCorrection(shape.size_px)

    def is_tuned(self) -> bool:
        """Say whether it was fine-tuned. If not, `network` alone gives the same result."""
        parts = (*self.response.parameters(), self.local.out)
        return bool(torch.cat([part.flatten() for part in parts]).any())

    def forward(self, pictures: Tensor, mixed_precision: bool = False) -> Tensor:
        pictures = torch.cat([self.response(pictures[:, :3]), pictures[:, 3:CHANNELS]], 1)
        restored: Tensor = self.network(pictures[:, :3], mixed_precision) + self.local(pictures)
        return restored

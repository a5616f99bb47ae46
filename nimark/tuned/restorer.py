"""The photo restorer: turns the photos of one bench back into their covers."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from nimark.devices import constant
from nimark.pictures import gaussian_matrix, stretch, to_grey
from nimark.recipe import Frozen
from nimark.tuned.inputs import CHANNELS
from nimark.tuned.setups import PLACE_CHANNELS, SetupRecogniser, SetupTable

MAX_SETUPS = 64
# The usual centre of each channel of `photo_maps`, and the factor that gives it about unit spread.
_CENTRES = (0.5,) * 3 + (0.04,) * 4 + (0.35,) * 3 + (0.0,) * 3 + (0.75,) * 3 + (0.0,) * 3
_FACTORS = (4,) * 3 + (15,) * 4 + (3,) * 3 + (2.5,) * 3 + (4,) * 3 + (3,) * 3
_DERIVED = 5


class PhotoRestorerShape(Frozen):
    width: Annotated[int, Field(ge=4, le=256)]
    """The U-Net's channels at its finest level. The other two have twice as many."""
    curves: Annotated[int, Field(ge=4, le=128)]
    """The features of each pixel."""
    setups: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_SETUPS)]


class Restored(NamedTuple):
    pictures: Tensor
    setup_logits: Tensor


class PhotoRestorer(nn.Module):
    """Maps `photo_maps` to unclipped RGB of the same size. It starts as the identity.

    Each pixel goes through a small network of its own values. A U-Net at half the size sees the
    whole photo, and sets that network's gains and offsets for each place.
    """

    near: Tensor
    far: Tensor

    def __init__(self, shape: PhotoRestorerShape, side_px: int) -> None:
        super().__init__()
        self.shape, count = shape, len(shape.setups)
        self.first = nn.Linear(CHANNELS + _DERIVED, 3 + shape.curves)
        self.table = SetupTable(count, (3 + shape.curves, CHANNELS + _DERIVED))
        self.recogniser = SetupRecogniser(count) if count > 1 else None
        self.context = _Context(shape.curves, shape.width)
        self.last = nn.Linear(shape.curves, 3)
        for start_at_zero in (self.first.weight[:3], self.first.bias[:3], *self.last.parameters()):
            start_at_zero.detach().zero_()
        self.register_buffer("near", gaussian_matrix(side_px, side_px / 64), persistent=False)
        self.register_buffer("far", gaussian_matrix(side_px, side_px / 16), persistent=False)

    def forward(
        self, maps: Tensor, move: Callable[[Tensor], Tensor] = lambda maps: maps
    ) -> Restored:
        """Training may `move` the picture, by a mirror or a crop, once its setup is corrected."""
        side_px, photos = maps.shape[-1], maps[:, :3]
        centres, factors = (constant(v, maps.device)[:, None, None] for v in (_CENTRES, _FACTORS))
        scaled, grey = (maps - centres) * factors, to_grey(photos)
        curvature = 4 * torch.cat([a + b - 2 * grey for a, b in _neighbours(grey)], 1)
        logits = (
            self.recogniser(scaled, curvature) if self.recogniser else maps.new_zeros(len(maps), 1)
        )
        setup = self.table(logits.softmax(1))
        photos = _correct(photos, stretch(setup.shift_px, side_px), stretch(setup.pattern, side_px))
        linear, features = self._first_layer(photos, curvature, scaled, setup.weights)
        features, place = move(features), move(stretch(setup.place, side_px // 2))
        gain, offset = (stretch(part, side_px) for part in self.context(features, place))
        hidden = functional.silu(offset.addcmul(features, gain))
        # 1×1 convolutions with so few channels are several times slower than these products.
        weights = self.last.weight.expand(len(maps), -1, -1)
        change = torch.baddbmm(self.last.bias[:, None], weights, hidden.flatten(2))
        return Restored(move(photos + 0.1 * linear) + 0.3 * change.view_as(photos), logits)

    def _first_layer(
        self, photos: Tensor, curvature: Tensor, scaled: Tensor, own_weights: Tensor
    ) -> list[Tensor]:
        grey = to_grey(photos)
        near, far = (blur @ grey @ blur.T for blur in (self.near, self.far))
        derived = [4 * photos - 2, 8 * (grey - near), 6 * (grey - far), 4 * far - 2, curvature]
        weights = (self.first.weight + own_weights).split([3 + _DERIVED, CHANNELS - 3], 2)
        # Two products, since only the first part of the input needs a gradient.
        sums = torch.baddbmm(self.first.bias[:, None], weights[0], torch.cat(derived, 1).flatten(2))
        sums = sums.baddbmm(weights[1], scaled[:, 3:].flatten(2)).unflatten(2, grey.shape[2:])
        return list(sums.split([3, self.shape.curves], 1))


class _Context(nn.Module):
    """A U-Net with a global branch, for a photo's exposure. It has no batch statistics."""

    def __init__(self, curves: int, width: int) -> None:
        super().__init__()
        wide = 2 * width
        self.stem, self.place = nn.Conv2d(curves, width, 1), nn.Conv2d(PLACE_CHANNELS, width, 1)
        self.across = nn.ModuleList(nn.Conv2d(n, n, 3, padding=1) for n in (width, wide, wide))
        self.down = nn.ModuleList(nn.Conv2d(n, wide, 3, 2, 1) for n in (width, wide))
        self.summary, self.exposure = nn.Linear(2 * wide, wide), nn.Linear(wide, 2 * wide)
        self.up = nn.ModuleList(nn.Conv2d(n, width, 3, padding=1) for n in (wide, width))
        self.head = nn.Conv2d(width, 2 * curves, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        for parameter in self.exposure.parameters():
            nn.init.zeros_(parameter)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, features: Tensor, place: Tensor) -> tuple[Tensor, Tensor]:
        """Return a gain and an offset for each feature, at half the size."""
        act, last = functional.silu, torch.channels_last
        small = functional.avg_pool2d(act(features), 2).contiguous(memory_format=last)
        fine = act(self.stem(small) + self.place(place.contiguous(memory_format=last)))
        fine = fine + act(self.across[0](fine))
        middle = act(self.down[0](fine))
        middle = middle + act(self.across[1](middle))
        coarse = act(self.down[1](middle))
        coarse = coarse + act(self.across[2](coarse))
        summary = act(self.summary(torch.cat([coarse.mean((2, 3)), coarse.amax((2, 3))], 1)))
        scale, shift = self.exposure(summary)[..., None, None].chunk(2, 1)
        middle = act(self.up[0]((middle + _doubled(coarse)) * (1 + scale) + shift))
        gain, offset = self.head(act(self.up[1](fine + _doubled(middle)))).contiguous().chunk(2, 1)
        return 1 + gain, offset


def _doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2, mode="bilinear")


def _neighbours(pictures: Tensor) -> tuple[tuple[Tensor, Tensor], ...]:
    """Return each pixel's left and right neighbours, and then those above and below."""
    edged = functional.pad(pictures, (1, 1, 1, 1), mode="replicate")
    rows, columns = edged[..., 1:-1, :], edged[..., 1:-1]
    return (rows[..., :-2], rows[..., 2:]), (columns[..., :-2, :], columns[..., 2:, :])


def _correct(photos: Tensor, shift_px: Tensor, pattern: Tensor) -> Tensor:
    (left, right), (above, below) = _neighbours(photos)
    moved = (shift_px[:, :1] * (right - left) + shift_px[:, 1:] * (below - above)) / 2
    dark = 1 - photos
    return photos + moved + 0.05 * dark * (4 * photos * pattern[:, :1] + dark * pattern[:, 1:])

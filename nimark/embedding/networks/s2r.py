"""The network that S2R trains with its noise layer: MCFN (github.com/ttz0523/MCFN)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.embedding.networks.layers import conv, conv_norm, conv_norm_relu, scaled, under

_PLANE_SIDE = 8
_DECODER_CHANNELS = (64, 64, 64, 128, 128, 256, 256, 512, 512, 1024)
_HALVINGS = (2, 4, 6, 8)
_BANDS = ("ll_conv", "lh_conv", "hl_conv", "hh_conv")
# From the four pixels of a cell, by rows, to the bands. It is its own inverse.
_HAAR = ((1, 1, 1, 1), (1, 1, -1, -1), (1, -1, 1, -1), (1, -1, -1, 1))


def build(width: float) -> tuple[nn.Module, nn.Module]:
    return _Encoder(width), _Decoder(width)


def _block(inputs: int, outputs: int) -> nn.Module:
    return under("layers", *conv_norm_relu(inputs, outputs))


class _Encoder(nn.Module):
    def __init__(self, width: float) -> None:
        super().__init__()
        (half,) = scaled(width, 32)

        def doubling() -> nn.Module:
            transposed = nn.ConvTranspose2d(half, half, 2, 2)
            return under("layers", transposed, nn.BatchNorm2d(half), nn.ReLU())

        enlarge = under("layers", *(doubling() for _ in range(4)))
        self.message_pre_layer = nn.Sequential(_block(1, half), enlarge)
        self.message_conv1, self.message_conv2 = (nn.Sequential(_block(half, half)) for _ in "12")
        self.image_conv1 = nn.Sequential(_block(3, half))
        self.image_dwt2 = nn.Sequential(_Wavelets(half))
        self.normrelu1, self.normrelu2 = (
            nn.Sequential(nn.BatchNorm2d(half), nn.ReLU()) for _ in "12"
        )
        self.embeding = _UNet(2 * half)  # The authors' spelling.
        self.cat_conv = nn.Sequential(_block(2 * half, half))
        self.final_layer = nn.Sequential(conv(1, half + 3, 3))

    def forward(self, pictures: Tensor, messages: Tensor) -> Tensor:
        planes = self.message_pre_layer(messages.view(-1, 1, _PLANE_SIDE, _PLANE_SIDE))
        spatial = self.normrelu1(self.message_conv1(planes) + self.image_conv1(pictures))
        spectral = self.normrelu2(self.message_conv2(planes) + self.image_dwt2(pictures))
        maps = self.cat_conv(self.embeding(torch.cat([spatial, spectral], 1)))
        marked: Tensor = self.final_layer(torch.cat([maps, pictures], 1))
        return marked


class _Wavelets(nn.ModuleDict):
    def __init__(self, outputs: int) -> None:
        blocks = {name: _block(3, 3) for name in ("first_conv", *_BANDS)}
        super().__init__(blocks | {"last_conv": conv(1, 3, outputs)})

    def forward(self, pictures: Tensor) -> Tensor:
        maps = self["first_conv"](pictures)
        haar = maps.new_tensor(_HAAR) / 2
        cells = functional.pixel_unshuffle(maps, 2).unflatten(1, (3, 4))
        bands = torch.einsum("bp,ncphw->bnchw", haar, cells)
        bands = torch.stack([self[name](band) for name, band in zip(_BANDS, bands, strict=True)])
        cells = torch.einsum("pb,bnchw->ncphw", haar, bands).flatten(1, 2)
        result: Tensor = self["last_conv"](maps + functional.pixel_shuffle(cells, 2))
        return result


class _TwoPaths(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()

        def step(size: int, channels: int) -> list[nn.Module]:
            return [conv(size, channels, outputs), nn.BatchNorm2d(outputs), nn.LeakyReLU()]

        self.block = nn.Sequential(*step(3, inputs), *step(3, outputs))
        self.conv11 = nn.Sequential(*step(1, inputs))

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.block(maps) + self.conv11(maps)
        return result


class _UNet(nn.ModuleDict):
    def __init__(self, channels: int) -> None:
        super().__init__({"ConvBlock1": _TwoPaths(channels, channels)})
        for level in range(1, 5):
            narrow, wide = channels << level - 1, channels << level
            self[f"pool{level}"] = nn.Conv2d(narrow, narrow, 4, 2, 1)
            self[f"ConvBlock{level + 1}"] = _TwoPaths(narrow, wide)
            self[f"upv{10 - level}"] = nn.ConvTranspose2d(wide, narrow, 2, 2)
            self[f"ConvBlock{10 - level}"] = _TwoPaths(wide, narrow)
        self["conv10"] = conv(3, channels, channels)

    def forward(self, inputs: Tensor) -> Tensor:
        skips = [self["ConvBlock1"](inputs)]
        for level in range(1, 5):
            skips.append(self[f"ConvBlock{level + 1}"](self[f"pool{level}"](skips[-1])))
        maps = skips.pop()
        for level in range(6, 10):
            maps = self[f"ConvBlock{level}"](torch.cat([self[f"upv{level}"](maps), skips.pop()], 1))
        result: Tensor = inputs + self["conv10"](maps)
        return result


class _SqueezeExcite(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.left = nn.Sequential(
            *conv_norm(1, inputs, outputs, stride),
            nn.ReLU(),
            *conv_norm(3, outputs, outputs),
            nn.ReLU(),
            *conv_norm(1, outputs, outputs),
        )
        squeezed = max(1, outputs // 8)
        self.se = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            conv(1, outputs, squeezed, bias=False),
            nn.ReLU(),
            conv(1, squeezed, outputs, bias=False),
            nn.Sigmoid(),
        )
        skip = conv_norm(1, inputs, outputs, stride) if stride > 1 else []
        self.downsample = nn.Sequential(*skip)

    def forward(self, maps: Tensor) -> Tensor:
        changed = self.left(maps)
        return torch.relu(changed * self.se(changed) + self.downsample(maps))


class _Decoder(nn.Module):
    def __init__(self, width: float) -> None:
        super().__init__()
        channels = scaled(width, *_DECODER_CHANNELS)
        blocks = (
            _SqueezeExcite(inputs, outputs, 2 if index in _HALVINGS else 1)
            for index, (inputs, outputs) in enumerate(pairwise(channels))
        )
        self.first_layers = nn.Sequential(
            _block(3, channels[0]), under("layers", *blocks), _block(channels[-1], channels[0])
        )
        self.final_layer = _block(channels[0], 1)

    def forward(self, pictures: Tensor) -> Tensor:
        plane: Tensor = self.final_layer(self.first_layers(pictures))
        return plane.flatten(1)

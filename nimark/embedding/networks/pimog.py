"""The network of PIMoG (Fang et al., 2022): a U-Net and a residual decoder."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.embedding.facts import NETWORKS
from nimark.embedding.networks.layers import conv, conv_norm, conv_norm_relu, named, scaled, under

_BITS = NETWORKS["pimog"].message_bits
_PLANE_SIDE = 16


def build(width: float) -> tuple[nn.Module, nn.Module]:
    return PimogEncoder(width, _double), pimog_decoder(width)


class PimogEncoder(nn.Module):
    """`double` makes a block of two convolutions, from its numbers of inputs and outputs."""

    def __init__(self, width: float, double: Callable[[int, int], nn.Module]) -> None:
        super().__init__()
        small, middle, large = scaled(width, 16, 32, 64)
        self.Conv1, self.Conv2 = double(3, small), double(small, middle)
        self.Conv3 = double(middle, large)
        self.Up4, self.Conv7 = _up(3 * large, large), double(3 * large, large)
        self.Up3, self.Conv8 = _up(large, middle), double(2 * middle + large, middle)
        self.Up2, self.Conv9 = _up(middle, small), double(2 * small + large, small)
        self.Conv_1x1 = conv(1, small, 3)
        self.linear = nn.Linear(_BITS, _PLANE_SIDE**2)
        self.Conv_message = double(1, large)

    def forward(self, pictures: Tensor, messages: Tensor) -> Tensor:
        plane = self.linear(messages).view(-1, 1, _PLANE_SIDE, _PLANE_SIDE)

        def with_message(*maps: Tensor) -> Tensor:
            enlarged = functional.interpolate(plane, maps[0].shape[2:], mode="bilinear")
            return torch.cat([*maps, self.Conv_message(enlarged)], 1)

        fine = self.Conv1(pictures)
        middle = self.Conv2(functional.max_pool2d(fine, 2))
        coarse = self.Conv3(functional.max_pool2d(middle, 2))
        bottom = functional.max_pool2d(coarse, 2)
        tiled = functional.max_pool2d(bottom, 4).repeat(1, 1, 4, 4)
        maps = self.Conv7(with_message(coarse, self.Up4(with_message(bottom, tiled))))
        maps = self.Conv8(with_message(middle, self.Up3(maps)))
        marked: Tensor = self.Conv_1x1(self.Conv9(with_message(fine, self.Up2(maps))))
        return marked


def pimog_decoder(width: float, *attention: nn.Module) -> nn.Module:
    (channels,) = scaled(width, 64)

    def single(inputs: int = channels) -> nn.Module:
        return under("conv", *conv_norm_relu(inputs, channels))

    def halving() -> nn.Module:
        return nn.Sequential(_Residual(channels), _Residual(channels, stride=2))

    residuals = (_Residual(channels) for _ in range(3))
    return named(
        layer1=nn.Sequential(single(3), single(), single(), *residuals, *attention),
        extractor=named(
            layer1=single(),
            layer2=halving(),
            layer3=halving(),
            layer4=halving(),
            layer5=conv(1, channels, 1, bias=False),
            flatten=nn.Flatten(),
            linear=nn.Linear(_PLANE_SIDE**2, _BITS),
        ),
    )


class _Residual(nn.Module):
    def __init__(self, channels: int, stride: int = 1) -> None:
        super().__init__()
        self.left = nn.Sequential(
            *conv_norm(3, channels, channels, stride),
            nn.ReLU(inplace=True),
            *conv_norm(3, channels, channels),
        )
        skip = conv_norm(1, channels, channels, stride) if stride > 1 else []
        self.shortcut = nn.Sequential(*skip)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu_(self.left(maps) + self.shortcut(maps))


def _double(inputs: int, outputs: int) -> nn.Module:
    return under("conv", *conv_norm_relu(inputs, outputs), *conv_norm_relu(outputs, outputs))


def _up(inputs: int, outputs: int) -> nn.Module:
    return under("up", nn.Upsample(scale_factor=2), *conv_norm_relu(inputs, outputs))

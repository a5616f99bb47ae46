"""Layers that several of the networks use."""

from collections import OrderedDict

from torch import Tensor, nn


def scaled(width: float, *channels: int) -> list[int]:
    """Scale numbers of channels. Below four, a layer could not carry a colour picture."""
    return [max(4, round(count * width)) for count in channels]


class _OnEveryOtherPixel(nn.Conv2d):
    """A 1×1 convolution at stride 2. Torch 2.13's own crashes on a CPU below 16 channels."""

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps[..., ::2, ::2])


def conv(size: int, inputs: int, outputs: int, stride: int = 1, *, bias: bool = True) -> nn.Conv2d:
    if size == 1 and stride == 2:
        return _OnEveryOtherPixel(inputs, outputs, 1, bias=bias)
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=bias)


def conv_norm(size: int, inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    """Return a convolution without bias, and its batch normalisation."""
    return [conv(size, inputs, outputs, stride, bias=False), nn.BatchNorm2d(outputs)]


def conv_norm_relu(inputs: int, outputs: int) -> list[nn.Module]:
    return [conv(3, inputs, outputs), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def under(name: str, *layers: nn.Module) -> nn.Sequential:
    """Chain layers so that their keys are `name.0`, `name.1` and so on."""
    return named(**{name: nn.Sequential(*layers)})

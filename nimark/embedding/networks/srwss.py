"""The network of SRWSS (Gao, Chen, Li, Xia, Fei and Shi, 2025).

It is PIMoG's, with parallel branches in the encoder's blocks and attention in the decoder.
"""

from torch import Tensor, nn
from torch.nn import functional

from nimark.embedding.networks.layers import conv, conv_norm, named, scaled, under
from nimark.embedding.networks.pimog import PimogEncoder, pimog_decoder

_STRIP_LENGTHS = (7, 11, 21)


def build(width: float) -> tuple[nn.Module, nn.Module]:
    return PimogEncoder(width, _double), pimog_decoder(width, _Attention(*scaled(width, 64)))


def _double(inputs: int, outputs: int) -> nn.Module:
    return under("conv", _Branches(inputs, outputs), _Branches(outputs, outputs))


class _Branches(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()

        def branch(size: int) -> nn.Module:
            convolution, norm = conv_norm(size, inputs, outputs)
            return named(conv=convolution, bn=norm)

        self.rbr_dense, self.rbr_1x1 = branch(3), branch(1)
        self.rbr_identity = nn.BatchNorm2d(inputs) if inputs == outputs else None
        self.nonlinearity = nn.PReLU()

    def forward(self, maps: Tensor) -> Tensor:
        total = self.rbr_dense(maps) + self.rbr_1x1(maps)
        if self.rbr_identity:
            total = total + self.rbr_identity(maps)
        result: Tensor = self.nonlinearity(total)
        return result


class _Attention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()

        def depthwise(height: int, length: int) -> nn.Module:
            return nn.Conv2d(channels, channels, (height, length), padding="same", groups=channels)

        self.proj_1, self.proj_2 = conv(1, channels, channels), conv(1, channels, channels)
        gate = {"conv0": depthwise(5, 5), "conv3": conv(1, channels, channels)}
        for index, length in enumerate(_STRIP_LENGTHS):
            gate |= {f"conv{index}_1": depthwise(1, length), f"conv{index}_2": depthwise(length, 1)}
        self.spatial_gating_unit = nn.ModuleDict(gate)

    def forward(self, maps: Tensor) -> Tensor:
        gate = self.spatial_gating_unit
        projected = functional.gelu(self.proj_1(maps))
        total = local = gate["conv0"](projected)
        for index in range(len(_STRIP_LENGTHS)):
            total = total + gate[f"conv{index}_2"](gate[f"conv{index}_1"](local))
        result: Tensor = maps + self.proj_2(projected * gate["conv3"](total))
        return result

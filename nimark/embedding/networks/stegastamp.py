"""The network of StegaStamp (Tancik, Mildenhall and Ng, 2020), which was written for TensorFlow.

Its padding, its order of flattening and its sampler are TensorFlow's, so that its weights fit.
"""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.embedding.facts import NETWORKS
from nimark.embedding.networks.layers import scaled

_BITS, _SIDE_PX = NETWORKS["stegastamp"].message_bits, NETWORKS["stegastamp"].side_px
_PLANE_SIDE = 50
_READER_STRIDES = (2, 1, 2, 1, 2, 2, 2)


def build(width: float) -> tuple[nn.Module, nn.Module]:
    return _Encoder(width), _Decoder(width)


class _Conv(nn.Conv2d):
    """A convolution and ReLU. Where the padding is odd, the extra pixel is below and right."""

    def __init__(self, size: int, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, size, stride)

    def forward(self, maps: Tensor) -> Tensor:
        size, stride = self.kernel_size[0], self.stride[0]
        total = size - (maps.shape[-1] % stride or stride)
        padded = functional.pad(maps, (total // 2, total - total // 2) * 2)
        return torch.relu_(super().forward(padded))


def _initialise(network: nn.ModuleDict, draw: Callable[[Tensor], object]) -> None:
    for layer in network.values():
        draw(layer.get_parameter("weight"))
        nn.init.zeros_(layer.get_parameter("bias"))


class _Encoder(nn.ModuleDict):
    def __init__(self, width: float) -> None:
        down = scaled(width, 32, 32, 64, 128, 256)
        super().__init__({"dense": nn.Linear(_BITS, 3 * _PLANE_SIDE**2)})
        self["conv2d"] = _Conv(3, 6, down[0])
        for level, (narrow, wide) in enumerate(pairwise(down), 1):
            self[f"conv2d_{level}"] = _Conv(3, narrow, wide, 2)
            self[f"conv2d_{13 - 2 * level}"] = _Conv(2, wide, narrow)
            self[f"conv2d_{14 - 2 * level}"] = _Conv(3, 2 * narrow + 6 * (level == 1), narrow)
        self["conv2d_14"] = nn.Conv2d(down[0], 3, 1)
        _initialise(self, nn.init.kaiming_normal_)

    def forward(self, pictures: Tensor, messages: Tensor) -> Tensor:
        plane = torch.relu(self["dense"](messages - 0.5)).view(-1, _PLANE_SIDE, _PLANE_SIDE, 3)
        plane = functional.interpolate(plane.permute(0, 3, 1, 2), pictures.shape[2:])
        inputs = torch.cat([plane, pictures - 0.5], 1)
        skips = [self["conv2d"](inputs)]
        for level in range(1, 5):
            skips.append(self[f"conv2d_{level}"](skips[-1]))
        maps = skips.pop()
        for layer in range(5, 13, 2):
            enlarged = self[f"conv2d_{layer}"](functional.interpolate(maps, scale_factor=2))
            joined = [skips.pop(), enlarged] + ([] if skips else [inputs])
            maps = self[f"conv2d_{layer + 1}"](torch.cat(joined, 1))
        marked: Tensor = pictures + self["conv2d_14"](maps)
        return marked


class _Decoder(nn.ModuleDict):
    def __init__(self, width: float) -> None:
        super().__init__()
        *locating, hidden = [3, *scaled(width, 32, 64, 128, 128)]
        for layer, pair in enumerate(pairwise(locating), 15):
            self[f"conv2d_{layer}"] = _Conv(3, *pair, 2)
        self["dense_1"] = nn.Linear(50 * 50 * locating[-1], hidden)
        self["fc1"] = affine = nn.Linear(hidden, 6)
        *reading, hidden = [3, *scaled(width, 32, 32, 64, 64, 64, 128, 128, 512)]
        for layer, pair in enumerate(pairwise(reading), 18):
            self[f"conv2d_{layer}"] = _Conv(3, *pair, _READER_STRIDES[layer - 18])
        self["dense_2"] = nn.Linear(13 * 13 * reading[-1], hidden)
        self["dense_3"] = nn.Linear(hidden, _BITS)
        _initialise(self, nn.init.xavier_uniform_)  # Keras's default
        nn.init.zeros_(affine.weight)
        affine.bias = nn.Parameter(torch.eye(2, 3).flatten())

    def forward(self, pictures: Tensor) -> Tensor:
        centred = pictures - 0.5
        hidden = torch.relu(self["dense_1"](self._flattened(centred, range(15, 18))))
        # In half precision, the coordinates would be off by whole pixels.
        with torch.autocast(pictures.device.type, enabled=False):
            aligned = _resample(centred, self["fc1"](hidden.float()).view(-1, 2, 3))
        hidden = torch.relu(self["dense_2"](self._flattened(aligned, range(18, 25))))
        logits: Tensor = self["dense_3"](hidden)
        return logits

    def _flattened(self, maps: Tensor, layers: range) -> Tensor:
        for layer in layers:
            maps = self[f"conv2d_{layer}"](maps)
        return maps.permute(0, 2, 3, 1).flatten(1)


def _resample(pictures: Tensor, matrices: Tensor) -> Tensor:
    """Sample as the authors do: the range -1 to 1 spans one pixel less than the picture."""
    last = _SIDE_PX - 1
    grid = functional.affine_grid(matrices, list(pictures.shape), align_corners=True)
    at_px = (grid + 1) * (last - 1) / 2
    inside = ((at_px >= 0) & (at_px < last)).all(-1)[:, None]
    return functional.grid_sample(pictures, 2 * at_px / last - 1, align_corners=True) * inside

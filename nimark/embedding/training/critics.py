"""The critics, which learn to tell marked pictures from covers."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.embedding.networks.layers import conv, scaled


class Critic(nn.Module):
    """It gives each picture a score, which is high for one that looks like a cover."""

    rate_factor = 1.0

    def __init__(self, width: float, blocks: int) -> None:
        super().__init__()
        channels = [3, *scaled(width, *[64] * blocks)]
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(channels):
            norm = nn.BatchNorm2d(outputs, track_running_stats=False)
            self.layers.extend(nn.Sequential(conv(3, inputs, outputs), norm, nn.ReLU()))
        self.layers.append(conv(1, channels[-1], 1))

    def forward(self, pictures: Tensor) -> Tensor:
        maps: Tensor = self.layers(pictures - 0.5)
        return maps.float().mean((1, 2, 3))

    def own_loss(self, covers: Tensor, marked: Tensor) -> Tensor:
        return self._penalty(self(covers)) + self._penalty(-self(marked.detach()))

    def encoder_loss(self, marked: Tensor) -> Tensor:
        """Return a loss whose gradient reaches the encoder, and not the critic."""
        fixed = {name: weight.detach() for name, weight in self.named_parameters()}
        return self._penalty(torch.func.functional_call(self, fixed, (marked,)))

    def after_step(self) -> None:
        pass

    def _penalty(self, scores: Tensor) -> Tensor:
        return functional.softplus(-scores)


class WassersteinCritic(Critic):
    """StegaStamp's critic: the loss is the score itself, and the weights are clipped."""

    rate_factor = 0.1

    def __init__(self, width: float) -> None:
        super().__init__(width, 0)
        channels = [3, *scaled(width, 8, 16, 32, 64)]
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(channels):
            self.layers.extend(nn.Sequential(conv(3, inputs, outputs, 2), nn.ReLU()))
        self.layers.append(conv(3, channels[-1], 1))
        self.after_step()

    @torch.no_grad()
    def after_step(self) -> None:
        for weight in self.parameters():
            weight.clamp_(-0.01, 0.01)

    def _penalty(self, scores: Tensor) -> Tensor:
        return -scores


def critic_for(network: str, width: float) -> Critic:
    if network == "stegastamp":
        return WassersteinCritic(width)
    return Critic(width, 4 if network == "s2r" else 3)

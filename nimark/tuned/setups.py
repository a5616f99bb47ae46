"""What is fixed for each setup: one display and camera, at one pose, under one set of conditions.

A decoder is given only pixels, so the setup is recognised from the photo.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from nimark import texture
from nimark.pictures import gaussian_matrix, stretch, to_grey

PLACE_CHANNELS = 6
_SIDE_PX = 64
_PLACE_CELLS, _SHIFT_CELLS = 12, 6
_PATTERN_GAIN, _MATCH_GAIN = 200, 0.03


class SetupValues(NamedTuple):
    shift_px: Tensor
    """(N, 2, 6, 6): how far the rectified photo lies from its cover."""
    pattern: Tensor
    """(N, 2, 64, 64): what shading and moiré add to mid-tones, and glare to shadows."""
    place: Tensor
    """(N, 6, 12, 12): tells the U-Net where on the screen it is."""
    weights: Tensor
    """(N, outputs, inputs): a change to the first layer."""


class SetupTable(nn.Module):
    """Holds values that all setups share, and each one's difference from those."""

    def __init__(self, setups: int, first_layer: tuple[int, int]) -> None:
        super().__init__()
        self._shapes = (
            (2, _SHIFT_CELLS, _SHIFT_CELLS),
            (2, _SIDE_PX, _SIDE_PX),
            (PLACE_CHANNELS, _PLACE_CELLS, _PLACE_CELLS),
            first_layer,
        )
        self._sizes = [torch.Size(shape).numel() for shape in self._shapes]
        self.shared = nn.Parameter(torch.zeros(sum(self._sizes)))
        self.own = nn.Parameter(torch.zeros(setups, sum(self._sizes)))

    def forward(self, shares: Tensor) -> SetupValues:
        """Mix the setups' values by the shares (N, setups) of each photo."""
        parts = ((self.shared + shares @ self.own) / 2).split(self._sizes, 1)
        return SetupValues(*map(lambda p, shape: p.unflatten(1, shape), parts, self._shapes))


class SetupRecogniser(nn.Module):
    """Scores the setups by a photo's shading and sharpness, and by its faint fixed pattern."""

    blur: Tensor

    def __init__(self, setups: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(texture.CHANNELS + 1, 16, 4, 4),
            nn.SiLU(),
            nn.Conv2d(16, 24, 3, 2, 1),
            nn.SiLU(),
            nn.Flatten(),
            nn.Linear(24 * (_SIDE_PX // 8) ** 2, setups),
        )
        self.patterns = nn.Parameter(torch.zeros(setups, 3 * _SIDE_PX**2))
        self.register_buffer("blur", gaussian_matrix(_SIDE_PX, 1), persistent=False)

    def forward(self, scaled: Tensor, curvature: Tensor) -> Tensor:
        """Map the scaled `photo_maps`, and second differences across and down, to logits."""
        across, down = curvature.abs().chunk(2, 1)
        inputs = stretch(
            torch.cat([scaled[:, : texture.CHANNELS], 2 * (across - down)], 1), _SIDE_PX
        )
        colour = inputs[:, :3] / 4
        fine = colour - self.blur @ colour @ self.blur.T
        red, green, blue = fine.split(1, 1)
        # Saturating at a grey level or two keeps the picture's own edges from hiding the pattern.
        signs = torch.cat([to_grey(fine), red - green, blue - green], 1).mul(_PATTERN_GAIN).tanh()
        logits: Tensor = self.layers(inputs) + _MATCH_GAIN * signs.flatten(1) @ self.patterns.T
        return logits

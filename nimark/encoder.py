"""The encoder: image features and a processed message, fused into a key."""

import torch
from torch import Tensor, nn

from nimark.moments import GREY_PX, Moments
from nimark.pictures import stretch, to_brightness
from nimark.recipe import KeyShape
from nimark.sg_xor import Estimator, binarise, sg_xor, ste_xor

KEY_SIDE = 32
MESSAGE_BITS = KEY_SIDE**2
_HIDDEN = 16
# The mix holds whole numbers of this RMS, so that a checkpoint stores each in one byte.
_MIX_RMS = 24


class Pointwise(nn.Sequential):
    """1×1 convolutions from planes in [0, 1] to one such plane.

    A key as long as the message has no room for redundancy, so a wider kernel could only
    spread one wrong bit to its neighbours.
    """

    def __init__(self, planes: int) -> None:
        super().__init__(nn.Conv2d(planes, _HIDDEN, 1), nn.SiLU(), nn.Conv2d(_HIDDEN, 1, 1))

    def forward(self, planes: Tensor) -> Tensor:
        first, activation, last = self
        return torch.sigmoid(last(activation(first(2 * planes - 1))))


class Extractor(nn.Module):
    """Pictures to candidate features (N, candidates, 32, 32) of unit RMS, whose signs are bits."""

    mean: Tensor
    mix: Tensor

    def __init__(self, shape: KeyShape) -> None:
        super().__init__()
        self.moments = Moments(shape.order, shape.contrast_sigma_px, shape.contrast_floor)
        self.directions = nn.Parameter(torch.zeros(self.moments.count, shape.directions))
        self.register_buffer("mean", torch.zeros(self.moments.count))
        self.register_buffer("mix", torch.zeros(shape.directions, shape.candidates * MESSAGE_BITS))

    @torch.no_grad()
    def randomise(self) -> None:
        nn.init.normal_(self.directions)
        # Orthogonal rows spread the bits evenly, which keeps the closest wrong image farther.
        rows = nn.init.orthogonal_(torch.empty_like(self.mix))
        columns = nn.functional.normalize(rows, dim=0) * len(rows) ** 0.5
        self.mix.copy_((columns * _MIX_RMS).round().clamp(-127, 127).to(torch.int8))

    def contrast_of(self, pictures: Tensor) -> Tensor:
        return self.moments.contrast(stretch(to_brightness(pictures), GREY_PX))

    def moments_of(self, pictures: Tensor) -> Tensor:
        return self.moments.project(self.contrast_of(pictures))

    def embed(self, pictures: Tensor) -> Tensor:
        """Map RGB (N, 3, H, W) to unit vectors. The angle between two, over π, is their BER."""
        return self.embed_contrast(self.contrast_of(pictures))

    def embed_contrast(self, contrast: Tensor) -> Tensor:
        centred = self.moments.project(contrast) - self.mean
        return nn.functional.normalize(centred @ self.directions, dim=1)

    def forward(self, pictures: Tensor) -> Tensor:
        features = self.embed(pictures) @ self.mix / _MIX_RMS
        return features.view(len(pictures), -1, KEY_SIDE, KEY_SIDE)

    def signs(self, pictures: Tensor) -> Tensor:
        """Return uint8 (N, 1024), with one bit of each byte for each candidate."""
        signs: Tensor = self(pictures).flatten(2) > 0
        places = 1 << torch.arange(signs.shape[1], device=signs.device).byte()
        return (signs * places[:, None]).sum(1, dtype=torch.uint8)


class Encoder(nn.Module):
    def __init__(self, shape: KeyShape) -> None:
        super().__init__()
        self.extractor = Extractor(shape)
        self.message_processor = Pointwise(1)
        self.cat_conv = Pointwise(2) if shape.fusion == "cat-conv" else None
        if self.cat_conv is not None:
            # A key that starts far from its threshold stays constant, and nothing is ever learnt.
            nn.init.zeros_(self.cat_conv[-1].get_parameter("bias"))

    def forward(
        self, candidates: Tensor, messages: Tensor, estimator: Estimator = "sg-xor"
    ) -> tuple[Tensor, Tensor]:
        """Return the key's first plane, and for each bit the candidate farthest from flipping."""
        choice = candidates.abs().argmax(1, keepdim=True)
        image = to_unit_range(candidates.gather(1, choice))
        message = self.message_processor(messages.reshape(-1, 1, KEY_SIDE, KEY_SIDE).float())
        if self.cat_conv is not None:
            return binarise(self.cat_conv(torch.cat([image, message], 1)), estimator), choice
        return (sg_xor if estimator == "sg-xor" else ste_xor)(image, message), choice


def to_unit_range(features: Tensor) -> Tensor:
    """Compute the paper's X1 in [0, 1]. It rounds to 1 exactly where the feature is positive."""
    soft = torch.sigmoid(features)
    # A tiny positive feature gives exactly 0.5 in single precision, which would round down.
    return torch.where(features > 0, soft.clamp(min=0.5 + 1e-6), soft)


def choice_planes(choice: Tensor, planes: int) -> Tensor:
    """Write candidate numbers (N, 1, 32, 32) in binary, lowest bit first: (N, planes, 32, 32)."""
    shifts = torch.arange(planes, device=choice.device).view(-1, 1, 1)
    return ((choice >> shifts) & 1).to(torch.uint8)


def choice_from_keys(keys: Tensor) -> Tensor:
    """Read the candidate numbers (N, 1, 32, 32) that uint8 keys hold after their first plane."""
    choice = torch.zeros_like(keys[:, :1])
    for plane in range(1, keys.shape[1]):
        choice.add_(keys[:, plane : plane + 1], alpha=1 << (plane - 1))
    return choice

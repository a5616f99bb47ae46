"""Training an embedding network's decoder on photos of its marks. The encoder does not change."""

import copy

import torch
from torch import Tensor, nn

from nimark.embedding.model import TorchEmbedding
from nimark.embedding.training.losses import bit_loss
from nimark.pictures import stretch
from nimark.recipe import Schedule
from nimark.training.finetune.pairs import pack, unpack
from nimark.training.finetune.tuning import Reading, Tuning

_SCHEDULE = Schedule(learning_rate=2e-4, weight_decay=0)
_EXPOSURE_CHANGE = 0.1
# Scores that are no logits aim at ±0.5. This gives those a chance of error of 0.03%.
_SCORE_TO_LOGIT = 16


def decoder_row(photo: Tensor, marked: Tensor, message: Tensor, side_px: int) -> Tensor:
    """Make a pair's row from two pictures (1, 3, H, W), and the marked one's bits."""
    return pack(stretch(photo, side_px), stretch(marked, side_px), message)


class DecoderTuning(Tuning[TorchEmbedding]):
    """Batch normalisation keeps its statistics, since a batch of so few photos has poor ones."""

    batch = 4

    def __init__(self, base: TorchEmbedding) -> None:
        model = copy.deepcopy(base).eval()
        model.decoder.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        super().__init__(model, _SCHEDULE)

    @property
    def learner(self) -> nn.Module:
        return self.model.decoder

    def forward(self, rows: Tensor, draws: Tensor) -> Tensor:
        photos, _, messages = self._unpack(rows)
        gain, offset = (_EXPOSURE_CHANGE * (2 * draws[:, :6, None, None] - 1)).chunk(2, 1)
        photos = (photos * (1 + gain) + offset / 4).clamp(0, 1)
        return bit_loss(self.model, self.model.scores(photos), messages)

    def register(self, rows: Tensor, messages: Tensor) -> tuple[Tensor, Tensor]:
        return messages[:, :0], self.perfect_features(rows)

    def read_photos(self, model: TorchEmbedding, rows: Tensor) -> Reading:
        photos, _, messages = self._unpack(rows)
        logits = model.scores(photos) * (1 if model.facts.logits else _SCORE_TO_LOGIT)
        return Reading((logits > 0).byte(), (logits * (1 - 2 * messages)).sigmoid().mean(1))

    def read_shown(self, model: TorchEmbedding, rows: Tensor) -> Tensor:
        return model.decode(self._unpack(rows)[1])

    def perfect_features(self, rows: Tensor) -> Tensor:
        return self._unpack(rows)[2].byte()

    def bits(self, keys: Tensor, features: Tensor) -> Tensor:
        return features

    def _unpack(self, rows: Tensor) -> list[Tensor]:
        picture = 3, self.model.facts.side_px, self.model.facts.side_px
        return unpack(rows, picture, picture, (self.model.message_bits,))

"""Aligned pairs, and the batches that fine-tuning makes of them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from nimark.training.loop import seeded
from nimark.training.views import random_views

_BATCH = 16
_CROPPED = 12
_LEAST_SIDE = 0.55


@dataclass(frozen=True)
class Pairs:
    """Pictures are as `with_texture` gives them, at the restorer's size."""

    photos: Tensor
    covers: Tensor
    cover_of: Tensor
    """For each photo, its place in `covers`."""
    pictures: Tensor
    """A label for each cover. Copies of one picture share theirs, and are no wrong pair."""


class PairBatches:
    def __init__(self, pairs: Pairs, seed: int) -> None:
        self._pairs, self._seed = pairs, seed

    def at(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        pairs, generator = self._pairs, seeded(self._seed, "pairs", step)
        chosen = torch.randint(len(pairs.photos), (_BATCH,), generator=generator)
        least = torch.where(torch.arange(_BATCH) < _CROPPED, _LEAST_SIDE, 1)[:, None]
        views = random_views(torch.rand(_BATCH, 7, generator=generator), least)
        return pairs.covers[pairs.cover_of[chosen], :3].float(), pairs.photos[chosen].float(), views

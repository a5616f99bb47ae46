"""Aligned pairs, and the batches that fine-tuning makes of them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from nimark.training.augment import MIN_CROP, random_transforms
from nimark.training.loop import seeded_generator

_BATCH = 16
_CROPPED = 12


@dataclass(frozen=True)
class PairTensors:
    """Photos and their covers. Fine-tuning needs them as `with_texture` returns them."""

    photos: Tensor
    covers: Tensor
    cover_of: Tensor
    """For each photo, its index in `covers`."""
    pictures: Tensor
    """A label for each cover. Copies of one picture share a label, and form no wrong pair."""

    def batch(self, seed: int, step: int) -> tuple[Tensor, Tensor, Tensor]:
        """Draw the covers, photos and affine transforms of one step."""
        generator = seeded_generator(seed, "pairs", step)
        chosen = torch.randint(len(self.photos), (_BATCH,), generator=generator)
        min_crop = torch.where(torch.arange(_BATCH) < _CROPPED, MIN_CROP, 1)[:, None]
        transforms = random_transforms(torch.rand(_BATCH, 7, generator=generator), min_crop)
        covers = self.covers[self.cover_of[chosen], :3]
        return covers.float(), self.photos[chosen].float(), transforms

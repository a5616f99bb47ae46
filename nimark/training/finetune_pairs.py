"""Aligned pairs, and the batches that fine-tuning makes of them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from nimark.training.loop import seeded

_BATCH = 16


@dataclass(frozen=True)
class Pairs:
    """Pictures are floats in [0, 1] at the restorer's size."""

    photos: Tensor
    covers: Tensor
    cover_of: Tensor
    """For each photo, its place in `covers`."""
    pictures: Tensor
    """A label for each cover. Copies of one picture share theirs, and are no wrong pair."""


def turn(pictures: Tensor, turns: Tensor) -> Tensor:
    """One of the eight mirror images and quarter turns, by a number for each picture."""
    return torch.stack(
        [
            (p.flip(2) if k > 3 else p).rot90(k, (1, 2))
            for p, k in zip(pictures, turns.tolist(), strict=True)
        ]
    )


class PairBatches:
    def __init__(self, pairs: Pairs, seed: int) -> None:
        self._pairs, self._seed = pairs, seed

    def at(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        pairs, generator = self._pairs, seeded(self._seed, "pairs", step)
        chosen = torch.randint(len(pairs.photos), (_BATCH,), generator=generator)
        turns = torch.randint(8, (_BATCH,), generator=generator)
        return pairs.covers[pairs.cover_of[chosen]].float(), pairs.photos[chosen].float(), turns

"""Training batches, each of which depends only on the seed, the stage and the step."""

import torch
from torch import Tensor

from nimark.encoder import MESSAGE_BITS
from nimark.errors import NimarkError
from nimark.noise import noise_layer
from nimark.pictures import as_float, check_pictures, stretch
from nimark.recipe import Recipe
from nimark.training.augment import augment
from nimark.training.loop import seeded_generator


class Batches:
    """Batches of uint8 covers (N, 3, S, S) at the restorer's size. An epoch has each once."""

    def __init__(self, recipe: Recipe, covers: Tensor, device: torch.device) -> None:
        self._recipe, self._covers, self._device = recipe, covers, device
        self._layers = [noise_layer(name) for name in recipe.noise]

    def steps_in(self, epochs: float) -> int:
        return max(1, round(epochs * len(self._covers) / self._recipe.batch)) if epochs else 0

    @torch.no_grad()
    def at(self, stage: str, step: int, *, noisy: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Return covers, simulated photos and messages. Unless `noisy`, photos are the covers."""
        recipe = self._recipe
        generator = seeded_generator(recipe.seed, stage, step)
        chosen = cover_indices(len(self._covers), recipe.batch, step, recipe.seed, stage)
        covers = as_float(self._covers[chosen])
        covers = augment(covers, generator) if recipe.augment else covers
        covers = stretch(covers, recipe.noise_px).to(self._device)
        messages = torch.randint(2, (recipe.batch, MESSAGE_BITS), generator=generator).float()
        small = stretch(covers, recipe.restorer.size_px)
        if not noisy:
            return small, small, messages
        photos = self._layers[step % len(self._layers)](covers, generator)
        return small, stretch(photos, recipe.restorer.size_px), messages


def check_covers(covers: Tensor) -> None:
    check_pictures(covers, "covers")
    if not len(covers):
        raise NimarkError("Training needs at least one cover.")


def cover_indices(count: int, batch: int, step: int, seed: int, stage: str) -> Tensor:
    """Choose a step's covers among `count`. Each epoch has them all, in an order of its own."""
    first, start = divmod(step * batch, count)
    epochs = range(first, first + (start + batch - 1) // count + 1)
    generators = (seeded_generator(seed, stage, "epoch", epoch) for epoch in epochs)
    order = torch.cat([torch.randperm(count, generator=each) for each in generators])
    return order[start : start + batch]

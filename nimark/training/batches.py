"""Training batches, each a pure function of the seed, the stage and the step."""

import torch
from torch import Tensor

from nimark.encoder import MESSAGE_BITS
from nimark.noise import noise_layer
from nimark.pictures import as_float, stretch
from nimark.recipe import Recipe
from nimark.training.loop import seeded
from nimark.training.views import random_views, view


class Batches:
    """Serves uint8 covers (N, 3, S, S), each once an epoch, at the restorer's size."""

    def __init__(self, recipe: Recipe, covers: Tensor, device: torch.device) -> None:
        self._recipe, self._covers, self._device = recipe, covers, device
        self._layers = [noise_layer(name) for name in recipe.noise]

    def steps_in(self, epochs: float) -> int:
        return max(1, round(epochs * len(self._covers) / self._recipe.batch)) if epochs else 0

    @torch.no_grad()
    def at(self, stage: str, step: int, *, noisy: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Covers, their simulated photos (the covers again unless `noisy`), and messages."""
        recipe = self._recipe
        generator = seeded(recipe.seed, stage, step)
        covers = as_float(self._covers[self._chosen(stage, step)])
        covers = _vary(covers, generator) if recipe.augment else covers
        covers = stretch(covers, recipe.noise_px).to(self._device)
        messages = torch.randint(2, (recipe.batch, MESSAGE_BITS), generator=generator).float()
        small = stretch(covers, recipe.restorer.size_px)
        if not noisy:
            return small, small, messages
        photos = self._layers[step % len(self._layers)](covers, generator)
        return small, stretch(photos, recipe.restorer.size_px), messages

    def _chosen(self, stage: str, step: int) -> Tensor:
        count, batch = len(self._covers), self._recipe.batch
        first, start = divmod(step * batch, count)
        epochs = range(first, first + (start + batch - 1) // count + 1)
        generators = (seeded(self._recipe.seed, stage, "epoch", epoch) for epoch in epochs)
        order = torch.cat([torch.randperm(count, generator=each) for each in generators])
        return order[start : start + batch]


def _vary(covers: Tensor, generator: torch.Generator) -> Tensor:
    """Crops, mirror images, quarter turns and other exposures make new covers of old ones."""
    count = len(covers)
    draws = torch.rand(count, 10, generator=generator)
    covers = view(covers, random_views(draws[:, :7], 0.55))
    bend, lift, vivid = draws[:, 7:, None, None, None].unbind(1)
    covers = covers.addcmul(covers * (1 - covers), 1.4 * bend - 0.6)
    covers = covers.lerp(covers.mean(1, keepdim=True), -0.8 * vivid**2)
    return covers.lerp(torch.ones(()), 0.7 * lift**8).clamp_(0, 1)

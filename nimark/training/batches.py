"""Training batches, each of which depends only on the seed, the stage and the step."""

from collections.abc import Callable
from functools import lru_cache, partial

import torch
from torch import Tensor

from nimark.devices import keep_on, send
from nimark.encoder import MESSAGE_BITS
from nimark.errors import NimarkError
from nimark.noise import noise_layer
from nimark.noise.effects import Draws
from nimark.pictures import as_float, check_pictures, stretch
from nimark.recipe import Recipe
from nimark.training.augment import augment
from nimark.training.loop import seeded_generator


class Batches:
    """Batches of uint8 covers (N, 3, S, S) at the restorer's size. An epoch has each once."""

    def __init__(self, recipe: Recipe, covers: Tensor, device: torch.device) -> None:
        self._recipe, self._covers = recipe, CoverBatches(covers, recipe.batch, recipe.seed, device)
        self._layers = [noise_layer(name) for name in recipe.noise]

    def steps_in(self, epochs: float) -> int:
        return max(1, round(epochs * len(self._covers) / self._recipe.batch)) if epochs else 0

    @torch.no_grad()
    def at(self, stage: str, step: int, *, noisy: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Return covers, simulated photos and messages. Unless `noisy`, photos are the covers."""
        recipe = self._recipe
        generator = seeded_generator(recipe.seed, stage, step)
        covers = self._covers.at(stage, step)
        covers = augment(covers, generator) if recipe.augment else covers
        covers = stretch(covers, recipe.noise_px)
        messages = Draws(covers, generator).whole(2, MESSAGE_BITS).float()
        small = stretch(covers, recipe.restorer.size_px)
        if not noisy:
            return small, small, messages
        photos = self._layers[step % len(self._layers)](covers, generator)
        return small, stretch(photos, recipe.restorer.size_px), messages


def check_covers(covers: Tensor) -> None:
    check_pictures(covers, "covers")
    if not len(covers):
        raise NimarkError("Training needs at least one cover.")


class CoverBatches:
    """Float batches of uint8 covers, on a device. Each epoch has all, in an order of its own."""

    def __init__(self, covers: Tensor, batch: int, seed: int, device: torch.device) -> None:
        self._covers = keep_on(device, covers)
        self._batch, self._device = batch, device
        self._order = lru_cache(2)(partial(epoch_order, len(covers), seed, self._covers.device))

    def __len__(self) -> int:
        return len(self._covers)

    def at(self, stage: str, step: int) -> Tensor:
        chosen = batch_indices(partial(self._order, stage), len(self), self._batch, step)
        return as_float(send(self._covers[chosen], self._device))


def epoch_order(count: int, seed: int, device: torch.device, stage: str, epoch: int) -> Tensor:
    generator = seeded_generator(seed, stage, "epoch", epoch)
    return send(torch.randperm(count, generator=generator), device)


def batch_indices(order: Callable[[int], Tensor], count: int, batch: int, step: int) -> Tensor:
    """Return a step's share of `count` items. `order` gives their order in an epoch."""
    first, start = divmod(step * batch, count)
    epochs = range(first, first + (start + batch - 1) // count + 1)
    return torch.cat([order(epoch) for epoch in epochs])[start : start + batch]

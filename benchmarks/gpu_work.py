"""The pieces of work that the GPU benchmarks time, and whose transfers they count."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import nimark
from nimark.pictures import as_float
from nimark.recipe import Recipe
from nimark.training.finetune.loop import FinetuneSteps
from nimark.training.finetune.pairs import PairFile
from nimark.training.finetune.restorer_tuning import RestorerTuning, restorer_row, restorer_shape
from nimark.training.processes import ProcessGroup
from nimark.training.stages import stage_steps
from rigs.virtual.covers import builtin_cover

DISTINCT_COVERS = 16


class Steps(NamedTuple):
    fed: Callable[[], Tensor]
    """A step as training takes it."""
    ready: Callable[[], Tensor]
    """The same on one batch that is already on the device."""


def pictures(count: int, side_px: int = 512) -> np.ndarray:
    distinct = [builtin_cover(seed, side_px) for seed in range(min(count, DISTINCT_COVERS))]
    return np.stack([distinct[number % len(distinct)] for number in range(count)])


def covers(count: int, side_px: int) -> Tensor:
    return torch.from_numpy(pictures(count, side_px)).permute(0, 3, 1, 2).contiguous()


def train_steps(
    recipe: Recipe, count: int, device: torch.device
) -> Iterator[tuple[str, Steps, int]]:
    """Yield each stage's name, its steps on `count` covers, and how many the recipe takes."""
    for name, trainer, batch in stage_steps(recipe, covers(count, recipe.cover_px), device):
        ready = batch()
        yield name, Steps(lambda: trainer.step(batch()), lambda: trainer.step(ready)), trainer.steps  # noqa: B023


@contextmanager
def finetune_steps(count: int, device: torch.device) -> Iterator[Steps]:
    base, shown = nimark.load("paper"), as_float(covers(DISTINCT_COVERS, 64))
    rows = [
        restorer_row(one**1.5, one, n % 2, base.side_px) for n, one in enumerate(shown.split(1))
    ]
    shape = restorer_shape(base, ["near", "far"], 2000, 10_000, device)
    tuning = RestorerTuning(base, shape, count, 0, mixed_devices=False)
    steps = FinetuneSteps(tuning, 10_000, 0, ProcessGroup(device))
    with closing(PairFile()) as pairs:
        for number in range(count):
            pairs.add(rows[number % len(rows)], number)
        with closing(pairs.batches(tuning.batch, 0, 0, device)) as batches:
            ready = next(batches)
            yield Steps(lambda: steps.take(next(batches)), lambda: steps.take(ready))

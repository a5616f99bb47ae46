"""From a recipe and covers to a trained model."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from nimark.model import Model
from nimark.noise import fitted_layers
from nimark.noise.fitted import inherit_origins
from nimark.recipe import Recipe, Schedule
from nimark.training.batches import Batches, check_covers
from nimark.training.closed_form import fit_directions
from nimark.training.loop import Trainer, saved_header
from nimark.training.losses import Objective
from nimark.training.processes import ProcessGroup
from nimark.training.resuming import (
    OTHER_TRAINING,
    Step,
    remaining_steps,
    time_steps_s,
    training_identity,
)
from nimark.training.validation import validate

_FIT_EPOCHS = 8
_MAX_FIT_STEPS = 1000

_NextBatch = Callable[[], Sequence[Tensor]]


class _Stage(NamedTuple):
    name: str
    schedule: Schedule
    coding: bool
    restoration: bool


def _stages(recipe: Recipe) -> list[_Stage]:
    if recipe.strategy == "joint":
        both = recipe.stage1.epochs + recipe.stage2.epochs
        stages = [_Stage("Joint", recipe.stage2.model_copy(update={"epochs": both}), True, True)]
    else:
        stages = [_Stage("Stage 1", recipe.stage1, True, False)]
    if recipe.strategy == "two-stage":
        stages.append(_Stage("Stage 2", recipe.stage2, False, True))
    return [stage for stage in stages if stage.schedule.epochs]


def train(
    recipe: Recipe,
    covers: Tensor,
    validation_covers: Tensor,
    *,
    group: ProcessGroup | None = None,
    state_path: Path | None = None,
    stage1_from: Model | None = None,
    report: Callable[[Step], None] = lambda progress: None,
) -> Model:
    """Train on uint8 covers (N, 3, S, S), and set the threshold on the validation covers.

    With `state_path`, the same call after a kill continues from that file and ends with the same
    weights. The caller deletes the file once the model is saved. A two-stage recipe may take its
    encoder and decoder from `stage1_from`, and then trains only Stage 2.
    """
    group = group or ProcessGroup(torch.device("cpu"))
    model, batches = _prepare(recipe, covers, group.device)
    fitted = fitted_layers(recipe.noise).values()
    identity = training_identity(recipe, covers, fitted)
    stages = _stages(recipe)
    saved = saved_header(state_path, identity, OTHER_TRAINING) if group.is_main else None
    first = int(group.broadcast(torch.tensor(saved["stage"] if saved else -1)))
    if stage1_from is not None:
        model.encoder.load_state_dict(stage1_from.encoder.state_dict())
        model.decoder.load_state_dict(stage1_from.decoder.state_dict())
    elif first < 0 and recipe.stage1.start == "fit":
        steps = min(batches.steps_in(_FIT_EPOCHS), _MAX_FIT_STEPS)
        extractor = model.encoder.extractor
        fit_directions(extractor, batches, steps, lambda n: report(Step("Fit", n, steps)))
    for tensor in model.state_dict().values():
        tensor.copy_(group.broadcast(tensor))
    for index, stage in enumerate(stages):
        if index < first or (stage.coding and stage1_from is not None):
            continue
        trainer, batch = _trainer(model, stage, batches, group)
        trainer.resume(state_path if index == first and group.is_main else None)
        step, header = partial(_step, trainer, batch), {"identity": identity, "stage": index}
        for done, loss in remaining_steps(trainer, step, state_path, header):
            report(Step(stage.name, done, trainer.steps, loss))
    model.cover_restorer.load_state_dict(model.restorer.network.state_dict())
    model.zero_grad()
    model.requires_grad_(False).eval()
    model.info = inherit_origins(validate(model, validation_covers), fitted)
    return model


def estimate_s(recipe: Recipe, covers: Tensor, device: torch.device) -> dict[str, float]:
    """Estimate the seconds of each stage in one process, by timing a few real steps."""
    return {
        name: time_steps_s(partial(_step, trainer, batch), trainer.steps)
        for name, trainer, batch in stage_steps(recipe, covers, device)
    }


def stage_steps(
    recipe: Recipe, covers: Tensor, device: torch.device
) -> Iterator[tuple[str, Trainer, _NextBatch]]:
    """Yield each stage's name, its trainer and the source of its batches, for timing them."""
    model, batches = _prepare(recipe, covers, device)
    for stage in _stages(recipe):
        yield stage.name, *_trainer(model, stage, batches, ProcessGroup(device))


def _prepare(recipe: Recipe, covers: Tensor, device: torch.device) -> tuple[Model, Batches]:
    check_covers(covers)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        model = Model(recipe)
        model.encoder.extractor.randomise()
    return model.to(device), Batches(recipe, covers, device)


def _step(trainer: Trainer, batch: _NextBatch) -> Tensor:
    return trainer.step(batch())


def _trainer(
    model: Model, stage: _Stage, batches: Batches, group: ProcessGroup
) -> tuple[Trainer, _NextBatch]:
    objective = Objective(model, coding=stage.coding, restoration=stage.restoration)
    steps = batches.steps_in(stage.schedule.epochs)
    # In joint training, the encoder and the decoder keep the learning rate of Stage 1.
    factor = model.recipe.stage1.learning_rate / stage.schedule.learning_rate
    rates = dict.fromkeys((model.encoder, model.decoder), factor)
    trainer = Trainer(objective, stage.schedule, steps, group, model.recipe.accumulate, rates)
    return trainer, lambda: batches.at(stage.name, trainer.done, noisy=stage.restoration)

"""From an embedding recipe and covers to a trained network."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from nimark.embedding.model import TorchEmbedding
from nimark.embedding.recipe import EmbeddingRecipe
from nimark.embedding.training.losses import EmbeddingObjective
from nimark.embedding.training.validation import validate_embedding
from nimark.noise import fitted_layers
from nimark.noise.effects import Draws
from nimark.noise.fitted import inherit_origins
from nimark.pictures import stretch
from nimark.recipe import Schedule
from nimark.training.augment import augment
from nimark.training.batches import CoverBatches, check_covers
from nimark.training.loop import Trainer, saved_header, seeded_generator
from nimark.training.processes import ProcessGroup
from nimark.training.resuming import (
    OTHER_TRAINING,
    Step,
    remaining_steps,
    time_steps_s,
    training_identity,
)

_STAGE = "Training"


def train_embedding(
    recipe: EmbeddingRecipe,
    covers: Tensor,
    validation_covers: Tensor,
    *,
    group: ProcessGroup | None = None,
    state_path: Path | None = None,
    report: Callable[[Step], None] = lambda progress: None,
) -> TorchEmbedding:
    """Train on uint8 covers (N, 3, S, S). `state_path` is as for NiMark's `train`."""
    group = group or ProcessGroup(torch.device("cpu"))
    fitted = fitted_layers(recipe.noise).values()
    identity = training_identity(recipe, covers, fitted)
    saved = saved_header(state_path, identity, OTHER_TRAINING) if group.is_main else None
    training = EmbeddingSteps(recipe, covers, group)
    trainer, model = training.trainer, training.objective.model
    trainer.resume(state_path if saved else None)
    for done, loss in remaining_steps(trainer, training.step, state_path, {"identity": identity}):
        report(Step(_STAGE, done, trainer.steps, loss))
    model.zero_grad()
    model.requires_grad_(False).eval()
    if recipe.half_precision:
        for kernel in (each for each in model.parameters() if each.ndim > 1):
            kernel.copy_(kernel.half())
    model.info = inherit_origins(validate_embedding(model, recipe, validation_covers), fitted)
    return model


def estimate_embedding_s(
    recipe: EmbeddingRecipe, covers: Tensor, device: torch.device
) -> dict[str, float]:
    """Estimate the seconds of training in one process, by timing a few real steps."""
    training = EmbeddingSteps(recipe, covers, ProcessGroup(device))
    return {_STAGE: time_steps_s(training.step, recipe.steps)}


class EmbeddingSteps:
    """The networks and their optimiser. Each step depends only on them and on its number."""

    def __init__(self, recipe: EmbeddingRecipe, covers: Tensor, group: ProcessGroup) -> None:
        check_covers(covers)
        self._recipe, self._group = recipe, group
        self._covers = CoverBatches(covers, recipe.batch, recipe.seed, group.device)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            self.objective = EmbeddingObjective(TorchEmbedding(recipe.network, recipe), recipe)
        self.objective.to(group.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        schedule = Schedule(**recipe.model_dump(include=set(Schedule.model_fields)))
        critic = self.objective.critic
        self.trainer = Trainer(
            self.objective,
            schedule,
            recipe.steps,
            group,
            recipe.accumulate,
            {critic: critic.rate_factor} if critic else None,
            final_rate=recipe.final_rate,
        )

    def step(self) -> Tensor:
        objective, recipe = self.objective, self._recipe
        objective.step = self.trainer.done
        encoder = objective.model.encoder
        if encoder.training and objective.step >= max(1, recipe.freeze_statistics * recipe.steps):
            self._freeze_statistics(encoder)
        loss = self.trainer.step(self._batch(objective.step))
        if objective.critic:
            objective.critic.after_step()
        return loss

    def _freeze_statistics(self, encoder: nn.Module) -> None:
        """Normalise as after training. A batch's own statistics shift its pictures' colours."""
        for buffer in encoder.buffers():
            buffer.copy_(self._group.broadcast(buffer))
        encoder.eval()

    def _batch(self, step: int) -> tuple[Tensor, Tensor, range]:
        recipe, facts = self._recipe, self.objective.model.facts
        generator = seeded_generator(recipe.seed, _STAGE, step)
        covers = self._covers.at(_STAGE, step)
        covers = stretch(augment(covers, generator) if recipe.augment else covers, facts.side_px)
        messages = Draws(covers, generator).whole(2, facts.message_bits)
        return covers, messages.float(), range(recipe.batch)

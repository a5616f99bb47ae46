"""Fine-tuning on aligned pairs. Only the restorer learns, so every key stays valid."""

import copy
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nimark.errors import NimarkError
from nimark.model import Model
from nimark.recipe import Schedule
from nimark.training.augment import transform
from nimark.training.finetune.pairs import PairTensors
from nimark.training.finetune.validation import ValidationMetrics, Validator
from nimark.training.loop import Trainer, learning_rate_share, saved_header
from nimark.training.losses import flip_rate
from nimark.training.processes import ProcessGroup

_SCHEDULE = Schedule(learning_rate=0.003, weight_decay=0)
_RESPONSE_RATE = 0.4
_LOCAL_RATE = 2
_PIXEL_WEIGHT = 5
# Each step moves the weights this share of the way back to the base model, against overfitting.
_PULL = 0.004
_VALIDATIONS = 20
_MAX_VALIDATION_INTERVAL = 500
_PATIENCE = 8


class FinetuneResult(NamedTuple):
    model: Model
    """The best on validation of those that keep the binding. At `best_step` 0 it is the base."""
    start: ValidationMetrics
    best: ValidationMetrics
    best_step: int
    steps: int
    """The steps taken, which early stopping may make fewer than requested."""
    refused: int
    """The number of checkpoints with a lower error but a weaker binding."""


class _Objective(nn.Module):
    """The loss. It also holds what resuming needs, since the trainer saves its `state_dict`."""

    best_check: Tensor
    counts: Tensor

    def __init__(self, model: Model, start: ValidationMetrics) -> None:
        super().__init__()
        self.model = model.requires_grad_(False)
        self.average = copy.deepcopy(model.restorer)
        self.best = copy.deepcopy(model.restorer)
        model.restorer.requires_grad_(True)
        self.register_buffer("best_check", torch.tensor(start))
        # The best step, the validations since then, and the refused checkpoints.
        self.register_buffer("counts", torch.zeros(3, dtype=torch.int64))

    def forward(self, covers: Tensor, photos: Tensor, transforms: Tensor) -> Tensor:
        model, embed = self.model, self.model.encoder.extractor.embed
        # The response learns what is fixed to the screen and the lens, so it sees whole photos.
        covers = transform(covers, transforms)
        restored = model.restorer.finish(transform(model.restorer.respond(photos), transforms))
        with torch.no_grad():
            registered = embed(model.cover_restorer(covers))
        squared: Tensor = (restored - covers).square().mean((1, 2, 3))
        # The logarithm keeps a few very bad photos from dominating the gradient.
        return flip_rate(embed(restored), registered).log() + _PIXEL_WEIGHT * squared


def finetune(
    base: Model,
    training: PairTensors,
    validation: PairTensors,
    steps: int,
    seed: int = 0,
    group: ProcessGroup | None = None,
    *,
    state_path: Path | None = None,
    report: Callable[[int, float], None] = lambda done, validation_ber: None,
) -> FinetuneResult:
    """Fine-tune a copy of `base`, with a moving average of the weights and early stopping.

    With `state_path`, the same call after a kill continues from that file and ends with the same
    weights. The caller deletes the file once the model is saved.
    """
    group = group or ProcessGroup(base.device)
    identity = _identity(f"{base.hash} {steps} {seed}", training, validation, group)
    model = copy.deepcopy(base).to(group.device)
    validator = Validator(model, validation, training)
    objective = _Objective(copy.deepcopy(model), validator.start)
    restorer = objective.model.restorer
    rates: dict[nn.Module, float] = {restorer.response: _RESPONSE_RATE, restorer.local: _LOCAL_RATE}
    origin = copy.deepcopy(model.restorer)
    trainer = Trainer(objective, _SCHEDULE, steps, group, base.recipe.accumulate, rates)
    mismatch = "fine-tuning with other captures or options"
    saved = group.is_main and saved_header(state_path, identity, mismatch)
    trainer.resume(state_path if saved else None)
    interval = min(-(-steps // _VALIDATIONS), _MAX_VALIDATION_INTERVAL)
    best = ValidationMetrics(*objective.best_check.tolist())
    best_step, since_best, refused = objective.counts.tolist()
    while trainer.done < steps and since_best < _PATIENCE:
        pull = _PULL * learning_rate_share(trainer.done, steps, _SCHEDULE.warm_up)
        trainer.step(training.batch(seed, trainer.done))
        _move_towards(restorer, origin, pull)
        _move_towards(objective.average, restorer, 1 / interval)
        if trainer.done % interval == 0 or trainer.done == steps:
            model.restorer.load_state_dict(objective.average.state_dict())
            # All use the main process's numbers, as another machine may round differently.
            numbers = group.broadcast(torch.tensor(validator.measure(model)))
            metrics = ValidationMetrics(*numbers.tolist())
            bound = bool(group.broadcast(torch.tensor(int(validator.keeps_binding(metrics)))))
            since_best += 1
            refused += metrics.error < best.error and not bound
            if metrics.error < best.error and bound:
                best, best_step, since_best = metrics, trainer.done, 0
                objective.best.load_state_dict(objective.average.state_dict())
                objective.best_check.copy_(numbers)
            objective.counts.copy_(torch.tensor([best_step, since_best, refused]))
            if state_path:
                trainer.save(state_path, {"identity": identity})
        report(trainer.done, best.ber)
    model.restorer.load_state_dict(objective.best.state_dict())
    model.info = model.info.model_copy(update={"clean_ber": validator.clean_ber(model)})
    return FinetuneResult(model, validator.start, best, best_step, trainer.done, refused)


@torch.no_grad()
def _move_towards(module: nn.Module, target: nn.Module, share: float) -> None:
    for weights, wanted in zip(module.parameters(), target.parameters(), strict=True):
        weights.lerp_(wanted, share)


def _identity(
    settings: str, training: PairTensors, validation: PairTensors, group: ProcessGroup
) -> str:
    """Hash all that decides the weights, so that only the same call resumes a state file."""
    digest = hashlib.sha256(settings.encode())
    for tensor in (training.cover_of, validation.cover_of):
        digest.update(tensor.numpy().data)
    # The processes compare this without the pixels, whose last bits may differ between machines.
    own = torch.tensor(list(digest.digest()))
    if group.sum(float(not torch.equal(group.broadcast(own), own))):
        raise NimarkError("The processes have different pairs. Give every machine the same lab.")
    for tensor in (training.photos, validation.photos):
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()

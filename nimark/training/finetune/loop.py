"""The fine-tuning loop: a moving average of the weights, validation and early stopping."""

import copy
import hashlib
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Generic

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from nimark.devices import generator_on
from nimark.errors import NimarkError
from nimark.training.finetune.budget import Budget, Pace
from nimark.training.finetune.pairs import PairFile
from nimark.training.finetune.tuning import DRAWS, Tunable, Tuning
from nimark.training.finetune.validation import ValidationMetrics, Validator
from nimark.training.loop import Trainer, saved_header, seeded_generator
from nimark.training.processes import ProcessGroup

_VALIDATIONS = 20
_MAX_VALIDATION_INTERVAL = 2000
_MAX_AVERAGED_STEPS = 100
_PATIENCE = 8


@dataclass(frozen=True)
class FinetuneResult(Generic[Tunable]):
    model: Tunable
    """The best on validation of those that keep the binding. At `best_step` 0 it is the base."""
    start: ValidationMetrics
    best: ValidationMetrics
    best_step: int
    steps: int
    """The steps taken, which early stopping may make fewer than requested."""
    refused: int
    """The number of checkpoints with a lower error but a weaker binding."""


@dataclass
class _Progress:
    """What a state file keeps beside the weights."""

    steps: int
    checked_step: int = 0
    best_step: int = 0
    since_best: int = 0
    refused: int = 0
    milliseconds: int = 0


class FinetuneSteps(nn.Module):
    """The optimiser's steps. It also holds what resuming needs, in its `state_dict`."""

    tuning: Tuning[Any]
    best_metrics: Tensor
    progress: Tensor

    def __init__(self, tuning: Tuning[Any], steps: int, seed: int, group: ProcessGroup) -> None:
        super().__init__()
        self.tuning, self._seed = tuning.requires_grad_(False).to(group.device), seed
        self.average, self.best = copy.deepcopy(tuning.learner), copy.deepcopy(tuning.learner)
        tuning.learner.requires_grad_(True)
        self.register_buffer("best_metrics", torch.zeros(4, device=group.device))
        self.register_buffer(
            "progress", torch.tensor(astuple(_Progress(steps)), device=group.device)
        )
        self.trainer = Trainer(
            self, tuning.schedule, steps, group, tuning.parts, tuning.rate_factors()
        )

    @property
    def interval(self) -> int:
        """The steps between two validations."""
        return min(-(-self.trainer.steps // _VALIDATIONS), _MAX_VALIDATION_INTERVAL)

    def forward(self, rows: Tensor, draws: Tensor) -> Tensor:
        loss: Tensor = self.tuning(rows, draws)
        return loss

    def take(self, rows: Tensor) -> Tensor:
        """Take a step, and move the average of the weights."""
        self.tuning.step = self.trainer.done
        generator = generator_on(
            rows.device, seeded_generator(self._seed, "draws", self.trainer.done)
        )
        draws = torch.rand(len(rows), DRAWS, generator=generator, device=rows.device)
        loss = self.trainer.step((rows, draws))
        move = get_ema_multi_avg_fn(1 - 1 / min(self.interval, _MAX_AVERAGED_STEPS))
        move(list(self.average.parameters()), list(self.tuning.learner.parameters()), 0)
        return loss


def finetune(
    base: Tunable,
    tuning: Tuning[Tunable],
    training: PairFile,
    validation: PairFile,
    budget: Budget,
    seed: int = 0,
    group: ProcessGroup | None = None,
    *,
    state_path: Path | None = None,
    report: Callable[[int, int, float], None] = lambda done, steps, validation_ber: None,
) -> FinetuneResult[Tunable]:
    """Train `tuning`'s learner, and return the best model on validation, which may be `base`.

    With `state_path`, the same call after a kill continues from that file. Without a limit of
    time, it then ends with the same weights. The caller deletes the file once the model is saved.
    """
    started, group = time.monotonic(), group or ProcessGroup(base.device)
    settings = f"{base.hash} {tuning.model.hash} {budget.steps} {seed}"
    identity = _identity(settings, training, validation, group)
    candidate = copy.deepcopy(tuning).to(group.device)
    validator = Validator(candidate, base, validation, training)
    steps = FinetuneSteps(tuning, budget.steps, seed, group)
    steps.best_metrics.copy_(group.broadcast(torch.tensor(validator.start)))
    trainer, mismatch = steps.trainer, "fine-tuning with other captures or options"
    saved = group.is_main and saved_header(state_path, identity, mismatch)
    trainer.resume(state_path if saved else None)
    best = ValidationMetrics(*steps.best_metrics.tolist())
    progress = _Progress(*steps.progress.tolist())
    trainer.steps = progress.steps
    pace = Pace(trainer, budget, started - progress.milliseconds / 1000, group)
    with closing(training.batches(tuning.batch, seed, trainer.done, group.device)) as batches:
        while trainer.done < trainer.steps and progress.since_best < _PATIENCE:
            steps.take(next(batches))
            pace.after_step()
            if trainer.done >= min(trainer.steps, progress.checked_step + steps.interval):
                trainer.check()
                candidate.learner.load_state_dict(steps.average.state_dict())
                best = _keep_if_better(steps, validator, candidate.model, best, progress, group)
                progress.steps, progress.milliseconds = trainer.steps, round(1000 * pace.spent_s)
                steps.progress.copy_(torch.tensor(astuple(progress)))
                if state_path:
                    trainer.save(state_path, {"identity": identity})
            report(trainer.done, trainer.steps, best.ber)
    candidate.learner.load_state_dict(steps.best.state_dict())
    model = candidate.model if progress.best_step else copy.deepcopy(base)
    model.info = model.info.model_copy(update={"clean_ber": validator.clean_ber(model)})
    counts = progress.best_step, trainer.done, progress.refused
    return FinetuneResult(model, validator.start, best, *counts)


def _keep_if_better(
    steps: FinetuneSteps,
    validator: Validator[Tunable],
    model: Tunable,
    best: ValidationMetrics,
    progress: _Progress,
    group: ProcessGroup,
) -> ValidationMetrics:
    """Validate the averaged weights, which `model` has, and return the best metrics so far."""
    # All use the main process's numbers, as another machine may round differently.
    numbers = group.broadcast(torch.tensor(validator.measure(model)))
    metrics = ValidationMetrics(*numbers.tolist())
    bound = bool(group.broadcast(torch.tensor(int(validator.keeps_binding(metrics)))))
    progress.checked_step, progress.since_best = steps.trainer.done, progress.since_best + 1
    progress.refused += metrics.error < best.error and not bound
    if not (metrics.error < best.error and bound):
        return best
    progress.best_step, progress.since_best = steps.trainer.done, 0
    steps.best.load_state_dict(steps.average.state_dict())
    steps.best_metrics.copy_(numbers)
    return metrics


def _identity(settings: str, training: PairFile, validation: PairFile, group: ProcessGroup) -> str:
    """Hash all that decides the weights, so that only the same call resumes a state file."""
    digest = hashlib.sha256(f"{training.pictures} {validation.pictures}".encode())
    # The processes compare this without the pixels, whose last bits may differ between machines.
    own = torch.tensor(list(digest.digest()))
    if group.sum(float(not torch.equal(group.broadcast(own), own))):
        raise NimarkError("The processes have different pairs. Give every machine the same lab.")
    digest.update(f"{settings} {training.hash} {validation.hash}".encode())
    return digest.hexdigest()

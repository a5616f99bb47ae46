"""Fine-tuning: the restorer alone learns from aligned pairs, so every key stays valid."""

import copy
import hashlib
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from nimark.errors import NimarkError
from nimark.model import Model
from nimark.recipe import Schedule
from nimark.tensor_files import read_tensors
from nimark.training.finetune.check import Check, Checker
from nimark.training.finetune.pairs import PairBatches, Pairs
from nimark.training.loop import Trainer, learning_rate_share
from nimark.training.losses import flip_rate
from nimark.training.processes import ProcessGroup
from nimark.training.views import view

_SCHEDULE = Schedule(learning_rate=0.003, weight_decay=0)
_RESPONSE_RATE = 0.4
_LOCAL_RATE = 2
_PIXEL_WEIGHT = 5
# Each step takes the weights this share of the way back to the base's. It curbs overfitting.
_PULL = 0.004
_CHECKS = 20
_MOST_STEPS_BETWEEN_CHECKS = 500
_PATIENCE = 8


@dataclass(frozen=True)
class Tuned:
    """`model` is the best on validation among those that bind. At `best_step` 0 it is the start."""

    model: Model
    start: Check
    best: Check
    best_step: int
    steps: int
    """How many were taken before validation stopped it."""
    refused: int
    """How many checks had a lower error but weaker binding."""


class _Objective(nn.Module):
    """The loss. All else that a resumed run needs is here too, as the trainer saves this state."""

    best_check: Tensor
    counts: Tensor

    def __init__(self, model: Model, start: Check) -> None:
        super().__init__()
        self.model = model.requires_grad_(False)
        self.average = copy.deepcopy(model.restorer)
        self.best = copy.deepcopy(model.restorer)
        model.restorer.requires_grad_(True)
        self.register_buffer("best_check", torch.tensor(astuple(start)))
        # The best step, the checks since then, and the refused checks.
        self.register_buffer("counts", torch.zeros(3, dtype=torch.int64))

    def forward(self, covers: Tensor, photos: Tensor, views: Tensor) -> Tensor:
        model, embed = self.model, self.model.encoder.extractor.embed
        # The response learns what is fixed to the screen and the lens, so it sees whole photos.
        covers, photos = view(covers, views), view(model.restorer.respond(photos), views)
        restored = model.restorer.finish(photos)
        with torch.no_grad():
            registered = embed(model.cover_restorer(covers))
        squared: Tensor = (restored - covers).square().mean((1, 2, 3))
        # The logarithm keeps a few hopeless photos from steering the whole.
        return flip_rate(embed(restored), registered).log() + _PIXEL_WEIGHT * squared


def finetune(
    base: Model,
    training: Pairs,
    validation: Pairs,
    *,
    steps: int,
    seed: int = 0,
    team: ProcessGroup | None = None,
    state: Path | None = None,
    report: Callable[[int, float], None] = lambda done, validation_ber: None,
) -> Tuned:
    """`base` stays as it is. With `state`, the same call after a kill ends with the same weights.

    The caller deletes that file once the model is saved.
    """
    team = team or ProcessGroup(base.device)
    identity = _identity(base, training, validation, steps, seed, team)
    model = copy.deepcopy(base).to(team.device)
    checker = Checker(model, validation, training)
    objective = _Objective(copy.deepcopy(model), checker.start)
    learning = objective.model.restorer
    rates: dict[nn.Module, float] = {learning.response: _RESPONSE_RATE, learning.local: _LOCAL_RATE}
    origin = copy.deepcopy(model.restorer)
    trainer = Trainer(objective, _SCHEDULE, steps, team, base.recipe.accumulate, rates)
    trainer.resume(_own_state(state, identity) if team.is_main else None)
    batches = PairBatches(training, seed)
    between = min(-(-steps // _CHECKS), _MOST_STEPS_BETWEEN_CHECKS)
    best = Check(*objective.best_check.tolist())
    best_step, since, refused = objective.counts.tolist()
    while trainer.done < steps and since < _PATIENCE:
        pull = _PULL * learning_rate_share(trainer.done, steps, _SCHEDULE.warm_up)
        trainer.step(batches.at(trainer.done))
        _move(learning, origin, pull)
        _move(objective.average, learning, 1 / between)
        if trainer.done % between == 0 or trainer.done == steps:
            model.restorer.load_state_dict(objective.average.state_dict())
            # All follow the leader's figures, as another machine may round differently.
            figures = team.share(torch.tensor(astuple(checker.check(model))))
            check = Check(*figures.tolist())
            binds = bool(team.share(torch.tensor(int(checker.binds(check)))))
            since += 1
            refused += check.error < best.error and not binds
            if check.error < best.error and binds:
                best, best_step, since = check, trainer.done, 0
                objective.best.load_state_dict(objective.average.state_dict())
                objective.best_check.copy_(figures)
            objective.counts.copy_(torch.tensor([best_step, since, refused]))
            if state:
                trainer.save(state, {"identity": identity})
        report(trainer.done, best.ber)
    model.restorer.load_state_dict(objective.best.state_dict())
    model.info = model.info.model_copy(update={"clean_ber": checker.clean_ber(model)})
    return Tuned(model, checker.start, best, best_step, trainer.done, refused)


@torch.no_grad()
def _move(module: nn.Module, goal: nn.Module, share: float) -> None:
    for weights, wanted in zip(module.parameters(), goal.parameters(), strict=True):
        weights.lerp_(wanted, share)


def _identity(
    base: Model, training: Pairs, validation: Pairs, steps: int, seed: int, team: ProcessGroup
) -> str:
    digest = hashlib.sha256(f"{base.hash} {steps} {seed}".encode())
    for tensor in (training.cover_of, validation.cover_of):
        digest.update(tensor.numpy().data)
    # Not the pixels yet: their last bits may differ between machines.
    ours = torch.tensor(list(digest.digest()))
    if team.total(float(not torch.equal(team.share(ours), ours))):
        raise NimarkError("The processes have different pairs. Give every machine the same lab.")
    for tensor in (training.photos, validation.photos):
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()


def _own_state(path: Path | None, identity: str) -> Path | None:
    if path is None or not path.exists():
        return None
    if read_tensors(path, "training state")[1].get("identity") != identity:
        raise NimarkError(
            f"{path}: an unfinished fine-tuning with other captures or options. "
            "Repeat its command to finish it, or delete this file to start afresh."
        )
    return path

"""How long fine-tuning trains: for a number of steps, or for a time."""

import time
from typing import NamedTuple

import torch

from nimark.training.loop import Trainer
from nimark.training.processes import ProcessGroup

_FIRST_ESTIMATES = 10
_LATER_ESTIMATES = 100


class Budget(NamedTuple):
    """Training takes `steps`, or fewer if those would take over `seconds`."""

    steps: int
    seconds: float | None = None


class Pace:
    """Keeps a trainer's number of steps at what fits the time, so that its rate decays fully."""

    def __init__(
        self, trainer: Trainer, budget: Budget, started: float, group: ProcessGroup
    ) -> None:
        self._trainer, self._budget, self._started, self._group = trainer, budget, started, group
        self._timed_steps, self._timed_from = -1, started

    @property
    def spent_s(self) -> float:
        return time.monotonic() - self._started

    def after_step(self) -> None:
        trainer, (most, seconds) = self._trainer, self._budget
        self._timed_steps += 1
        if not self._timed_steps:  # The first step is much slower than the others.
            self._timed_from = time.monotonic()
            return
        is_due = trainer.done % -(-trainer.steps // _LATER_ESTIMATES) == 0
        if seconds is not None and (is_due or self._timed_steps <= _FIRST_ESTIMATES):
            step_s = max(time.monotonic() - self._timed_from, 1e-3) / self._timed_steps
            steps = min(most, trainer.done + max(0, int((seconds - self.spent_s) / step_s)))
            trainer.steps = int(self._group.broadcast(torch.tensor(steps)))

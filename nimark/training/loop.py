"""Optimiser steps that give the same weights however a batch is split, and that can resume."""

import contextlib
import hashlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from nimark.errors import NimarkError
from nimark.recipe import Schedule
from nimark.tensor_files import read_tensors, write_tensors
from nimark.training.processes import ProcessGroup

_MAX_GRADIENT_NORM = 5.0


def seeded(*place: object) -> torch.Generator:
    """A generator for one place, such as (seed, stage, step), so that resuming needs no state."""
    digest = hashlib.sha256(repr(place).encode()).digest()
    return torch.Generator().manual_seed(int.from_bytes(digest[:8]) >> 1)


def learning_rate_share(step: int, steps: int, warm_up: float) -> float:
    """Rises linearly over the first `warm_up` of the steps, then falls along half a cosine."""
    rising = round(warm_up * steps)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2


class Trainer:
    """AdamW on the parameters of `objective` that need a gradient.

    `objective(*batch)` returns one loss for each sample. Every process hands `step` the whole
    batch and computes its own share, so any number of processes follow the same path.
    `rate_factors` multiplies the learning rate for some of its modules.
    """

    def __init__(
        self,
        objective: nn.Module,
        schedule: Schedule,
        steps: int,
        team: ProcessGroup,
        accumulate: int = 1,
        rate_factors: Mapping[nn.Module, float] | None = None,
    ) -> None:
        self.steps, self.done = steps, 0
        self._objective, self._schedule = objective, schedule
        self._team, self._accumulate = team, accumulate
        self._parameters = [p for p in objective.parameters() if p.requires_grad]
        factors = {p: f for module, f in (rate_factors or {}).items() for p in module.parameters()}
        groups: dict[float, list[nn.Parameter]] = {}
        for parameter in self._parameters:
            groups.setdefault(factors.get(parameter, 1.0), []).append(parameter)
        self._optimiser = torch.optim.AdamW(
            [{"params": members, "factor": factor} for factor, members in groups.items()],
            weight_decay=schedule.weight_decay,
        )
        self._parallel = None
        if team.size > 1:
            self._parallel = DistributedDataParallel(objective, broadcast_buffers=False)

    def step(self, batch: Sequence[Tensor]) -> float:
        """One update. Returns the mean loss over the whole batch."""
        count, team = len(batch[0]), self._team
        if count < team.size:
            raise NimarkError(f"{team.size} processes cannot share a batch of {count}. Use fewer.")
        mine = torch.arange(count).tensor_split(team.size)[team.rank]
        parts = mine.tensor_split(min(self._accumulate, len(mine)))
        self._optimiser.zero_grad()
        loss = 0.0
        for part in parts:
            waiting = self._parallel.no_sync if self._parallel and part is not parts[-1] else None
            with (waiting or contextlib.nullcontext)():
                inputs = (tensor[part].to(team.device) for tensor in batch)
                share = (self._parallel or self._objective)(*inputs).sum() / count
                # DistributedDataParallel takes the mean over processes, and the sum is wanted.
                (share * team.size).backward()
            loss += float(share.detach())
        if not nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM).isfinite():
            raise NimarkError(f"Training diverged at step {self.done}. Lower the learning rate.")
        rate = learning_rate_share(self.done, self.steps, self._schedule.warm_up)
        for group in self._optimiser.param_groups:
            group["lr"] = self._schedule.learning_rate * rate * group["factor"]
        self._optimiser.step()
        self.done += 1
        return team.total(loss)

    def save(self, path: Path, header: dict[str, Any]) -> None:
        """Keep the weights, the optimiser and the caller's header. Only the leader writes."""
        if self._team.is_main:
            write_tensors(path, "training state", self._state(), {**header, "done": self.done})

    def resume(self, path: Path | None) -> None:
        """Continue from the leader's file, if it names one. Every process must call it."""
        saved, header = read_tensors(path, "training state") if path else ({}, {"done": 0})
        self.done = int(self._team.share(torch.tensor(header["done"])))
        if not self.done:
            return
        for name, tensor in self._state().items():
            if self._team.is_main and (name not in saved or saved[name].shape != tensor.shape):
                raise NimarkError(f"{path}: belongs to another model. Delete it to start afresh.")
            tensor.copy_(self._team.share(saved.get(name, tensor)))

    def _state(self) -> dict[str, Tensor]:
        state = dict(self._objective.state_dict())
        for index, parameter in enumerate(self._parameters):
            moments = self._optimiser.state[parameter]
            moments.setdefault("step", torch.zeros(()))
            for name in ("exp_avg", "exp_avg_sq"):
                moments.setdefault(name, torch.zeros_like(parameter))
            state |= {f"adamw.{index}.{name}": value for name, value in moments.items()}
        return state

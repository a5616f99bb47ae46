"""Optimiser steps that give the same weights however a batch is split, and that can resume."""

import contextlib
import hashlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from nimark.errors import NimarkError
from nimark.recipe import Schedule
from nimark.tensor_files import read_tensors, write_tensors
from nimark.training.processes import ProcessGroup

_MAX_GRADIENT_NORM = 5.0
_STATE_KIND = "training state"


def seeded_generator(*labels: object) -> torch.Generator:
    """Seed a generator from labels such as (seed, stage, step), so resuming needs no RNG state."""
    digest = hashlib.sha256(repr(labels).encode()).digest()
    return torch.Generator().manual_seed(int.from_bytes(digest[:8]) >> 1)


def learning_rate_share(step: int, steps: int, warm_up: float, final: float = 0) -> float:
    """Return the share of the peak rate: a linear warm-up, and then a cosine decay to `final`."""
    rising = round(warm_up * steps)
    if step < rising:
        return (step + 1) / rising
    return final + (1 - final) * (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2


def saved_header(path: Path | None, identity: str, mismatch: str) -> dict[str, Any] | None:
    """Return the header of a state file, if there is one. Refuse that of another training."""
    if path is None or not path.exists():
        return None
    _, header = read_tensors(path, _STATE_KIND)
    if header.get("identity") != identity:
        raise NimarkError(
            f"{path}: an unfinished {mismatch}. "
            "Repeat its command to finish it, or delete this file to start afresh."
        )
    return header


class Trainer:
    """AdamW on the parameters of `objective` that need a gradient.

    `objective(*batch)` returns one loss for each sample. Every process gives `step` the whole
    batch and computes its own share, so the weights do not depend on the number of processes,
    unless it has batch normalisation. `rate_factors` multiplies the learning rate for some of its
    modules. The rate ends at the share `final_rate` of its peak.
    """

    def __init__(
        self,
        objective: nn.Module,
        schedule: Schedule,
        steps: int,
        group: ProcessGroup,
        accumulate: int = 1,
        rate_factors: Mapping[nn.Module, float] | None = None,
        *,
        final_rate: float = 0,
    ) -> None:
        self.steps, self.done, self._final_rate = steps, 0, final_rate
        self._objective, self._schedule = objective, schedule
        self._group, self._accumulate = group, accumulate
        self._parameters = [p for p in objective.parameters() if p.requires_grad]
        factors = {p: f for module, f in (rate_factors or {}).items() for p in module.parameters()}
        by_factor: dict[float, list[nn.Parameter]] = {}
        for parameter in self._parameters:
            by_factor.setdefault(factors.get(parameter, 1.0), []).append(parameter)
        self._optimiser = torch.optim.AdamW(
            [{"params": members, "factor": factor} for factor, members in by_factor.items()],
            weight_decay=schedule.weight_decay,
        )
        self._diverged_steps = torch.zeros((), dtype=torch.int64, device=group.device)
        self._parallel = None
        if group.size > 1:
            self._parallel = DistributedDataParallel(objective, broadcast_buffers=False)

    def step(self, batch: Sequence[Tensor | range]) -> Tensor:
        """Update the weights once, and return the mean loss over the whole batch.

        The batch is on the device. Nothing here waits for a GPU, so `check` reports divergence.
        """
        count, group = len(batch[0]), self._group
        if count < group.size:
            raise NimarkError(f"{group.size} processes cannot share a batch of {count}. Use fewer.")
        own = np.array_split(range(count), group.size)[group.rank]
        parts = np.array_split(own, min(self._accumulate, len(own)))
        self._optimiser.zero_grad()
        loss = torch.zeros((), device=group.device)
        for part in parts:
            no_sync = self._parallel.no_sync if self._parallel and part is not parts[-1] else None
            with (no_sync or contextlib.nullcontext)():
                inputs = (each[int(part[0]) : int(part[-1]) + 1] for each in batch)
                share = (self._parallel or self._objective)(*inputs).sum() / count
                # DistributedDataParallel takes the mean over processes, and the sum is wanted.
                (share * group.size).backward()
            loss += share.detach()
        norm = nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM)
        self._diverged_steps += ~norm.isfinite()
        rate = learning_rate_share(self.done, self.steps, self._schedule.warm_up, self._final_rate)
        for options in self._optimiser.param_groups:
            options["lr"] = self._schedule.learning_rate * rate * options["factor"]
        self._optimiser.step()
        self.done += 1
        return group.sum_on_device(loss)

    def check(self) -> None:
        """Refuse to go on if a gradient was not finite. All later ones are then not finite too."""
        if count := int(self._diverged_steps):
            first = self.done - count
            raise NimarkError(f"Training diverged at step {first}. Lower the learning rate.")

    def save(self, path: Path, header: dict[str, Any]) -> None:
        """Write the weights, the optimiser's state and `header`, in the main process only."""
        self.check()
        if self._group.is_main:
            write_tensors(path, _STATE_KIND, self._state(), {**header, "done": self.done})

    def resume(self, path: Path | None) -> None:
        """Load the state file that the main process names, if any. Every process must call it."""
        saved, header = read_tensors(path, _STATE_KIND) if path else ({}, {"done": 0})
        self.done = int(self._group.broadcast(torch.tensor(header["done"])))
        if not self.done:
            return
        for name, tensor in self._state().items():
            if self._group.is_main and (name not in saved or saved[name].shape != tensor.shape):
                raise NimarkError(f"{path}: belongs to another model. Delete it to start afresh.")
            tensor.copy_(self._group.broadcast(saved.get(name, tensor)))

    def _state(self) -> dict[str, Tensor]:
        state = dict(self._objective.state_dict())
        for index, parameter in enumerate(self._parameters):
            moments = self._optimiser.state[parameter]
            moments.setdefault("step", torch.zeros(()))
            for name in ("exp_avg", "exp_avg_sq"):
                moments.setdefault(name, torch.zeros_like(parameter))
            state |= {f"adamw.{index}.{name}": value for name, value in moments.items()}
        return state

"""Taking a trainer's steps so that a killed training can resume, and timing them beforehand."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pydantic import BaseModel
from torch import Tensor

from nimark.noise.fitted import FittedNoise
from nimark.training.loop import Trainer

OTHER_TRAINING = "training with another recipe or other covers"
_SAVE_EVERY_S = 20.0
_TIMED_STEPS = 3
_GPU_STEPS_AT_ONCE = 50


class Step(NamedTuple):
    stage: str
    done: int
    steps: int
    loss: float | None = None


def training_identity(recipe: BaseModel, covers: Tensor, fitted: Iterable[FittedNoise]) -> str:
    """Hash all that decides the weights, so that only the same call resumes a state file."""
    # Accumulation changes only the memory used, so it may be raised after running out.
    digest = hashlib.sha256(recipe.model_dump_json(exclude={"accumulate"}).encode())
    digest.update(covers.contiguous().numpy().data)
    return digest.hexdigest() + "".join(layer.hash for layer in fitted)


def remaining_steps(
    trainer: Trainer, step: Callable[[], Tensor], state_path: Path | None, header: dict[str, Any]
) -> Iterator[tuple[int, float]]:
    """Yield the number and the loss of each `step` until the trainer is done, and save its state.

    Reading a loss waits for a GPU, so its losses come in groups.
    """
    saved_at = time.monotonic() - _SAVE_EVERY_S
    unread: list[Tensor] = []
    while trainer.done < trainer.steps:
        unread.append(step())
        last = trainer.done == trainer.steps
        if last or unread[0].is_cpu or len(unread) == _GPU_STEPS_AT_ONCE:
            trainer.check()
            if state_path and (last or time.monotonic() - saved_at >= _SAVE_EVERY_S):
                trainer.save(state_path, header)
                saved_at = time.monotonic()
            yield from enumerate(torch.stack(unread).tolist(), trainer.done - len(unread) + 1)
            unread = []


def time_steps_s(step: Callable[[], Tensor], steps: int) -> float:
    """Estimate the seconds of so many steps, by timing a few real ones."""
    times = []
    for _ in range(min(_TIMED_STEPS, steps)):
        start = time.perf_counter()
        float(step())  # It waits for a GPU.
        times.append(time.perf_counter() - start)
    return min(times) * steps

"""One process, or the several that `torchrun` starts, behind one interface."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from nimark.devices import pick_device
from nimark.errors import NimarkError


@dataclass(frozen=True)
class ProcessGroup:
    """The processes that train together, and this one's rank. Only the main one writes files."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def broadcast(self, tensor: Tensor) -> Tensor:
        """Return the main process's values. Every process must call it, with the same shape."""
        if self.size == 1:
            return tensor
        shared = tensor.detach().to(self.device, copy=True).contiguous()
        distributed.broadcast(shared, 0)
        return shared.to(tensor.device)

    def sum(self, value: float) -> float:
        """Sum a number over all processes. Every process must call it."""
        if self.size == 1:
            return value
        return float(self.sum_on_device(torch.tensor(value, device=self.device)))

    def sum_on_device(self, tensor: Tensor) -> Tensor:
        """Sum a tensor over all processes, in place and without waiting for the result."""
        if self.size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def barrier(self) -> None:
        """Wait until every process has called this."""
        self.sum(0)


@contextmanager
def join_process_group(device: str | torch.device = "auto") -> Iterator[ProcessGroup]:
    """Join the processes that `torchrun` names in the environment, or else run alone."""
    picked = pick_device(device)
    if os.environ.get("WORLD_SIZE", "1") == "1" or "RANK" not in os.environ:
        yield ProcessGroup(picked)
        return
    if picked.type == "mps":
        raise NimarkError("Several processes cannot train on MPS. Use one, or --device cpu.")
    if picked.type == "cuda":
        picked = pick_device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}")
        torch.cuda.set_device(picked.index or 0)
    use_nccl = picked.type == "cuda" and distributed.is_nccl_available()
    distributed.init_process_group("nccl" if use_nccl else "gloo")
    try:
        yield ProcessGroup(picked, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()

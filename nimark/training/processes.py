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
    """This process's place among those that train together. Only the leader writes files."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def share(self, tensor: Tensor) -> Tensor:
        """The leader's values. Every process must call it, with the same shape."""
        if self.size == 1:
            return tensor
        shared = tensor.detach().to(self.device, copy=True).contiguous()
        distributed.broadcast(shared, 0)
        return shared.to(tensor.device)

    def total(self, value: float) -> float:
        """The sum over all processes. Every process must call it."""
        if self.size == 1:
            return value
        summed = torch.tensor(value, device=self.device)
        distributed.all_reduce(summed)
        return float(summed)


@contextmanager
def join_process_group(device: str | torch.device = "auto") -> Iterator[ProcessGroup]:
    """Join the processes that `torchrun` names in the environment, or else work alone."""
    place = pick_device(device)
    if os.environ.get("WORLD_SIZE", "1") == "1" or "RANK" not in os.environ:
        yield ProcessGroup(place)
        return
    if place.type == "mps":
        raise NimarkError("Several processes cannot train on MPS. Use one, or --device cpu.")
    if place.type == "cuda":
        place = pick_device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}")
        torch.cuda.set_device(place.index or 0)
    use_nccl = place.type == "cuda" and distributed.is_nccl_available()
    distributed.init_process_group("nccl" if use_nccl else "gloo")
    try:
        yield ProcessGroup(place, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()

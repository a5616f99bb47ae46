"""Chooses the device that a model runs on, and gets data to it without making the CPU wait."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from nimark.errors import NimarkError

_PIECE_BYTES = 32_000_000


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Choose a device by name, such as `cuda:1`. `auto` tries CUDA, Apple's MPS, then the CPU."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available = {"cuda": bool(gpus), "mps": torch.backends.mps.is_available(), "cpu": True}
    present = [kind for kind in available if available[kind]]
    wanted = present[0] if name == "auto" else str(name).removesuffix(":0")
    if wanted in present + gpus:
        return torch.device(wanted)
    if wanted.partition(":")[0] in ("cuda", "mps"):
        raise NimarkError(
            f"The device {wanted!r} is not available to torch {torch.__version__} here. "
            "Check the driver and the torch build, or use --device cpu."
        )
    raise NimarkError(f"Unknown device {wanted!r}. Choose auto, cpu, cuda or mps.")


def full_precision(device: torch.device) -> AbstractContextManager[object]:
    """Turn off TF32, whose ten bits of mantissa are too few to agree with keys made on a CPU."""
    if device.type != "cuda":
        return nullcontext()
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


def staging_tensor(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Return an empty CPU tensor from which a copy to `device` needs no further copy.

    For CUDA it is pinned. Torch keeps such memory, and reuses it once its copy has ended.
    """
    return torch.empty(shape, dtype=dtype, pin_memory=device.type == "cuda")


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a tensor to a device. A plain copy would first wait for all of a GPU's queued work."""
    if tensor.device.type != "cpu" or device.type in ("cpu", "mps"):
        return tensor.to(device)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def keep_on(device: torch.device, data: Tensor) -> Tensor:
    """Move training data to a GPU once, unless it would take over a quarter of its free memory."""
    if device.type == "cuda" and 4 * data.nbytes > torch.cuda.mem_get_info(device)[0]:
        return data
    return data.to(device)


@functools.lru_cache(maxsize=64)
@torch.inference_mode(False)
def constant(values: tuple[Any, ...], device: torch.device) -> Tensor:
    """Return floats that are copied to the device only once. Do not change them."""
    return torch.tensor(values, dtype=torch.float32, device=device)


def generator_on(device: torch.device, generator: torch.Generator) -> torch.Generator:
    """Return a generator for draws on a device. For a GPU, it is seeded from the CPU's."""
    if device.type not in ("cuda", "mps"):
        return generator
    return torch.Generator(device).manual_seed(int(torch.randint(2**62, (), generator=generator)))


def pieces_on(device: torch.device, pictures: Tensor) -> Iterator[Tensor]:
    """Yield a batch on the device, in pieces. Each copy to a GPU overlaps the work before it."""
    if device.type == "cpu" or not len(pictures):
        # One picture stays in a processor's cache.
        yield from (picture.to(device) for picture in pictures.split(1))
        return
    pieces = pictures.split(max(1, _PIECE_BYTES // pictures[0].nbytes))
    if device.type != "cuda":
        yield from (send(piece, device) for piece in pieces)
        return
    computing, copying = torch.cuda.current_stream(device), _copy_stream(device)
    for piece in pieces:
        if piece.device.type != "cpu":
            yield piece.to(device)
            continue
        # Memory that is not pinned would make the copy wait. Pinned memory is used as it is.
        pinned = piece.pin_memory()
        with torch.cuda.stream(copying):
            moved = pinned.to(device, non_blocking=True)
        computing.wait_stream(copying)
        # Else the next copy could be given this memory while it is still being read.
        moved.record_stream(computing)
        yield moved


@functools.cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)

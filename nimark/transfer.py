"""Brings pictures to a model's device, in pieces."""

import functools
from collections.abc import Iterator

import torch
from torch import Tensor

_PIECE_BYTES = 32_000_000


def pieces_on(device: torch.device, pictures: Tensor) -> Iterator[Tensor]:
    """Consecutive parts of the batch. No call waits for a GPU, so a copy overlaps earlier work."""
    if device.type != "cuda" or not len(pictures):
        # One picture stays in a processor's cache.
        yield from (picture.to(device) for picture in pictures.split(1))
        return
    computing, copying = torch.cuda.current_stream(device), _copy_stream(device)
    for piece in pictures.split(max(1, _PIECE_BYTES // pictures[0].nbytes)):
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

"""Pairs as rows of a temporary file, and the batches that fine-tuning reads from it."""

import hashlib
import tempfile
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import count
from pathlib import Path

import torch
from torch import Tensor

from nimark.devices import send, staging_tensor
from nimark.training.batches import batch_indices, epoch_order

_BATCHES_AHEAD = 4


class PairFile:
    """Each row is one pair, as 16-bit floats. Only the rows that are read take memory.

    The system deletes the file when it is closed, or when the process is killed.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._lock = threading.Lock()
        self._digest = hashlib.sha256()
        self._row_length = 0
        self.pictures: list[int] = []
        """A label for each row. Rows that show one picture share it, and form no wrong pair."""

    def __len__(self) -> int:
        return len(self.pictures)

    @property
    def hash(self) -> str:
        return self._digest.hexdigest()

    def add(self, row: Tensor, picture: int) -> None:
        data = row.half().numpy().data
        with self._lock:
            self._file.seek(len(self) * data.nbytes)
            self._file.write(data)
        self._digest.update(data)
        self._row_length = len(row)
        self.pictures.append(picture)

    def in_order(
        self, size: int, device: torch.device, limit: int | None = None
    ) -> Iterator[Tensor]:
        """Yield the first `limit` rows once, in batches of floats on a device."""
        for numbers in torch.arange(len(self))[:limit].split(size):
            yield send(self._stage(numbers.tolist(), device), device).float()

    def batches(
        self, size: int, seed: int, first_step: int, device: torch.device
    ) -> Generator[Tensor, None, None]:
        """Yield batches for ever. Each depends only on its step, and is read ahead in a thread."""
        order = lru_cache(2)(partial(epoch_order, len(self), seed, torch.device("cpu"), "pairs"))

        def stage(step: int) -> Tensor:
            return self._stage(batch_indices(order, len(self), size, step).tolist(), device)

        with ThreadPoolExecutor(1) as thread:
            futures = (thread.submit(stage, step) for step in count(first_step))
            waiting = deque(next(futures) for _ in range(_BATCHES_AHEAD))
            for future in futures:
                waiting.append(future)
                yield send(waiting.popleft().result(), device).float()

    def close(self) -> None:
        self._file.close()

    def _stage(self, numbers: Sequence[int], device: torch.device) -> Tensor:
        rows = staging_tensor((len(numbers), self._row_length), torch.half, device)
        # A memory map would count every row that was ever read as this process's memory.
        with self._lock:
            for row, number in zip(rows.numpy(), numbers, strict=True):
                self._file.seek(number * row.nbytes)
                self._file.readinto(row.data)
        return rows


def pack(*parts: Tensor) -> Tensor:
    """Join one pair's tensors into a row."""
    return torch.cat([part.flatten().half() for part in parts])


def unpack(rows: Tensor, *shapes: Sequence[int]) -> list[Tensor]:
    """Split a batch of rows into the tensors that `pack` joined."""
    parts = rows.split([torch.Size(shape).numel() for shape in shapes], 1)
    return [part.reshape(-1, *shape) for part, shape in zip(parts, shapes, strict=True)]

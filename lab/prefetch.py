"""Preparing batches in threads, a few batches ahead of their use."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Done = TypeVar("Done")

_MAX_THREADS = 8


def thread_count() -> int:
    """Count the usable cores. A cluster job may be allowed only a few of its machine's."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, _MAX_THREADS)


def read_ahead(
    work: Callable[[Sequence[Item]], Done], items: Sequence[Item], size: int
) -> Iterator[tuple[Sequence[Item], Done]]:
    """Yield each batch of `size` items, in order, with the result of `work` on it."""
    workers = thread_count()
    waiting: deque[tuple[Sequence[Item], Future[Done]]] = deque()
    with ThreadPoolExecutor(workers) as threads:
        for start in range(0, len(items), size):
            batch = items[start : start + size]
            waiting.append((batch, threads.submit(work, batch)))
            if len(waiting) > workers + 1:
                yield waiting[0][0], waiting.popleft()[1].result()
        while waiting:
            yield waiting[0][0], waiting.popleft()[1].result()

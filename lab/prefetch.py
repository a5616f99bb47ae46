"""Preparing items or batches on every core, a few ahead of their use."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Done = TypeVar("Done")

_MAX_THREADS = 8
_thread_pools = cache(ThreadpoolController)


def thread_count() -> int:
    """Count the usable cores. A cluster job may be allowed only a few of its machine's."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, _MAX_THREADS)


def map_ahead(work: Callable[[Item], Done], items: Iterable[Item]) -> Iterator[Future[Done]]:
    """Start `work` on a few items at a time, and yield the futures in order."""
    workers = thread_count() + 1  # One may be waiting for the disk or the catalog.
    waiting: deque[Future[Done]] = deque()
    # After each small product, the threads of NumPy's BLAS would spin on the other cores.
    with _thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(workers) as threads:
        for item in items:
            waiting.append(threads.submit(work, item))
            if len(waiting) > workers + 1:
                yield waiting.popleft()
        while waiting:
            yield waiting.popleft()


def read_ahead(
    work: Callable[[Sequence[Item]], Done], items: Sequence[Item], size: int
) -> Iterator[tuple[Sequence[Item], Done]]:
    """Yield each batch of `size` items, in order, with the result of `work` on it."""
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    for batch, outcome in zip(batches, map_ahead(work, batches), strict=True):
        yield batch, outcome.result()

"""Timing for benchmarks that compare two pieces of work."""

import time
from collections.abc import Callable

import numpy as np


def medians_s(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """Timed in turns, so that a slow moment of the machine meets them all."""
    times = np.empty((rounds, len(works)))
    for turn, index in np.ndindex(times.shape):
        began = time.perf_counter()
        works[index]()
        times[turn, index] = time.perf_counter() - began
    return np.median(times, axis=0).tolist()

"""Timing for benchmarks that compare two pieces of work."""

import time
from collections.abc import Callable

import numpy as np


def medians_s(*functions: Callable[[], object], rounds: int = 5) -> list[float]:
    """Return each function's median time. They alternate, so that all see the same load."""
    times = np.empty((rounds, len(functions)))
    for turn, index in np.ndindex(times.shape):
        began = time.perf_counter()
        functions[index]()
        times[turn, index] = time.perf_counter() - began
    return np.median(times, axis=0).tolist()

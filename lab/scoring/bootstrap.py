"""95% intervals. Covers are resampled, not photos: photos of one cover are not independent."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 2000
_MAX_CACHED_WEIGHTS = 4_000_000


class Interval(NamedTuple):
    """A mean over photos. With a single cover there are no bounds."""

    mean: float
    low: float | None
    high: float | None


def interval(values: ArrayLike, covers: ArrayLike) -> Interval:
    """Return the mean of `values`, with its seeded percentile interval.

    `covers` has a label for each value, such as its `picture_id`.
    """
    numbers, labels = np.asarray(values, np.float64), np.asarray(covers)
    if numbers.ndim != 1 or numbers.shape != labels.shape or not numbers.size:
        raise ValueError("an interval needs at least one value, and one cover for each")
    cover = np.unique(labels, return_inverse=True)[1]
    totals = np.stack([np.bincount(cover, numbers), np.bincount(cover)], axis=1, dtype=np.float64)
    if len(totals) < 2:
        return Interval(float(numbers.mean()), None, None)
    # Sorted, so that the interval does not depend on how a lab numbers its covers.
    totals = totals[np.lexsort(totals.T)]
    sums, counts = _resampled(totals).T
    low, high = np.quantile(sums / counts, [0.025, 0.975])
    return Interval(float(numbers.mean()), float(low), float(high))


def paired_interval(values: ArrayLike, reference: ArrayLike, covers: ArrayLike) -> Interval:
    """Return the mean of `values - reference`, where both were measured on the same photos."""
    if np.shape(values) != np.shape(reference):
        raise ValueError("paired values must be as many as their references")
    return interval(np.asarray(values, np.float64) - np.asarray(reference, np.float64), covers)


def _resampled(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the column sums of each resample of the rows."""
    count = len(totals)
    if count * RESAMPLES <= _MAX_CACHED_WEIGHTS:
        return _weights(count) @ totals
    # Errors are whole numbers of bits, so many covers have far fewer distinct totals.
    distinct, copies = np.unique(totals, axis=0, return_counts=True)
    random = np.random.default_rng(0)
    if 8 * len(distinct) < count:
        return np.stack(
            [random.multinomial(count, copies / count) @ distinct for _ in range(RESAMPLES)]
        )
    return np.stack([_draw(random, count) @ totals for _ in range(RESAMPLES)])


@lru_cache(maxsize=4)
def _weights(count: int) -> NDArray[np.float64]:
    """Draw the resamples. Most cells of a table have equally many covers, so it is cached."""
    random = np.random.default_rng(0)
    drawn = random.integers(count, size=(RESAMPLES, count)) + count * np.arange(RESAMPLES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float64)


def _draw(random: np.random.Generator, count: int) -> NDArray[np.float64]:
    return np.bincount(random.integers(count, size=count), minlength=count).astype(np.float64)

"""Wrong pairs: reading each key with the photos of other pictures."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lab.methods import Bits

K = 10
"""The number of wrong photos that U-BER takes for each right one."""
MAX_PAIRS = 1_000_000
_PAIRS_PER_BATCH = 2048

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class WrongPairs:
    """Counts of wrong bits. U-BER is `u_errors / u_photos / message_bits`."""

    histogram: Mapping[int, int] = field(default_factory=dict)
    """How many wrong pairs had each number of wrong bits."""
    u_errors: float = 0.0
    """Summed over right photos: the mean number of wrong bits against their K wrong photos."""
    u_photos: int = 0
    k: int | None = None
    """The fewest wrong photos that any right photo had."""
    own_unmarked: Mapping[int, int] = field(default_factory=dict)
    """As `histogram`, for each photo of an unmarked cover with that cover's own message."""
    unmarked_missing: int = 0
    """The shots of unmarked covers that are in no pair: failed, excluded or not decoded."""
    unavailable: bool = False
    """Some pairs are missing, as the method is not installed and they were never measured."""

    @property
    def count(self) -> int:
        return sum(self.histogram.values())


def pool(parts: Iterable[WrongPairs]) -> WrongPairs:
    """Add up treatments. Pairs are never formed across them."""
    listed = list(parts)
    if any(part.unavailable for part in listed):  # The others alone could hide a false accept.
        return WrongPairs(unavailable=True)
    histogram: Counter[int] = Counter()
    own_unmarked: Counter[int] = Counter()
    for part in listed:
        histogram.update(part.histogram)
        own_unmarked.update(part.own_unmarked)
    return WrongPairs(
        dict(histogram),
        sum(part.u_errors for part in listed),
        sum(part.u_photos for part in listed),
        min((part.k for part in listed if part.k), default=None),
        dict(own_unmarked),
        sum(part.unmarked_missing for part in listed),
    )


def measure_wrong_pairs(
    read: Callable[[NDArray[Any], NDArray[Any]], Bits],
    keys: NDArray[Any],
    messages: Bits,
    features: NDArray[Any],
    key_of_photo: Indices,
    picture_of_key: Indices,
) -> WrongPairs:
    """Measure one treatment. Keys with equal `picture_of_key` belong to the same picture."""
    errors = partial(pair_errors, read, keys, messages, features)
    picture_of_photo = picture_of_key[key_of_photo]
    if len(np.unique(picture_of_photo)) < 2:
        return WrongPairs()
    others = _WrongPhotos(picture_of_photo)
    random = np.random.default_rng(0)

    available = others.count(picture_of_key)
    ends = np.cumsum(available)
    chosen = sample_of_pairs(int(ends[-1]), random)
    key = np.searchsorted(ends, chosen, side="right")
    photo = others.pick(picture_of_key[key], chosen - (ends - available)[key])
    histogram = np.bincount(errors(key, photo))

    each = others.count(picture_of_photo)
    ks = np.minimum(each, K)
    ranks = np.concatenate([random.choice(n, k, False) for n, k in zip(each, ks, strict=True)])
    right = np.repeat(np.arange(len(ks)), ks)
    u_errors = errors(key_of_photo[right], others.pick(picture_of_photo[right], ranks)) / ks[right]
    return WrongPairs(
        {int(n): int(histogram[n]) for n in np.flatnonzero(histogram)},
        float(u_errors.sum()),
        len(ks),
        int(ks.min()),
    )


def sample_of_pairs(total: int, random: np.random.Generator) -> Indices:
    return np.arange(total) if total <= MAX_PAIRS else random.choice(total, MAX_PAIRS, False)


def pair_errors(
    read: Callable[[NDArray[Any], NDArray[Any]], Bits],
    keys: NDArray[Any],
    messages: Bits,
    features: NDArray[Any],
    key: Indices,
    photo: Indices,
) -> Indices:
    """Count the wrong bits of each pair of a `key` and a `photo`."""
    counts = np.empty(len(key), np.int64)
    for start in range(0, len(key), _PAIRS_PER_BATCH):
        part = slice(start, start + _PAIRS_PER_BATCH)
        wrong = read(keys[key[part]], features[photo[part]]) != messages[key[part]]
        counts[part] = np.bitwise_count(np.packbits(wrong, axis=1)).sum(axis=1)
    return counts


class _WrongPhotos:
    """Numbers the photos that do not show a given picture, without listing them."""

    def __init__(self, picture_of_photo: Indices) -> None:
        self._order = np.argsort(picture_of_photo, kind="stable")
        self._sorted = picture_of_photo[self._order]

    def count(self, pictures: Indices) -> Indices:
        start, end = self._own(pictures)
        return len(self._order) - (end - start)

    def pick(self, pictures: Indices, ranks: Indices) -> Indices:
        start, end = self._own(pictures)
        return self._order[np.where(ranks < start, ranks, ranks + end - start)]

    def _own(self, pictures: Indices) -> tuple[Indices, Indices]:
        return self._sorted.searchsorted(pictures), self._sorted.searchsorted(pictures, "right")

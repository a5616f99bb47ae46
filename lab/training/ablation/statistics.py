"""A variant's statistics over its seeds, and the interval of its difference from the reference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lab.scoring.summary import Summary
from lab.tables import Interval, interval

BOUND_U_BER = (40, 60)
# Student's two-sided 95% quantiles by degrees of freedom. Between two entries, the wider applies.
_STUDENT = {1: 12.71, 2: 4.31, 3: 3.19, 4: 2.78, 5: 2.58, 7: 2.37, 9: 2.27, 14: 2.15, 29: 2.05}


@dataclass(frozen=True)
class SeedStats:
    """Rates in percent: means over seeds, except that `closest_wrong` is the lowest."""

    ber: float | None
    ber_sd: float | None
    u_ber: float | None
    u_ber_sd: float | None
    closest_wrong: float | None
    false_accepts: float | None
    false_rejects: float | None
    difference: float | None
    difference_low: float | None
    difference_high: float | None
    verdict: str


def difference_over_seeds(differences: ArrayLike, covers: ArrayLike) -> Interval:
    """Return the mean of paired differences (seeds, photos), with a 95% interval.

    The half-widths over seeds (Student's t) and over covers (bootstrap) add in quadrature.
    """
    table = np.asarray(differences, np.float64)
    mean, low, high = interval(table.mean(0), covers)
    if len(table) < 2 or low is None or high is None:
        return Interval(mean, None, None)
    quantile = _STUDENT[max(degrees for degrees in _STUDENT if degrees < len(table))]
    seeds = quantile * table.mean(1).std(ddof=1) / math.sqrt(len(table))
    return Interval(
        mean, mean - math.hypot(mean - low, seeds), mean + math.hypot(high - mean, seeds)
    )


def combine(summaries: Sequence[Summary], difference: Interval | None) -> SeedStats:
    """Combine the summaries of a variant's seeds. A reference has no `difference`."""

    def values(name: str) -> list[float]:
        return [value for each in summaries if (value := getattr(each, name)) is not None]

    def mean(name: str) -> float | None:
        return float(np.mean(values(name))) if values(name) else None

    def deviation(name: str) -> float | None:
        return float(np.std(values(name), ddof=1)) if len(values(name)) > 1 else None

    change, low, high = difference or (None, None, None)
    return SeedStats(
        mean("ber"),
        deviation("ber"),
        mean("u_ber"),
        deviation("u_ber"),
        min(values("closest_wrong"), default=None),
        mean("false_accepts"),
        mean("false_rejects"),
        change,
        low,
        high,
        _verdict(values("u_ber"), difference),
    )


def _verdict(u_bers: Sequence[float], difference: Interval | None) -> str:
    # A key that ignores its picture has the lowest BER, which must not be reported as a gain.
    if any(not BOUND_U_BER[0] <= u_ber <= BOUND_U_BER[1] for u_ber in u_bers):
        return "not bound"
    if difference is None:
        return ""
    if difference.low is None or difference.high is None or not u_bers:
        return "unknown"
    if difference.low <= 0 <= difference.high:
        return "within the spread"
    return "better" if difference.mean < 0 else "worse"

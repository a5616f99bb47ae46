"""The figures for a set of shots. BER never stands alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from lab.scores import Outcome, Scores
from lab.wrong_pairs import K, pool

CORNERS_LABELS = {
    "markers": "corners from markers",
    "given": "alignment given (corners)",
    "whole": "alignment given (already cropped)",
    "detected": "outline detected from the photo",
}


@dataclass(frozen=True)
class Summary:
    """Rates are in percent, and None where they cannot be computed.

    `planned`, `captured`, `failed`, `pending` and `decoded` count every shot. The rates rest on
    `n` decoded ones, which is without the `excluded` and the `left_out`.
    """

    simulated: bool
    planned: int
    captured: int
    failed: int
    pending: int
    decoded: int
    retakes: int
    excluded: int
    left_out: int
    n: int
    ber: float | None
    u_ber: float | None
    u_ber_k: int | None
    closest_wrong: float | None
    wrong_pairs: int
    threshold: float | None
    false_accepts: float | None
    false_rejects: float | None


def summarise(scores: Scores, outcomes: Sequence[Outcome] | None = None) -> Summary:
    """Summarise all of `scores`, or the part of its outcomes that makes up whole conditions."""
    outcomes = scores.outcomes if outcomes is None else outcomes
    bits, threshold = scores.method.message_bits, scores.method.threshold
    states = Counter(outcome.state for outcome in outcomes)
    counted = [outcome for outcome in outcomes if outcome.counts]
    others = [outcome for outcome in outcomes if not outcome.counts]
    errors = [outcome.errors for outcome in counted if outcome.errors is not None]
    conditions = dict.fromkeys(outcome.condition for outcome in outcomes)
    wrong = pool(scores.wrong_pairs[key] for key in conditions if key in scores.wrong_pairs)
    false_accepts = false_rejects = None
    if threshold is not None:
        accepted = sum(n for count, n in wrong.histogram.items() if count / bits <= threshold)
        false_accepts = _percent(accepted, wrong.count)
        # A shot that failed, or whose photo cannot be read, was tried and gave no match.
        tried = len(counted) - states["pending"] + sum(o.state == "pending" for o in others)
        matches = sum(count / bits <= threshold for count in errors)
        awaiting_bits = states["captured"] and not any(o.errors is not None for o in outcomes)
        false_rejects = None if awaiting_bits else _percent(tried - matches, tried)
    return Summary(
        simulated=scores.method.simulated or any(key.simulated for key in conditions),
        planned=len(outcomes),
        captured=states["captured"],
        failed=states["failed"],
        pending=states["pending"],
        decoded=len(errors) + sum(outcome.errors is not None for outcome in others),
        retakes=sum(outcome.attempts - 1 for outcome in outcomes if outcome.attempts > 1),
        excluded=sum(outcome.excluded is not None for outcome in others),
        left_out=sum(outcome.left_out for outcome in others),
        n=len(errors),
        ber=_percent(sum(errors), len(errors) * bits),
        u_ber=_percent(wrong.u_errors, wrong.u_photos * bits),
        u_ber_k=wrong.k,
        closest_wrong=_percent(min(wrong.histogram), bits) if wrong.histogram else None,
        wrong_pairs=wrong.count,
        threshold=None if threshold is None else 100 * threshold,
        false_accepts=false_accepts,
        false_rejects=false_rejects,
    )


def summarise_by_corners(scores: Scores) -> dict[str, Summary]:
    """One summary for each source of corners, as these are not comparable."""
    groups = {
        source: [item for item in scores.outcomes if item.condition.corners_from == source]
        for source in CORNERS_LABELS
    }
    return {source: summarise(scores, group) for source, group in groups.items() if group}


def format_percent(value: float | None) -> str:
    """Two decimals, but never a zero for what is not one."""
    if value is None:
        return "–"
    return f"{value:.2f}" if value == 0 or abs(value) >= 0.005 else f"{value:.1g}"


def describe(summary: Summary) -> list[str]:
    """The summary as lines for a person."""

    def rate(value: float | None) -> str:
        return "–" if value is None else f"{format_percent(value)}%"

    few = f" (only {summary.u_ber_k} wrong photos each)" if (summary.u_ber_k or K) < K else ""
    lines = [
        f"shots          {summary.planned} planned, {summary.captured} captured, "
        f"{summary.failed} failed, {summary.pending} pending, {summary.retakes} retakes",
        f"BER            {rate(summary.ber)} (n = {summary.n})",
        f"U-BER          {rate(summary.u_ber)}{few}",
        f"closest wrong  {rate(summary.closest_wrong)} ({summary.wrong_pairs:,} wrong pairs)",
        f"false accepts  {rate(summary.false_accepts)} (threshold {rate(summary.threshold)})",
        f"false rejects  {rate(summary.false_rejects)} (a failed shot counts as one)",
    ]
    if summary.excluded:
        lines.append(f"excluded       {summary.excluded} captures")
    if summary.left_out:
        lines.append(
            f"left out       {summary.left_out} shots whose covers trained or selected the "
            "method; --include-seen counts them"
        )
    return lines


def _percent(part: float, whole: float) -> float | None:
    return 100 * part / whole if whole else None

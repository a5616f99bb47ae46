"""The counts and rates of a set of shots. BER always comes with the rates of wrong pairs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter

from captures.catalog import CornersFrom, Outcome, ShotState
from lab.formatting import format_number
from lab.methods import Method
from lab.methods.protocol import ExternalMethod
from lab.scoring.roc import FALSE_POSITIVE_RATES, Roc
from lab.scoring.scores import Scores
from lab.scoring.wrong_pairs import K, WrongPairs, pool

CORNERS_LABELS: dict[str, str] = {
    CornersFrom.MARKERS: "corners from markers",
    CornersFrom.GIVEN: "alignment given (corners)",
    CornersFrom.WHOLE: "alignment given (already cropped)",
    CornersFrom.DETECTED: "outline detected from the photo",
    CornersFrom.COVER: "aligned to the cover",
}


@dataclass(frozen=True)
class _Counts:
    simulated: bool
    planned: int
    captured: int
    failed: int
    pending: int
    decoded: int
    retakes: int
    excluded: int
    left_out: int


@dataclass(frozen=True)
class Rates:
    """In percent, and None where a rate cannot be computed."""

    n: int
    ber: float | None
    u_ber: float | None
    u_ber_k: int | None
    closest_wrong: float | None
    wrong_pairs: int
    threshold: float | None
    false_accepts: float | None
    false_rejects: float | None


@dataclass(frozen=True)
class Summary(Rates, _Counts):
    """The counts of some shots, and then their rates.

    planned = captured + failed + pending, and captured = n + undecoded + excluded + left_out.
    The `duplicates` are in no other count.
    """

    undecoded: int = 0
    duplicates: int = 0
    corners_added: int = 0
    revised: int = 0
    cover_copies: int = 0
    ber_with_excluded: float | None = None
    false_accepts_with_excluded: float | None = None
    false_rejects_with_excluded: float | None = None
    auc: float | None = None
    """From 0 to 1. Here and in the next two, a failed or undecoded shot is a miss."""
    tpr_at_fpr: dict[str, float | None] = field(
        default_factory=lambda: dict.fromkeys(FALSE_POSITIVE_RATES), hash=False
    )
    """By the false-positive rate as a fraction. None where there are too few wrong pairs."""
    message_accuracy: float | None = None
    """The shots whose whole message was read with no wrong bit."""
    threshold_given: bool = False
    """Whether `threshold` is the user's, and not the method's."""
    unmarked: int = 0
    """The photos of unmarked covers that an embedding method read with their covers' messages."""
    unmarked_accepts: float | None = None
    """How many of those match. They are also among the wrong pairs."""
    unmarked_missing: int = 0
    """The shots of unmarked covers that failed, or are excluded or not decoded."""


def compute_rates(
    method: Method,
    errors: Sequence[int],
    wrong: WrongPairs,
    tried: int,
    given_threshold: float | None = None,
) -> Rates:
    """Compute the rates from each decoded photo's wrong bits, and from the wrong pairs.

    `tried` also counts the shots that gave no bits. Each of those is a false reject.
    """
    bits, threshold = method.message_bits, _limit(method, given_threshold)
    percent = false_rejects = None
    if threshold is not None:
        percent = 100 * threshold if given_threshold is None else round(100 * given_threshold, 10)
        matches = sum(count / bits <= threshold for count in errors)
        false_rejects = _percent(tried - matches, tried)
    return Rates(
        n=len(errors),
        ber=_percent(sum(errors), len(errors) * bits),
        u_ber=_percent(wrong.u_errors, wrong.u_photos * bits),
        u_ber_k=wrong.k,
        closest_wrong=_percent(min(wrong.histogram), bits) if wrong.histogram else None,
        wrong_pairs=wrong.count,
        threshold=percent,
        false_accepts=_accepted(wrong.histogram, bits, threshold),
        false_rejects=false_rejects,
    )


def _limit(method: Method, given_threshold: float | None) -> float | None:
    # As floats, 0.7 / 100 is less than 7 / 1000, but 7 wrong bits of 1,000 must be a match.
    return method.threshold if given_threshold is None else given_threshold + 1e-12


def _accepted(histogram: Mapping[int, int], bits: int, limit: float | None) -> float | None:
    if limit is None:
        return None
    accepted = sum(n for count, n in histogram.items() if count / bits <= limit)
    return _percent(accepted, sum(histogram.values()))


def summarise(scores: Scores, outcomes: Sequence[Outcome] | None = None) -> Summary:
    """Summarise the outcomes that make up whole treatments, or else each shot's first outcome."""
    if outcomes is None:
        outcomes = [outcome for outcome in scores.outcomes if not outcome.is_second]
        scores = scores.with_outcomes(outcomes) if len(outcomes) < len(scores.outcomes) else scores
    summary = _summary(scores, outcomes)
    if not summary.excluded:
        return summary
    restored = [o if o.excluded is None else o._replace(excluded=None) for o in outcomes]
    whole = _summary(scores.with_outcomes(restored), restored)
    return replace(
        summary,
        ber_with_excluded=whole.ber,
        false_accepts_with_excluded=whole.false_accepts,
        false_rejects_with_excluded=whole.false_rejects,
    )


def _summary(scores: Scores, listed: Sequence[Outcome]) -> Summary:
    outcomes = [outcome for outcome in listed if not outcome.duplicate]
    states = Counter(outcome.state for outcome in outcomes)
    others = [outcome for outcome in outcomes if not outcome.counts]
    other_states = Counter(outcome.state for outcome in others)
    counted = states - other_states
    decoded = [outcome for outcome in outcomes if outcome.errors is not None and outcome.counts]
    errors = [outcome.errors or 0 for outcome in decoded]
    excluded = sum(outcome.excluded is not None for outcome in others)
    with_bits = len(errors) + sum(outcome.errors is not None for outcome in others)
    treatments = dict.fromkeys(key for key, _ in groupby(listed, attrgetter("treatment")))
    wrong = pool(scores.wrong_pairs[key] for key in treatments if key in scores.wrong_pairs)
    # There is no false reject rate until an external method's first bits come back.
    has_no_bits = states[ShotState.CAPTURED] and not with_bits
    waiting = has_no_bits and isinstance(scores.method, ExternalMethod)
    tried = 0 if waiting else counted[ShotState.CAPTURED] + counted[ShotState.FAILED]
    limit = _limit(scores.method, scores.given_threshold)
    roc = Roc(errors, wrong.histogram, tried)
    return Summary(
        simulated=scores.method.simulated or any(key.simulated for key in treatments),
        planned=len(outcomes),
        captured=states[ShotState.CAPTURED],
        failed=states[ShotState.FAILED],
        pending=states[ShotState.PENDING],
        decoded=with_bits,
        retakes=sum(o.attempts - 1 for o in outcomes if o.attempts > 1 and not o.is_second),
        excluded=excluded,
        left_out=other_states[ShotState.CAPTURED] - excluded,
        **vars(compute_rates(scores.method, errors, wrong, tried, scores.given_threshold)),
        undecoded=counted[ShotState.CAPTURED] - len(errors),
        duplicates=len(listed) - len(outcomes),
        corners_added=sum(outcome.corners_added for outcome in outcomes),
        revised=sum(outcome.revised for outcome in outcomes),
        cover_copies=count_copies(decoded),
        auc=roc.auc,
        tpr_at_fpr=roc.tpr_at_fpr,
        message_accuracy=_percent(errors.count(0), tried),
        threshold_given=scores.given_threshold is not None,
        unmarked=sum(wrong.own_unmarked.values()),
        unmarked_accepts=_accepted(wrong.own_unmarked, scores.method.message_bits, limit),
        unmarked_missing=wrong.unmarked_missing,
    )


def count_copies(outcomes: Sequence[Outcome]) -> int:
    """Count the covers that are copies of another of these outcomes' covers."""
    originals = {outcome.cover_id: outcome.original_id for outcome in outcomes}
    return len(originals) - len(set(originals.values()))


def by_corners(scores: Scores) -> dict[str, list[Outcome]]:
    """Group the outcomes by their source of corners, as these are not comparable."""
    groups = {
        str(source): [item for item in scores.outcomes if item.treatment.corners_from == source]
        for source in CORNERS_LABELS
    }
    return {source: group for source, group in groups.items() if group}


def describe(summary: Summary) -> list[str]:
    """Return the summary as lines for a person."""

    def rate(value: float | None) -> str:
        return "–" if value is None else f"{format_number(value)}%"

    few = f" (only {summary.u_ber_k} wrong photos each)" if (summary.u_ber_k or K) < K else ""
    given = ", given in place of the method's" if summary.threshold_given else ""
    threshold = rate(summary.threshold) + given
    known = {k: printed_success(v) for k, v in summary.tpr_at_fpr.items() if v is not None}
    tprs = ", ".join(f"{rate(tpr)} at FPR {format_fpr(fpr)}" for fpr, tpr in known.items())
    messages = rate(printed_success(summary.message_accuracy))
    return [
        f"shots          {summary.planned} planned, {summary.captured} captured, "
        f"{summary.failed} failed, {summary.pending} pending, {summary.retakes} retakes",
        f"BER            {rate(summary.ber)} (n = {summary.n})",
        f"U-BER          {rate(summary.u_ber)}{few}",
        f"closest wrong  {rate(summary.closest_wrong)} ({summary.wrong_pairs:,} wrong pairs)",
        f"false accepts  {rate(summary.false_accepts)} (threshold {threshold})",
        f"false rejects  {rate(summary.false_rejects)} (a failed shot counts as one)",
        f"AUC            {format_auc(summary.auc)}",
        f"TPR            {tprs or '– (needs 100 wrong pairs)'}",
        f"whole messages {messages} (read with no wrong bit)",
    ]


def printed_success(percent: float | None) -> float | None:
    """Keep a rate of success that is below 100% from printing as 100.00."""
    return percent if percent is None or percent == 100 else min(percent, 99.99)


def format_auc(auc: float | None) -> str:
    """Format with four decimals. Only a perfect separation prints as 1."""
    return "–" if auc is None else f"{auc if auc == 1 else min(auc, 0.9999):.4f}"


def format_fpr(key: str) -> str:
    """Format a key of `tpr_at_fpr` in percent, like every other printed rate."""
    return f"{100 / FALSE_POSITIVE_RATES[key]:g}%"


def _percent(part: float, whole: float) -> float | None:
    return 100 * part / whole if whole else None

"""Sentences that say what a rate rests on: missing or changed shots, and facts about the method."""

from collections.abc import Iterator, Sequence

from captures.catalog import Outcome, ShotState, find_method
from lab.formatting import format_number
from lab.methods.protocol import table_notes
from lab.methods.variants import StatedReader, split_strength
from lab.scoring.scores import Scores
from lab.scoring.summary import Summary, count_copies

_WITH_EXCLUDED = {
    "BER": "ber_with_excluded",
    "false accepts": "false_accepts_with_excluded",
    "false rejects": "false_rejects_with_excluded",
}


def disclosures(
    outcomes: Sequence[Outcome], summaries: Sequence[Summary], whom: str = "the method"
) -> Iterator[str]:
    """Describe the outcomes behind some summaries. A shot that several share is counted once."""
    unusual = [
        o
        for o in outcomes
        if o.errors is None or o.revised or o.corners_added or o.shared_photo or not o.counts
    ]
    own = [o for o in unusual if not o.duplicate]
    captured = [o for o in own if o.state == ShotState.CAPTURED]
    if count := _count_shots([o for o in captured if o.excluded is not None]):
        rates = _rates_with_excluded(summaries)
        yield f"Captures that were excluded, and are in no rate: {count:,}.{rates}"
    if count := _count_shots([o for o in own if o.left_out and o.excluded is None]):
        failed = _count_shots([o for o in own if o.left_out and o.state == ShotState.FAILED])
        pending = _count_shots([o for o in own if o.left_out and o.state == ShotState.PENDING])
        among = f" ({failed:,} failed, {pending:,} pending)" if failed or pending else ""
        yield f"Left out: {count:,} shots{among} whose covers trained or selected {whom}."
    if count := _count_shots([o for o in captured if o.counts and o.errors is None]):
        yield (
            f"Not decoded, and counted as false rejects: {count:,} captures whose stored photo "
            "does not open, or whose bits are not back yet."
        )
    if count := _count_shots([o for o in own if o.corners_added]):
        yield (
            f"Shots whose corners were given after the automatic search: {count:,}. Each keeps "
            "the outcome of that search, and is also listed under its new source of corners."
        )
    if count := _count_shots([o for o in own if o.revised]):
        yield (
            f"Shots revised without a new photo: {count:,}. Their corners, cover or labels were "
            "changed, or their photo was rectified again, as after a new calibration."
        )
    yield from _shared_photos(unusual)
    if count := count_copies([o for o in outcomes if o.errors is not None and o.counts]):
        yield (
            f"Covers that are copies of another: {count:,}. Copies are one picture, and form no "
            "wrong pair with each other."
        )


def _count_shots(outcomes: Sequence[Outcome]) -> int:
    return len({outcome.shot_id for outcome in outcomes})


def _rates_with_excluded(summaries: Sequence[Summary]) -> str:
    """Give the rates with the excluded captures: the highest, if several summaries have any."""
    affected = [summary for summary in summaries if summary.excluded]
    parts = []
    for name, key in _WITH_EXCLUDED.items():
        if rates := [rate for one in affected if (rate := getattr(one, key)) is not None]:
            parts.append(f"{name} {format_number(max(rates))}%")
    where = ", at worst in a cell that has any" if len(summaries) > 1 else ""
    return f" With them{where}: {', '.join(parts)}." if parts else ""


def _shared_photos(outcomes: Sequence[Outcome]) -> Iterator[str]:
    if count := _count_shots([outcome for outcome in outcomes if outcome.duplicate]):
        yield f"Duplicates: {count:,} shots have the same photo as another run. It counts once."
    counted = {(o.shared_photo, o.treatment.run) for o in outcomes if o.shared_photo and o.counts}
    if count := len(counted) - len({photo for photo, _ in counted}):
        yield (
            f"Cells that are not pooled here share the same photos ({count:,} repeats), "
            "so do not add them up."
        )


def unmarked_notes(summaries: Sequence[Summary]) -> Iterator[str]:
    """Say what the photos of unmarked covers add to these summaries of embedding methods."""
    several = len(summaries) > 1
    count = "up to {:,} a cell" if several else "{:,}"
    if most := max((summary.unmarked for summary in summaries), default=0):
        note = (
            "An embedding method's wrong pairs include photos of the unmarked covers "
            f"({count.format(most)})."
        )
        if rates := [s.unmarked_accepts for s in summaries if s.unmarked_accepts is not None]:
            worst = "at worst " if several else ""
            note += (
                f" Of those, {worst}{format_number(max(rates))}% match their own cover's message."
            )
        yield note
    if missing := max((summary.unmarked_missing for summary in summaries), default=0):
        yield (
            "Shots of unmarked covers that are in no wrong pair, as they failed, are excluded or "
            f"are not decoded: {count.format(missing)}."
        )


def method_notes(label: str, scores: Scores) -> Iterator[tuple[str, str]]:
    """Yield what a reader must know about a method and its marks, each after the name it is of."""
    method, name = scores.method, split_strength(label)[0]
    yield from ((name, note) for note in table_notes(method))
    for marks in dict.fromkeys(filter(None, scores.marked_by.values())):
        maker = find_method(scores.catalog, marks)
        if maker and maker.imported:
            yield from ((name, note) for note in maker.notes)
        elif maker and isinstance(method, StatedReader):
            yield from ((split_strength(maker.name)[0], note) for note in maker.notes)
    if any(wrong.unavailable for wrong in scores.wrong_pairs.values()):
        yield (
            name,
            "not installed, and some of its wrong pairs are not stored, so rates are missing.",
        )

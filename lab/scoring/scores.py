"""Outcomes together with their wrong pairs: the input of all summaries and tables."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter

from captures.catalog import (
    Catalog,
    Outcome,
    Run,
    Treatment,
    read_outcomes,
    similar_pictures,
)
from lab.data.readable_marks import readable_marks
from lab.methods import Method
from lab.scoring.stored_pairs import wrong_pairs_of
from lab.scoring.wrong_pairs import WrongPairs


@dataclass(frozen=True)
class Scores:
    catalog: Catalog
    method: Method
    outcomes: Sequence[Outcome]
    wrong_pairs: Mapping[Treatment, WrongPairs]
    given_threshold: float | None = None
    """A user's threshold in place of the method's, as a share of the bits."""
    marked_by: Mapping[str, str | None] = field(default_factory=dict)
    """By run, the marks that the method reads. None stands for the plain covers."""
    unmarked: Mapping[Treatment, Sequence[Outcome]] = field(default_factory=dict)
    """What an embedding method read from the photos of the unmarked covers."""

    @property
    def threshold(self) -> float | None:
        return self.method.threshold if self.given_threshold is None else self.given_threshold

    def with_outcomes(self, outcomes: Sequence[Outcome]) -> "Scores":
        """Score other outcomes of the same method, with wrong pairs among those alone."""
        decoded: dict[Treatment, list[Outcome]] = defaultdict(list)
        counted = (one for one in outcomes if one.errors is not None and one.counts)
        # Neighbours mostly share their treatment, which is slow to hash.
        for treatment, group in groupby(counted, attrgetter("treatment")):
            decoded[treatment] += group
        catalog, method = self.catalog, self.method
        wrong = {
            key: wrong_pairs_of(catalog, method, group, self.unmarked.get(key, ()))
            for key, group in decoded.items()
        }
        return replace(self, outcomes=outcomes, wrong_pairs=wrong)

    def pooling(self, pooled: Callable[[Outcome], bool]) -> "Scores":
        """Count a photo once among the `pooled` outcomes. The others count in their own run."""
        if not any(outcome.shared_photo for outcome in self.outcomes):
            return self
        marked = iter(_mark_duplicates([one for one in self.outcomes if pooled(one)]))
        return self.with_outcomes(
            [next(marked) if pooled(o) else o._replace(duplicate=False) for o in self.outcomes]
        )


def score(
    catalog: Catalog,
    runs: Sequence[Run],
    method: Method,
    leave_out: Collection[int] | None = None,
    channels: Sequence[str] = ("",),
) -> Scores:
    """Gather the stored results without decoding. Wrong pairs are computed once, and cached.

    `leave_out` lists pictures that must not count: by default, those that the method has seen.
    Each shot has its outcomes once for each of the stored `channels`.
    """
    seen = seen_pictures(catalog, method) if leave_out is None else leave_out
    distinct = list({run.id: run for run in runs}.values())
    marked_by = {run.name: readable_marks(catalog, run, method) for run in distinct}
    outcomes: list[Outcome] = []
    unmarked: dict[Treatment, list[Outcome]] = defaultdict(list)
    for channel in channels:
        outcomes += read_outcomes(catalog, distinct, method.hash, marked_by, seen, channel)
        if any(marked_by.values()):
            for outcome in read_outcomes(catalog, distinct, method.hash, {}, seen, channel):
                unmarked[outcome.treatment].append(outcome)
    scores = Scores(catalog, method, (), {}, marked_by=marked_by, unmarked=dict(unmarked))
    return scores.with_outcomes(_mark_duplicates(outcomes))


def seen_pictures(catalog: Catalog, method: Method) -> set[int]:
    """Return the `picture_id` of each cover that trained or selected the method, at any size."""
    return similar_pictures(catalog, list(method.seen_covers))


def _mark_duplicates(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Count a photo that several runs hold in only one of them, under each source of corners.

    That is the run that stored it first, and never the one where it decodes best.
    """
    owners: dict[tuple[str | None, str], str] = {}
    shared = (outcome for outcome in outcomes if outcome.shared_photo)
    for one in sorted(shared, key=lambda o: (o.excluded is not None or o.left_out, o.shot_id)):
        owners.setdefault((one.shared_photo, one.treatment.corners_from), one.treatment.run)

    def marked(outcome: Outcome) -> Outcome:
        owner = owners[outcome.shared_photo, outcome.treatment.corners_from]
        return outcome._replace(duplicate=owner != outcome.treatment.run)

    return [marked(one) if one.shared_photo else one for one in outcomes]

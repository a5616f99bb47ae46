"""Outcomes together with their wrong pairs: the input of all summaries and tables."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from captures.catalog import Catalog
from captures.catalog.results import cached, read_features, read_keys
from captures.catalog.runs import Run
from captures.fingerprint import same_picture
from lab.methods import Method
from lab.scoring.outcomes import Condition, Outcome, mark_duplicates, read_outcomes
from lab.scoring.wrong_pairs import WrongPairs, measure_wrong_pairs


@dataclass(frozen=True)
class Scores:
    method: Method
    outcomes: Sequence[Outcome]
    wrong_pairs: Mapping[Condition, WrongPairs]
    catalog: Catalog | None = None
    """Where the results are stored. Digital attacks have none."""

    def of(self, outcomes: Sequence[Outcome]) -> "Scores":
        """Score other outcomes of the same results, with wrong pairs among those alone."""
        assert self.catalog is not None
        decoded = defaultdict(list)
        for outcome in outcomes:
            if outcome.errors is not None and outcome.counts:
                decoded[outcome.condition].append(outcome)
        catalog, method = self.catalog, self.method
        wrong = {key: _wrong_pairs(catalog, method, group) for key, group in decoded.items()}
        return Scores(method, outcomes, wrong, catalog)

    def pooling(self, pooled: Callable[[Outcome], bool]) -> "Scores":
        """Count a photo once among the `pooled` outcomes. The others count in their own run."""
        if not any(outcome.shared_photo for outcome in self.outcomes):
            return self
        marked = iter(mark_duplicates([one for one in self.outcomes if pooled(one)]))
        return self.of(
            [next(marked) if pooled(o) else o._replace(duplicate=False) for o in self.outcomes]
        )


def score(
    catalog: Catalog, runs: Sequence[Run], method: Method, leave_out: Collection[int] | None = None
) -> Scores:
    """Gather stored results; it decodes nothing. Wrong pairs are computed once and then cached.

    `leave_out` lists pictures that must not count: by default, those that the method has seen.
    """
    seen = seen_pictures(catalog, method) if leave_out is None else leave_out
    distinct = list({run.id: run for run in runs}.values())
    outcomes = mark_duplicates(list(read_outcomes(catalog, distinct, method, seen)))
    return Scores(method, (), {}, catalog).of(outcomes)


def seen_pictures(catalog: Catalog, method: Method) -> set[int]:
    """The `picture_id` of each cover that trained or selected the method, at any size."""
    seen = list(method.seen_covers)
    covers = catalog.rows("SELECT fingerprint, picture_id FROM covers") if seen else []
    return {picture for print_, picture in covers if same_picture(print_, seen).any()}


def _wrong_pairs(catalog: Catalog, method: Method, group: Sequence[Outcome]) -> WrongPairs:
    result_ids = [outcome.result_id or 0 for outcome in group]
    digest = hashlib.sha256(method.hash.encode() + np.array(result_ids, "<i8").tobytes())
    # What the first release cached stays valid unless it took look-alikes for one picture.
    if any(outcome.original_id != outcome.picture_id for outcome in group):
        digest.update(repr([outcome.original_id for outcome in group]).encode())
    return cached(
        catalog, digest.hexdigest(), lambda: asdict(_measure(catalog, method, group)), _parse
    )


def _parse(data: dict[str, Any]) -> WrongPairs:
    histogram = {int(errors): int(n) for errors, n in data["histogram"].items()}
    return WrongPairs(histogram, float(data["u_errors"]), int(data["u_photos"]), data["k"])


def _measure(catalog: Catalog, method: Method, group: Sequence[Outcome]) -> WrongPairs:
    picture_of = {outcome.message: outcome.original_id for outcome in group}
    key_number = {message: number for number, message in enumerate(picture_of)}
    return measure_wrong_pairs(
        method.read,
        *read_keys(catalog, method.hash, picture_of, method.message_bits),
        read_features(catalog, [outcome.result_id or 0 for outcome in group]),
        np.array([key_number[outcome.message] for outcome in group]),
        np.array(list(picture_of.values())),
    )

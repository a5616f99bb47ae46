"""Before and after on the test part, by the same decoding and scoring as every table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from captures.catalog import Catalog
from captures.catalog.outcomes import Outcome
from captures.catalog.runs import Run
from lab.data.marks import psnr_db
from lab.data.pairs import Pair
from lab.errors import LabError
from lab.methods.torch_adapter import NimarkMethod
from lab.progress import progress_bar
from lab.scoring.bootstrap import Interval
from lab.scoring.decode import decode_shots
from lab.scoring.disclosures import disclosures
from lab.scoring.scores import Scores, score
from lab.scoring.summary import Summary, summarise
from lab.tables import interval, paired_interval
from lab.training.finetune.data import as_batch
from lab.training.finetune.split import HoldOut, at_most, pictures_of
from nimark.training.losses import similarity
from rigs.protocols import Pixels

FIDELITY_PHOTOS = 48
_BATCH = 256
_EXCLUDED = """
SELECT shots.id, picture_id FROM shots JOIN covers ON covers.id = cover_id
JOIN captures ON captures.id = capture_id
WHERE excluded IS NOT NULL AND run_id IN (SELECT value FROM json_each(?))
"""


class Group(NamedTuple):
    """Photos that may share a figure."""

    held_out: bool
    corners_from: str
    simulated: bool


@dataclass(frozen=True)
class Side:
    """One method's figures. Rates are in percent; PSNR and MS-SSIM are of the restored photos."""

    summary: Summary
    ber: Interval
    psnr_db: float
    ms_ssim: float


@dataclass(frozen=True)
class Comparison:
    group: Group
    covers: int
    before: Side
    after: Side
    difference: Interval
    """After minus before, in points of BER, on the same photos."""
    notes: Sequence[str] = ()

    @property
    def better(self) -> bool:
        return self.difference.mean < 0


def restored(catalog: Catalog, method: NimarkMethod, pair: Pair) -> Pixels:
    photo = method.corrections.apply(catalog, pair.shot_id, pair.photo(catalog))
    picture = method.model.restore(as_batch(photo))[0].permute(1, 2, 0)
    return np.ascontiguousarray((255 * picture).round().byte().numpy())


def compare(
    catalog: Catalog,
    runs: Sequence[Run],
    shot_ids: Sequence[int],
    test: Sequence[Pair],
    hold_out: HoldOut,
    methods: tuple[NimarkMethod, NimarkMethod],
) -> tuple[list[Comparison], list[Pair]]:
    """One comparison for each group, and the test pairs from the worst BER after to the best.

    `shot_ids` are all chosen shots, so that failed shots of the test covers count too.
    """
    pictures, chosen = pictures_of(test), set(shot_ids)
    before, after = (_score(catalog, runs, test, chosen, method) for method in methods)
    groups = defaultdict(list)
    for old, new in zip(before.outcomes, after.outcomes, strict=True):
        if old.shot_id in chosen and old.picture_id in pictures and not old.left_out:
            key = old.condition
            held_out = hold_out.holds(key.levels.display, key.levels.camera)
            groups[Group(held_out, key.corners_from, key.simulated)].append((old, new))
    pairs = {pair.shot_id: pair for pair in test}
    comparisons = []
    errors: dict[int, int] = {}
    for group, shots in sorted(groups.items()):
        # The same photo in a second run is not among the pairs, and must not count twice.
        shots = [(a, b) for a, b in shots if a.shot_id in pairs or not _is_photo(a)]
        if both := [(a, b) for a, b in shots if _is_decoded(a) and _is_decoded(b)]:
            errors |= {new.shot_id: new.errors or 0 for _, new in both}
            comparisons.append(_comparison(catalog, group, (before, after), shots, both, pairs))
    if not comparisons:
        raise LabError("no photo of the test covers can be read. Run `nimark-lab catalog check`.")
    return comparisons, [pairs[shot] for shot in sorted(errors, key=lambda shot: -errors[shot])]


def _is_photo(outcome: Outcome) -> bool:
    return outcome.state == "captured" and outcome.excluded is None


def _is_decoded(outcome: Outcome) -> bool:
    return outcome.counts and outcome.errors is not None


def _score(
    catalog: Catalog,
    runs: Sequence[Run],
    test: Sequence[Pair],
    chosen: set[int],
    method: NimarkMethod,
) -> Scores:
    with progress_bar(f"Testing {method.name}") as progress:
        for start in range(0, len(test), _BATCH):
            decode_shots(catalog, [pair.shot_id for pair in test[start : start + _BATCH]], method)
            progress(min(start + _BATCH, len(test)), len(test))
    # The summary also gives the rates with the excluded captures.
    pictures, run_ids = pictures_of(test), str([run.id for run in runs])
    excluded = catalog.rows(_EXCLUDED, [run_ids])
    decode_shots(catalog, [shot for shot, picture in excluded if picture in pictures], method)
    # Scoring leaves seen covers out, of the wrong pairs too. So call all but the test covers seen.
    covers = catalog.rows(
        "SELECT DISTINCT fingerprint, picture_id FROM covers JOIN shots ON covers.id = cover_id "
        "WHERE run_id IN (SELECT value FROM json_each(?))",
        [run_ids],
    )
    others = [fingerprint for fingerprint, picture in covers if picture not in pictures]
    scores = score(catalog, runs, replace(method, seen_covers=others))
    return scores.pooling(lambda outcome: outcome.shot_id in chosen)


def _comparison(
    catalog: Catalog,
    group: Group,
    scored: tuple[Scores, Scores],
    shots: Sequence[tuple[Outcome, Outcome]],
    decoded: Sequence[tuple[Outcome, Outcome]],
    pairs: Mapping[int, Pair],
) -> Comparison:
    covers = [old.picture_id for old, _ in decoded]
    bers = np.array([[a.errors, b.errors] for a, b in decoded], float).T
    bers *= 100 / scored[0].method.message_bits
    sample = at_most(FIDELITY_PHOTOS, [pairs[old.shot_id] for old, _ in decoded])
    before, after = (
        Side(
            summarise(scores, [shot[side] for shot in shots]),
            interval(bers[side], covers),
            *_fidelity(catalog, scores, sample),
        )
        for side, scores in enumerate(scored)
    )
    difference = paired_interval(bers[1], bers[0], covers)
    notes = list(disclosures([new for _, new in shots], [after.summary]))
    return Comparison(group, len(set(covers)), before, after, difference, notes)


def _fidelity(catalog: Catalog, scores: Scores, pairs: Sequence[Pair]) -> tuple[float, float]:
    assert isinstance(scores.method, NimarkMethod)
    figures = []
    for pair in pairs:
        picture, cover = restored(catalog, scores.method, pair), pair.shown(catalog)
        alike = float(similarity(as_batch(picture), as_batch(cover)))
        # Equal pictures have no finite PSNR; one wrong level in a picture gives about 107 dB.
        figures.append((psnr_db(picture, cover) or 107.0, alike))
    psnr, ms_ssim = np.mean(figures, axis=0)
    return float(psnr), float(ms_ssim)

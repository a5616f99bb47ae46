"""Comparing the base and the fine-tuned model on the test part, scored as every table is."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from captures.catalog import (
    Catalog,
    CornersFrom,
    Outcome,
    Run,
    ShotState,
    list_covers,
    similar_pictures,
)
from lab.data.marks import psnr_db
from lab.data.pairs import Pair, list_pairs
from lab.data.readable_marks import readable_marks
from lab.errors import LabError
from lab.methods import Method
from lab.methods.photometry import corrections_of
from lab.methods.protocol import RestoringMethod, marked_by
from lab.progress import progress_bar
from lab.scoring.bootstrap import Interval, interval, paired_interval
from lab.scoring.decode import decode_shots
from lab.scoring.disclosures import disclosures
from lab.scoring.scores import Scores, score
from lab.scoring.summary import Summary, summarise
from lab.training.finetune.split import HoldOut, pictures_of, sample_pairs
from lab.training.output import BEST_CASE
from lab.training.pairs import as_batch
from nimark.training.losses import similarity
from rigs.protocols import Pixels

FIDELITY_PHOTOS = 48
_BATCH = 256

BeforeAndAfter = tuple[Method, Method]


class PhotoGroup(NamedTuple):
    """Photos that may be pooled into one rate."""

    held_out: bool
    corners_from: str
    simulated: bool


class MethodMetrics(NamedTuple):
    """Rates are in percent. PSNR and MS-SSIM compare the restored photos with their covers."""

    summary: Summary
    ber: Interval
    psnr_db: float | None = None
    ms_ssim: float | None = None


class Comparison(NamedTuple):
    group: PhotoGroup
    covers: int
    before: MethodMetrics
    after: MethodMetrics
    difference: Interval
    """After minus before, in points of BER, on the same photos."""
    notes: Sequence[str]

    @property
    def better(self) -> bool:
        return self.difference.mean < 0


class ScoredPhoto(NamedTuple):
    pair: Pair
    errors: tuple[int, int]
    """The wrong bits before and after."""


def restore(catalog: Catalog, method: RestoringMethod, pair: Pair) -> Pixels:
    return method.restore(corrections_of(method).apply(catalog, pair.shot_id, pair.photo(catalog)))


def compare(
    catalog: Catalog,
    runs: Sequence[Run],
    shot_ids: Collection[int],
    test: Sequence[Pair],
    hold_out: HoldOut,
    methods: BeforeAndAfter,
) -> tuple[list[Comparison], list[ScoredPhoto]]:
    """Return a comparison for each group of photos, and the result of each test photo.

    `shot_ids` are all chosen shots, so that failed shots of the test covers count too.
    """
    pictures, pairs = pictures_of(test), {pair.shot_id: pair for pair in test}
    covers = [cover for run in runs for cover in list_covers(catalog, run)]
    others = [cover.fingerprint for cover in covers if cover.picture_id not in pictures]
    leave_out = similar_pictures(catalog, others)
    to_decode = list(pairs)
    if marked_by(methods[0]):  # The photos of the unmarked covers are among its wrong pairs.
        unmarked = (pair for pair in list_pairs(catalog, runs, {}) if pair.marked_by is None)
        to_decode += [
            pair.shot_id
            for pair in unmarked
            if pair.picture_id in pictures and pair.shot_id in shot_ids
        ]
    before, after = (
        _score(catalog, runs, to_decode, method, leave_out).pooling(
            lambda outcome: outcome.shot_id in shot_ids
        )
        for method in methods
    )
    groups = defaultdict(list)
    for old, new in zip(before.outcomes, after.outcomes, strict=True):
        # A photo that is also in a second run is not among the pairs, and must not count twice.
        repeated = old.state == ShotState.CAPTURED and old.excluded is None
        # Nor is one whose alignment failed, but the outcome of its earlier search counts.
        repeated = repeated and old.shot_id not in pairs and not old.corners_added
        if old.shot_id in shot_ids and not old.left_out and not repeated:
            key = old.treatment
            held_out = hold_out.holds(key.levels)
            groups[PhotoGroup(held_out, key.corners_from, key.simulated)].append((old, new))
    comparisons = []
    photos: dict[int, ScoredPhoto] = {}
    for group, shots in sorted(groups.items()):
        decoded = [shot for shot in shots if all(o.counts and o.errors is not None for o in shot)]
        paired = [(old, new) for old, new in decoded if old.shot_id in pairs]
        for old, new in paired:
            # Of a shot's outcomes, the last has the rectification that the pair shows.
            if new.is_second or new.shot_id not in photos:
                errors = old.errors or 0, new.errors or 0
                photos[new.shot_id] = ScoredPhoto(pairs[new.shot_id], errors)
        if paired:
            scores = zip(methods, (before, after), strict=True)
            comparisons.append(_compare_group(catalog, group, list(scores), shots, decoded, pairs))
    if not comparisons:
        raise LabError("no photo of the test covers can be read. Run `nimark-lab catalog check`.")
    return comparisons, list(photos.values())


def _score(
    catalog: Catalog,
    runs: Sequence[Run],
    shot_ids: Sequence[int],
    method: Method,
    leave_out: Collection[int],
) -> Scores:
    marks = {readable_marks(catalog, run, method) for run in runs}

    def decode(some: Sequence[int]) -> None:
        for each in marks:
            decode_shots(catalog, some, method, each)

    with progress_bar(f"Testing {method.name}") as progress:
        for start in range(0, len(shot_ids), _BATCH):
            decode(shot_ids[start : start + _BATCH])
            progress(min(start + _BATCH, len(shot_ids)), len(shot_ids))
    scores = score(catalog, runs, method, leave_out)
    # A summary also needs the excluded captures, and the earlier outcomes of failed shots.
    missing = [o for o in scores.outcomes if o.errors is None and o.capture_id and not o.left_out]
    further = [o.shot_id for o in missing if o.excluded is not None or o.corners_added]
    if not further:
        return scores
    decode(further)
    return score(catalog, runs, method, leave_out)


def _compare_group(
    catalog: Catalog,
    group: PhotoGroup,
    scored: Sequence[tuple[Method, Scores]],
    shots: Sequence[tuple[Outcome, Outcome]],
    decoded: Sequence[tuple[Outcome, Outcome]],
    pairs: Mapping[int, Pair],
) -> Comparison:
    covers = [old.picture_id for old, _ in decoded]
    bers = np.array([[old.errors, new.errors] for old, new in decoded], float).T
    bers *= 100 / scored[0][0].message_bits
    paired = [pairs[old.shot_id] for old, _ in decoded if old.shot_id in pairs]
    sample = sample_pairs(paired, FIDELITY_PHOTOS)
    before, after = (
        MethodMetrics(
            summarise(scores, [shot[index] for shot in shots]),
            interval(bers[index], covers),
            *fidelity(catalog, method, sample),
        )
        for index, (method, scores) in enumerate(scored)
    )
    difference = paired_interval(bers[1], bers[0], covers)
    notes = list(disclosures([new for _, new in shots], [after.summary]))
    if CornersFrom(group.corners_from).by_hand:
        notes.append(BEST_CASE)
    elif after.psnr_db is not None and any(new.corners_added for _, new in decoded):
        notes.append("PSNR and MS-SSIM are of the photos with their later corners, a best case.")
    return Comparison(group, len(set(covers)), before, after, difference, notes)


def fidelity(catalog: Catalog, method: Method, pairs: Sequence[Pair]) -> list[float]:
    """Return the mean PSNR and MS-SSIM of the restored photos, if the method restores any."""
    if not isinstance(method, RestoringMethod):
        return []
    rows = []
    for pair in pairs:
        picture, cover = restore(catalog, method, pair), pair.shown(catalog)
        ms_ssim = float(similarity(as_batch(picture), as_batch(cover)))
        # Equal pictures have no finite PSNR; one wrong level in a picture gives about 107 dB.
        rows.append((psnr_db(picture, cover) or 107.0, ms_ssim))
    return list(map(float, np.mean(rows, axis=0)))

"""Fine-tuning with one choice of photometric corrections, within a fixed amount of memory."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

import nimark
from captures.catalog import Catalog
from captures.errors import CapturesError
from lab.data.pairs import Pair
from lab.errors import LabError
from lab.methods.photometry import Corrections
from lab.progress import note, progress_bar
from lab.training.covers import as_batch
from lab.training.finetune.split import Split, pictures_of, sample_pairs
from nimark.texture import CHANNELS, with_texture
from nimark.training.finetune.loop import FinetuneResult, finetune
from nimark.training.finetune.pairs import PairTensors
from nimark.training.processes import ProcessGroup

_MAX_PHOTOS = 5000
_MAX_VALIDATION_PHOTOS = 256
_MAX_BYTES = 1_000_000_000
_log = logging.getLogger(__name__)


class Candidate(NamedTuple):
    """A fine-tuned model, and the pairs that trained and selected it."""

    corrections: Corrections
    result: FinetuneResult
    training: Sequence[Pair]
    validation: Sequence[Pair]

    @property
    def pairs(self) -> list[Pair]:
        return [*self.training, *self.validation]


def train_candidate(
    catalog: Catalog,
    base: nimark.Model,
    split: Split,
    corrections: Corrections,
    steps: int,
    seed: int,
    group: ProcessGroup,
    state_path: Path,
) -> Candidate:
    side_px = base.restorer.size_px
    # At worst each photo has a cover of its own, and both take two bytes a value.
    limit = min(_MAX_PHOTOS, _MAX_BYTES // (2 * 2 * CHANNELS * side_px**2))
    chosen = sample_pairs(split.training, limit)
    training, training_pairs = _load(catalog, chosen, corrections, side_px)
    chosen = sample_pairs(split.validation, min(limit // 4, _MAX_VALIDATION_PHOTOS))
    validation, validation_pairs = _load(catalog, chosen, corrections, side_px)
    if group.is_main:
        title = "Fine-tuning with photometric correction" if corrections else "Fine-tuning"
        resuming = f" Resuming from {state_path}." if state_path.exists() else ""
        note(f"{title} on {len(training_pairs):,} photos.{resuming}")
    with progress_bar("Fine-tuning") as progress:

        def report(done: int, ber: float) -> None:
            if group.is_main:
                progress(done, steps, f"validation BER {ber:.2%}")

        result = finetune(
            base, training, validation, steps, seed, group, state_path=state_path, report=report
        )
    return Candidate(corrections, result, training_pairs, validation_pairs)


def _load(
    catalog: Catalog, pairs: Sequence[Pair], corrections: Corrections, side_px: int
) -> tuple[PairTensors, list[Pair]]:
    """Read pairs into tensors. Also return the pairs that could be read."""
    photos = torch.empty(len(pairs), CHANNELS, side_px, side_px, dtype=torch.float16)
    covers = photos.new_empty(len({pair.cover_id for pair in pairs}), *photos.shape[1:])
    rows: dict[int, int] = {}  # Each cover's row in `covers`, by its id.
    read: list[Pair] = []
    with progress_bar("Reading photos") as progress:
        for done, pair in enumerate(pairs, 1):
            try:
                photo = corrections.apply(catalog, pair.shot_id, pair.photo(catalog))
                if pair.cover_id not in rows:
                    covers[len(rows)] = with_texture(as_batch(pair.shown(catalog)), side_px)[0]
                    rows[pair.cover_id] = len(rows)
            except CapturesError as error:
                _log.warning(f"shot {pair.shot_id} is left out: {error}")
                continue
            photos[len(read)] = with_texture(as_batch(photo), side_px)[0]
            read.append(pair)
            progress(done, len(pairs))
    if len(pictures_of(read)) < 2:
        raise LabError("too few of the photos can be read. Run `nimark-lab catalog check`.")
    cover_of = torch.tensor([rows[pair.cover_id] for pair in read])
    picture_of = {pair.cover_id: pair.picture_id for pair in read}
    pictures = torch.tensor([picture_of[cover_id] for cover_id in rows])
    return PairTensors(photos[: len(read)], covers[: len(rows)], cover_of, pictures), read

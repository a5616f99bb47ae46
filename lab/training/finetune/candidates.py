"""Fine-tuning with one choice of photometric corrections, within a fixed amount of memory."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import nimark
from captures.catalog import Catalog
from lab.data.pairs import Pair
from lab.errors import LabError
from lab.methods.photometry import Corrections
from lab.progress import note, progress_bar
from lab.training.finetune.split import Split, pictures_of, sample_pairs
from lab.training.pairs import read_pairs
from nimark.texture import CHANNELS, with_texture
from nimark.training.finetune.loop import FinetuneResult, finetune
from nimark.training.finetune.pairs import PairTensors
from nimark.training.processes import ProcessGroup

_MAX_PHOTOS = 5000
_MAX_VALIDATION_PHOTOS = 256
_MAX_BYTES = 1_000_000_000


class Candidate(NamedTuple):
    """A fine-tuned model, and the pairs that trained and selected it."""

    corrections: Corrections
    result: FinetuneResult
    training: Sequence[Pair]
    validation: Sequence[Pair]

    @property
    def pairs(self) -> list[Pair]:
        return [*self.training, *self.validation]

    def provenance(self) -> dict[str, Any]:
        return {
            "steps": self.result.best_step,
            "training_captures": sorted(pair.capture_uid for pair in self.training),
            "validation_captures": sorted(pair.capture_uid for pair in self.validation),
            "photometry": self.corrections.records(),
        }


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

    def load(pairs: Sequence[Pair], count: int) -> tuple[PairTensors, list[Pair]]:
        chosen = sample_pairs(pairs, count)
        tensors, read = read_pairs(
            catalog, chosen, lambda picture: with_texture(picture, side_px).half(), corrections
        )
        if len(pictures_of(read)) < 2:
            raise LabError("too few of the photos can be read. Run `nimark-lab catalog check`.")
        return tensors, read

    training, training_pairs = load(split.training, limit)
    validation, validation_pairs = load(split.validation, min(limit // 4, _MAX_VALIDATION_PHOTOS))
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

"""Reading the pairs, choosing the photometric corrections, and training with them."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from captures.catalog import Catalog
from lab.data.pairs import Pair
from lab.errors import LabError
from lab.methods.photometry import Corrections
from lab.progress import note, progress_bar
from lab.training.finetune.split import Split, pictures_of, sample_pairs
from lab.training.finetune.trainable import Trainable
from lab.training.pairs import read_pairs
from nimark.training.finetune.budget import Budget
from nimark.training.finetune.causes import Cause
from nimark.training.finetune.loop import FinetuneResult, finetune
from nimark.training.finetune.pairs import PairFile
from nimark.training.processes import ProcessGroup

_MAX_VALIDATION_PHOTOS = 256
_TRIAL_PHOTOS, _TRIAL_SHARE, _MAX_TRIAL_STEPS = 256, 0.05, 200
_CLEAR_GAIN = 0.9


class Candidate(NamedTuple):
    """A fine-tuned model, and the pairs that trained and selected it."""

    corrections: Corrections
    result: FinetuneResult[Any]
    training: Sequence[Pair]
    validation: Sequence[Pair]
    causes: dict[str, Cause]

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


class PhotometryTrial(NamedTuple):
    """Whether to use the lab's photometric calibrations. The BERs are in percent."""

    kept: bool
    ber_without: float
    ber_with: float


@dataclass(frozen=True)
class Training:
    catalog: Catalog
    trainable: Trainable[Any]
    split: Split
    budget: Budget
    seed: int
    group: ProcessGroup

    def try_corrections(self, choices: Sequence[Corrections]) -> PhotometryTrial:
        """Compare the validation BERs after a short training without them, and one with them."""
        steps, seconds = self.budget
        steps = min(max(1, round(_TRIAL_SHARE * steps)), _MAX_TRIAL_STEPS)
        few = self.split._replace(training=sample_pairs(self.split.training, _TRIAL_PHOTOS))
        trial = replace(self, split=few, budget=Budget(steps, seconds and _TRIAL_SHARE * seconds))
        title = "Trying the photometric calibration"
        without, with_ = (100 * trial.train(each, title).result.best.ber for each in choices)
        return PhotometryTrial(with_ < _CLEAR_GAIN * without, without, with_)

    def train(self, corrections: Corrections, title: str, state: Path | None = None) -> Candidate:
        chosen = sample_pairs(self.split.validation, _MAX_VALIDATION_PHOTOS)
        with (
            self._read(self.split.training, corrections) as (training, training_pairs),
            self._read(chosen, corrections) as (validation, validation_pairs),
            progress_bar(title) as progress,
        ):
            if self.group.is_main and state:
                resuming = f" Resuming from {state}." if state.exists() else ""
                note(f"{title} on {len(training):,} photos.{resuming}")

            def report(done: int, steps: int, ber: float) -> None:
                if self.group.is_main:
                    progress(done, steps, f"validation BER {ber:.2%}")

            trainable, options = self.trainable, (self.budget, self.seed, self.group)
            result = finetune(
                trainable.model,
                trainable.tuning(),
                training,
                validation,
                *options,
                state_path=state,
                report=report,
            )
            causes = trainable.causes(result.model, validation)
        return Candidate(corrections, result, training_pairs, validation_pairs, causes)

    @contextmanager
    def _read(
        self, pairs: Sequence[Pair], corrections: Corrections
    ) -> Iterator[tuple[PairFile, list[Pair]]]:
        catalog = self.catalog
        read: list[Pair] = []

        def row(pair: Pair) -> Tensor:
            photo = corrections.apply(catalog, pair.shot_id, pair.photo(catalog))
            return self.trainable.row(catalog, pair, photo)

        # The system's temporary folder may be small, or lie in memory.
        with (
            closing(PairFile(catalog.folder / "models")) as file,
            closing(read_pairs(pairs, row)) as rows,
        ):
            for pair, values in rows:
                if not read:
                    _require_room(catalog.folder, len(pairs) * values.nbytes)
                file.add(values, pair.picture_id)
                read.append(pair)
            if len(pictures_of(read)) < 2:
                raise LabError("too few of the photos can be read. Run `nimark-lab catalog check`.")
            yield file, read


def _require_room(folder: Path, needed_bytes: int) -> None:
    if needed_bytes > (free_bytes := shutil.disk_usage(folder).free):
        raise LabError(
            f"{folder}: fine-tuning needs {needed_bytes / 1e9:.1f} GB for a temporary file, and "
            f"{free_bytes / 1e9:.1f} GB are free. Free some space, or choose fewer shots."
        )

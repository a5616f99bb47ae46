"""Validating a fine-tuned model: its bit errors, and whether wrong pairs stay far from a match."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Generic, NamedTuple

import torch
from torch import Tensor

from nimark.devices import full_precision
from nimark.metrics import bit_error_rate
from nimark.training.finetune.pairs import PairFile
from nimark.training.finetune.tuning import Tunable, Tuning
from nimark.training.loop import seeded_generator

# The closest of a few thousand wrong pairs varies this much by chance, and their mean less.
_CLOSEST_TOLERANCE = 0.02
_MEAN_TOLERANCE = 0.01
_MAX_TRAINING_KEYS = 128


class ValidationMetrics(NamedTuple):
    """Rates are fractions."""

    ber: float
    flips: float
    """The expected share of flipped features. It ranks models even if their BER is 0."""
    mean_wrong: float
    closest_wrong: float

    @property
    def error(self) -> float:
        return self.ber + self.flips


class Validator(Generic[Tunable]):
    """Decodes validation photos with their own keys. Wrong pairs also use training covers' keys."""

    _pairs: PairFile
    _pictures: Tensor
    _keys: Tensor
    _messages: Tensor

    @torch.no_grad()
    def __init__(
        self, tuning: Tuning[Tunable], base: Tunable, validation: PairFile, training: PairFile
    ) -> None:
        self._tuning: Tuning[Tunable] = tuning
        self._pairs = validation
        self._pictures = torch.tensor(validation.pictures + training.pictures[:_MAX_TRAINING_KEYS])
        generator, registered = seeded_generator("check"), []
        for rows in chain(self._batches(validation), self._batches(training, _MAX_TRAINING_KEYS)):
            messages = torch.randint(2, (len(rows), base.message_bits), generator=generator).byte()
            registered.append([each.cpu() for each in tuning.register(rows, messages)])
        self._keys, self._messages = map(torch.cat, zip(*registered, strict=True))
        self.start = self.measure(base)
        # Noise pushes wrong pairs towards 50%. A perfect restorer removes that effect, so wrong
        # pairs may come as close as those of the clean covers.
        clean = self._wrong_bers(self._each(tuning.perfect_features))
        self._min_mean = min(self.start.mean_wrong, float(clean.mean())) - _MEAN_TOLERANCE
        # With a short message, one bit is more than the tolerance.
        tolerance = max(_CLOSEST_TOLERANCE, 1.5 / base.message_bits)
        self._min_closest = min(self.start.closest_wrong, float(clean.min())) - tolerance

    @torch.no_grad()
    def measure(self, model: Tunable) -> ValidationMetrics:
        with full_precision(model.device):
            readings = [
                self._tuning.read_photos(model, rows) for rows in self._batches(self._pairs)
            ]
        features, flips = (torch.cat(parts).cpu() for parts in zip(*readings, strict=True))
        wrong = self._wrong_bers(features)
        rates = self._ber(features), flips.mean(), wrong.mean(), wrong.min()
        return ValidationMetrics(*map(float, rates))

    def keeps_binding(self, metrics: ValidationMetrics) -> bool:
        """Say whether wrong pairs are still as far from a match as at the start."""
        return metrics.mean_wrong >= self._min_mean and metrics.closest_wrong >= self._min_closest

    @torch.no_grad()
    def clean_ber(self, model: Tunable) -> float:
        return float(self._ber(self._each(lambda rows: self._tuning.read_shown(model, rows))))

    def _batches(self, pairs: PairFile, limit: int | None = None) -> Iterator[Tensor]:
        return pairs.in_order(self._tuning.batch, self._tuning.model.device, limit)

    def _each(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        return torch.cat([function(rows) for rows in self._batches(self._pairs)]).cpu()

    def _ber(self, features: Tensor) -> Tensor:
        bits = self._tuning.bits(self._keys[: len(features)], features)
        return bit_error_rate(bits, self._messages[: len(features)]).mean()

    def _wrong_bers(self, features: Tensor) -> Tensor:
        bers = []
        for photo, own in zip(features, self._pictures, strict=False):
            each = bit_error_rate(self._tuning.bits(self._keys, photo[None]), self._messages)
            bers.append(each[self._pictures != own])
        return torch.cat(bers)

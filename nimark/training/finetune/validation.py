"""Validating a restorer: its bit errors, and whether keys are still bound to their pictures."""

from typing import NamedTuple

import torch
from torch import Tensor

from nimark.metrics import bit_error_rate
from nimark.model import Model
from nimark.training.finetune.pairs import PairTensors
from nimark.training.loop import seeded_generator
from nimark.training.losses import flip_rate

# The closest of a few thousand wrong pairs varies this much by chance, and their mean less.
_CLOSEST_TOLERANCE = 0.02
_MEAN_TOLERANCE = 0.01
_MAX_TRAINING_KEYS = 128


class ValidationMetrics(NamedTuple):
    """Rates are fractions."""

    ber: float
    flips: float
    """The expected share of flipped features. It ranks models even if a wide key's BER is 0."""
    mean_wrong: float
    closest_wrong: float

    @property
    def error(self) -> float:
        return self.ber + self.flips


class Validator:
    """Decodes validation photos with their own keys. Wrong pairs also use training covers' keys."""

    @torch.no_grad()
    def __init__(self, model: Model, validation: PairTensors, training: PairTensors) -> None:
        self._pairs = validation
        covers = torch.cat([validation.covers, training.covers[:_MAX_TRAINING_KEYS]])
        self._pictures = torch.cat([validation.pictures, training.pictures[:_MAX_TRAINING_KEYS]])
        shape = len(covers), model.message_bits
        self._messages = torch.randint(2, shape, generator=seeded_generator("check")).byte()
        self._keys = model.register(covers[:, :3], self._messages)
        embed = model.encoder.extractor.embed
        parts = (cover[None, :3].to(model.device).float() for cover in validation.covers)
        self._registered = torch.cat([embed(model.cover_restorer(part)) for part in parts])
        self.start = self.measure(model)
        # Noise pushes wrong pairs towards 50%. A perfect restorer removes that effect, so wrong
        # pairs may come as close as those of the clean covers.
        clean = self._wrong_bers(model, _features(model, validation.covers)[0][validation.cover_of])
        self._min_mean = min(self.start.mean_wrong, float(clean.mean())) - _MEAN_TOLERANCE
        self._min_closest = min(self.start.closest_wrong, float(clean.min())) - _CLOSEST_TOLERANCE

    @torch.no_grad()
    def measure(self, model: Model) -> ValidationMetrics:
        own = self._pairs.cover_of
        features, embeddings = _features(model, self._pairs.photos)
        bers = bit_error_rate(model.read(self._keys[own], features), self._messages[own])
        flips = flip_rate(embeddings, self._registered[own])
        wrong = self._wrong_bers(model, features)
        rates = bers.mean(), flips.mean(), wrong.mean(), wrong.min()
        return ValidationMetrics(*map(float, rates))

    def keeps_binding(self, metrics: ValidationMetrics) -> bool:
        """Say whether wrong pairs are still as far from a match as at the start."""
        return metrics.mean_wrong >= self._min_mean and metrics.closest_wrong >= self._min_closest

    def clean_ber(self, model: Model) -> float:
        count = len(self._pairs.covers)
        bits = model.read(self._keys[:count], _features(model, self._pairs.covers)[0])
        return float(bit_error_rate(bits, self._messages[:count]).mean())

    def _wrong_bers(self, model: Model, features: Tensor) -> Tensor:
        bers = []
        for photo, own in zip(features, self._pictures[self._pairs.cover_of], strict=True):
            each = bit_error_rate(model.read(self._keys, photo[None]), self._messages)
            bers.append(each[self._pictures != own])
        return torch.cat(bers)


@torch.no_grad()
def _features(model: Model, pictures: Tensor) -> tuple[Tensor, Tensor]:
    """Return the features and the embeddings of pictures that are at the restorer's size."""
    extractor, signs, embeddings = model.encoder.extractor, [], []
    for picture in pictures.split(1):
        restored = model.restorer(picture.to(model.device).float())
        signs.append(extractor.signs(restored).cpu())
        embeddings.append(extractor.embed(restored))
    return torch.cat(signs), torch.cat(embeddings)

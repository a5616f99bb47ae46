"""Judging a restorer on validation pairs: its bit errors, and whether keys still bind."""

from dataclasses import dataclass

import torch
from torch import Tensor

from nimark.metrics import bit_error_rate
from nimark.model import Model
from nimark.training.finetune.pairs import Pairs
from nimark.training.loop import seeded
from nimark.training.losses import flip_rate

# The closest of a few thousand wrong pairs moves this much by chance, and their mean less.
_CLOSEST_SLACK = 0.02
_MEAN_SLACK = 0.01
_MOST_OTHER_KEYS = 128


@dataclass(frozen=True)
class Check:
    """Rates are fractions."""

    ber: float
    flips: float
    """The expected share of flipped features, which still ranks where a wide key's BER is 0."""
    mean_wrong: float
    closest_wrong: float

    @property
    def error(self) -> float:
        return self.ber + self.flips


class Checker:
    """The validation photos meet their own keys, and as wrong pairs some training covers' too."""

    @torch.no_grad()
    def __init__(self, model: Model, validation: Pairs, training: Pairs) -> None:
        self._pairs = validation
        covers = torch.cat([validation.covers, training.covers[:_MOST_OTHER_KEYS]])
        self._pictures = torch.cat([validation.pictures, training.pictures[:_MOST_OTHER_KEYS]])
        shape = len(covers), model.message_bits
        self._messages = torch.randint(2, shape, generator=seeded("check")).byte()
        self._keys = model.register(covers[:, :3], self._messages)
        embed = model.encoder.extractor.embed
        parts = (cover[None, :3].to(model.device).float() for cover in validation.covers)
        self._registered = torch.cat([embed(model.cover_restorer(part)) for part in parts])
        self.start = self.check(model)
        # Noise pushes wrong pairs towards 50%. Even a perfect restorer takes that away, and
        # leaves them where the clean covers' are.
        clean = self._wrong(model, _features(model, validation.covers)[0][validation.cover_of])
        self._least_mean = min(self.start.mean_wrong, float(clean.mean())) - _MEAN_SLACK
        self._least_closest = min(self.start.closest_wrong, float(clean.min())) - _CLOSEST_SLACK

    @torch.no_grad()
    def check(self, model: Model) -> Check:
        own = self._pairs.cover_of
        features, found = _features(model, self._pairs.photos)
        bers = bit_error_rate(model.read(self._keys[own], features), self._messages[own])
        flips, wrong = flip_rate(found, self._registered[own]), self._wrong(model, features)
        return Check(*map(float, (bers.mean(), flips.mean(), wrong.mean(), wrong.min())))

    def binds(self, check: Check) -> bool:
        return check.mean_wrong >= self._least_mean and check.closest_wrong >= self._least_closest

    def clean_ber(self, model: Model) -> float:
        count = len(self._pairs.covers)
        bits = model.read(self._keys[:count], _features(model, self._pairs.covers)[0])
        return float(bit_error_rate(bits, self._messages[:count]).mean())

    def _wrong(self, model: Model, features: Tensor) -> Tensor:
        bers = []
        for photo, own in zip(features, self._pictures[self._pairs.cover_of], strict=True):
            each = bit_error_rate(model.read(self._keys, photo[None]), self._messages)
            bers.append(each[self._pictures != own])
        return torch.cat(bers)


@torch.no_grad()
def _features(model: Model, pictures: Tensor) -> tuple[Tensor, Tensor]:
    """The features of pictures that are already reduced, and the embeddings behind them."""
    extractor, signs, embeddings = model.encoder.extractor, [], []
    for picture in pictures.split(1):
        restored = model.restorer(picture.to(model.device).float())
        signs.append(extractor.signs(restored).cpu())
        embeddings.append(extractor.embed(restored))
    return torch.cat(signs), torch.cat(embeddings)

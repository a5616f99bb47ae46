"""Finding a registered picture in an uncropped photo, from the photo and a wide key alone."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from captures.photo import Photo, Pixels, Points
from lab.keys.candidates import distinct, moved
from lab.keys.views import Views
from nimark.encoder import MESSAGE_BITS
from nimark.key_fit import KeyFit
from nimark.model import Model
from nimark.moments import GREY_PX
from nimark.text_code import pilots

_STARTS = 10
# How many outlines go on after each refining step: the hopeless drop out early.
_SURVIVORS = (6, 3, 1, 1, 1, 1)
# Above this fit the picture is probably there, so it pays to look for a better outline nearby.
_PROMISING_FIT = 1.3
_NUDGES = 0.06 * np.concatenate([np.eye(8), -np.eye(8)]).reshape(-1, 4, 2)
_MAX_MOVE = 0.04
_KEYS_AT_ONCE = 1024


class Search:
    """One photo, ready to meet any number of keys."""

    def __init__(self, model: Model, photo: Photo) -> None:
        self._side_px = 2 * model.restorer.size_px
        self._model = model
        self._fit = KeyFit(model)
        self._views = Views(photo.pixels, photo.size_px)

    def find(
        self, keys: Tensor, salts: Sequence[bytes], outlines: Points
    ) -> Iterator[tuple[int, Points]]:
        """Each key's number and best outline, starting with the keys that fit best."""
        embeddings = self._fit.embed_turns(self._grey(outlines)).flatten(0, 1)
        turned = np.stack([np.roll(outlines, -turn, 1) for turn in range(4)], 1).reshape(-1, 4, 2)
        parts, signs = [], self._pilot_signs(keys, salts)
        for part, known in zip(keys.split(_KEYS_AT_ONCE), signs.split(_KEYS_AT_ONCE), strict=True):
            # A bright screen in a dark bezel is the negative of dark text on a white page.
            scores = self._fit.scores(embeddings, part) * self._fit.positives(
                embeddings, part, known
            )
            parts.append(scores.topk(min(100, len(turned))))
        best = torch.cat([part.indices for part in parts]).numpy()
        fits = torch.cat([part.values[:, 0] for part in parts])
        for number in fits.argsort(descending=True, stable=True).tolist():
            yield number, self.refine(keys[number], distinct(turned[best[number]], _STARTS))

    def _pilot_signs(self, keys: Tensor, salts: Sequence[bytes]) -> Tensor:
        """Return the sign of each feature that decodes to a pilot bit, and 0 for the others."""
        all_positive = torch.full((1, MESSAGE_BITS), 255, dtype=torch.uint8)
        decoded = self._model.read(keys, all_positive).numpy()
        signs = np.zeros(decoded.shape, np.float32)
        for row, bits, salt in zip(signs, decoded, salts, strict=True):
            places, values = pilots(salt)
            row[places] = np.where(bits[places] == values, 1, -1)
        return torch.from_numpy(signs)

    def refine(self, key: Tensor, outlines: Points) -> Points:
        """The best outline near any of these."""
        mix = self._fit.mix_of(key)
        fit, best = self._climb(mix, outlines)
        if fit > _PROMISING_FIT:
            # One corner can settle in the wrong place while the other three hold the fit up.
            other_fit, other = self._climb(mix, moved(best, _NUDGES))
            best = other if other_fit > fit else best
        return best

    def _climb(self, mix: Tensor, outlines: Points) -> tuple[float, Points]:
        best, best_fit = outlines[0], -np.inf
        for survivors in _SURVIVORS:
            fits, moves = (part.numpy() for part in self._fit.step(self._grey(outlines), mix))
            if fits.max() > best_fit:
                best, best_fit = outlines[fits.argmax()], fits.max()
            largest = np.abs(moves).max(axis=(1, 2), keepdims=True)
            moves = moves * (_MAX_MOVE / np.maximum(largest, _MAX_MOVE))
            order = np.argsort(-fits)[:survivors]
            outlines = np.stack([moved(outlines[i], moves[i]) for i in order])
        return best_fit, best

    def picture(self, outline: Points, side_px: int | None = None) -> Pixels:
        """Return what the outline holds, by default just large enough to decode."""
        return self._views.colour(outline, side_px or self._side_px)

    def _grey(self, outlines: Points) -> Tensor:
        return torch.from_numpy(self._views.grey(outlines, GREY_PX))

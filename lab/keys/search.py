"""Finds a registered picture in an uncropped photo, from the photo and a wide key alone."""

import copy
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from captures.photo import Photo, Pixels, Points
from lab.keys.candidates import distinct, moved
from lab.keys.pyramid import Pyramid
from nimark.encoder import MESSAGE_BITS
from nimark.key_fit import KeyFit
from nimark.model import Model
from nimark.moments import GREY_PX
from nimark.text_code import pilots

_STARTS = 10
# How many of the best outlines are kept after each refining step.
_KEPT = (6, 3, 1, 1, 1, 1)
# Above this fit the picture is probably there, so it pays to look for a better outline nearby.
_PROMISING_FIT = 1.3
_NUDGES = 0.06 * np.concatenate([np.eye(8), -np.eye(8)]).reshape(-1, 4, 2)
_MAX_MOVE = 0.04
_KEYS_AT_ONCE = 1024


class OutlineSearch:
    """Searches one photo for any number of keys. It runs on the CPU."""

    def __init__(self, model: Model, photo: Photo) -> None:
        self._side_px = model.photo_px
        self._model = model if model.device.type == "cpu" else copy.deepcopy(model).cpu()
        self._fit = KeyFit(self._model)
        self._pyramid = Pyramid(photo.pixels, photo.size_px)

    def find(
        self, keys: NDArray[np.uint8], salts: Sequence[bytes], outlines: Points
    ) -> Iterator[tuple[int, Points]]:
        """Yield each key's number and best outline, starting with the keys that fit best."""
        embeddings = self._fit.embed_turns(self._grey(outlines)).flatten(0, 1)
        turned = np.stack([np.roll(outlines, -turn, 1) for turn in range(4)], 1).reshape(-1, 4, 2)
        parts = []
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            part = torch.from_numpy(keys[start : start + _KEYS_AT_ONCE])
            signs = self._pilot_signs(part, salts[start : start + _KEYS_AT_ONCE])
            # A bright screen in a dark bezel is the negative of dark text on a white page.
            positive = self._fit.positives(embeddings, part, signs)
            scores = self._fit.scores(embeddings, part) * positive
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

    def refine(self, key: NDArray[np.uint8], outlines: Points) -> Points:
        """Return the best outline near any of these."""
        mix = self._fit.mix_of(torch.from_numpy(key))
        fit, best = self._optimise(mix, outlines)
        if fit > _PROMISING_FIT:
            # One corner can be wrong while the other three keep the fit high.
            other_fit, other = self._optimise(mix, moved(best, _NUDGES))
            best = other if other_fit > fit else best
        return best

    def _optimise(self, mix: Tensor, outlines: Points) -> tuple[float, Points]:
        best, best_fit = outlines[0], -np.inf
        for kept in _KEPT:
            fits, moves = (part.numpy() for part in self._fit.step(self._grey(outlines), mix))
            if fits.max() > best_fit:
                best, best_fit = outlines[fits.argmax()], fits.max()
            largest = np.abs(moves).max(axis=(1, 2), keepdims=True)
            moves = moves * (_MAX_MOVE / np.maximum(largest, _MAX_MOVE))
            order = np.argsort(-fits)[:kept]
            outlines = np.stack([moved(outlines[i], moves[i]) for i in order])
        return best_fit, best

    def picture(self, outline: Points, side_px: int | None = None) -> Pixels:
        """Return what the outline holds, by default just large enough to decode."""
        return self._pyramid.colour(outline, side_px or self._side_px)

    def _grey(self, outlines: Points) -> Tensor:
        return torch.from_numpy(self._pyramid.grey(outlines, GREY_PX))

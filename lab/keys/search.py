"""Finding a registered picture in an uncropped photo, from the photo and a wide key alone."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from captures.outline import candidate_outlines
from captures.photo import Photo
from captures.photo_colour import Pixels
from captures.photo_scaled import Points
from captures.rectify import UNIT_SQUARE
from lab.keys.fit import KeyFit
from lab.keys.views import Views, moved
from nimark.model import Model
from nimark.moments import GREY_PX

_STARTS = 10
# How many outlines go on after each refining step: the hopeless drop out early.
_SURVIVORS = (6, 3, 1, 1, 1, 1)
# Above this fit the picture is probably there, so it pays to look for a better outline nearby.
_PROMISING_FIT = 1.3
_NUDGES = 0.06 * np.concatenate([np.eye(8), -np.eye(8)]).reshape(-1, 4, 2)
_MAX_MOVE = 0.04
_APART = 0.03
_OUTLINES = 3000
_SLID_OUTLINES = 24
_SLIDES = [0.05 * step for step in range(-7, 8) if step]
_KEYS_AT_ONCE = 1024


class Search:
    """One photo, ready to meet any number of keys."""

    def __init__(self, model: Model, photo: Photo) -> None:
        self._photo, self._side_px = photo, 2 * model.restorer.size_px
        self._fit = KeyFit(model)
        self._views = Views(photo.pixels, photo.size_px)

    def find(self, keys: Tensor) -> Iterator[tuple[int, Points]]:
        """Each key's number and best outline, starting with the keys that fit best."""
        outlines = _candidates(self._photo)
        embeddings = self._fit.embed_turns(self._grey(outlines)).flatten(0, 1)
        turned = np.stack([np.roll(outlines, -turn, 1) for turn in range(4)], 1).reshape(-1, 4, 2)
        parts = [
            self._fit.scores(embeddings, part).topk(min(100, len(turned)))
            for part in keys.split(_KEYS_AT_ONCE)
        ]
        best = torch.cat([part.indices for part in parts]).numpy()
        fits = torch.cat([part.values[:, 0] for part in parts])
        for number in fits.argsort(descending=True, stable=True).tolist():
            yield number, self.refine(keys[number], _distinct(turned[best[number]], _STARTS))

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

    def picture(self, outline: Points) -> Pixels:
        """What the outline holds, just large enough to decode."""
        return self._views.colour(outline, self._side_px)

    def _grey(self, outlines: Points) -> Tensor:
        return torch.from_numpy(self._views.grey(outlines, GREY_PX))


def _candidates(photo: Photo) -> Points:
    zoom = np.array(photo.size_px) / photo.pixels.shape[1::-1]
    outlines = candidate_outlines(photo.pixels, _OUTLINES)[0] * zoom
    # A dark side of a picture vanishes into a dark bezel, and only the other three are found.
    slides = np.zeros((4, len(_SLIDES), 4, 2))
    for side in range(4):
        for corner in (side, (side + 1) % 4):
            slides[side, :, corner, 1 - side % 2] = _SLIDES
    likeliest = _distinct(outlines, _SLID_OUTLINES)
    slid = [moved(outline, slides.reshape(-1, 4, 2)) for outline in likeliest]
    return np.concatenate([UNIT_SQUARE[None] * photo.size_px, outlines, *slid])


def _distinct(outlines: Points, count: int) -> Points:
    """The first ones that differ from all before them, as neighbours would refine alike."""
    kept: list[Points] = []
    while len(outlines) and len(kept) < count:
        kept.append(first := outlines[0])
        near = _APART * np.linalg.norm(first[0] - first[2])
        outlines = outlines[np.abs(outlines - first).max(axis=(1, 2)) > near]
    return np.reshape(kept, (-1, 4, 2))

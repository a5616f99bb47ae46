"""How well a picture fits a wide key, without the message: the score behind an outline search."""

import torch
from torch import Tensor
from torch.nn import functional

from nimark.encoder import choice_in
from nimark.errors import NimarkError
from nimark.model import Model
from nimark.moments import GREY_PX


class KeyFit:
    """Scores grey pictures (N, 1, 64, 64) in [0, 1], differentiably and without the restorer.

    A wide key chose the features that were largest on its cover. Their mean size is about 0.8
    on an unrelated picture and 1.8 on the cover. A negative of the cover scores as high.
    """

    def __init__(self, model: Model, key: Tensor) -> None:
        if model.key_shape[0] == 1:
            raise NimarkError("Only a wide key can find its picture. Give the picture's corners.")
        if key.shape != model.key_shape:
            raise NimarkError(f"One key has the shape {model.key_shape}, not {tuple(key.shape)}.")
        extractor = model.encoder.extractor
        directions = extractor.directions.detach()
        self._contrast = extractor.moments.contrast
        self._weights = extractor.moments.kernels.T @ directions
        self._mean = extractor.mean @ directions
        self._mix = extractor.mix_for(choice_in(key[None].to(model.device, torch.uint8))[0])

    def values(self, grey: Tensor) -> Tensor:
        """The key's chosen features (N, 1024), signed: the residuals for refining an outline."""
        return self._chosen(self._normalised(grey))

    def score(self, grey: Tensor) -> Tensor:
        """The mean size of the chosen features, (N,)."""
        return self.values(grey).abs().mean(1)

    def score_turns(self, grey: Tensor) -> Tensor:
        """(N, 4): column k is the score of `grey.rot90(k, (2, 3))`, for less than four calls."""
        contrast = self._normalised(grey)
        turns = (self._chosen(contrast.rot90(turn, (2, 3))) for turn in range(4))
        return torch.stack([values.abs().mean(1) for values in turns], 1)

    def _normalised(self, grey: Tensor) -> Tensor:
        if grey.shape[1:] != (1, GREY_PX, GREY_PX):
            raise NimarkError(f"Give grey pictures as (N, 1, 64, 64), not {tuple(grey.shape)}.")
        # Pieces that stay in the processor's cache are several times faster than one large batch.
        return torch.cat([self._contrast(piece) for piece in grey.split(32)])

    def _chosen(self, contrast: Tensor) -> Tensor:
        embedding = contrast.flatten(1) @ self._weights - self._mean
        return functional.normalize(embedding, dim=1) @ self._mix

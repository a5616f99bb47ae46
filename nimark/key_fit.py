"""Scores how well pictures fit wide keys, without the messages. The outline search uses it."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from nimark.encoder import MESSAGE_BITS, choice_from_keys
from nimark.model import Model

_SIDE_PX = 32


class KeyFit:
    """The fit is the mean size of the features that a key chose: those largest on its cover.

    It is about 0.8 on an unrelated picture and 1.8 on the cover, or on its negative. Pictures are
    grey (N, 1, 64, 64) in [0, 1], and skip the restorer. Keys are uint8 (K, *key_shape).
    """

    def __init__(self, model: Model) -> None:
        extractor = model.encoder.extractor
        directions = extractor.directions.detach()
        self._contrast = extractor.moments.contrast
        self._weights = extractor.moments.kernels.T @ directions
        self._mean = extractor.mean @ directions
        self._mix = (functional.normalize(extractor.mix, dim=0) * math.sqrt(len(self._mean))).T
        self._mix = self._mix.contiguous()
        self._slope, self._motions = _slope_matrix(), _motions()

    def embed_turns(self, grey: Tensor) -> Tensor:
        """Embed each picture in its four rotations: (N, 4, D), with k for `rot90(k, (2, 3))`."""
        # Pieces that stay in the processor's cache are several times faster than one large batch.
        contrast = torch.cat([self._contrast(piece) for piece in grey.split(32)])
        turns = [contrast.rot90(turn, (2, 3)).flatten(1) @ self._weights for turn in range(4)]
        return functional.normalize(torch.stack(turns, 1) - self._mean, dim=2)

    def scores(self, embeddings: Tensor, keys: Tensor) -> Tensor:
        """Return the fits (K, N) of embeddings (N, D). Keys share the features that they chose."""
        used, columns = _chosen(keys).unique(return_inverse=True)
        shares = torch.zeros(len(keys), len(used)).scatter_(1, columns, 1 / MESSAGE_BITS)
        mix = self._mix[used]
        return torch.cat([shares @ (mix @ part.T).abs_() for part in embeddings.split(512)], 1)

    def positives(self, embeddings: Tensor, keys: Tensor, signs: Tensor) -> Tensor:
        """Return (K, N): whether an embedding is nearer to a key's picture than to its negative.

        `signs` (K, 1024) has those of the chosen features where they are known, and else 0.
        """
        pictures = [self.mix_of(key) @ known for key, known in zip(keys, signs, strict=True)]
        return torch.stack(pictures) @ embeddings.T > 0

    def mix_of(self, key: Tensor) -> Tensor:
        """Return the matrix (D, 1024) from an embedding to the features that one key chose."""
        return self._mix[_chosen(key[None])[0]].T

    def step(self, grey: Tensor, mix: Tensor) -> tuple[Tensor, Tensor]:
        """Return the fits (N,), and the corners' Gauss-Newton moves (N, 4, 2) that raise them.

        Moves are in sides of the picture, for its corners clockwise from the top left.
        """
        contrast = self._contrast(grey)
        across, down = contrast @ self._slope.T, self._slope @ contrast
        changes = across * self._motions[0] + down * self._motions[1]
        basis = torch.cat([contrast, changes], 1).flatten(2) @ self._weights
        basis[:, 0] -= self._mean
        values, gram = basis[:, 0] @ mix, basis @ basis.mT
        fits = values.abs().mean(1) / gram[:, 0, 0].sqrt().clamp(min=1e-9)
        damping = 1e-3 * gram.diagonal(dim1=1, dim2=2).mean(1) + 1e-9
        solve = basis.mT @ torch.linalg.inv(gram + damping[:, None, None] * torch.eye(9))
        # The signs that the features should have are unknown, so guess them, solve, and repeat.
        weights = (values.sign() @ mix.T)[:, None] @ solve
        values = (weights @ basis)[:, 0] @ mix
        weights = (values.sign() @ mix.T)[:, None] @ solve
        moves = weights[:, 0, 1:] / weights[:, 0, :1].clamp(min=1e-9)
        return fits, moves.view(-1, 4, 2)


def _chosen(keys: Tensor) -> Tensor:
    return choice_from_keys(keys).flatten(1).long() * MESSAGE_BITS + torch.arange(MESSAGE_BITS)


def _slope_matrix() -> Tensor:
    """Differentiate by the cosine transform, since finite differences miss fine detail."""
    waves = math.pi * torch.arange(_SIDE_PX)
    phases = (torch.arange(_SIDE_PX)[:, None] + 0.5) / _SIDE_PX * waves
    slope: Tensor = (-waves * phases.sin()) @ torch.linalg.inv(phases.cos())
    return slope


def _motions() -> Tensor:
    """Return (2, 8, 32, 32): how far each pixel goes in x and y as a corner coordinate moves."""

    def flow(u: Tensor, v: Tensor) -> Tensor:
        one, zero = torch.ones_like(u), torch.zeros_like(u)
        x = torch.stack([one, u, v, zero, zero, zero, u * u, u * v], -1)
        return torch.stack([x, torch.stack([zero, zero, zero, one, u, v, u * v, v * v], -1)], -2)

    at_corners = flow(torch.tensor([0.0, 1, 1, 0]), torch.tensor([0.0, 0, 1, 1])).view(8, 8)
    axis = (torch.arange(_SIDE_PX) + 0.5) / _SIDE_PX
    flows = flow(*torch.meshgrid(axis, axis, indexing="xy")) @ torch.linalg.inv(at_corners)
    motions: Tensor = flows.permute(2, 3, 0, 1).contiguous()
    return motions

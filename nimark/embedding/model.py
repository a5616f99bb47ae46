"""An embedding watermark: covers and messages to marked pictures, and photos to bits."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.batching import in_fixed_batches
from nimark.embedding.facts import NETWORKS, NetworkName, chance_threshold
from nimark.embedding.networks import build_networks
from nimark.embedding.recipe import EmbeddingRecipe
from nimark.info import Info
from nimark.model import check_covers_and_messages, weights_hash
from nimark.pictures import as_float, check_pictures, stretch

# The version of the arithmetic that has no weights. It is part of both hashes.
PREPROCESSING = "embedding 1"
_GPU_PIXELS = 32 * 128 * 128


class EmbeddingModel(nn.Module, ABC):
    """Pictures are RGB (N, 3, H, W) of any size, as floats in [0, 1] or as uint8.

    Results lie on the device of the pictures.
    """

    recipe: EmbeddingRecipe | None = None

    def __init__(self, network: NetworkName, info: Info | None = None) -> None:
        super().__init__()
        self.network, self.facts = network, NETWORKS[network]
        self.message_bits = self.facts.message_bits
        self.info = info or Info(threshold=chance_threshold(self.message_bits))

    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device

    @property
    @abstractmethod
    def encoder_hash(self) -> str:
        """The hash of all that a marked picture depends on."""

    @property
    @abstractmethod
    def hash(self) -> str:
        """The hash of all that a result depends on."""

    @abstractmethod
    def mark(self, covers: Tensor, messages: Tensor) -> Tensor:
        """Mark float RGB pictures of the network's own size. The result is not clipped."""

    @abstractmethod
    def scores(self, photos: Tensor) -> Tensor:
        """Read float RGB pictures of the network's own size. A bit is 1 where this is positive."""

    @torch.no_grad()
    def embed(self, covers: Tensor, messages: Tensor) -> Tensor:
        """Return the marked pictures as uint8, at the covers' size.

        The network marks a copy of its own size. Its change is enlarged, and added to the cover.
        """
        messages = check_covers_and_messages(covers, messages, self.message_bits)

        def change(small: Tensor, bits: Tensor) -> Tensor:
            return self.mark(small, bits.float()).clamp(0, 1) - small

        small = self._in_batches(change, covers, "covers", messages)
        shrinks = min(covers.shape[2:]) < self.facts.side_px
        large = functional.interpolate(small, covers.shape[2:], mode="bilinear", antialias=shrinks)
        return (255 * (as_float(covers) + large)).round_().clamp_(0, 255).byte()

    @torch.no_grad()
    def decode(self, photos: Tensor) -> Tensor:
        """Return uint8 bits (N, message_bits) from rectified photos."""
        check_pictures(photos, "photos")
        return (self._in_batches(self.scores, photos, "photos") > 0).byte()

    def _in_batches(
        self, function: Callable[..., Tensor], pictures: Tensor, what: str, *others: Tensor
    ) -> Tensor:
        device, side_px = self.device, self.facts.side_px
        size = 1 if device.type == "cpu" else _GPU_PIXELS // side_px**2
        reduce = partial(stretch, side_px=side_px)
        return in_fixed_batches(reduce, function, pictures, what, *others, device=device, size=size)


class TorchEmbedding(EmbeddingModel):
    """`encoder` and `decoder` are the authors' networks, with their own range and channel order."""

    def __init__(
        self, network: NetworkName, recipe: EmbeddingRecipe | None = None, info: Info | None = None
    ) -> None:
        super().__init__(network, info)
        self.recipe = recipe
        self.encoder, self.decoder = build_networks(network, recipe.width if recipe else 1)

    @property
    def encoder_hash(self) -> str:
        return weights_hash(f"{PREPROCESSING} {self.network}", self.encoder)

    @property
    def hash(self) -> str:
        return weights_hash(self.encoder_hash, self.decoder)

    def mark(self, covers: Tensor, messages: Tensor) -> Tensor:
        marked: Tensor = self.encoder(self._as_input(covers), messages).float()
        marked = (marked + 1) / 2 if self.facts.signed else marked
        return marked.flip(1) if self.facts.bgr else marked

    def scores(self, photos: Tensor) -> Tensor:
        outputs: Tensor = self.decoder(self._as_input(photos)).float()
        return outputs if self.facts.logits else outputs - 0.5

    def _as_input(self, pictures: Tensor) -> Tensor:
        pictures = pictures.flip(1) if self.facts.bgr else pictures
        pictures = 2 * pictures - 1 if self.facts.signed else pictures
        return pictures.contiguous(memory_format=torch.channels_last)

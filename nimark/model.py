"""A NiMark model: covers and messages to keys, keys and photos to bits."""

import copy
import hashlib
import json
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.batching import in_fixed_batches
from nimark.decoder import Decoder
from nimark.encoder import KEY_SIDE, MESSAGE_BITS, Encoder, choice_from_keys, choice_planes
from nimark.errors import NimarkError
from nimark.info import Info
from nimark.pictures import as_float, check_pictures, stretch
from nimark.recipe import Recipe
from nimark.restorer import Restorer
from nimark.texture import with_texture

# The version of the arithmetic that has no weights. It is part of every key's hash.
_PREPROCESSING = "nimark 1"
_CPU_PIXELS = 8 * 64 * 64
_GPU_PIXELS = 128 * 64 * 64

Reduce = Callable[[Tensor, int], Tensor]


class Model(nn.Module):
    """Pictures are RGB (N, 3, H, W) of any size, as floats in [0, 1] or as uint8.

    Results lie on the device of the pictures, or for `read` of the features.

    A clean cover decodes without errors only if registering and decoding compute the same
    function. So covers pass through `cover_restorer`, a frozen copy of the trained restorer. It is
    part of the preprocessing, and fine-tuning does not change it.
    """

    architecture = "moments"
    message_bits = MESSAGE_BITS

    def __init__(self, recipe: Recipe, info: Info | None = None) -> None:
        super().__init__()
        self.recipe = recipe
        self.info = info or Info()
        self.key_shape = (recipe.key.candidates.bit_length(), KEY_SIDE, KEY_SIDE)
        self.encoder = Encoder(recipe.key)
        self.decoder = Decoder()
        self.restorer = Restorer(recipe.restorer)
        self.cover_restorer = copy.deepcopy(self.restorer.network).requires_grad_(False)

    @property
    def device(self) -> torch.device:
        return self.encoder.extractor.mix.device

    @property
    def side_px(self) -> int:
        """The size to which it reduces a picture."""
        return self.recipe.restorer.size_px

    @property
    def photo_px(self) -> int:
        """The side beyond which a larger photo decodes no better."""
        return 2 * self.side_px

    @property
    def shape(self) -> dict[str, Any]:
        """What building this architecture needs beside the recipe."""
        return {}

    @property
    def key_hash(self) -> str:
        """The hash of all that a key depends on. Each access reads every weight."""
        # The weights show the restorer's channels, but may not show a newer setting.
        newer = self.recipe.restorer.model_dump(exclude={"size_px", "channels"}).items()
        shape = [_PREPROCESSING, self.recipe.key.model_dump(), self.side_px, *newer]
        text = json.dumps(shape, sort_keys=True)
        return weights_hash(text, self.cover_restorer, self.encoder, self.decoder)

    @property
    def hash(self) -> str:
        """The hash of all that a result depends on: `key_hash` and the restorer."""
        return weights_hash(self.key_hash, self.restorer)

    @torch.no_grad()
    def register(self, covers: Tensor, messages: Tensor) -> Tensor:
        """Make uint8 keys (N, *key_shape) of 0 and 1, for messages (N, 1024) of 0 and 1."""
        messages = check_covers_and_messages(covers, messages, MESSAGE_BITS)

        def encode(small: Tensor, part: Tensor) -> Tensor:
            plane, choice = self.encoder(self.encoder.extractor(self.cover_restorer(small)), part)
            return torch.cat([plane.byte(), choice_planes(choice, self.key_shape[0] - 1)], 1)

        return self._in_batches(stretch, encode, covers, "covers", messages)

    @torch.no_grad()
    def features(self, photos: Tensor, *, mixed_precision: bool = False) -> Tensor:
        """Return uint8 (N, 1024), a byte for each message bit. Bit c is the sign of candidate c.

        `mixed_precision` runs the restorer's convolutions in half precision, which suits a GPU
        and may flip a rare bit.
        """
        check_pictures(photos, "photos")
        reduce, restore = self._reduce_and_restore()

        def extract(small: Tensor) -> Tensor:
            return self.encoder.extractor.signs(restore(small, mixed_precision))

        return self._in_batches(reduce, extract, photos, "photos")

    def read(self, keys: Tensor, features: Tensor) -> Tensor:
        """Decode uint8 bits (N, 1024). A single key or a single photo is broadcast."""
        if not isinstance(features, Tensor) or features.shape[1:] != (MESSAGE_BITS,):
            raise NimarkError("The features must be (N, 1024), as `features` returns them.")
        keys = _check_bits(keys, self.key_shape, "keys").to(features.device)
        if len(keys) != len(features) and 1 not in (len(keys), len(features)):
            raise NimarkError(f"{len(keys)} keys need as many photos, or one, not {len(features)}.")
        image = (features.byte() >> choice_from_keys(keys).flatten(1)).bitwise_and_(1)
        return self.decoder.look_up(keys[:, 0].flatten(1), image)

    def decode(self, keys: Tensor, photos: Tensor) -> Tensor:
        return self.read(keys, self.features(photos))

    @torch.no_grad()
    def restore(self, photos: Tensor) -> Tensor:
        """Restore photos, as floats in [0, 1]. The correction is computed small, and enlarged."""
        check_pictures(photos, "photos")
        reduce, restore = self._reduce_and_restore()
        change = self._in_batches(
            reduce, lambda small: restore(small) - small[:, :3], photos, "photos"
        )
        change = functional.interpolate(change, photos.shape[2:], mode="bicubic")
        return change.add_(as_float(photos)).clamp_(0, 1)

    def for_extractor(self, maps: Tensor, mixed_precision: bool = False) -> Tensor:
        """Turn the result of `photo_maps` into the pictures that features are taken from."""
        pictures: Tensor = self.restorer(maps, mixed_precision)
        return pictures

    def _reduce_and_restore(self) -> tuple[Reduce, Callable[..., Tensor]]:
        restorer = self.restorer
        return (with_texture, restorer) if restorer.is_tuned() else (stretch, restorer.network)

    def _in_batches(
        self,
        reduce: Reduce,
        function: Callable[..., Tensor],
        pictures: Tensor,
        what: str,
        *others: Tensor,
    ) -> Tensor:
        device, side_px = self.device, self.side_px
        size = max(1, (_CPU_PIXELS if device.type == "cpu" else _GPU_PIXELS) // side_px**2)
        return in_fixed_batches(
            lambda part: reduce(part, side_px),
            function,
            pictures,
            what,
            *others,
            device=device,
            size=size,
        )


def check_covers_and_messages(covers: Tensor, messages: Tensor, message_bits: int) -> Tensor:
    """Refuse bad covers or messages, and return the messages as uint8."""
    check_pictures(covers, "covers")
    messages = _check_bits(messages, (message_bits,), "messages")
    if len(messages) != len(covers):
        raise NimarkError(f"{len(covers)} covers need as many messages, not {len(messages)}.")
    return messages


def _check_bits(bits: Tensor, shape: tuple[int, ...], what: str) -> Tensor:
    if not isinstance(bits, Tensor) or bits.shape[1:] != shape:
        found = tuple(bits.shape) if isinstance(bits, Tensor) else type(bits).__name__
        wanted = ", ".join(map(str, shape))
        raise NimarkError(f"This model's {what} are tensors of shape (N, {wanted}), not {found}.")
    as_bytes = bits.byte()
    if len(bits) and (as_bytes.amax() > 1 or (as_bytes is not bits and (as_bytes != bits).any())):
        raise NimarkError(f"The {what} must hold only 0 and 1.")
    return as_bytes


def weights_hash(text: str, *modules: nn.Module) -> str:
    digest = hashlib.sha256(text.encode())
    for module in modules:
        for name, tensor in sorted(module.state_dict().items()):
            digest.update(f"{name}{tuple(tensor.shape)}".encode())
            digest.update(tensor.cpu().contiguous().numpy().astype("<f4", copy=False).data)
    return digest.hexdigest()

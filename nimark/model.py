"""A NiMark model: covers and messages to keys, keys and photos to bits."""

import copy
import hashlib
import json
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.decoder import Decoder
from nimark.encoder import KEY_SIDE, MESSAGE_BITS, Encoder, choice_in, choice_planes
from nimark.errors import NimarkError
from nimark.info import Info
from nimark.pictures import as_float, check_pictures, check_range, stretch
from nimark.recipe import Recipe
from nimark.restorer import Restorer

# Names the arithmetic that no weight describes. If that changes, so must every key's hash.
_PREPROCESSING = "nimark 1"
_GPU_PIXELS = 32 * 64 * 64


class Model(nn.Module):
    """Pictures are RGB (N, 3, H, W) of any size, as floats in [0, 1] or as uint8.

    Results lie on the device of the pictures, or for `read` of the features.

    A key as long as its message can give it back from every clean cover only if registering and
    decoding compute the same function. So covers pass through `cover_restorer`, a frozen copy of
    the restorer as training left it. It counts as preprocessing, and fine-tuning leaves it alone.
    """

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
    def key_hash(self) -> str:
        """Names all that a key depends on. Each access reads every weight, so keep the value."""
        shape = [_PREPROCESSING, self.recipe.key.model_dump(), self.restorer.size_px]
        text = json.dumps(shape, sort_keys=True)
        return _digest(text, self.cover_restorer, self.encoder, self.decoder)

    @property
    def hash(self) -> str:
        """Names all that a result depends on: `key_hash` and the restorer."""
        return _digest(self.key_hash, self.restorer)

    @torch.no_grad()
    def register(self, covers: Tensor, messages: Tensor) -> Tensor:
        """Messages (N, 1024) of 0 and 1 to uint8 keys (N, *key_shape) of 0 and 1."""
        check_pictures(covers, "covers")
        messages = _bits(messages, (MESSAGE_BITS,), "messages")
        if len(messages) != len(covers):
            raise NimarkError(f"{len(covers)} covers need as many messages, not {len(messages)}.")

        def encode(small: Tensor, part: Tensor) -> Tensor:
            plane, choice = self.encoder(self.encoder.extractor(self.cover_restorer(small)), part)
            return torch.cat([plane.byte(), choice_planes(choice, self.key_shape[0] - 1)], 1)

        return self._each(encode, self._reduce(covers, "covers"), messages).to(covers.device)

    @torch.no_grad()
    def features(self, photos: Tensor) -> Tensor:
        """uint8 (N, 1024). Bit c of each byte is the sign of candidate c for that message bit."""
        check_pictures(photos, "photos")
        restore = self._restore_function()
        places = 1 << torch.arange(self.recipe.key.candidates, device=self.device).byte()

        def extract(small: Tensor) -> Tensor:
            signs: Tensor = self.encoder.extractor(restore(small)).flatten(2) > 0
            return (signs * places[:, None]).sum(1, dtype=torch.uint8)

        return self._each(extract, self._reduce(photos, "photos")).to(photos.device)

    def read(self, keys: Tensor, features: Tensor) -> Tensor:
        """Bits (N, 1024) as uint8. One key may meet N photos' features, or N keys one photo's."""
        if not isinstance(features, Tensor) or features.shape[1:] != (MESSAGE_BITS,):
            raise NimarkError("The features must be (N, 1024), as `features` returns them.")
        keys = _bits(keys, self.key_shape, "keys").to(features.device)
        if len(keys) != len(features) and 1 not in (len(keys), len(features)):
            raise NimarkError(f"{len(keys)} keys need as many photos, or one, not {len(features)}.")
        image = (features.byte() >> choice_in(keys).flatten(1)).bitwise_and_(1)
        return self.decoder.look_up(keys[:, 0].flatten(1), image)

    def decode(self, keys: Tensor, photos: Tensor) -> Tensor:
        return self.read(keys, self.features(photos))

    @torch.no_grad()
    def restore(self, photos: Tensor) -> Tensor:
        """Floats in [0, 1] at the photos' size: the correction is found small and enlarged."""
        check_pictures(photos, "photos")
        small = self._reduce(photos, "photos")
        change = (self._each(self._restore_function(), small) - small).to(photos.device)
        change = functional.interpolate(change, photos.shape[2:], mode="bicubic")
        return change.add_(as_float(photos)).clamp_(0, 1)

    def _restore_function(self) -> Callable[[Tensor], Tensor]:
        return self.restorer.network if self.restorer.response.is_identity() else self.restorer

    def _reduce(self, pictures: Tensor, what: str) -> Tensor:
        side_px = self.restorer.size_px
        small = torch.empty(len(pictures), 3, side_px, side_px, device=self.device)
        for index, picture in enumerate(pictures):
            moved = picture[None].to(self.device, non_blocking=self.device.type == "cuda")
            small[index] = stretch(as_float(moved.contiguous()), side_px)[0]
        if len(small):
            check_range(small, what)
        return small

    def _each(self, function: Callable[..., Tensor], *batches: Tensor) -> Tensor:
        """Run in pieces of one fixed size, padded if need be.

        Kernels round differently for each batch size, and a feature near zero would flip.
        """
        count = len(batches[0])
        size = 1 if self.device.type == "cpu" else max(1, _GPU_PIXELS // self.restorer.size_px**2)
        missing = -count % size if count else size
        padded = [torch.cat([b, b.new_zeros(missing, *b.shape[1:])]) for b in batches]
        pieces = zip(*(batch.to(self.device).split(size) for batch in padded), strict=True)
        # TF32 keeps ten bits of mantissa, too few to agree with keys made on a CPU.
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            return torch.cat([function(*piece) for piece in pieces])[:count]


def _bits(bits: Tensor, shape: tuple[int, ...], what: str) -> Tensor:
    if not isinstance(bits, Tensor) or bits.shape[1:] != shape:
        found = tuple(bits.shape) if isinstance(bits, Tensor) else type(bits).__name__
        wanted = ", ".join(map(str, shape))
        raise NimarkError(f"This model's {what} are tensors of shape (N, {wanted}), not {found}.")
    as_bytes = bits.byte()
    if len(bits) and (as_bytes.amax() > 1 or (as_bytes is not bits and (as_bytes != bits).any())):
        raise NimarkError(f"The {what} must hold only 0 and 1.")
    return as_bytes


def _digest(text: str, *modules: nn.Module) -> str:
    digest = hashlib.sha256(text.encode())
    for module in modules:
        for name, tensor in sorted(module.state_dict().items()):
            digest.update(f"{name}{tuple(tensor.shape)}".encode())
            digest.update(tensor.cpu().contiguous().numpy().astype("<f4", copy=False).data)
    return digest.hexdigest()

"""A moment baseline: the key is the message XOR one bit from each of 1,024 moments."""

import difflib
import hashlib
import json
from collections.abc import Sequence
from functools import cache, cached_property
from importlib import resources
from typing import Any

import torch
from torch import Tensor

from nimark.baselines import NAMES
from nimark.baselines.magnitudes import Magnitudes
from nimark.baselines.orders import BITS, row_shifts
from nimark.errors import NimarkError
from nimark.pictures import check_pictures

_VERSION = 1
_KEY_SHAPE = (1, 32, 32)


class Baseline:
    """Pictures are (N, 3, H, W), float in [0, 1] or uint8. Keys, features and bits are uint8.

    With `levels`, the typical magnitude of each moment, it is the fair form of its family.
    """

    def __init__(
        self,
        family: str,
        threshold: float,
        levels: Sequence[float] | None = None,
        seen_covers: Sequence[str] = (),
        device: str | torch.device = "cpu",
    ) -> None:
        self.name = family if levels is None else f"{family}-fair"
        self.threshold = threshold
        self.seen_covers = tuple(seen_covers)
        self.hash = hashlib.sha256(json.dumps([_VERSION, family, levels]).encode()).hexdigest()
        self._family, self._levels, self.device = family, levels, torch.device(device)

    @cached_property
    def _magnitudes(self) -> Magnitudes:
        return Magnitudes(self._family, self.device, fair=self._levels is not None)

    def register(self, covers: Tensor, messages: Tensor) -> Tensor:
        """Make keys of shape (N, 1, 32, 32), for messages (N, 1024) of 0 and 1."""
        if messages.shape != (len(covers), BITS) or not ((messages == 0) | (messages == 1)).all():
            raise NimarkError(
                f"{self.name} needs messages of 0 and 1 with shape ({len(covers)}, {BITS}); "
                f"these have shape {tuple(messages.shape)}."
            )
        return (self.features(covers) ^ self._bits(messages)).reshape(-1, *_KEY_SHAPE)

    def features(self, photos: Tensor) -> Tensor:
        """Return (N, 1024): which moments exceed the picture's median."""
        check_pictures(photos, "pictures")
        magnitudes = self._magnitudes(photos)
        if self._levels is not None:
            return _above_median(magnitudes / magnitudes.new_tensor(self._levels))
        source = torch.from_numpy(row_shifts()).to(self.device)
        return _above_median(magnitudes)[:, source] * (source >= 0)

    def read(self, keys: Tensor, features: Tensor) -> Tensor:
        """Decode the messages. A single key or a single photo is broadcast."""
        paired = len(keys) == len(features) or 1 in (len(keys), len(features))
        if keys.shape[1:] != _KEY_SHAPE or features.shape[1:] != (BITS,) or not paired:
            raise NimarkError(
                f"{self.name} needs keys (N, 1, 32, 32) and features (N, {BITS}), "
                f"not {tuple(keys.shape)} and {tuple(features.shape)}."
            )
        return self._bits(keys).flatten(1) ^ self._bits(features)

    def decode(self, keys: Tensor, photos: Tensor) -> Tensor:
        return self.read(keys, self.features(photos))

    def _bits(self, values: Tensor) -> Tensor:
        return values.to(self.device, torch.uint8)


def load(name: str, device: str | torch.device = "cpu") -> Baseline:
    """Load one of `NAMES`, with its shipped threshold."""
    if name not in NAMES:
        near = difflib.get_close_matches(name.lower(), NAMES, n=1)
        hint = f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(NAMES)}."
        raise NimarkError(f"There is no baseline {name!r}. {hint}")
    fitted, family = _fitted(), name.removesuffix("-fair")
    threshold = fitted["thresholds"][name]
    if name == family:
        return Baseline(family, threshold, device=device)
    return Baseline(family, threshold, fitted["levels"][family], fitted["seen_covers"], device)


@cache
def _fitted() -> Any:
    return json.loads(resources.files("nimark.baselines").joinpath("fitted.json").read_bytes())


def _above_median(values: Tensor) -> Tensor:
    return (values > values.median(dim=1, keepdim=True).values).to(torch.uint8)

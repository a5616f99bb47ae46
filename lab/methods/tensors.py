"""NiMark models and the moment baselines, which speak tensors, as methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import nimark
from lab.methods.corrections import Corrections
from lab.methods.protocol import Bits, Pictures


@dataclass(frozen=True)
class TensorMethod:
    name: str
    hash: str
    threshold: float | None
    simulated: bool
    seen_covers: Sequence[str]
    model: Any
    device: torch.device
    message_bits: int = 1024
    corrections: Corrections = field(default_factory=Corrections)
    """Decoding applies them, as only it knows a photo's devices."""

    def register(self, covers: Pictures, messages: Bits) -> NDArray[Any]:
        return self._call(lambda c, m: self.model.register(_as_floats(c), m), covers, messages)

    def features(self, photos: Pictures) -> NDArray[Any]:
        return self._call(lambda p: self.model.features(_as_floats(p)), photos)

    def read(self, keys: NDArray[Any], features: NDArray[Any]) -> Bits:
        return self._call(self.model.read, keys, features).astype(np.uint8, copy=False)

    def _call(self, function: Callable[..., torch.Tensor], *arrays: NDArray[Any]) -> NDArray[Any]:
        try:
            with torch.inference_mode():
                tensors = (torch.from_numpy(array).to(self.device) for array in arrays)
                return function(*tensors).cpu().numpy()
        except torch.OutOfMemoryError:
            if len(arrays[0]) == 1:
                raise
        halves = zip(*(np.array_split(array, 2) for array in arrays), strict=True)
        return np.concatenate([self._call(function, *half) for half in halves])


def _as_floats(pictures: torch.Tensor) -> torch.Tensor:
    return pictures.permute(0, 3, 1, 2).float().div_(255)


def load_nimark(name: str, source: str, device: str) -> TensorMethod:
    place = nimark.pick_device(device)
    return as_method(name, nimark.load(source, device=str(place)))


def as_method(name: str, model: nimark.Model) -> TensorMethod:
    info = model.info
    corrections = Corrections(info.provenance.get("photometry", ()))
    facts = corrections.method_hash(model.hash), info.threshold, info.simulated, info.seen_covers
    return TensorMethod(name, *facts, model, model.device, corrections=corrections)


def load_baseline(name: str, device: str) -> TensorMethod:
    from nimark import baselines

    place = nimark.pick_device(device)
    model = baselines.load(name, device=str(place))
    return TensorMethod(name, model.hash, model.threshold, False, model.seen_covers, model, place)

"""Wraps NiMark models and the moment baselines, which take tensors, as methods.

Importing torch takes longer than printing a table, so it waits until a model is needed.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import nimark
from lab.errors import LabError
from lab.methods.photometry import Corrections
from lab.methods.protocol import Bits, Method, Pictures, TorchMethod
from nimark import baselines
from nimark.header import ModelHeader, read_model_header

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class TensorMethod:
    name: str
    hash: str
    threshold: float | None
    simulated: bool
    seen_covers: Sequence[str]
    load: Callable[[], Any]
    message_bits: int = 1024

    @cached_property
    def model(self) -> Any:
        return self.load()

    def torch_device(self) -> "torch.device":
        device: torch.device = self.model.device
        return device

    def register(self, covers: Pictures, messages: Bits) -> NDArray[Any]:
        return call_on_arrays(self.model.register, channels_first(covers), messages)

    def features(self, photos: Pictures) -> NDArray[Any]:
        return call_on_arrays(self.model.features, channels_first(photos))

    def read(self, keys: NDArray[Any], features: NDArray[Any]) -> Bits:
        return call_on_arrays(self.model.read, keys, features).astype(np.uint8, copy=False)


@dataclass(frozen=True)
class NimarkMethod(TensorMethod):
    key_planes: int = 1
    corrections: Corrections = field(default_factory=Corrections)
    """lab.scoring applies them, since it knows each photo's display and camera."""

    def features(self, photos: Pictures) -> NDArray[Any]:
        half = self.model.device.type == "cuda"
        return call_on_arrays(
            partial(self.model.features, mixed_precision=half), channels_first(photos)
        )

    def restore(self, photo: Pictures) -> Pictures:
        restored = call_on_arrays(self.model.restore, channels_first(photo[None]).copy())[0]
        return np.ascontiguousarray((255 * restored).round().transpose(1, 2, 0), np.uint8)


def channels_first(pictures: Pictures) -> Pictures:
    return pictures.transpose(0, 3, 1, 2)


def stack_for(method: Method, photos: Sequence[Pictures]) -> Pictures:
    """Stack photos for `features`, in memory that the method's GPU can read directly."""
    if not isinstance(method, TorchMethod):
        return np.stack(photos)
    import torch

    from nimark.devices import staging_tensor

    batch = staging_tensor((len(photos), *photos[0].shape), torch.uint8, method.torch_device())
    return np.stack(photos, out=batch.numpy())


def call_on_arrays(function: Callable[..., Any], *arrays: NDArray[Any]) -> NDArray[Any]:
    """Call a function of tensors on arrays. Halve the batch until it fits the device's memory."""
    import torch

    try:
        with torch.inference_mode():
            return np.asarray(function(*map(torch.from_numpy, arrays)).cpu().numpy())
    except torch.OutOfMemoryError as error:
        if len(arrays[0]) == 1:
            raise LabError(
                "the GPU has no memory left for one picture. Free some, or use --device cpu."
            ) from error
    halves = zip(*(np.array_split(array, 2) for array in arrays), strict=True)
    return np.concatenate([call_on_arrays(function, *half) for half in halves])


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Limit torch to one thread, for a caller that runs threads of its own."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def load_nimark(name: str, source: str, device: str, *, deferred: bool = False) -> NimarkMethod:
    """Load a model. With `deferred`, its weights are read and checked when first needed."""
    if deferred and device in ("auto", "cpu"):
        return _method_from(name, read_model_header(source), lambda: nimark.load(source, device))
    return as_method(name, nimark.load(source, device))


def as_method(name: str, model: "nimark.Model") -> NimarkMethod:
    return _method_from(name, model, lambda: model)


def _method_from(
    name: str, model: "nimark.Model | ModelHeader", load: Callable[[], Any]
) -> NimarkMethod:
    info, planes = model.info, model.recipe.key.candidates.bit_length()
    corrections = Corrections(info.provenance.get("photometry", ()))
    fields = corrections.method_hash(model.hash), info.threshold, info.simulated, info.seen_covers
    return NimarkMethod(name, *fields, load, key_planes=planes, corrections=corrections)


def load_baseline(name: str, device: str) -> TensorMethod:
    model = baselines.load(name, device=nimark.pick_device(device))
    return TensorMethod(name, model.hash, model.threshold, False, model.seen_covers, lambda: model)

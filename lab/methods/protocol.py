"""The protocols of watermark methods. Arrays are NumPy, with the batch first."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from lab.errors import LabError

if TYPE_CHECKING:
    import torch

    from nimark import Model

Pictures = NDArray[np.uint8]
"""RGB, of shape (N, 512, 512, 3): covers or rectified photos, stretched to a square."""

Bits = NDArray[np.uint8]
"""0 and 1, of shape (N, message_bits)."""

SizePx = tuple[int, int]
"""A width and a height."""


@runtime_checkable
class Method(Protocol):
    """A watermark. Keys and features are arrays of any fixed shape and numeric type."""

    @property
    def name(self) -> str: ...

    @property
    def hash(self) -> str:
        """Changes whenever the results could. Results are stored under it."""

    @property
    def message_bits(self) -> int: ...

    @property
    def threshold(self) -> float | None:
        """The BER, as a fraction, at or below which a photo matches. None if there is none."""

    @property
    def simulated(self) -> bool:
        """Whether simulated captures trained it."""

    @property
    def seen_covers(self) -> Sequence[str]:
        """Fingerprints of the covers that trained or selected it."""

    def register(self, covers: Pictures, messages: Bits) -> NDArray[Any]:
        """Make one key for each cover. A method that needs none returns shape (N, 0)."""

    def features(self, photos: Pictures) -> NDArray[Any]:
        """Do all the work on a photo that needs no key. The result is stored: keep it small."""

    def read(self, keys: NDArray[Any], features: NDArray[Any]) -> Bits:
        """Decode a message from each row of keys and features. It runs on wrong pairs too."""


@runtime_checkable
class EmbeddingMethod(Method, Protocol):
    """A watermark that changes pixels. Its marked pictures are shown as further shots."""

    def embed(self, cover: NDArray[np.uint8], message: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Return the marked copy of one cover. Both are RGB (H, W, 3), at the cover's size."""


@runtime_checkable
class ExternalMethod(Method, Protocol):
    """A method that runs elsewhere. Photos go to its folder, and their bits come back later."""

    folder: Path
    marks_hash: str
    """The hash of the marked pictures and messages only. Shots stay valid when the bits change."""

    def export(self, photo: Pictures, *, unmarked: bool) -> bool:
        """Hand over one rectified photo, and say whether its bits have come back."""

    def own_message(self, cover: NDArray[np.uint8]) -> str:
        """Return the bits in a cover's marked picture, which are not the bench's seeded ones."""


@runtime_checkable
class SizedMethod(Method, Protocol):
    """A method that reads a picture at the size at which it was marked."""

    def features_at(self, photos: Pictures, sizes_px: Sequence[SizePx]) -> NDArray[Any]:
        """Do as `features`, given the size of each photo's cover."""


@runtime_checkable
class TorchMethod(Method, Protocol):
    """A method that runs on torch, and whose `features` is safe in threads."""

    def torch_device(self) -> "torch.device": ...


@runtime_checkable
class RestoringMethod(Method, Protocol):
    """A method that restores a photo before it reads it."""

    @property
    def key_planes(self) -> int:
        """The key's size in planes of 32×32 bits. The paper's has one."""

    def restore(self, photo: Pictures) -> Pictures:
        """Return one rectified photo as the restorer corrects it."""


@runtime_checkable
class ModelMethod(RestoringMethod, Protocol):
    """A NiMark model, which can be fine-tuned. Checking for this protocol may load the weights."""

    @property
    def model(self) -> "Model": ...


def marked_by(method: Method) -> str | None:
    """Return the hash under which a method's own marks are stored. None means plain covers."""
    whole = method.hash if isinstance(method, EmbeddingMethod) else None
    return getattr(method, "marks_hash", whole)


def table_notes(method: Method) -> tuple[str, ...]:
    """Return what a table's reader must know about a method. Each note follows its name."""
    return tuple(getattr(method, "table_notes", ()))


def embed(method: EmbeddingMethod, cover: Pictures, message: Bits) -> Pictures:
    marked = np.asarray(method.embed(cover.copy(), message))
    if marked.shape != cover.shape or marked.dtype != np.uint8:
        raise LabError(
            f"the method {method.name!r} must embed into uint8 pixels of shape {cover.shape}, "
            f"and gave {marked.dtype} of shape {marked.shape}. Correct its `embed`."
        )
    return marked


def photo_features(method: Method, photos: Pictures, sizes_px: Sequence[SizePx]) -> NDArray[Any]:
    """Compute the features of rectified photos, whose covers have these sizes."""
    if isinstance(method, SizedMethod):
        return method.features_at(photos, sizes_px)
    return np.asarray(method.features(photos))


def read_bits(method: Method, keys: NDArray[Any], features: NDArray[Any]) -> Bits:
    bits, shape = np.asarray(method.read(keys, features)), (len(keys), method.message_bits)
    if bits.shape != shape or not np.isin(bits, (0, 1)).all():
        raise LabError(
            f"the method {method.name!r} must read an array of 0 and 1 with shape {shape}, "
            f"and gave {bits.dtype} with shape {bits.shape}. Correct its `read`."
        )
    return bits.astype(np.uint8, copy=False)

"""The protocols of watermark methods. Arrays are NumPy, with the batch first."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from lab.errors import LabError

if TYPE_CHECKING:
    from nimark import Model

MAX_MESSAGE_BITS = 65_536

Pictures = NDArray[np.uint8]
"""RGB, of shape (N, 512, 512, 3): covers or rectified photos, stretched to a square."""

Bits = NDArray[np.uint8]
"""0 and 1, of shape (N, message_bits)."""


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

    def export(self, photo: Pictures) -> bool:
        """Hand over one rectified photo, and say whether its bits have come back."""


@runtime_checkable
class TorchMethod(Method, Protocol):
    """A method that runs on torch, and whose `features` is safe in threads."""

    def runs_on_cpu(self) -> bool: ...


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
    """Return the hash of the marked pictures that a method reads. None means plain covers."""
    if isinstance(method, ExternalMethod):
        return method.marks_hash
    return method.hash if isinstance(method, EmbeddingMethod) else None


def read_bits(method: Method, keys: NDArray[Any], features: NDArray[Any]) -> Bits:
    bits, shape = np.asarray(method.read(keys, features)), (len(keys), method.message_bits)
    if bits.shape != shape or not np.isin(bits, (0, 1)).all():
        raise LabError(
            f"the method {method.name!r} must read an array of 0 and 1 with shape {shape}, "
            f"and gave {bits.dtype} with shape {bits.shape}. Correct its `read`."
        )
    return bits.astype(np.uint8, copy=False)

"""What the bench asks of a watermark. Arrays are NumPy, with the batch first."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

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
        """One key for each cover. A method that needs none returns shape (N, 0)."""

    def features(self, photos: Pictures) -> NDArray[Any]:
        """All the work on a photo that needs no key. Kept for each capture, so keep it small."""

    def read(self, keys: NDArray[Any], features: NDArray[Any]) -> Bits:
        """The message from each key and the features beside it. Runs on wrong pairs too."""


@runtime_checkable
class EmbeddingMethod(Method, Protocol):
    """A watermark that changes pixels. Its marked pictures are shown as further shots."""

    def embed(self, cover: NDArray[np.uint8], message: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The marked copy of one cover, which comes at its own size: RGB, (H, W, 3)."""

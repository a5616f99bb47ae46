"""What the embedding methods that need no key have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lab.methods.protocol import Bits, Pictures


class Keyless:
    """The message is in the pixels, so a photo's features are its bits."""

    def register(self, covers: Pictures, messages: Bits) -> NDArray[Any]:
        return np.empty((len(covers), 0), np.uint8)

    def read(self, keys: NDArray[Any], features: NDArray[Any]) -> Bits:
        return features

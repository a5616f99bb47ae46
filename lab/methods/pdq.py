"""The message XOR the picture's 256-bit PDQ hash: a simple baseline that needs no training."""

import hashlib

import numpy as np

from lab.errors import MethodNotFound
from lab.methods.protocol import Bits, Pictures


class Pdq:
    name = "pdq"
    hash = hashlib.sha256(b"pdq 1").hexdigest()
    message_bits = 256
    # Two thirds of the closest wrong pair of coco/val, from benchmarks/baselines.py.
    threshold = 2 / 3 * 94 / 256
    simulated = False
    seen_covers = ()

    def __init__(self) -> None:
        try:
            import pdqhash
        except ImportError as error:
            raise MethodNotFound("The method 'pdq' needs a library: pip install pdqhash") from error
        self._compute = pdqhash.compute

    def register(self, covers: Pictures, messages: Bits) -> Bits:
        return self.read(messages, self.features(covers))

    def features(self, photos: Pictures) -> Bits:
        hashes = [self._compute(np.ascontiguousarray(photo))[0] for photo in photos]
        return np.array(hashes, np.uint8).reshape(len(photos), self.message_bits)

    def read(self, keys: Bits, features: Bits) -> Bits:
        return keys.astype(np.uint8) ^ features

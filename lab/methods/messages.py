"""Each cover's seeded random message. Stored results depend on these functions never changing."""

import hashlib

import numpy as np

from lab.methods import Bits


def message_seed(run_seed: int, cover_sha256: str) -> str:
    return hashlib.sha256(f"{run_seed}:{cover_sha256}".encode()).hexdigest()[:24]


def message_bits(seed: str, length: int) -> Bits:
    stream = hashlib.shake_256(seed.encode()).digest((length + 7) // 8)
    return np.unpackbits(np.frombuffer(stream, np.uint8), count=length)

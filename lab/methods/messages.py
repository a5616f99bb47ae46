"""The message of each shot. Stored results depend on these functions never changing.

A message is text. It is a seed that gives random bits, or it holds the bits that a manifest gave.
"""

import hashlib

import numpy as np

from lab.methods.protocol import Bits


def message_seed(run_seed: int, cover_sha256: str) -> str:
    return hashlib.sha256(f"{run_seed}:{cover_sha256}".encode()).hexdigest()[:24]


def given_message(bits: str, cover_sha256: str, marked_sha256: str) -> str:
    """Name a mark by its content. As with a seed, no two covers have the same text."""
    name = hashlib.sha256(f"{cover_sha256}:{marked_sha256}:{bits}".encode()).hexdigest()[:24]
    return f"{name}:{np.packbits(bits_from_text(bits)).tobytes().hex()}"


def message_bits(message: str, length: int) -> Bits:
    given = bytes.fromhex(message.partition(":")[2])
    stream = given or hashlib.shake_256(message.encode()).digest((length + 7) // 8)
    return np.unpackbits(np.frombuffer(stream, np.uint8), count=length)


def bits_from_text(text: str) -> Bits:
    return np.frombuffer(text.encode(), np.uint8) & np.uint8(1)


def bits_as_text(bits: Bits) -> str:
    return "".join(map(str, bits.tolist()))

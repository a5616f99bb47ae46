"""What is fixed about each network. Reading it does not import torch."""

import math
from typing import Literal, NamedTuple

NetworkName = Literal["pimog", "srwss", "s2r", "stegastamp"]
SHIPPED_NETWORKS = ("pimog", "srwss")
_FALSE_ACCEPTS_ONE_IN = 1_000_000


class NetworkFacts(NamedTuple):
    title: str
    side_px: int
    message_bits: int
    bgr: bool = False
    signed: bool = True
    """Its pictures are in [-1, 1], and not in [0, 1]."""
    logits: bool = False
    """A bit is 1 where the decoder's output is above 0, and not above 0.5."""


NETWORKS: dict[str, NetworkFacts] = {
    "pimog": NetworkFacts("PIMoG", 128, 30, bgr=True),
    "srwss": NetworkFacts("SRWSS", 128, 30, bgr=True),
    "s2r": NetworkFacts("S2R", 128, 64),
    "stegastamp": NetworkFacts("StegaStamp", 400, 100, signed=False, logits=True),
}


def chance_threshold(message_bits: int) -> float:
    """Return the highest BER that a random message reaches less than once in a million.

    These decoders take no key, so the BER of a wrong pair is binomial whatever they read.
    """
    errors, messages = 0, 1 + message_bits
    while messages * _FALSE_ACCEPTS_ONE_IN < 2**message_bits:
        errors += 1
        messages += math.comb(message_bits, errors + 1)
    return errors / message_bits

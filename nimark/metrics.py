"""Bit error rates, and the one rule that turns wrong pairs into a threshold."""

import math
from collections.abc import Callable

import numpy.typing as npt
import torch
from torch import Tensor

from nimark.errors import NimarkError

MAX_WRONG_PAIRS = 1_000_000
THRESHOLD_SHARE = 2 / 3


def bit_error_rate(bits: Tensor, messages: Tensor) -> Tensor:
    """Return the fraction of bits that differ along the last axis. The other axes broadcast."""
    return (bits != messages).sum(-1) / bits.shape[-1]


def wrong_pair_bers(
    read: Callable[[Tensor, Tensor], Tensor], keys: Tensor, messages: Tensor, features: Tensor
) -> Tensor:
    """Return the BER of each key on the features of every other cover, as one flat tensor.

    Past a million pairs, each key is tried on a seeded choice of the others.
    """
    count = len(keys)
    if count < 2:
        raise NimarkError(f"Wrong pairs need at least two covers, not {count}. Add covers.")
    shifts = torch.randperm(count - 1, generator=torch.Generator().manual_seed(0)) + 1
    chosen = shifts[: max(1, MAX_WRONG_PAIRS // count)].tolist()
    bers = [bit_error_rate(read(keys, features.roll(shift, 0)), messages) for shift in chosen]
    return torch.cat(bers)


def threshold_from(wrong_pair_bers: Tensor | npt.ArrayLike) -> float:
    """Return two thirds of the closest wrong pair's BER. At or below it, a photo matches.

    BERs are fractions. The minimum of another set of covers can lie several points lower, and
    the remaining third is room for that.
    """
    bers = torch.as_tensor(wrong_pair_bers)
    closest = float(bers.min()) if bers.numel() else math.nan
    if not 0 <= closest <= 1:
        raise NimarkError("A threshold needs at least one wrong pair, with BERs from 0 to 1.")
    return closest * THRESHOLD_SHARE


def degrees_of_freedom(wrong_pair_bers: Tensor) -> float:
    """Return the number of independent bits that would give the BERs this variance."""
    return 0.25 / max(float(wrong_pair_bers.double().var(correction=0)), 1e-12)

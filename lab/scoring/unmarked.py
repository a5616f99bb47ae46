"""The wrong pairs that an embedding method's keys form with photos of the unmarked covers."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lab.methods import Bits
from lab.scoring.wrong_pairs import Indices, WrongPairs, pair_errors, sample_of_pairs


def measure_unmarked_pairs(
    read: Callable[[NDArray[Any], NDArray[Any]], Bits],
    keys: NDArray[Any],
    messages: Bits,
    features: NDArray[Any],
    picture_of_key: Indices,
    picture_of_photo: Indices,
) -> WrongPairs:
    """Read every key with every unmarked photo of one treatment, that of its own cover too."""
    chosen = sample_of_pairs(len(keys) * len(features), np.random.default_rng(0))
    errors = pair_errors(read, keys, messages, features, *np.divmod(chosen, len(features)))
    # A key's own cover is the hardest case, and among all the pairs it would weigh little.
    key, photo = np.nonzero(picture_of_key[:, None] == picture_of_photo)
    closest = np.full(len(features), messages.shape[1])
    np.minimum.at(closest, photo, pair_errors(read, keys, messages, features, key, photo))
    own = closest[np.unique(photo)]
    return WrongPairs(dict(Counter(errors.tolist())), own_unmarked=dict(Counter(own.tolist())))

"""Whether a photo shows a registered image. It never sees the image or the text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from captures.corners import Corners, as_corners
from captures.rectify import rectify
from lab.decoding import read_bits
from lab.errors import LabError
from lab.keys.plainness import is_blank
from lab.keys.search import Search
from lab.keys.survey import LARGEST_PX, Survey, survey_photo
from lab.keys.weights import wide_model_of
from lab.methods import Method
from lab.reduced import read_reduced
from nimark.key_file import Key
from nimark.text_code import Reading, read_message

# What the text's code corrects 49 times in 50. It was not fitted to any wrong pair.
_SEARCHED_THRESHOLD = 0.03


@dataclass(frozen=True)
class Attempt:
    """One key against one outline."""

    key: Key
    corners: Corners
    reading: Reading
    threshold: float
    blank: bool
    """Blank pictures all have the same features, so their agreement with a key means nothing."""

    @property
    def match(self) -> bool:
        return self.reading.ber <= self.threshold and not self.blank


def threshold_for(method: Method, *, searched: bool) -> float:
    if method.threshold is None:
        raise LabError(f"{method.name!r} has no threshold, so it cannot verify. Give it one.")
    # A search gives a wrong key thousands of tries.
    return min(_SEARCHED_THRESHOLD, method.threshold / 3) if searched else method.threshold


def verify_photo(
    data: bytes,
    name: str,
    keys: Sequence[Key],
    method: Method,
    corners: Corners | Literal["whole"] | None,
    survey: Survey | None = None,
) -> Attempt:
    """The match, or else the nearest miss. `survey` is the photo's, if it is ready."""
    if corners is None:
        attempts = []
        for attempt in searched_attempts(data, name, keys, method, survey):
            if attempt.match and not attempt.key.weak:
                return attempt
            attempts.append(attempt)
    else:
        attempts = given_attempts(data, name, keys, method, corners)
    best = min(attempts, key=lambda attempt: (not attempt.match, attempt.reading.ber))
    if best.match and not best.reading.exact and (model := wide_model_of(method)):
        # Corners a little off still match, but lose the text. The verdict stays theirs.
        search, array = Search(model, read_reduced(data, LARGEST_PX, name)), best.key.array()
        outline = search.refine(torch.from_numpy(array), np.array([best.corners]))
        again = _read(method, best.key, method.features(search.picture(outline)[None]))
        return replace(best, reading=replace(best.reading, text=again.text))
    return best


def given_attempts(
    data: bytes, name: str, keys: Sequence[Key], method: Method, corners: Corners | Literal["whole"]
) -> list[Attempt]:
    threshold = threshold_for(method, searched=False)
    located = rectify(data, corners, name=name)
    blank, features = is_blank(located.picture), method.features(located.picture[None])
    return [
        Attempt(key, located.corners, _read(method, key, features), threshold, blank)
        for key in keys
    ]


def searched_attempts(
    data: bytes, name: str, keys: Sequence[Key], method: Method, survey: Survey | None = None
) -> Iterator[Attempt]:
    """One for each key, the likeliest first. The work on the photo is shared."""
    if (model := wide_model_of(method)) is None:
        raise LabError(
            f"a key of {method.name!r} cannot find its picture; only a wide one can. "
            'Give --corners "x y x y x y x y", or --corners whole if the photo is cropped.'
        )
    threshold = threshold_for(method, searched=True)
    arrays = np.stack([key.array() for key in keys])
    if arrays.shape[1:] != model.key_shape or arrays.dtype != np.uint8:
        raise LabError(f"the keys are not those of {method.name!r}. Use your backup of the file.")
    survey = survey or survey_photo(data, name)
    search = Search(model, survey.photo)
    for number, outline in search.find(torch.from_numpy(arrays), survey.outlines):
        picture = search.picture(outline)
        reading = _read(method, keys[number], method.features(picture[None]))
        # A simple image finds its like in bezels and reflections.
        limit = threshold / 2 if keys[number].weak else threshold
        yield Attempt(keys[number], as_corners(outline), reading, limit, is_blank(picture))


def _read(method: Method, key: Key, features: NDArray[Any]) -> Reading:
    return read_message(read_bits(method, key.array()[None], features)[0], bytes.fromhex(key.salt))

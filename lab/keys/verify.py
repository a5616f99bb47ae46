"""Whether a photo shows a registered image. It never sees the image or the text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from captures.corners import Corners, as_corners
from captures.errors import CapturesError
from captures.photo import Points, read_reduced
from captures.rectify import PICTURE_PX, rectify
from lab.errors import LabError
from lab.keys.alignment import Plane
from lab.keys.candidates import LARGEST_PX, Survey, survey_photo
from lab.keys.detail import fine_detail, unpack_detail
from lab.keys.detail_check import DetailCheck, check_detail
from lab.keys.search import Search
from lab.keys.text_lines import looks_like_text
from lab.keys.weak_images import is_blank
from lab.keys.weights import wide_model_of
from lab.methods import Method
from lab.methods.protocol import read_bits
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
    detail: DetailCheck | None = None
    """None if the bits already rule out a match, or the key has no fine detail."""
    unchecked_text: bool = False
    """The picture looks like a document, and the key has no fine detail to tell it by."""

    @property
    def bits_match(self) -> bool:
        return self.reading.ber <= self.threshold and not self.blank

    @property
    def match(self) -> bool:
        return self.bits_match and (self.detail is None or self.detail.agrees)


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
        attempts: list[Attempt] = []
        for attempt in searched_attempts(data, name, keys, method, survey):
            # Keys of look-alike pictures come one after another, and the best of them wins.
            unlike = attempt.reading.ber > threshold_for(method, searched=False)
            if unlike and any(each.match and not each.key.weak for each in attempts):
                break
            attempts.append(attempt)
    else:
        attempts = given_attempts(data, name, keys, method, corners)
    best = min(attempts, key=_rank)
    if best.match and not best.reading.exact and (model := wide_model_of(method)):
        # Corners a little off still match, but lose the text. The verdict stays theirs.
        search, array = Search(model, read_reduced(data, LARGEST_PX, name)), best.key.array()
        outline = search.refine(torch.from_numpy(array), np.array([best.corners]))
        again = _read(method, best.key, method.features(search.picture(outline)[None]))
        return replace(best, reading=replace(best.reading, text=again.text))
    return best


def _rank(attempt: Attempt) -> tuple[bool, bool, float, float]:
    agreement = attempt.detail.agreement if attempt.detail else -1.0
    return not attempt.match, not attempt.bits_match, -agreement, attempt.reading.ber


def given_attempts(
    data: bytes, name: str, keys: Sequence[Key], method: Method, corners: Corners | Literal["whole"]
) -> list[Attempt]:
    threshold = threshold_for(method, searched=False)
    located = rectify(data, corners, name=name)
    blank, features = is_blank(located.picture), method.features(located.picture[None])
    attempts = (
        Attempt(key, located.corners, _read(method, key, features), threshold, blank)
        for key in keys
    )
    detail = cache(lambda: fine_detail(located.picture))
    return [_with_detail(attempt, detail) for attempt in attempts]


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
    salts = [bytes.fromhex(key.salt) for key in keys]
    for number, outline in search.find(torch.from_numpy(arrays), salts, survey.outlines):
        picture = search.picture(outline)
        reading = _read(method, keys[number], method.features(picture[None]))
        # A simple image finds its like in bezels and reflections.
        limit = threshold / 2 if keys[number].weak else threshold
        attempt = Attempt(keys[number], as_corners(outline), reading, limit, is_blank(picture))
        photo = partial(_detail_at, data, name, search, outline)
        if not attempt.bits_match and attempt.key.detail is not None:
            # Even lines of text have a high BER at their true outline, but their words prove it.
            lenient = replace(attempt, threshold=threshold_for(method, searched=False))
            lenient = _with_detail(lenient, photo)
            if lenient.detail and lenient.detail.much_text_agrees:
                yield lenient
                continue
        yield _with_detail(attempt, photo)


def _detail_at(data: bytes, name: str, search: Search, outline: Points) -> Plane:
    """Read the detail at the photo's full size, which a search does not keep."""
    try:
        return fine_detail(rectify(data, as_corners(outline), name=name).picture)
    except CapturesError:  # A search also finds a picture that reaches far outside the photo.
        return fine_detail(search.picture(outline, PICTURE_PX))


def _with_detail(attempt: Attempt, photo: Callable[[], Plane]) -> Attempt:
    if not attempt.bits_match:
        return attempt
    if (detail := unpack_detail(attempt.key)) is None:
        return replace(attempt, unchecked_text=looks_like_text(photo()))
    return replace(attempt, detail=check_detail(detail, photo()))


def _read(method: Method, key: Key, features: NDArray[Any]) -> Reading:
    return read_message(read_bits(method, key.array()[None], features)[0], bytes.fromhex(key.salt))

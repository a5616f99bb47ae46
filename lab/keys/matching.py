"""Matches a photo against keys. It never sees the registered image or its text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from captures.corners import Corners, as_corners
from captures.errors import CapturesError
from captures.photo import Photo, Points, read_reduced
from captures.rectify import PICTURE_PX, rectify
from lab.errors import LabError
from lab.keys.alignment import Plane
from lab.keys.candidates import LARGEST_PX, Candidates, find_candidates
from lab.keys.detail import fine_detail, unpack_detail
from lab.keys.detail_check import DetailCheck, check_detail
from lab.keys.key_method import wide_model_of
from lab.keys.text_lines import looks_like_text
from lab.keys.weak_images import is_blank
from lab.methods import Method
from lab.methods.protocol import read_bits
from nimark.key_file import Key
from nimark.text_code import DecodedMessage, read_message

if TYPE_CHECKING:
    from lab.keys.search import OutlineSearch
    from nimark import Model

GivenCorners = Corners | Literal["whole"]

# The BER that the text's code corrects 49 times in 50. It was not fitted to any wrong pair.
_SEARCHED_THRESHOLD = 0.03


@dataclass(frozen=True)
class KeyAttempt:
    """The result of trying one key on one outline."""

    key: Key
    corners: Corners
    message: DecodedMessage
    threshold: float
    blank: bool
    """Blank pictures all have the same features, so their agreement with a key means nothing."""
    detail: DetailCheck | None = None
    """None if the bits already rule out a match, or the key has no fine detail."""
    unchecked_text: bool = False
    """The picture looks like a document, and the key has no fine detail to check it with."""

    @property
    def bits_match(self) -> bool:
        return self.message.ber <= self.threshold and not self.blank

    @property
    def match(self) -> bool:
        return self.bits_match and (self.detail is None or self.detail.agrees)

    @property
    def detail_state(self) -> Literal["agrees", "differs", "unchecked"] | None:
        if self.detail is None:
            return "unchecked" if self.bits_match else None
        return "agrees" if self.detail.agrees else "differs"


def threshold_for(method: Method, *, searched: bool) -> float:
    if method.threshold is None:
        raise LabError(f"{method.name!r} has no threshold, so it cannot verify. Give it one.")
    # A search gives a wrong key thousands of tries.
    return min(_SEARCHED_THRESHOLD, method.threshold / 3) if searched else method.threshold


def best_attempt(
    data: bytes,
    name: str,
    keys: Sequence[Key],
    method: Method,
    corners: GivenCorners | None,
    candidates: Candidates | None = None,
) -> KeyAttempt:
    """Return the best match, or else the nearest miss. Without corners, search the photo."""
    if corners is None:
        attempts: list[KeyAttempt] = []
        for attempt in searched_attempts(data, name, keys, method, candidates):
            # Keys of look-alike pictures come one after another, and the best of them wins.
            different = attempt.message.ber > threshold_for(method, searched=False)
            if different and any(each.match and not each.key.weak for each in attempts):
                break
            attempts.append(attempt)
    else:
        attempts = given_attempts(data, name, keys, method, corners)
    best = min(attempts, key=_rank)
    if best.match and not best.message.exact and (model := wide_model_of(method)):
        # Rough corners can match but lose the text. Refined corners change only the text.
        search = _start_search(model, read_reduced(data, LARGEST_PX, name))
        outline = search.refine(best.key.array(), np.array([best.corners]))
        again = _read(method, best.key, method.features(search.picture(outline)[None]))
        return replace(best, message=replace(best.message, text=again.text))
    return best


def _start_search(model: "Model", photo: Photo) -> "OutlineSearch":
    from lab.keys.search import OutlineSearch  # It imports torch.

    return OutlineSearch(model, photo)


def _rank(attempt: KeyAttempt) -> tuple[bool, bool, float, float]:
    agreement = attempt.detail.agreement if attempt.detail else -1.0
    return not attempt.match, not attempt.bits_match, -agreement, attempt.message.ber


def given_attempts(
    data: bytes, name: str, keys: Sequence[Key], method: Method, corners: GivenCorners
) -> list[KeyAttempt]:
    """Return an attempt for each key, at the given corners."""
    threshold = threshold_for(method, searched=False)
    located = rectify(data, corners, name=name)
    blank, features = is_blank(located.picture), method.features(located.picture[None])
    attempts = (
        KeyAttempt(key, located.corners, _read(method, key, features), threshold, blank)
        for key in keys
    )
    detail = cache(lambda: fine_detail(located.picture))
    return [_with_detail(attempt, detail) for attempt in attempts]


def searched_attempts(
    data: bytes,
    name: str,
    keys: Sequence[Key],
    method: Method,
    candidates: Candidates | None = None,
) -> Iterator[KeyAttempt]:
    """Search the photo, and yield an attempt for each key, the likeliest first."""
    if (model := wide_model_of(method)) is None:
        raise LabError(
            f"a key of {method.name!r} cannot find its picture; only a wide one can. "
            'Give --corners "x y x y x y x y", or --corners whole if the photo is cropped.'
        )
    threshold = threshold_for(method, searched=True)
    arrays = np.stack([key.array() for key in keys])
    if arrays.shape[1:] != model.key_shape or arrays.dtype != np.uint8:
        raise LabError(f"the keys are not those of {method.name!r}. Use your backup of the file.")
    candidates = candidates or find_candidates(data, name)
    search = _start_search(model, candidates.photo)
    salts = [bytes.fromhex(key.salt) for key in keys]
    for number, outline in search.find(arrays, salts, candidates.outlines):
        picture = search.picture(outline)
        message = _read(method, keys[number], method.features(picture[None]))
        # Bezels and reflections can look like a simple image.
        limit = threshold / 2 if keys[number].weak else threshold
        attempt = KeyAttempt(keys[number], as_corners(outline), message, limit, is_blank(picture))
        photo = partial(_detail_at, data, name, search, outline)
        if not attempt.bits_match and attempt.key.detail is not None:
            # Regular lines of text have a high BER even at the true outline. Their words decide.
            lenient = replace(attempt, threshold=threshold_for(method, searched=False))
            lenient = _with_detail(lenient, photo)
            if lenient.detail and lenient.detail.much_text_agrees:
                yield lenient
                continue
        yield _with_detail(attempt, photo)


def _detail_at(data: bytes, name: str, search: "OutlineSearch", outline: Points) -> Plane:
    """Read the detail at the photo's full size, which a search does not keep."""
    try:
        return fine_detail(rectify(data, as_corners(outline), name=name).picture)
    except CapturesError:  # A search also finds a picture that reaches far outside the photo.
        return fine_detail(search.picture(outline, PICTURE_PX))


def _with_detail(attempt: KeyAttempt, photo: Callable[[], Plane]) -> KeyAttempt:
    if not attempt.bits_match:
        return attempt
    if (detail := unpack_detail(attempt.key)) is None:
        return replace(attempt, unchecked_text=looks_like_text(photo()))
    return replace(attempt, detail=check_detail(detail, photo()))


def _read(method: Method, key: Key, features: NDArray[Any]) -> DecodedMessage:
    return read_message(read_bits(method, key.array()[None], features)[0], bytes.fromhex(key.salt))

"""The wrong pairs of one treatment, measured from stored keys and features, and cached."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from captures.catalog import Catalog, Outcome, ShotState, cached, read_features, read_keys
from lab.methods import Method
from lab.methods.recorded import CannotDecode
from lab.scoring.unmarked import measure_unmarked_pairs
from lab.scoring.wrong_pairs import WrongPairs, measure_wrong_pairs, pool


def wrong_pairs_of(
    catalog: Catalog, method: Method, group: Sequence[Outcome], unmarked: Sequence[Outcome]
) -> WrongPairs:
    """`group` has the decoded outcomes that count. `unmarked` has all of the unmarked covers."""

    def stored(photos: Sequence[Outcome]) -> tuple[Any, ...]:
        keys = read_keys(catalog, method.hash, _pictures(group), method.message_bits)
        return method.read, *keys, read_features(catalog, _result_ids(photos).tolist())

    def among_marked() -> WrongPairs:
        pictures = _pictures(group)
        key_number = {message: number for number, message in enumerate(pictures)}
        key_of_photo = np.array([key_number[outcome.message] for outcome in group])
        read, keys, messages, features = stored(group)
        picture_of_key = np.array(list(pictures.values()))
        return measure_wrong_pairs(read, keys, messages, features, key_of_photo, picture_of_key)

    def with_unmarked() -> WrongPairs:
        pictures = (
            np.array(list(_pictures(group).values())),
            np.array([o.original_id for o in used]),
        )
        read, keys, messages, features = stored(used)
        return measure_unmarked_pairs(read, keys, messages, features, *pictures)

    wrong = _cached(catalog, method.hash, group, among_marked)
    tried = [o for o in unmarked if not o.left_out and o.state != ShotState.PENDING]
    if used := [o for o in tried if o.errors is not None and o.counts]:
        further = _cached(catalog, f"unmarked {method.hash}", [*group, *used], with_unmarked)
        wrong = pool([wrong, further])
    return replace(wrong, unmarked_missing=len(tried) - len(used)) if tried else wrong


def _pictures(group: Sequence[Outcome]) -> dict[str, int]:
    return {outcome.message: outcome.original_id for outcome in group}


def _result_ids(outcomes: Sequence[Outcome]) -> NDArray[np.int64]:
    return np.array([outcome.result_id or 0 for outcome in outcomes], "<i8")


def _cached(
    catalog: Catalog, kind: str, outcomes: Sequence[Outcome], measure: Callable[[], WrongPairs]
) -> WrongPairs:
    digest = hashlib.sha256(kind.encode() + _result_ids(outcomes).tobytes())
    # What the first release cached stays valid unless it took look-alikes for one picture.
    if any(outcome.original_id != outcome.picture_id for outcome in outcomes):
        digest.update(repr([outcome.original_id for outcome in outcomes]).encode())
    try:
        return cached(catalog, digest.hexdigest(), lambda: asdict(measure()), _parse)
    except CannotDecode:
        return WrongPairs(unavailable=True)


def _parse(data: dict[str, Any]) -> WrongPairs:
    def histogram(counts: dict[str, int]) -> dict[int, int]:
        return {int(errors): int(n) for errors, n in counts.items()}

    u_ber = float(data["u_errors"]), int(data["u_photos"]), data["k"]
    return WrongPairs(histogram(data["histogram"]), *u_ber, histogram(data.get("own_unmarked", {})))

"""The wrong pairs of one treatment, measured from stored keys and features, and cached."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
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
    wrong = _cached(catalog, method.hash, group, partial(_other_covers, catalog, method, group))
    tried = [o for o in unmarked if not o.left_out and o.state != ShotState.PENDING]
    if used := [o for o in tried if o.errors is not None and o.counts]:
        measure = partial(_unmarked_covers, catalog, method, group, used)
        wrong = pool([wrong, _cached(catalog, f"unmarked {method.hash}", [*group, *used], measure)])
    return replace(wrong, unmarked_missing=len(tried) - len(used)) if tried else wrong


def _other_covers(catalog: Catalog, method: Method, group: Sequence[Outcome]) -> WrongPairs:
    picture_of = _pictures(group)
    key_number = {message: number for number, message in enumerate(picture_of)}
    return measure_wrong_pairs(
        method.read,
        *read_keys(catalog, method.hash, picture_of, method.message_bits),
        read_features(catalog, _result_ids(group).tolist()),
        np.array([key_number[outcome.message] for outcome in group]),
        np.array(list(picture_of.values())),
    )


def _unmarked_covers(
    catalog: Catalog, method: Method, group: Sequence[Outcome], unmarked: Sequence[Outcome]
) -> WrongPairs:
    picture_of = _pictures(group)
    return measure_unmarked_pairs(
        method.read,
        *read_keys(catalog, method.hash, picture_of, method.message_bits),
        read_features(catalog, _result_ids(unmarked).tolist()),
        np.array(list(picture_of.values())),
        np.array([outcome.original_id for outcome in unmarked]),
    )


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

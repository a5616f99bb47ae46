"""Dividing captures into training, validation and test parts: by picture, never by photo."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from lab.data.pairs import Pair
from lab.errors import LabError
from rigs.settings import did_you_mean

_SHARE = 0.15
# Wrong pairs need two covers.
_LEAST = 2


@dataclass(frozen=True)
class HoldOut:
    """Devices whose captures neither train nor select the model."""

    display: Sequence[str] = ()
    camera: Sequence[str] = ()

    def holds(self, display: str | None, camera: str | None) -> bool:
        return display in self.display or camera in self.camera


@dataclass(frozen=True)
class Split:
    training: Sequence[Pair]
    validation: Sequence[Pair]
    test: Sequence[Pair]
    """With the held-out devices' photos of the test covers."""
    test_seen: bool
    """The base model has seen test covers, as too few others were there."""


def pictures_of(pairs: Iterable[Pair]) -> set[int]:
    return {pair.picture_id for pair in pairs}


def split_pairs(
    pairs: Sequence[Pair],
    fingerprints: Mapping[int, str],
    seen: Collection[int],
    hold_out: HoldOut,
    seed: int,
) -> Split:
    """`fingerprints` and `seen` go by `picture_id`. Any lab's numbering gives the same split."""
    for kind, names in vars(hold_out).items():
        there = {getattr(pair.levels, kind) for pair in pairs} - {None}
        for name in set(names) - there:
            hint = did_you_mean(name, there) if there else f"These captures name no {kind}."
            raise LabError(f"no chosen capture has the {kind} {name!r} to hold out. {hint}")
    usable = [pair for pair in pairs if not hold_out.holds(pair.levels.display, pair.levels.camera)]
    order = sorted(
        pictures_of(usable),
        key=lambda p: hashlib.sha256(f"{seed} {fingerprints[p]}".encode()).digest(),
    )
    if len(order) < 3 * _LEAST:
        rest = " on the devices that are not held out" if len(usable) < len(pairs) else ""
        raise LabError(
            f"fine-tuning needs photos of at least {3 * _LEAST} different covers, and there are "
            f"{len(order)}{rest}. Add runs with more covers; 40 or more work well."
        )
    count = max(_LEAST, round(_SHARE * len(order)))
    unseen = [picture for picture in order if picture not in seen]
    test_seen = len(unseen) < _LEAST
    test = set((order if test_seen else unseen)[:count])
    validation = set([picture for picture in order if picture not in test][:count])
    training = set(order) - test - validation
    only_held_out = pictures_of(pairs) - set(order)
    test |= only_held_out if test_seen else only_held_out - set(seen)
    return Split(
        [pair for pair in usable if pair.picture_id in training],
        [pair for pair in usable if pair.picture_id in validation],
        [pair for pair in pairs if pair.picture_id in test],
        test_seen,
    )


def at_most(count: int, pairs: Sequence[Pair]) -> list[Pair]:
    """A fixed choice that takes from all pictures in turn, and at random within one."""
    by_picture = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: pair.rectification_hash):
        by_picture[pair.picture_id].append(pair)
    turns = itertools.chain.from_iterable(itertools.zip_longest(*by_picture.values()))
    return list(itertools.islice(filter(None, turns), count))

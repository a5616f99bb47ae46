"""Dividing captures into training, validation and test parts: by picture, never by photo."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from captures.factors import Levels
from lab.data.pairs import Pair
from lab.errors import LabError
from rigs.settings import did_you_mean

_PART_SHARE = 0.15
_MAX_PART_COVERS = 100
# Wrong pairs need two covers.
_MIN_COVERS = 2


class HoldOut(NamedTuple):
    """Devices whose captures neither train nor select the model."""

    display: Sequence[str] = ()
    camera: Sequence[str] = ()

    def holds(self, levels: Levels) -> bool:
        return levels.display in self.display or levels.camera in self.camera


class Split(NamedTuple):
    training: Sequence[Pair]
    validation: Sequence[Pair]
    test: Sequence[Pair]
    """It includes the held-out devices' photos of the test covers."""
    test_seen: bool
    """The base model has seen test covers, because there were too few unseen ones."""


def pictures_of(pairs: Iterable[Pair]) -> set[int]:
    return {pair.picture_id for pair in pairs}


def split_pairs(
    pairs: Sequence[Pair],
    fingerprints: Mapping[int, str],
    seen: Collection[int],
    hold_out: HoldOut,
    seed: int,
) -> Split:
    """Split by fingerprint, so that ids do not matter. `seen` has the base's `picture_id`s."""
    for kind, names in hold_out._asdict().items():
        known = {getattr(pair.levels, kind) for pair in pairs} - {None}
        for name in set(names) - known:
            hint = did_you_mean(name, known) if known else f"These captures name no {kind}."
            raise LabError(f"no chosen capture has the {kind} {name!r} to hold out. {hint}")
    usable = [pair for pair in pairs if not hold_out.holds(pair.levels)]
    order = sorted(
        pictures_of(usable),
        key=lambda p: hashlib.sha256(f"{seed} {fingerprints[p]}".encode()).digest(),
    )
    if len(order) < 3 * _MIN_COVERS:
        rest = " on the devices that are not held out" if len(usable) < len(pairs) else ""
        raise LabError(
            f"fine-tuning needs photos of at least {3 * _MIN_COVERS} different covers, and there "
            f"are {len(order)}{rest}. Add runs with more covers; 40 or more work well."
        )
    count = min(max(_MIN_COVERS, round(_PART_SHARE * len(order))), _MAX_PART_COVERS)
    unseen = [picture for picture in order if picture not in seen]
    test_seen = len(unseen) < _MIN_COVERS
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


def sample_pairs(pairs: Sequence[Pair], count: int) -> list[Pair]:
    """Choose at most `count` pairs, from all pictures in turn, in a fixed pseudo-random order."""
    by_picture = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: pair.rectification_hash):
        by_picture[pair.picture_id].append(pair)
    turns = itertools.chain.from_iterable(itertools.zip_longest(*by_picture.values()))
    return list(itertools.islice(filter(None, turns), count))

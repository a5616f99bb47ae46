import pytest
from hypothesis import given
from hypothesis import strategies as st

from captures.factors import Levels
from lab.data.pairs import Pair
from lab.errors import LabError
from lab.training.finetune.split import HoldOut, pictures_of, sample_pairs, split_pairs

FINGERPRINTS = {picture: f"{picture:066x}" for picture in range(200)}


def pair(picture, camera="a", number=0):
    name = f"{picture} {camera} {number}"
    return Pair(
        0, 0, name, 0, name, picture, picture, None, "", Levels("d", camera, 0, 0, 30), False
    )


@given(st.integers(6, 60), st.sets(st.integers(0, 70)), st.integers(), st.booleans())
def test_no_picture_is_in_two_parts_and_a_held_out_camera_is_only_tested(count, seen, seed, hold):
    pairs = [pair(picture, camera) for picture in range(count) for camera in "ab"]
    split = split_pairs(pairs, FINGERPRINTS, seen, HoldOut(camera=["b"] * hold), seed)
    parts = [pictures_of(part) for part in (split.training, split.validation, split.test)]
    assert sorted(picture for part in parts for picture in part) == list(range(count))
    assert min(map(len, parts)) >= 2
    assert split.test_seen == bool(parts[2] & seen) == (len(set(range(count)) - seen) < 2)
    assert {p.levels.camera for p in [*split.training, *split.validation]} == set(
        "a" if hold else "ab"
    )
    assert {p.levels.camera for p in split.test} == set("ab")


def test_covers_that_only_a_held_out_device_shot_are_all_tested():
    pairs = [pair(n, "a" if n < 10 else "b") for n in range(20)]
    split = split_pairs(pairs, FINGERPRINTS, {19}, HoldOut(camera=["b"]), 0)
    assert pictures_of(p for p in split.test if p.levels.camera == "b") == set(range(10, 19))


def test_the_split_goes_by_the_pictures_and_not_by_their_numbers():
    def test_part(ids):
        fingerprints = {picture: FINGERPRINTS[n] for n, picture in enumerate(ids)}
        split = split_pairs([pair(picture) for picture in ids], fingerprints, (), HoldOut(), 0)
        return {fingerprints[picture] for picture in pictures_of(split.test)}

    assert test_part(range(30)) == test_part(range(90, 60, -1))


def test_too_few_covers_remain_beside_the_held_out_device():
    pairs = [pair(n, "a" if n < 3 else "b") for n in range(20)]
    with pytest.raises(LabError, match="there are 3 on the devices that are not held out"):
        split_pairs(pairs, FINGERPRINTS, (), HoldOut(camera=["b"]), 0)


def test_a_limit_keeps_every_picture_before_it_keeps_second_photos():
    pairs = [pair(0, number=n) for n in range(50)] + [pair(n) for n in range(1, 9)]
    chosen = sample_pairs(pairs, 10)
    assert (len(chosen), pictures_of(chosen)) == (10, set(range(9)))
    assert sample_pairs(pairs[::-1], 10) == chosen

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from captures.factors import Conditions, Levels
from lab.training.finetune.setups import name_setups
from nimark.tuned.restorer import MAX_SETUPS


def test_a_rare_pose_falls_back_to_its_devices_and_a_rare_device_to_the_others():
    usual, bright = Levels("a", "b", 0.0), Levels("a", "b", 0.0, conditions=Conditions({"lux": 9}))
    handheld, rare = [Levels("a", "b", float(pan)) for pan in range(1, 9)], Levels("a", "c")
    names = name_setups([*[usual, bright] * 8, *handheld, rare])
    assert sorted(Counter(names.values()).values()) == [1, 1, 1, 8]
    assert names[rare] == "others"


@given(st.integers(1, 80), st.integers(1, 80), st.sampled_from([1, 8]))
def test_there_are_never_more_setups_than_a_restorer_has_room_for(cameras, poses, photos):
    levels = [Levels("d", str(n), float(pan)) for n in range(cameras) for pan in range(poses)]
    names = name_setups(levels * photos)
    assert names.keys() == set(levels)
    assert len(set(names.values())) <= MAX_SETUPS

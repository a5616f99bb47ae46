from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nimark import NimarkError
from nimark.attacks import Attack, parse_attacks, standard_attacks

PICTURE = np.random.default_rng(0).integers(1, 255, (60, 100, 3), np.uint8)
GREY = np.full((200, 200, 3), 100, np.uint8)
KINDS = sorted({attack.kind for attack in standard_attacks()})


@pytest.mark.parametrize("attack", standard_attacks(), ids=str)
def test_an_attack_repeats_keeps_the_size_and_does_not_change_its_input(attack):
    picture = PICTURE.copy()
    attacked = attack(picture, 1)
    assert np.array_equal(picture, PICTURE)
    assert (attacked.shape, attacked.dtype) == (PICTURE.shape, np.uint8)
    assert np.array_equal(attacked, attack(picture, 1))
    assert np.array_equal(attacked, picture) == (attack.kind == "none")
    assert parse_attacks(str(attack)) == [attack]


def test_strengths_mean_what_they_say():
    assert Attack("noise", 0.1)(GREY).std() == pytest.approx(25.5, rel=0.02)
    assert (Attack("salt-pepper", 0.2)(GREY) == 255).mean() == pytest.approx(0.1, abs=0.01)
    assert (Attack("cutout", 0.25)(GREY) == 0).mean() == 0.25
    assert (Attack("brightness", 1.4)(GREY) == 140).all()
    assert (Attack("brightness", 3)(GREY) == 255).all()
    square = PICTURE[:, :60]
    assert np.array_equal(Attack("rotate", 90)(square), np.rot90(square))
    framed = np.pad(GREY[:100, :100], [(50, 50), (50, 50), (0, 0)])
    assert (Attack("crop", 0.75)(framed) > 50).mean() > 0.999
    assert (Attack("crop", 0.5)(framed) > 50).mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jpg:50", "Choose from: jpeg"),
        ("jpeg:0", "from 1 to 100"),
        ("median:4", "odd window"),
        ("noise:nan", "from 0 to 1"),
        ("noise:0,1", "one number"),
    ],
)
def test_a_bad_attack_is_explained(text, message):
    with pytest.raises(NimarkError, match=message):
        parse_attacks(text)


@given(st.sampled_from(KINDS), st.floats(-1, 9) | st.floats() | st.text(max_size=4))
def test_whatever_parses_can_be_applied(kind, strength):
    with suppress(NimarkError):
        (attack,) = parse_attacks(f"{kind}:{strength}")
        assert attack(PICTURE).shape == PICTURE.shape

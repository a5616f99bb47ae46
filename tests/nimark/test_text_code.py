import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nimark import NimarkError
from nimark.text_code import read_message, write_message

SALT = bytes(range(16))
texts = st.none() | st.text(max_size=32).filter(lambda text: len(text.encode()) <= 32)
salts = st.binary(min_size=16, max_size=16)


def flipped(message, places):
    return message ^ np.isin(np.arange(len(message)), list(places)).astype(np.uint8)


@given(texts, salts, st.sets(st.integers(0, 1023), max_size=29), st.sampled_from([1024, 1500]))
def test_any_text_survives_any_29_errors_and_they_are_counted(text, salt, places, length):
    reading = read_message(flipped(write_message(text, salt, length), places), salt)
    assert (reading.text, reading.ber, reading.exact) == (text, len(places) / length, True)


@given(texts, salts)
def test_a_message_looks_random_whatever_the_text(text, salt):
    assert 0.4 < write_message(text, salt, 1024).mean() < 0.6
    # Two short texts under one salt share their pilots, but not their filling.
    assert (write_message("", salt, 1024) != write_message("", salt, 1024)).mean() > 0.25


@pytest.mark.parametrize("ber", [0.1, 0.3, 0.5, 1])
def test_with_too_many_errors_there_is_no_text_and_the_pilots_give_the_ber(ber):
    random, message = np.random.default_rng(0), write_message("mine", SALT, 1024)
    readings = [read_message(message ^ (random.random(1024) < ber), SALT) for _ in range(20)]
    assert {(reading.text, reading.exact) for reading in readings} == {(None, False)}
    assert np.mean([reading.ber for reading in readings]) == pytest.approx(ber, abs=0.02)


def test_right_pilots_alone_never_give_a_ber_of_zero():
    places = [place for place in range(1024) if place % 4]
    reading = read_message(flipped(write_message("mine", SALT, 1024), places), SALT)
    assert (reading.text, reading.ber) == (None, 30 / 1024)


@pytest.mark.parametrize("bits", [np.zeros(1024, np.uint8), np.ones(1024, np.uint8)])
def test_constant_bits_are_no_message(bits):
    assert read_message(bits, SALT).ber > 0.4


def test_a_short_message_is_all_pilots():
    assert read_message(flipped(write_message(None, SALT, 250), range(25)), SALT).ber == 0.1
    with pytest.raises(NimarkError, match="this method has 250"):
        write_message("a", SALT, 250)


@pytest.mark.parametrize(("text", "words"), [("é" * 17, "34 bytes"), ("\udcff", "not valid")])
def test_a_text_that_does_not_fit_is_refused(text, words):
    with pytest.raises(NimarkError, match=words):
        write_message(text, SALT, 1024)


def test_the_code_is_the_one_that_existing_keys_use():
    digest = hashlib.sha256(write_message("x" * 32, SALT, 1024).tobytes()).hexdigest()
    assert digest[:16] == "3baf5f111ca3e027"

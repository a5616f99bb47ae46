import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.formatting import format_number
from lab.methods.messages import message_bits, message_seed
from lab.scoring.wrong_pairs import MAX_PAIRS, measure_wrong_pairs, pool


def measure(picture_of_key, key_of_photo, bits=16):
    random = np.random.default_rng(1)
    keys, messages = random.integers(0, 2, (2, len(picture_of_key), bits), np.uint8)
    features = random.integers(0, 2, (len(key_of_photo), bits), np.uint8)
    indices = np.array(key_of_photo), np.array(picture_of_key)
    errors = ((keys[:, None] ^ features) != messages[:, None]).sum(axis=2)
    return measure_wrong_pairs(np.bitwise_xor, keys, messages, features, *indices), errors


@given(st.lists(st.integers(0, 3), min_size=1, max_size=5), st.integers(1, 2))
def test_wrong_pairs_match_a_plain_count(pictures, repeats):
    key_of_photo = list(range(len(pictures))) * repeats
    measured, errors = measure(pictures, key_of_photo)
    wrong = np.not_equal.outer(pictures, np.take(pictures, key_of_photo))
    assert measured.histogram == dict(
        zip(*np.unique(errors[wrong], return_counts=True), strict=True)
    )
    if wrong.any():  # With at most ten wrong photos each, U-BER takes them all.
        means = [errors[key][wrong[key]].mean() for key in key_of_photo]
        assert measured.u_errors == pytest.approx(sum(means))
        assert measured.k == wrong.sum(axis=1).min()
    else:
        assert (measured.u_photos, measured.k) == (0, None)


def test_a_large_condition_is_sampled_the_same_way_each_time():
    first, second = (measure(range(1100), range(1100), bits=8)[0] for _ in range(2))
    assert (first.count, first.k) == (MAX_PAIRS, 10)
    assert first == second


def test_pooling_keeps_the_closest_pair_and_the_smallest_k():
    few, many = measure(range(3), range(3))[0], measure(range(20), range(20))[0]
    pooled = pool([few, many])
    assert (pooled.count, pooled.k) == (6 + 380, 2)
    assert min(pooled.histogram) == min(*few.histogram, *many.histogram)


def test_messages_never_change():
    seed = message_seed(0, "ab" * 32)
    assert seed == "dd8e6688b82750a57604b294"
    assert np.packbits(message_bits(seed, 32)).tobytes().hex() == "10e0421d"
    assert len(message_bits(seed, 30)) == 30


def test_a_small_rate_is_never_printed_as_zero():
    assert [format_number(v) for v in (0, 0.0004, 0.456, None)] == ["0.00", "0.0004", "0.46", "–"]

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nimark import NimarkError, metrics


@given(st.lists(st.integers(1, 1024), min_size=1))
def test_threshold_accepts_none_of_its_wrong_pairs(errors):
    bers = np.array(errors) / 1024
    assert not (bers <= metrics.threshold_from(bers)).any()


def test_threshold_is_two_thirds_of_the_closest_wrong_pair():
    assert metrics.threshold_from([0.5, 0.3, 0.45]) == pytest.approx(0.2)


@pytest.mark.parametrize("bers", [[], [float("nan")], [31.0]])
def test_threshold_needs_fractions(bers):
    with pytest.raises(NimarkError, match="wrong pair"):
        metrics.threshold_from(bers)


def test_wrong_pairs_are_every_key_with_every_other_cover():
    features = torch.tensor([[0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 1, 0]])
    messages = torch.tensor([[1, 0, 1, 0]] * 3)
    bers = metrics.wrong_pair_bers(torch.bitwise_xor, features ^ messages, messages, features)
    assert sorted(bers.tolist()) == [0.25, 0.25, 0.5, 0.5, 0.75, 0.75]


def test_one_repeated_bit_has_one_degree_of_freedom():
    assert metrics.degrees_of_freedom(torch.tensor([0.0, 1.0] * 10)) == 1

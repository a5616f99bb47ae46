from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import floats

from lab.tables import Interval, interval
from lab.training.ablation.statistics import combine, difference_over_seeds


def summary(ber=5.0, u_ber=50.0, closest_wrong=30.0):
    return SimpleNamespace(**locals(), false_accepts=0.0, false_rejects=0.0)


def test_seeds_alone_give_students_interval():
    found = difference_over_seeds([[1, 1], [2, 2], [3, 3]], ["a", "b"])
    assert found == pytest.approx((2, 2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5), abs=0.01)


def test_covers_alone_give_the_bootstrap():
    values = np.arange(10.0)
    assert difference_over_seeds([values] * 3, values) == pytest.approx(interval(values, values))


def test_one_seed_gives_no_bounds():
    assert difference_over_seeds([[1, 3]], ["a", "b"]) == (2, None, None)


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, min_side=2), elements=floats(-50, 50)))
def test_the_interval_is_never_narrower_than_that_over_covers(differences):
    covers = np.arange(differences.shape[1])
    both, alone = difference_over_seeds(differences, covers), interval(differences.mean(0), covers)
    assert both.low <= alone.low + 1e-9
    assert both.high >= alone.high - 1e-9


def test_seeds_combine_to_a_mean_a_deviation_and_the_worst_wrong_image():
    stats = combine([summary(4.0, closest_wrong=20.0), summary(6.0), summary(8.0)], None)
    assert (stats.ber, stats.ber_sd, stats.closest_wrong) == (6, 2, 20)


@pytest.mark.parametrize(
    ("u_ber", "difference", "verdict"),
    [
        (50, Interval(-2, -3, -1), "better"),
        (50, Interval(2, 1, 3), "worse"),
        (50, Interval(-2, -5, 1), "within the spread"),
        (50, Interval(-2, None, None), "unknown"),
        (35, Interval(-2, -3, -1), "not bound"),
    ],
)
def test_a_lower_ber_is_better_only_if_it_is_sure_and_every_seed_binds(u_ber, difference, verdict):
    assert combine([summary(), summary(u_ber=u_ber)], difference).verdict == verdict

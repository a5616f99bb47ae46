import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.tables import interval, paired_interval


@pytest.mark.parametrize(("count", "levels"), [(200, 1e6), (2500, 1e6), (2500, 2)])
def test_the_width_is_that_of_normal_theory(count, levels):
    values = np.round(np.random.default_rng(1).normal(5, 2, count) * levels) / levels
    mean, low, high = interval(values, np.arange(count))
    assert mean == pytest.approx(values.mean())
    assert high - low == pytest.approx(2 * 1.96 * values.std() / count**0.5, rel=0.08)


def test_more_photos_of_the_same_covers_do_not_narrow_it():
    values = np.random.default_rng(1).normal(5, 2, 20)
    repeated = interval(np.repeat(values, 50), np.repeat(np.arange(20), 50))
    assert repeated == pytest.approx(interval(values, np.arange(20)))


def test_pairing_cancels_what_the_covers_share():
    values = np.random.default_rng(1).normal(5, 2, 20)
    assert paired_interval(values - 0.1, values, np.arange(20)) == pytest.approx([-0.1] * 3)


def test_one_cover_gives_no_bounds():
    assert interval([1, 3], ["a", "a"]) == (2, None, None)


@given(st.lists(st.tuples(st.integers(0, 100), st.integers(0, 5)), min_size=1))
def test_order_and_labels_do_not_matter(pairs):
    values, covers = np.array(pairs).T
    found = interval(values, covers)
    assert found == interval(values[::-1], -covers[::-1])
    assert found.low is None or values.min() <= found.low <= found.high <= values.max()

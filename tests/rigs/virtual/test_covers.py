import numpy as np
import pytest

from captures.fingerprint import fingerprint, same_picture
from rigs.errors import SettingsError
from rigs.virtual.covers import builtin_cover


def test_a_seed_gives_one_picture_at_every_size():
    cover = builtin_cover(3)
    assert cover.shape == (512, 512, 3)
    assert np.array_equal(cover, builtin_cover(3))
    small = builtin_cover(3, 128)
    assert small.shape == (128, 128, 3)
    assert same_picture(fingerprint(cover), [fingerprint(small)]).all()


def test_seeds_give_different_pictures():
    prints = [fingerprint(builtin_cover(seed)) for seed in (0, 1, -1, 2**70, 5, 11, 17)]
    assert [same_picture(one, prints).sum() for one in prints] == [1] * len(prints)


@pytest.mark.parametrize("seed", range(3))
def test_power_falls_with_frequency_as_in_photos(seed):
    grey = builtin_cover(seed).mean(axis=2)
    power = (abs(np.fft.rfft2(grey - grey.mean())) ** 2).ravel()
    radius = np.hypot(np.fft.fftfreq(512, 1 / 512)[:, None], np.arange(257)).round().astype(int)
    spectrum = (np.bincount(radius.ravel(), power) / np.bincount(radius.ravel()))[3:100]
    slope = np.polyfit(np.log(np.arange(3, 100)), np.log(spectrum), 1)[0]
    assert -3 < slope < -1.6


def test_every_sixth_is_mostly_paper():
    def commonest_share(seed):
        return np.bincount(builtin_cover(seed)[..., 1].ravel()).max() / 512**2

    assert commonest_share(4) < 0.2 < 0.5 < commonest_share(5)


@pytest.mark.parametrize("size_px", [0, 100_000])
def test_an_absurd_size_is_refused(size_px):
    with pytest.raises(SettingsError, match="8192"):
        builtin_cover(0, size_px)

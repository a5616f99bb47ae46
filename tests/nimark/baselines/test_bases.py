from functools import partial

import cv2
import numpy as np
import pytest
import torch

from nimark.baselines import radial
from nimark.baselines.magnitudes import Magnitudes
from nimark.baselines.orders import moment_orders, row_shifts
from nimark.baselines.rings import RadonRings

CPU = torch.device("cpu")
NODES, WEIGHTS = np.polynomial.legendre.leggauss(300)


def gram_error(basis, alpha):
    """Quadrature in t = r^alpha, where every integrand is smooth."""
    t = (NODES + 1) / 2
    r = t ** (1 / alpha)
    values = basis(np.arange(32)[:, None], r)
    gram = 2 * np.pi * (values * WEIGHTS / 2 * r**2 / (alpha * t)) @ values.conj().T
    return abs(gram - np.eye(32)).max()


@pytest.fixture(scope="module")
def grey():
    coarse = np.random.default_rng(0).random((20, 20), np.float32)
    return cv2.resize(coarse, (256, 256))


@pytest.mark.parametrize("alpha", [0.5, 1, 2, 2.5])
@pytest.mark.parametrize(
    "basis",
    [
        radial.exponential,
        radial.harmonic,
        partial(radial.jacobi, p=3, q=3),
        partial(radial.jacobi, p=5, q=2),
    ],
)
def test_bases_are_orthonormal(basis, alpha):
    assert gram_error(partial(basis, alpha=alpha), alpha) < 1e-9


def test_the_bessel_and_a_fractional_jacobi_basis_are_orthonormal():
    assert gram_error(radial.bessel, 1) < 1e-9
    assert gram_error(partial(radial.jacobi, alpha=2, p=4.7, q=1.3), 2) < 1e-4


def test_spot_values():
    assert radial.harmonic(3, 0.3, 1) == pytest.approx(-0.60545674)
    assert radial.exponential(2, 0.3, 2) == pytest.approx(0.24022024 + 0.510494j)
    assert radial.bessel(2, 0.3) == pytest.approx(0.72168782)
    assert radial.jacobi(4, 0.3, 2, 3, 3) == pytest.approx(0.91755029)


def test_the_published_recipe_repeats_orders_and_zeroes_bits_and_the_fair_one_does_not():
    def distinct(recipe):
        return len(set(zip(recipe.m, recipe.row_of_bit, strict=True)))

    assert distinct(moment_orders("rhfm", fair=False)) == 628
    assert distinct(moment_orders("rhfm", fair=True)) == 1024
    kept = row_shifts()[row_shifts() >= 0]
    assert len(kept) == len(set(kept)) == 1024 - 319


@pytest.mark.parametrize(
    ("family", "basis"),
    [("rhfm", partial(radial.harmonic, alpha=1)), ("pcet", partial(radial.exponential, alpha=2))],
)
def test_magnitudes_equal_the_sum_over_pixels(grey, family, basis):
    x = -1 + (2 * np.arange(256) + 1) / 256
    point = x + 1j * x[::-1, None]
    values, point = grey[abs(point) <= 1], point[abs(point) <= 1]
    got = Magnitudes(family, CPU, fair=True)(torch.from_numpy(grey).expand(1, 3, -1, -1))
    for n, m in [(0, 0), (1, 2), (5, 7), (12, 1), (31, 28)]:
        moment = values @ (basis(n, abs(point)).conj() * np.exp(-1j * m * np.angle(point)))
        assert got[0, 32 * n + m] == pytest.approx(abs(moment) * (2 / 256) ** 2, abs=1e-6)


def test_the_sinogram_equals_column_sums_of_the_turned_disc(grey):
    disc = grey * (np.hypot(*(np.mgrid[:256, :256] - 127.5)) <= 128)
    sinogram = RadonRings(CPU).sinogram(torch.from_numpy(grey)[None])[0].numpy()
    for degrees in (0, 17, 45, 46, 90, 91, 135, 136, 179, 250):
        turn = cv2.getRotationMatrix2D((127.5, 127.5), -degrees, 1) + np.array([0, 0, 10.5])
        sums = cv2.warpAffine(disc, turn, (277, 277)).sum(axis=0)
        assert abs(sinogram[degrees] - sums).mean() < 0.002 * sums.mean()

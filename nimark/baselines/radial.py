"""Radial bases, each scaled so that 2π ∫ R_n conj(R_k) r dr over [0, 1] is δ_nk.

The arguments broadcast against each other, and r lies in (0, 1].
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special


def exponential(n: ArrayLike, r: ArrayLike, alpha: ArrayLike) -> NDArray[Any]:
    """Evaluate the basis of GPCET. It is EFM at alpha = 1 and PCET at alpha = 2."""
    phase = 2 * np.pi * np.multiply(n, np.power(r, alpha))
    return np.asarray(_weight(r, alpha) * np.exp(1j * phase))


def harmonic(n: ArrayLike, r: ArrayLike, alpha: ArrayLike) -> NDArray[Any]:
    """Evaluate the basis of GRHFM. It is RHFM at alpha = 1."""
    n, t = np.asarray(n), np.power(r, alpha)
    wave = np.where(n % 2, np.sin(np.pi * (n + 1) * t), np.cos(np.pi * n * t))
    return np.asarray(_weight(r, alpha) * np.where(n, np.sqrt(2) * wave, 1))


def bessel(n: ArrayLike, r: ArrayLike) -> NDArray[Any]:
    """Evaluate the basis of BFM, on the Bessel function of order 1."""
    zeros = special.jn_zeros(1, int(np.max(n)) + 1)[n]
    return np.asarray(special.j1(zeros * r) / (np.sqrt(np.pi) * np.abs(special.jv(2, zeros))))


def jacobi(
    n: ArrayLike, r: ArrayLike, alpha: ArrayLike, p: ArrayLike, q: ArrayLike
) -> NDArray[Any]:
    """Evaluate the basis of FJFM, for q > 0 and p - q > -1."""
    n, r, alpha, p, q = (np.asarray(part) for part in (n, r, alpha, p, q))
    t, gamma = r**alpha, special.gammaln
    norm = np.exp(gamma(n + 1) + gamma(n + p) - gamma(n + q) - gamma(n + p - q + 1))
    weight = alpha * (p + 2 * n) * norm / (2 * np.pi) * r ** (alpha * q - 2) * (1 - t) ** (p - q)
    # Whole-number orders make SciPy use the recurrence; the power series cancels badly.
    polynomial = special.eval_jacobi(n.astype("l"), q - 1, p - q, 1 - 2 * t)
    return np.asarray(np.sqrt(weight) * polynomial)


def _weight(r: ArrayLike, alpha: ArrayLike) -> NDArray[Any]:
    return np.asarray(
        np.sqrt(np.multiply(alpha, np.power(r, np.subtract(alpha, 2.0))) / (2 * np.pi))
    )

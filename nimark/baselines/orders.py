"""Which moment each of the 1,024 bits comes from.

The choices follow the zero-watermarking demo published with Shuren Qi's FMR code.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nimark.baselines import radial

BITS = 1024
_SIDE = 32
_FIXED_ALPHA = {"rhfm": 1.0, "efm": 1.0, "pcet": 2.0, "bfm": 1.0}


@dataclass(frozen=True)
class MomentOrders:
    family: str
    m: NDArray[np.int64]
    """The angular order of each bit."""
    radial_rows: NDArray[np.float64]
    """n, alpha, p and q of each distinct radial function."""
    row_of_bit: NDArray[np.int64]

    @property
    def radon(self) -> bool:
        return self.family.endswith("r")

    def basis(self, r: NDArray[np.float64]) -> NDArray[Any]:
        """Evaluate each radial function at the radii `r`."""
        # A block at a time: all of it in double precision would take 300 MB.
        blocks = np.array_split(self.radial_rows, max(1, len(self.radial_rows) // 32))
        return np.concatenate([self._block(rows, r) for rows in blocks])

    def _block(self, rows: NDArray[np.float64], r: NDArray[np.float64]) -> NDArray[Any]:
        order, alpha, p, q = rows.T[..., None]
        n = order.astype(int)
        if self.family == "bfm":
            return radial.bessel(n, r).astype(np.float32)
        if self.family in ("fjfm", "fjfmr"):
            return radial.jacobi(n, r, alpha, p, q).astype(np.float32)
        if self.family in ("rhfm", "grhfmr"):
            return radial.harmonic(n, r, alpha).astype(np.float32)
        # The Radon demo does not conjugate its basis.
        return radial.exponential(n if self.radon else -n, r, alpha).astype(np.complex64)


def moment_orders(family: str, *, fair: bool) -> MomentOrders:
    """Draw the orders with a tent map, as published. The fair form takes each order once."""
    if fair:
        n, m = np.divmod(np.arange(BITS), _SIDE)
        alpha = np.full(BITS, 2.0 if family.startswith("fjfm") else 1.5)
        p = q = np.full(BITS, 3.0)
    else:
        draws = _tent_map(5 * BITS).reshape(5, BITS)
        n, m = np.floor(31 * draws[:2] + 0.5).astype(np.int64)
        alpha = 0.5 + 2 * draws[2]
        q, p = np.sort(1 + 5 * draws[3:], axis=0)
    rows = np.stack([n, alpha, p, q], axis=1)
    if family in _FIXED_ALPHA:
        rows[:, 1:] = _FIXED_ALPHA[family]
    distinct, row_of_bit = np.unique(rows, axis=0, return_inverse=True)
    return MomentOrders(family, m, distinct, row_of_bit.ravel())


def row_shifts() -> NDArray[np.int64]:
    """Return the source of each bit after the published row shifts, or -1 where it is zeroed."""
    source = np.arange(BITS).reshape(_SIDE, _SIDE)
    moved = np.full_like(source, -1)
    moved[0] = source[0]
    shifts = (_SIDE * _tent_map(_SIDE)).astype(int)
    for row, shift in list(enumerate(shifts))[1:]:
        if (row + 1) % 3 == 2:
            moved[row, : _SIDE - shift] = source[row, shift:]
        elif (row + 1) % 3 == 0:
            moved[row, _SIDE - shift - 1 :] = source[row, : shift + 1]
        else:
            moved[row] = np.roll(source[row], shift)
    return moved.ravel()


def _tent_map(count: int) -> NDArray[np.float64]:
    peak, value = 0.45, 0.5
    values = np.empty(count)
    for index in range(count):
        value = value / peak if value <= peak else (1 - value) / (1 - peak)
        values[index] = value
    return values

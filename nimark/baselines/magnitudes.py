"""Computes the magnitudes of 1,024 moments."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from nimark.baselines.orders import BITS, moment_orders
from nimark.baselines.rings import ORDERS, SIDE_PX, DiscRings, RadonRings

_BATCH = 8


class Magnitudes:
    """Maps RGB (N, 3, H, W), float in [0, 1] or uint8, to (N, 1024)."""

    def __init__(self, family: str, device: torch.device, *, fair: bool) -> None:
        orders = moment_orders(family, fair=fair)
        self._device = device
        self._rings = _rings(orders.radon, device)
        basis = torch.from_numpy(orders.basis(self._rings.radii))
        parts = [basis.real, basis.imag] if basis.is_complex() else [basis]
        self._basis = torch.stack(parts).to(device)
        m = torch.from_numpy(orders.m)
        self._bits_of_order = [torch.where(m == order)[0].to(device) for order in range(ORDERS)]
        self._row_of_bit = torch.from_numpy(orders.row_of_bit).to(device)

    @torch.no_grad()
    def __call__(self, pictures: Tensor) -> Tensor:
        out = torch.empty(len(pictures), BITS, device=self._device)
        for start in range(0, len(pictures), _BATCH):
            harmonics = self._rings(_grey(pictures[start : start + _BATCH].to(self._device)))
            for rings, bits in zip(harmonics, self._bits_of_order, strict=True):
                sums = [rings @ part[self._row_of_bit[bits]].T for part in self._basis]
                real, imaginary = sums[0]
                if len(sums) == 2:
                    real, imaginary = real - sums[1][1], imaginary + sums[1][0]
                out[start : start + _BATCH, bits] = torch.hypot(real, imaginary)
        return out


@lru_cache
def _rings(radon: bool, device: torch.device) -> DiscRings | RadonRings:
    return RadonRings(device) if radon else DiscRings(device)


def _grey(pictures: Tensor) -> Tensor:
    # One at a time, which stays in the processor's cache and bounds the memory for large photos.
    greys = []
    for red, green, blue in pictures:
        grey = (0.299 * red.float()).add_(green, alpha=0.587).add_(blue, alpha=0.114)[None, None]
        greys.append(functional.interpolate(grey, SIDE_PX, mode="bilinear", antialias=True)[0])
    return torch.cat(greys) / (1 if pictures.is_floating_point() else 255)

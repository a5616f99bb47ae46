"""Runs a network on pictures in batches of one fixed size."""

from collections.abc import Callable

import torch
from torch import Tensor

from nimark.devices import full_precision, pieces_on
from nimark.pictures import check_range


def in_fixed_batches(
    reduce: Callable[[Tensor], Tensor],
    function: Callable[..., Tensor],
    pictures: Tensor,
    what: str,
    *others: Tensor,
    device: torch.device,
    size: int,
) -> Tensor:
    """Run `function` on the reduced pictures and `others`, in batches padded to `size`.

    Kernels round differently for each batch size, and a value near zero would flip a bit.
    """
    batches = (batch.split(size) for batch in (pictures, *(o.to(device) for o in others)))
    results = []
    ranges: list[Tensor] = []
    with full_precision(device):
        for large, *rest in zip(*batches, strict=True):
            small = torch.cat([reduce(part) for part in pieces_on(device, large)])
            ranges += torch.aminmax(small) if len(small) else ()
            missing = size - len(small)
            padded = (torch.cat([b, b.new_zeros(missing, *b.shape[1:])]) for b in (small, *rest))
            results.append(function(*padded)[: len(small)])
    if ranges:
        check_range(torch.stack(ranges), what)
    return torch.cat(results).to(pictures.device)

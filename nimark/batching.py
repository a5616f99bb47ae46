"""Runs a network on pictures in batches of one fixed size."""

from collections.abc import Callable

import torch
from torch import Tensor

from nimark.devices import full_precision, pieces_on, send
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
    batches = (batch.split(size) for batch in (pictures, *(send(o, device) for o in others)))
    results = []
    ranges: list[Tensor] = []
    with full_precision(device):
        for large, *rest in zip(*batches, strict=True):
            small = torch.cat([reduce(part) for part in pieces_on(device, large)])
            # Bytes cannot be out of range, and the check would wait for a GPU.
            if len(small) and large.is_floating_point():
                ranges += torch.aminmax(small[:, :3])
            padded = (_padded(each, size) for each in (small, *rest))
            results.append(function(*padded)[: len(small)])
    if ranges:
        check_range(torch.stack(ranges), what)
    return torch.cat(results).to(pictures.device)


def _padded(batch: Tensor, size: int) -> Tensor:
    missing = size - len(batch)
    return torch.cat([batch, batch.new_zeros(missing, *batch.shape[1:])]) if missing else batch

"""Counts the copies to a device, and the waits for it. It needs no GPU.

The work runs on torch's `meta` device, whose tensors have shapes and no values. Waits inside a
kernel library do not show here.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

META = torch.device("meta")
_aten = torch.ops.aten
# Their GPU kernels read a result on the CPU.
_WAITING = {_aten.nonzero, _aten._linalg_check_errors, _aten.prod}


@dataclass
class Transfers:
    copies: int = 0
    waits: int = 0
    """Reads of a result, and copies that block until the device is idle."""


def count_transfers(work: Callable[[], object]) -> Transfers:
    """Count the transfers of the second call, since the first fills caches."""
    for _ in range(2):
        counts = Transfers()
        with _Operations(counts), _Literals(counts):
            work()
    return counts


class _Operations(TorchDispatchMode):
    def __init__(self, counts: Transfers) -> None:
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        on_device, target = any(each.is_meta for each in tensors), kwargs.get("device")
        if on_device and function is _aten._local_scalar_dense.default:
            self.counts.waits += 1
            return False if args[0].dtype == torch.bool else 0
        if on_device and function is _aten._to_copy.default and target == torch.device("cpu"):
            self.counts.waits += 1
            return torch.zeros(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        self.counts.waits += on_device and function.overloadpacket in _WAITING
        if on_device or (function is _aten._to_copy.default and target == META):
            # A CPU tensor of no dimensions goes to a kernel as an argument.
            sent = sum(each.is_cpu and (each.ndim > 0 or not on_device) for each in tensors)
            self.counts.copies += sent
            self.counts.waits += 0 if kwargs.get("non_blocking") else sent
        return function(*args, **kwargs)


class _Literals(TorchFunctionMode):
    """A tensor that is made from Python's numbers is a blocking copy too."""

    def __init__(self, counts: Transfers) -> None:
        super().__init__()
        self.counts = counts

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function in (torch.tensor, torch.Tensor.new_tensor) and result.is_meta:
            self.counts.copies += 1
            self.counts.waits += 1
        return result

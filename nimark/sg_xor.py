"""The paper's sigmoid-gated XOR, and the straight-through estimator that it is compared with."""

from typing import Any, Literal

import torch
from torch import Tensor

STEEPNESS = 10.0  # the paper's m
OFFSET = -0.5  # the paper's n

Estimator = Literal["sg-xor", "ste"]


def gate(x: Tensor) -> Tensor:
    """Approximate round(x) by a sigmoid."""
    return torch.sigmoid(STEEPNESS * (x + OFFSET))


def hard_xor(x1: Tensor, x2: Tensor) -> Tensor:
    return (x1.round() != x2.round()).to(x1.dtype)


class _SigmoidGatedXor(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x1: Tensor, x2: Tensor) -> Tensor:
        ctx.save_for_backward(x1, x2)
        return hard_xor(x1, x2)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor]:
        p1, p2 = map(gate, ctx.saved_tensors)
        return (
            upstream * (1 - 2 * p2) * STEEPNESS * p1 * (1 - p1),
            upstream * (1 - 2 * p1) * STEEPNESS * p2 * (1 - p2),
        )


def sg_xor(x1: Tensor, x2: Tensor) -> Tensor:
    """Compute round(x1) XOR round(x2) for equal shapes in [0, 1], with the paper's gradients."""
    result: Tensor = _SigmoidGatedXor.apply(x1, x2)  # type: ignore[no-untyped-call]
    return result


def ste_xor(x1: Tensor, x2: Tensor) -> Tensor:
    """Compute the same XOR, with the gradient copied to both inputs."""
    total = x1 + x2
    return hard_xor(x1, x2) + (total - total.detach())


def binarise(x: Tensor, estimator: Estimator) -> Tensor:
    """Compute round(x), with the gradient of the estimator's gate."""
    soft = gate(x) if estimator == "sg-xor" else x
    return x.detach().round() + (soft - soft.detach())

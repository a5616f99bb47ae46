import torch
from hypothesis import given
from hypothesis import strategies as st

from nimark.sg_xor import sg_xor, ste_xor


def inputs(seed):
    generator = torch.Generator().manual_seed(seed)
    x1, x2, upstream = torch.rand(3, 64, generator=generator, dtype=torch.float64)
    return x1.requires_grad_(), x2.requires_grad_(), upstream - 0.5


def test_forward_is_the_hard_truth_table():
    x1, x2 = torch.tensor([0.1, 0.49, 0.51, 1.0]), torch.tensor([0.0, 0.9, 0.2, 0.6])
    assert sg_xor(x1, x2).tolist() == ste_xor(x1, x2).tolist() == [0, 1, 1, 0]


@given(st.integers(0, 2**31))
def test_backward_equals_autograd_of_the_papers_proxy(seed):
    x1, x2, upstream = inputs(seed)
    p1, p2 = (1 / (1 + torch.exp(-10 * (x - 0.5))) for x in (x1, x2))
    expected = torch.autograd.grad(p1 + p2 - 2 * p1 * p2, (x1, x2), upstream)
    torch.testing.assert_close(torch.autograd.grad(sg_xor(x1, x2), (x1, x2), upstream), expected)


def test_straight_through_copies_the_gradient():
    x1, x2, upstream = inputs(0)
    gradients = torch.autograd.grad(ste_xor(x1, x2), (x1, x2), upstream)
    torch.testing.assert_close(gradients, (upstream, upstream))

import pytest
import torch

from nimark.moments import Moments, orders_up_to, radial_harmonic_kernels


def picture():
    return torch.rand(1, 1, 64, 64, generator=torch.Generator().manual_seed(0))


def test_gradients_match_finite_differences():
    moments = Moments(4, 4, 0.7).double()
    assert torch.autograd.gradcheck(moments, picture().double().requires_grad_(), fast_mode=True)


def test_a_half_turn_negates_the_odd_angular_orders():
    angular = [m for _, m in orders_up_to(6)]
    signs = torch.tensor([(-1.0) ** m for m in angular + [m for m in angular if m]])
    moments = Moments(6, 4, 0.7)
    torch.testing.assert_close(moments(picture().rot90(2, (2, 3))), signs * moments(picture()))


def test_exposure_hardly_changes_the_moments():
    moments = Moments(8, 4, 0.7)
    torch.testing.assert_close(
        moments(0.5 * picture() + 0.3), moments(picture()), atol=2e-3, rtol=0
    )


def test_the_corners_are_not_cropped():
    assert radial_harmonic_kernels(4, 32)[0].tolist() == pytest.approx([1 / 32] * 1024)

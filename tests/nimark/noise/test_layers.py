import pytest
import torch

from nimark import NimarkError
from nimark.noise import LAYERS, noise_layer
from nimark.noise.effects import coordinates, jpeg, perspective_grid


def covers(side_px=64):
    coarse = torch.rand(6, 3, 6, 6, generator=torch.Generator().manual_seed(0))
    return torch.nn.functional.interpolate(coarse, side_px, mode="bilinear")


def noisy(name, pictures, seed=0):
    return noise_layer(name)(pictures, torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("name", LAYERS)
class TestEveryLayer:
    @pytest.mark.parametrize("side_px", [64, 128])
    def test_changes_a_cover_but_keeps_it_recognisable(self, name, side_px):
        pictures = covers(side_px)
        for seed in range(4):
            photos = noisy(name, pictures, seed)
            assert photos.shape == pictures.shape
            assert 0 <= photos.min() <= photos.max() <= 1
            assert (photos - pictures).abs().mean() > 0.01
            assert torch.corrcoef(torch.stack([photos.flatten(), pictures.flatten()]))[0, 1] > 0.1

    def test_draws_only_from_its_generator(self, name):
        assert torch.equal(noisy(name, covers()), noisy(name, covers()))
        assert not torch.equal(noisy(name, covers()), noisy(name, covers(), seed=1))

    def test_is_differentiable_even_at_black_and_white(self, name):
        pictures = (3 * covers() - 1).clamp(0, 1).requires_grad_()
        noisy(name, pictures).sum().backward()
        assert pictures.grad.isfinite().all()
        assert pictures.grad.abs().sum() > 0


def test_the_papers_brightness_shift_is_on_a_signed_scale():
    shifts = noisy("paper", torch.full((16, 3, 64, 64), 0.3)).mean((1, 2, 3)) - 0.3
    assert 0.24 < shifts.min() < shifts.max() < 0.36


def test_equal_corner_shifts_translate():
    grid = perspective_grid(covers()[:1], torch.tensor([0.1, 0.0] * 4))[0]
    x, y = coordinates(covers())
    torch.testing.assert_close(grid, torch.stack(torch.broadcast_tensors(x + 0.2, y)))


def test_jpeg_loses_more_at_a_lower_quality():
    fine, coarse = ((jpeg(covers(), quality) - covers()).abs().mean() for quality in (95, 20))
    assert 0 < fine < coarse < 0.1


@pytest.mark.parametrize(("name", "cure"), [("ssds", "ssds-style"), ("no.safetensors", "no such")])
def test_unknown_layers_are_refused(name, cure):
    with pytest.raises(NimarkError, match=cure):
        noise_layer(name)

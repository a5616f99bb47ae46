import pytest
import torch

from nimark import NimarkError
from nimark.info import Info
from nimark.noise import noise_layer
from nimark.noise.distortion import draw_residue, measure_residue
from nimark.noise.fitted import Origin, fit_noise, inherit_origins, load_fitted, save_fitted
from nimark.tensor_files import read_tensors, write_tensors

ORIGIN = Origin(simulated=False, captures=("a", "b"), seen_covers=("01", "02"))


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def pictures(count, seed, side_px=32):
    coarse = torch.rand(count, 3, 8, 8, generator=seeded(seed))
    return torch.nn.functional.interpolate(coarse, side_px, mode="bilinear")


def device_pair(covers):
    """Darker to the right, warmer, and with another gamma."""
    shading = torch.linspace(1, 0.7, covers.shape[-1])
    return covers**1.4 * shading * torch.tensor([1, 0.9, 0.7]).view(3, 1, 1)


@pytest.fixture(scope="module")
def layer():
    return fit_noise(pictures(2, 0), device_pair(pictures(2, 0)), ORIGIN)


@pytest.mark.parametrize("side_px", [32, 128])
def test_the_layer_imitates_the_devices_on_new_covers_of_any_size(layer, side_px):
    covers = pictures(4, 1, side_px)
    wanted = device_pair(covers)
    assert (layer(covers, seeded(0)) - wanted).abs().mean() < 0.1 * (covers - wanted).abs().mean()


def test_photos_equal_to_their_covers_give_a_layer_that_changes_nothing():
    layer = fit_noise(pictures(1, 0), pictures(1, 0), ORIGIN)
    assert (layer(pictures(2, 1), seeded(0)) - pictures(2, 1)).abs().max() < 0.01


def test_blank_pairs_give_finite_photos():
    layer = fit_noise(torch.zeros(1, 3, 32, 32), torch.ones(1, 3, 32, 32), ORIGIN)
    photos = layer(pictures(2, 1), seeded(0))
    assert photos.min() >= 0
    assert photos.max() <= 1


@pytest.mark.parametrize("side_px", [32, 128])
def test_residue_is_drawn_as_strong_as_it_was_measured(side_px):
    amplitudes = measure_residue(0.05 * torch.randn(16, 3, 32, 32, generator=seeded(0)))
    drawn = draw_residue(torch.randn(16, 3, side_px, side_px, generator=seeded(1)), amplitudes)
    assert float(drawn.std()) == pytest.approx(0.05, rel=0.05)


def test_a_saved_layer_draws_its_random_numbers_from_the_generator(layer, tmp_path):
    save_fitted(layer, tmp_path / "bench.safetensors")
    loaded, covers = noise_layer(str(tmp_path / "bench.safetensors")), pictures(3, 1)
    assert (loaded.origin, loaded.hash) == (ORIGIN, layer.hash)
    assert torch.equal(loaded(covers, seeded(0)), layer(covers, seeded(0)))
    assert not torch.equal(loaded(covers, seeded(1)), layer(covers, seeded(0)))


@pytest.mark.parametrize(
    ("tensors", "header", "words"),
    [
        ({"tone": torch.zeros(2, 3, 5)}, {}, "damaged"),
        ({"tone": torch.zeros(())}, {}, "damaged"),
        ({}, {"simulated": True}, "damaged"),
        ({}, {"captures": None}, "damaged"),
        ({}, {"version": 2}, "newer"),
        ({}, {"kind": "model"}, "not a NiMark noise layer"),
    ],
)
def test_a_changed_file_is_refused(layer, tmp_path, tensors, header, words):
    path = tmp_path / "bench.safetensors"
    save_fitted(layer, path)
    old_tensors, old_header = read_tensors(path, "noise layer")
    write_tensors(path, "noise layer", old_tensors | tensors, old_header | header)
    with pytest.raises(NimarkError, match=words):
        load_fitted(path)


def test_a_model_keeps_what_it_had_when_it_inherits(layer):
    info = inherit_origins(
        Info(simulated=True, seen_covers=("00",), provenance={"own": 1}), [layer]
    )
    assert (info.simulated, info.seen_covers) == (True, ("00", "01", "02"))
    assert info.provenance["own"] == 1
    assert info.provenance["noise_layers"][0]["captures"] == ["a", "b"]


def test_unequal_pairs_are_refused():
    with pytest.raises(NimarkError, match="each with a photo"):
        fit_noise(pictures(2, 0), pictures(1, 0), ORIGIN)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_draws_its_own_seeded_photos_of_the_same_kind(layer):
    covers = pictures(3, 1).repeat(64, 1, 1, 1)
    on_gpu, again = (layer(covers.cuda(), seeded(0)).cpu() for _ in range(2))
    assert torch.allclose(on_gpu, again, atol=1e-5)
    assert on_gpu.mean() == pytest.approx(layer(covers, seeded(0)).mean(), abs=0.03)

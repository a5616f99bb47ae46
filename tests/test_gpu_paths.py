"""The work of the GPU benchmarks runs on a CPU, and makes no needless copy or wait."""

import pytest
import torch
from pytorch_msssim import ms_ssim

import nimark
from benchmarks import gpu
from benchmarks.gpu_work import covers, finetune_steps, train_steps
from benchmarks.transfers import META, Transfers, count_transfers
from nimark.embedding.recipe import EmbeddingRecipe
from nimark.embedding.training.steps import EmbeddingSteps
from nimark.noise import noise_layer
from nimark.recipe import Recipe, shipped_recipe
from nimark.training.losses import similarity
from nimark.training.processes import ProcessGroup
from nimark.training.stages import train
from tests.test_released_formats import FIXTURES

CPU, SMALL = torch.device("cpu"), gpu.Sizes(pictures=2, covers=4, steps=1, rounds=1)


def test_the_count_sees_copies_and_waits():
    on_device = torch.ones(3, device=META)

    def work():
        torch.ones(3).to(META, non_blocking=True)
        return on_device[torch.tensor([0])], float(on_device.sum()), on_device.cpu()

    assert count_transfers(work) == Transfers(copies=2, waits=3)


@pytest.mark.parametrize("name", ["paper", "full-size"])
def test_a_step_of_train_neither_copies_nor_waits(name):
    counts = [
        count_transfers(steps.fed) for _, steps, _ in train_steps(shipped_recipe(name), 32, META)
    ]
    assert counts == [Transfers(), Transfers()]


def test_nor_does_a_step_of_an_embedding_network():
    recipe = EmbeddingRecipe(network="pimog", noise="pimog", width=0.1, batch=2, augment=True)
    steps = EmbeddingSteps(recipe, covers(4, 128), ProcessGroup(META))
    assert count_transfers(steps.step) == Transfers()


def test_nor_does_a_fitted_noise_layer():
    layer, pictures = (
        noise_layer(str(FIXTURES / "noise.safetensors")),
        torch.ones(2, 3, 64, 64).to(META),
    )
    assert count_transfers(lambda: layer(pictures, torch.Generator())) == Transfers()


def test_a_step_of_finetune_copies_its_batch_and_does_not_wait():
    with finetune_steps(4, META) as steps:
        assert count_transfers(steps.fed) == Transfers(copies=1)


def test_the_waits_of_features_do_not_grow_with_the_pictures():
    model = nimark.load("paper").to(META)
    photos = torch.zeros(300, 3, 64, 64, dtype=torch.uint8)
    assert count_transfers(lambda: model.features(photos)) == Transfers(copies=3, waits=2)


def test_every_benchmark_runs_on_the_cpu():
    lines = [
        *gpu.decoding("paper", CPU, SMALL),
        *gpu.training("paper", shipped_recipe("paper"), CPU, SMALL),
        *gpu.finetuning(CPU, SMALL),
    ]
    assert sum("× the copy" in line for line in lines) == 3
    assert sum("× that on a ready batch" in line for line in lines) == 3
    assert "paper: 0.000% of bits differ from the CPU's" in lines


@pytest.mark.parametrize(("size", "window"), [((64, 64), 3), ((201, 333), 11)])
def test_ms_ssim_is_the_librarys(size, window):
    one = torch.nn.functional.interpolate(covers(2, 128) / 255, size)
    other = one**1.4 + 0.03 * torch.randn(one.shape, generator=torch.Generator().manual_seed(0))
    wanted = ms_ssim(other, one, data_range=1, size_average=False, win_size=window)
    torch.testing.assert_close(similarity(other, one), wanted, atol=1e-4, rtol=0)


def test_a_training_that_diverges_stops_and_saves_nothing(tmp_path):
    recipe = Recipe(batch=2, stage1={"epochs": 0, "start": "random"}, stage2={"pixel_weight": 1e39})
    with pytest.raises(nimark.NimarkError, match="diverged at step 0"):
        train(recipe, covers(4, 128), covers(2, 128), state_path=tmp_path / "state")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_every_benchmark_runs_on_a_gpu():
    assert sum("×" in line for line in gpu.measure(torch.device("cuda"), SMALL)) == 11

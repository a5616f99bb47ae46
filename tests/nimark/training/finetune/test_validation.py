import copy
from contextlib import ExitStack, closing

import pytest
import torch

import nimark
from nimark.recipe import Recipe
from nimark.training.finetune.budget import Budget
from nimark.training.finetune.loop import finetune
from nimark.training.finetune.restorer_tuning import restorer_shape
from nimark.training.finetune.validation import Validator
from nimark.tuned.inputs import photo_maps
from tests.nimark.training.finetune.made_pairs import covers_of, pair_file, tuning_of


@pytest.fixture(scope="module")
def model():
    return nimark.load("paper")


@pytest.fixture(scope="module")
def parts():
    with closing(pair_file([0, 1, 2])) as training, closing(pair_file([3, 4])) as validation:
        yield training, validation


def test_a_restorer_that_paints_a_training_cover_does_not_bind(model, parts):
    validator = Validator(tuning_of(model), model, *parts[::-1])
    assert validator.keeps_binding(validator.start)
    copier, painted = copy.deepcopy(model), covers_of([0])
    copier.restorer.register_forward_hook(lambda module, inputs, output: output.lerp(painted, 0.6))
    assert not validator.keeps_binding(validator.measure(copier))


def test_a_checkpoint_that_does_not_bind_is_never_kept(model, parts, monkeypatch):
    assert finetune(model, tuning_of(model, mixed_devices=True), *parts, Budget(4)).best_step > 0
    monkeypatch.setattr(Validator, "keeps_binding", lambda self, check: False)
    tuned = finetune(model, tuning_of(model), *parts, Budget(4))
    assert (tuned.best_step, tuned.model.hash) == (0, model.hash)
    assert tuned.refused > 0


def test_one_model_serves_two_setups_whose_patterns_are_opposite(model):
    y, x = torch.meshgrid(*[torch.arange(64.0)] * 2, indexing="ij")
    ripple = 0.15 * (x / 1.3).sin() * (y / 1.7).sin()
    cameras = [lambda c, s=sense: c + s * ripple * c * (1 - c) for sense in (1, -1)]
    with ExitStack() as stack:
        files = [stack.enter_context(closing(pair_file(s, cameras))) for s in (range(8), (8, 9))]
        tuned = finetune(model, tuning_of(model, "ab"), *files, Budget(60))
    assert tuned.best.ber < 0.7 * tuned.start.ber
    for setup, camera in enumerate(cameras):
        restored = tuned.model.photo_restorer(photo_maps(camera(covers_of([10, 11])), 64))
        assert restored.setup_logits.argmax(1).tolist() == [setup, setup]


def test_the_restorer_grows_with_the_photos_the_steps_and_the_device(model):
    def width(photos, steps=100_000, device="cpu"):
        return restorer_shape(model, "a", photos, steps, torch.device(device)).width

    assert width(100) < width(2000) < width(10_000) < width(50_000)
    assert width(50_000, steps=500) == width(100)
    assert width(3000, device="cuda") > width(3000)


def test_a_model_of_another_size_takes_a_step():
    base = nimark.Model(Recipe(noise_px=128, restorer={"size_px": 128, "channels": (4,)}))
    base.encoder.extractor.randomise()
    with closing(pair_file([0, 1], side_px=128)) as pairs:
        assert finetune(base, tuning_of(base, "ab"), pairs, pairs, Budget(1)).steps == 1


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("mixed_devices", [False, True])
def test_it_learns_on_a_gpu(parts, mixed_devices):
    base = nimark.load("paper", "cuda")
    tuned = finetune(base, tuning_of(base, "ab", mixed_devices), *parts, Budget(40))
    assert tuned.best.ber < tuned.start.ber

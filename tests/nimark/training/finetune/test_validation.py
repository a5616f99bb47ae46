import copy

import numpy as np
import pytest
import torch

import nimark
from nimark.texture import with_texture
from nimark.training.finetune.loop import finetune
from nimark.training.finetune.pairs import PairTensors
from nimark.training.finetune.validation import Validator
from rigs.virtual.covers import builtin_cover


def pairs(seeds):
    covers = torch.from_numpy(np.stack([builtin_cover(n, 64) for n in seeds])).permute(0, 3, 1, 2)
    covers = covers.contiguous() / 255
    photos, covers = (with_texture(each, 64) for each in (covers.roll(1, 3) ** 1.5, covers))
    return PairTensors(photos, covers, torch.arange(len(seeds)), torch.tensor(seeds))


@pytest.fixture(scope="module")
def model():
    return nimark.load("paper")


def test_a_restorer_that_paints_a_training_cover_does_not_bind(model):
    training, validation = pairs([0, 1, 2]), pairs([3, 4])
    validator = Validator(model, validation, training)
    assert validator.keeps_binding(validator.start)
    copier = copy.deepcopy(model)
    copier.restorer.network.register_forward_hook(
        lambda module, inputs, output: output.lerp(training.covers[:1, :3], 0.6)
    )
    assert not validator.keeps_binding(validator.measure(copier))


def test_a_checkpoint_that_does_not_bind_is_never_kept(model, monkeypatch):
    parts = pairs([0, 1, 2]), pairs([3, 4])
    assert finetune(model, *parts, steps=4).best_step > 0
    monkeypatch.setattr(Validator, "keeps_binding", lambda self, check: False)
    tuned = finetune(model, *parts, steps=4)
    assert (tuned.best_step, tuned.model.hash) == (0, model.hash)
    assert tuned.refused > 0


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_it_learns_on_a_gpu():
    tuned = finetune(nimark.load("paper", "cuda"), pairs([0, 1, 2]), pairs([3, 4]), steps=20)
    assert tuned.best.ber < tuned.start.ber

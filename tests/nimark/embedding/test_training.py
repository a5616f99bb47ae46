import pytest
import torch

from nimark.embedding.recipe import EMBEDDING_RECIPES, shipped_embedding_recipe
from nimark.embedding.training.steps import train_embedding
from nimark.training.processes import ProcessGroup
from tests.nimark.embedding.test_networks import covers

TINY = {"width": 1 / 32, "batch": 2, "steps": 2}


def tiny(name, **changes):
    return shipped_embedding_recipe(name).model_copy(update=TINY | changes)


def train(recipe, **options):
    return train_embedding(recipe, covers(3, 128, 128), covers(2), **options)


@pytest.mark.parametrize("name", EMBEDDING_RECIPES)
def test_every_shipped_recipe_changes_both_networks(name):
    still, moved = (train(tiny(name, learning_rate=rate)) for rate in (1e-12, 0.01))
    for part in ("encoder", "decoder"):
        before, after = (getattr(model, part).parameters() for model in (still, moved))
        changed = [(a - b).abs().max() > 1e-4 for a, b in zip(before, after, strict=True)]
        assert sum(changed) > 0.7 * len(changed)


def test_a_resumed_training_ends_in_the_same_weights_and_another_seed_does_not(tmp_path):
    recipe, state = tiny("pimog", steps=3, freeze_statistics=0.5), tmp_path / "state"

    def stop(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(recipe, state_path=state, report=stop)
    steps = []
    resumed = train(recipe, state_path=state, report=lambda step: steps.append(step.done))
    assert steps == [2, 3]
    assert resumed.hash == train(recipe).hash
    assert resumed.hash != train(recipe.model_copy(update={"seed": 1})).hash


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("name", EMBEDDING_RECIPES)
def test_every_shipped_recipe_trains_and_resumes_on_a_gpu(name, tmp_path):
    options = {"group": ProcessGroup(torch.device("cuda")), "state_path": tmp_path / "state"}
    model = train(tiny(name), **options)
    assert model.device.type == "cuda"
    assert train(tiny(name), **options).hash == model.hash

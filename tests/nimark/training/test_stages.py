import pytest
import torch

from nimark import NimarkError
from nimark.noise import noise_layer
from nimark.recipe import Recipe, shipped_recipe
from nimark.training.loop import learning_rate_share
from nimark.training.stages import estimate_s, train

SMALL = {
    "batch": 8,
    "key": {"order": 6, "directions": 32},
    "restorer": {"channels": [4, 4]},
}


def pictures(count, seed):
    coarse = torch.rand(count, 3, 10, 10, generator=torch.Generator().manual_seed(seed))
    return (torch.nn.functional.interpolate(coarse, 64, mode="bilinear") * 255).byte()


COVERS, OTHERS = pictures(16, 0), pictures(8, 1)


def recipe(first=1, second=1, start="fit", estimator="sg-xor", **changes):
    stages = {
        "stage1": {"epochs": first, "start": start, "estimator": estimator},
        "stage2": {"epochs": second, "learning_rate": 0.02},
    }
    return Recipe(**SMALL | stages | changes)


def test_stage_1_binds_the_message_to_the_cover_from_a_random_start():
    info = train(recipe(60, 0, "random"), COVERS, OTHERS).info
    assert info.clean_ber == 0
    assert 0.45 < info.mean_wrong < 0.55
    assert (info.wrong_pairs, info.false_accepts) == (56, 0)
    assert info.threshold == pytest.approx(info.closest_wrong * 2 / 3)


def test_cat_conv_fusion_takes_the_structural_shortcut():
    key = SMALL["key"] | {"fusion": "cat-conv"}
    info = train(recipe(60, 0, "random", key=key), COVERS, OTHERS).info
    assert info.clean_ber == 0
    assert info.mean_wrong < 0.01
    assert info.false_accepts > 0


def test_stage_2_teaches_the_restorer_and_nothing_else():
    before = train(recipe(strategy="stage-1-only"), COVERS, OTHERS)
    after = train(recipe(1, 20), COVERS, OTHERS)
    for part in ("encoder", "decoder"):
        states = (getattr(model, part).state_dict() for model in (before, after))
        torch.testing.assert_close(*states, rtol=0, atol=0)
    covers = OTHERS / 255
    photos = noise_layer("paper")(covers, torch.Generator().manual_seed(0))
    assert torch.equal(before.restore(photos), photos)
    assert (after.restore(photos) - covers).square().mean() < (photos - covers).square().mean() / 2


def test_the_seed_and_each_switch_decide_the_weights():
    variants = [
        recipe(),
        recipe(seed=1),
        recipe(start="random"),
        recipe(estimator="ste"),
        recipe(strategy="joint"),
        recipe(noise="pimog"),
        recipe(stage2={"epochs": 1, "learning_rate": 0.02, "feature_weight": 5}),
    ]
    hashes = [train(variant, COVERS, OTHERS[:2]).hash for variant in variants]
    assert len(set(hashes)) == len(variants)
    assert train(recipe(), COVERS, OTHERS[:2]).hash == hashes[0]


def test_accumulation_gives_the_same_losses():
    losses = {1: [], 4: []}
    for parts, seen in losses.items():
        train(recipe(2, 2, "random", accumulate=parts), COVERS, OTHERS[:2], report=seen.append)
    assert [p.loss for p in losses[4]] == pytest.approx([p.loss for p in losses[1]], rel=1e-3)


@pytest.mark.parametrize("stop", [("Stage 1", 1), ("Stage 1", 4), ("Stage 2", 2)])
def test_an_interrupted_training_ends_with_the_same_weights(tmp_path, stop):
    def interrupt(progress):
        if (progress.stage, progress.done) == stop:
            raise KeyboardInterrupt

    state, steps = tmp_path / "state", []
    with pytest.raises(KeyboardInterrupt):
        train(recipe(2, 2), COVERS, OTHERS[:2], state_path=state, report=interrupt)
    with pytest.raises(NimarkError, match="another recipe or other covers"):
        train(recipe(2, 2), COVERS[1:], OTHERS[:2], state_path=state)
    resumed = train(recipe(2, 2), COVERS, OTHERS[:2], state_path=state, report=steps.append)
    assert len(steps) < 8
    assert resumed.hash == train(recipe(2, 2), COVERS, OTHERS[:2]).hash


def test_the_learning_rate_warms_up_then_falls_along_a_cosine():
    shares = [learning_rate_share(step, 110, 1 / 11) for step in (0, 9, 60, 109)]
    assert shares == pytest.approx([0.1, 1, 0.5, 0], abs=1e-3)


def test_the_full_size_recipe_takes_a_step_with_accumulation():
    full = shipped_recipe("full-size")
    assert (full.batch, full.stage1.epochs + full.stage2.epochs) == (16, 300)
    assert full.accumulate > 1
    once = {"epochs": 1}
    short = {name: getattr(full, name).model_copy(update=once) for name in ("stage1", "stage2")}
    short_recipe = full.model_copy(update=short | {"batch": 2})
    seconds = estimate_s(short_recipe, COVERS[:2], torch.device("cpu"))
    assert list(seconds) == ["Stage 1", "Stage 2"]
    assert min(seconds.values()) > 0
